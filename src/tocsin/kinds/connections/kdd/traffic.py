"""KDD'99's 19 traffic columns.

Their windows hold the row itself, a limited number of rows and an exact count of distinct values, so
those of `core.windows` do not serve.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.compiled import kernel
from tocsin.core.keys import KeyTable, Slots
from tocsin.core.windows import Times


@dataclass(frozen=True)
class Window:
    """A key's latest rows: at most `n_rows`, and none more than `microseconds` old."""

    microseconds: int
    n_rows: int


SHORT, LONG = Window(2_000_000, 511), Window(3_600_000_000, 255)


@kernel
def _tally(keys: Slots, times: Times, values: Slots, width: int, most: int, tallies: Slots) -> None:
    """For rows sorted by key and time: the window's rows, those with the row's value, and its values."""
    held = np.zeros(len(keys), np.int32)
    oldest = n_values = 0
    for i in range(len(keys)):
        while keys[oldest] != keys[i] or times[oldest] < times[i] - width or i - oldest >= most:
            held[values[oldest]] -= 1
            n_values -= held[values[oldest]] == 0
            oldest += 1
        n_values += held[values[i]] == 0
        held[values[i]] += 1
        tallies[0, i], tallies[1, i], tallies[2, i] = i - oldest + 1, held[values[i]], n_values


def _numbered(column: pl.Series) -> Slots:
    return KeyTable(len(column)).add(column.fill_null(0).cast(pl.UInt64).to_numpy())


class _Groups:
    """Rows grouped by one key. Results are in the rows' own order."""

    def __init__(self, rows: pl.DataFrame, key: str) -> None:
        self._order = rows.select(pl.arg_sort_by(key, maintain_order=True)).to_series().to_numpy()
        self._rows = rows[self._order]
        self._keys, self._times = _numbered(self._rows[key]), self._rows["ts"].to_numpy(writable=True)

    def tally(self, window: Window, column: str) -> dict[str, NDArray[Any]]:
        tallies = np.empty((3, len(self._keys)), np.int32)
        values = _numbered(self._rows[column])
        _tally(self._keys, self._times, values, window.microseconds, window.n_rows, tallies)
        count, same, distinct = tallies
        found: dict[str, NDArray[Any]] = {"count": count, "same": same / count}
        found["diff"] = distinct * (distinct > 1) / count
        ends = np.arange(1, len(count) + 1)
        for error in ("serror", "rerror"):
            totals = np.r_[0, self._rows[error].fill_null(False).to_numpy().cumsum()]
            found[error] = (totals[ends] - totals[ends - count]) / count
        places = np.empty_like(ends)
        places[self._order] = ends - 1
        return {name: values[places] for name, values in found.items()}


class Traffic:
    """Takes chunks in time order. Their sizes change no result."""

    def __init__(self) -> None:
        self._earlier: pl.DataFrame | None = None

    def __call__(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """`chunk` has `ts` in microseconds, `target`, `service`, `src_port`, `serror` and `rerror`."""
        rows = chunk if self._earlier is None else pl.concat([self._earlier, chunk])
        later_rows = pl.int_range(pl.len()).reverse()
        self._earlier = rows.filter(
            pl.col("ts") >= pl.max("ts") - LONG.microseconds,
            (later_rows.over("target") < SHORT.n_rows) | (later_rows.over("service") < SHORT.n_rows),
        )
        hosts, services = _Groups(rows, "target"), _Groups(rows, "service")
        columns = {"dst_host_same_src_port_rate": hosts.tally(LONG, "src_port")["same"]}
        for prefix, window in (("", SHORT), ("dst_host_", LONG)):
            host, service = hosts.tally(window, "service"), services.tally(window, "target")
            columns |= {
                f"{prefix}count": host["count"],
                f"{prefix}serror_rate": host["serror"],
                f"{prefix}rerror_rate": host["rerror"],
                f"{prefix}same_srv_rate": host["same"],
                f"{prefix}diff_srv_rate": host["diff"],
                f"{prefix}srv_count": service["count"],
                f"{prefix}srv_serror_rate": service["serror"],
                f"{prefix}srv_rerror_rate": service["rerror"],
                f"{prefix}srv_diff_host_rate": service["diff"],
            }
        return pl.DataFrame(columns).tail(len(chunk)).with_columns(pl.selectors.float().round(2))
