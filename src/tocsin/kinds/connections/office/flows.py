"""From who called whom and when, to what Zeek would log about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tocsin.kinds.connections.office.network import IPV6

# How a connection went. `*_sends` is whether that side sends its payload, `*_control` counts its packets
# without payload, and `seconds`, where set, overrides the application's usual duration.
OUTCOMES = pl.DataFrame(
    [
        ("closed", "SF", "ShADadFf", True, True, 4, 3, None),
        ("closed_by_server", "SF", "ShADadfF", True, True, 4, 3, None),
        ("retransmitted", "SF", "ShADadtFf", True, True, 5, 4, None),
        ("reset", "RSTO", "ShADadR", True, True, 3, 2, None),
        ("reset_by_server", "RSTR", "ShADadr", True, True, 2, 3, None),
        ("left_open", "S1", "ShADad", True, True, 2, 2, None),
        ("unused", "SF", "ShAFf", False, False, 4, 2, None),
        ("half_open", "RSTO", "ShR", False, False, 2, 1, 0.001),
        ("backlogged", "S1", "Sh", False, False, 1, 1, 0.001),
        ("refused", "REJ", "Sr", False, False, 1, 1, 0.001),
        ("timed_out", "S0", "S", False, False, 3, 0, 3.0),
        ("ignored", "S0", "S", False, False, 1, 0, None),
        ("answered", "SF", "Dd", True, True, 0, 0, None),
        ("unanswered", "S0", "D", True, False, 0, 0, None),
        ("echoed", "OTH", None, True, True, 0, 0, None),
        ("unechoed", "OTH", None, True, False, 0, 0, None),
    ],
    schema=["outcome", "state", "history", "src_sends", "dst_sends", "src_control", "dst_control", "seconds"],
    orient="row",
)
OUTCOME = {name: index for index, name in enumerate(OUTCOMES["outcome"])}

USUAL_TCP = {
    "closed": 60,
    "closed_by_server": 20,
    "retransmitted": 4,
    "reset": 7,
    "reset_by_server": 3,
    "left_open": 2,
    "unused": 2.5,
    "timed_out": 1,
    "refused": 0.5,
}
USUAL_UDP = {"answered": 99, "unanswered": 1}
HEADER_BYTES = {"tcp": 52, "udp": 28, "icmp": 28}
SEGMENT_BYTES = 1400
LINK_BYTES_PER_SECOND = 6e7


@dataclass(frozen=True)
class App:
    """One use of the network. Sizes and durations are medians of log-normal distributions."""

    proto: str
    port: int
    service: str | None = None
    sent: float = 0
    received: float = 0
    seconds: float = 0.001
    spread: float = 0  # the standard deviation of a size's logarithm
    outcomes: Mapping[str, float] = field(default_factory=lambda: {"closed": 1})  # relative weights
    src_port: int | None = None  # otherwise ephemeral


PING = App("icmp", 0, None, 56, 56, outcomes={"echoed": 1}, src_port=8)
PROBE = App("tcp", 0, outcomes={"ignored": 1})


def connections(
    rng: np.random.Generator,
    app: App,
    time: ArrayLike,
    src: ArrayLike,
    dst: ArrayLike,
    *,
    port: ArrayLike | None = None,
    outcome: ArrayLike | None = None,
) -> pl.DataFrame:
    """A row per `time` (seconds). Other arrays broadcast; `port` and `outcome` override the app's."""
    n_rows = np.size(time)
    if outcome is None:
        weights = np.array(list(app.outcomes.values()))
        outcome = rng.choice([OUTCOME[name] for name in app.outcomes], n_rows, p=weights / weights.sum())
    time, src, dst, port, outcome = np.broadcast_arrays(
        time, src, dst, app.port if port is None else port, outcome
    )
    went = OUTCOMES[outcome]

    sent = np.ceil(app.sent * rng.lognormal(0, 0.6 * app.spread, n_rows)) * went["src_sends"].to_numpy()
    received = np.ceil(app.received * rng.lognormal(0, app.spread, n_rows)) * went["dst_sends"].to_numpy()
    src_segments, dst_segments = np.ceil(sent / SEGMENT_BYTES), np.ceil(received / SEGMENT_BYTES)
    # Each side acknowledges every second segment from the other, if it is there at all.
    src_packets = went["src_control"].to_numpy() + src_segments + dst_segments // 2
    dst_packets = went["dst_control"].to_numpy() + dst_segments + src_segments // 2 * (received > 0)
    header = HEADER_BYTES[app.proto] + 20 * (src >= IPV6)
    usual_seconds = app.seconds * rng.lognormal(0, 0.2 + app.spread, n_rows)
    seconds = went["seconds"].fill_null(pl.Series(usual_seconds)) * rng.uniform(1, 1.02, n_rows)

    return pl.DataFrame(
        {
            "time": time.astype(np.float64),
            "src": src,
            "dst": dst,
            "src_port": rng.integers(32768, 61000, n_rows)
            if app.src_port is None
            else np.full(n_rows, app.src_port),
            "dst_port": port,
            "duration": (seconds + (sent + received) / LINK_BYTES_PER_SECOND).round(6),
            "state": went["state"],
            "history": went["history"],
            "src_bytes": sent,
            "dst_bytes": received,
            "src_packets": src_packets,
            "dst_packets": dst_packets,
            "src_ip_bytes": sent + header * src_packets,
            "dst_ip_bytes": received + header * dst_packets,
        }
    ).with_columns(
        # Zeek leaves these unset when it saw a single packet, and names a service only from payload.
        pl.when(pl.col.src_packets + pl.col.dst_packets > 1).then(
            pl.col("duration", "src_bytes", "dst_bytes")
        ),
        service=pl.when(pl.col.src_bytes > 0).then(pl.lit(app.service, pl.String)),
        proto=pl.lit(app.proto),
    )
