"""One-way flows that wait for the rest of their connections."""

import base64
import io
import time

import numpy as np
import polars as pl

from tocsin.readers.options import ReadOptions
from tocsin.readers.pairing import END_SECONDS, as_connections, goes_on_from, numbered
from tocsin.readers.values.transport import OTHER_IDLE_SECONDS, TCP_IDLE_SECONDS

MAX_WAITING = 100_000


class WaitingFlows:
    """They are saved as they are, since their files may be gone by the next run."""

    def __init__(self, options: ReadOptions, saved: str | None) -> None:
        self._options = options
        self._flows = pl.read_parquet(base64.b64decode(saved)) if saved else pl.DataFrame()
        self._added_at = time.monotonic()
        self._may_be_due = True

    def __len__(self) -> int:
        return len(self._flows)

    def saved(self) -> str | None:
        if not len(self):
            return None
        self._flows.write_parquet(packed := io.BytesIO())
        return base64.b64encode(packed.getvalue()).decode()

    def add(self, flows: pl.DataFrame) -> None:
        export = flows["file"][0]
        if len(self):
            own = self._flows.filter(file=export)
            last = self._flows.filter(file=self._flows["file"][-1])
            if len(own) or goes_on_from(last, flows):
                export = (own if len(own) else last)["export"][0]
        flows = flows.with_columns(export=pl.lit(export, pl.UInt32))
        self._flows = pl.concat([self._flows, flows]) if len(self) else flows
        self._added_at, self._may_be_due = time.monotonic(), True

    def take(self, *, everything: bool) -> pl.DataFrame | None:
        """One file's connections that have been silent for their protocol's time-out."""
        everything |= time.monotonic() - self._added_at > TCP_IDLE_SECONDS
        if not len(self) or not (everything or self._may_be_due):
            return None
        exports = self._flows.with_columns(serial=np.arange(len(self))).partition_by("export")
        flows = pl.concat(map(numbered, exports)).sort("serial")
        pause = pl.when(pl.col("proto") == "tcp").then(TCP_IDLE_SECONDS).otherwise(OTHER_IDLE_SECONDS)
        # A few flows with a wrong clock must not end everyone's wait.
        now = END_SECONDS.quantile(0.99, "lower").over("export")
        is_silent = END_SECONDS.max().over("connection") + pause < now
        is_crowded_out = pl.col("connection") < len(self) - MAX_WAITING
        due = flows.filter(is_silent | is_crowded_out | everything)
        if not len(due):
            self._may_be_due = False
            return None
        firsts = due.filter(pl.col("serial") == pl.col("connection"), file=due["file"][0])
        is_given = flows["connection"].is_in(firsts["serial"].implode())
        self._flows = self._flows.filter(~is_given)
        connections = as_connections(flows.filter(is_given), self._options)
        return connections.with_columns(path=pl.lit(firsts["path"][0], pl.String))
