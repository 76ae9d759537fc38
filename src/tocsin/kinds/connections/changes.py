"""What a change in the network is, for connections: many inside hosts take up one service of one target."""

import numpy as np
import polars as pl

from tocsin.kinds.connections.baseline import key_of
from tocsin.kinds.connections.encoding import FAILED, SERVICE, service_names

_FEWEST_HOSTS, _MOST_HOSTS = 4, 20
_HOSTS_PER_WITNESS = 5


def as_uses(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(SERVICE)
    return rows.select(
        change=pl.Series(key_of(rows, "target_service")),
        host=pl.when(pl.col("source_inside") & ~FAILED).then("source"),
        volume=pl.col("sent") + pl.col("received"),
        words=pl.format("{} on {}", service_names().fill_null("a service"), "dst"),
    )


def quorum(n_inside: int) -> int:
    """A fifth of the baseline's inside sources, within limits."""
    return int(np.clip(n_inside // _HOSTS_PER_WITNESS, _FEWEST_HOSTS, _MOST_HOSTS))
