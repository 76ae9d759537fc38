"""Hand-made connections, to lay over simulated days."""

from datetime import UTC, datetime, timedelta

import polars as pl

from tocsin.core.schema import CONNECTIONS

SECOND_DAY = datetime(2025, 3, 4, tzinfo=UTC)


def connections(seconds, src, dst, port, state="SF", start=SECOND_DAY, **more):
    """A row for each of `seconds` after `start`. Each other argument is one value, or one for each row."""
    is_answered = state == "SF"
    sizes = {"src_bytes": 500 * is_answered, "dst_bytes": 900 * is_answered, "duration": 1.0 * is_answered}
    fields = {"src": src, "dst": dst, "dst_port": port, "src_port": 50_000, "proto": "tcp", "state": state}
    times = [start + timedelta(seconds=second + 0.25) for second in seconds]
    columns = dict.fromkeys(CONNECTIONS) | {"ts": times} | fields | sizes | more
    lists = {
        name: list(value) if isinstance(value, list | range) else [value] * len(times)
        for name, value in columns.items()
    }
    return pl.DataFrame(lists, schema=CONNECTIONS)


def incident_of(scan, source):
    (incident,) = [incident for incident in scan if source in incident.sources]
    return incident
