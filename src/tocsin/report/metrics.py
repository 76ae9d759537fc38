"""A watch's figures, for Prometheus."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from tocsin.core.errors import TocsinError
from tocsin.detect.live.session import Session


class _Figures(Collector):
    def __init__(self, session: Session) -> None:
        self.session = session

    def collect(self) -> Iterator[Metric]:
        session, stream = self.session, self.session.stream
        for name, meaning, count in (
            ("rows", "Rows scored", stream.n_scored),
            ("late_rows", "Rows that came after later ones", stream.n_late),
            ("reports", "Reports of incidents", session.n_reported),
            ("gaps", "Possible losses of input", session.n_gaps),
            ("retrainings", "Retrained models taken into use", session.keeper.n_retrained),
        ):
            yield CounterMetricFamily(f"tocsin_{name}", meaning, count)
        for name, meaning, value in (
            (
                "open_incidents",
                "Incidents that are open",
                sum(one.is_open for one in list(session.tracker.tracked.values())),
            ),
            ("webhook_pending", "Reports that wait for the webhook", len(session.outbox.pending)),
            ("drift", "Whether the model no longer fits", float(session.keeper.monitor.drift is not None)),
            (
                "latest_row_seconds",
                "The time of the latest row",
                stream.now.timestamp() if stream.now else 0,
            ),
        ):
            yield GaugeMetricFamily(f"tocsin_{name}", meaning, value)


@contextmanager
def serving_metrics(session: Session, address: str) -> Iterator[None]:
    """`address` is PORT, on loopback, or HOST:PORT."""
    host, _, port = address.rpartition(":")
    registry = CollectorRegistry()
    registry.register(_Figures(session))
    try:
        server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    except (OSError, ValueError, OverflowError) as error:
        raise TocsinError(
            f"--metrics {address}: cannot listen there ({error}). Give PORT or HOST:PORT."
        ) from error
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
