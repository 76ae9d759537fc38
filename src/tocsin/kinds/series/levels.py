"""Features of a series: how far each value lies from its trailing level, here and in the other series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.core.protocols import Features
from tocsin.core.windows import Floats, Times

DAY = 86_400
FEWEST_ROWS = 8  # with a shorter past there is no level, and nothing deviates
SHORT, LONG = 5, 30  # intervals to average over; one of under a minute counts as a minute
SPANS = ("now", "short", "long", "others_short", "others_long")
SUMMARIES = ("typical", "highest")

_LEVEL_STEPS = 60  # the level is found anew so many intervals apart
_MEMORY_STEPS = 1440
_MOST_SAMPLED = 360
_FURTHEST = 12
_GRAIN = 64  # deviations are whole 64ths, so that their sums do not depend on where a chunk began


def squashed(values: Floats) -> Floats:
    """Like a logarithm, for values of either sign."""
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)))


def whole_shares(values: Floats) -> Floats:
    """For each column, how much it is a count. Even counts hold a few estimates."""
    return np.asarray(1 - (values > np.floor(values)).mean(axis=0), np.float32)


@dataclass
class _Past:
    seconds: Times
    values: Floats
    deviations: Floats


class Levels:
    """Turns chunks of rows, in time order, into features. Chunk sizes do not change them.

    A row has `ts`, the `step` between rows in seconds, its `series`, and the `network` of that.
    """

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self.pasts: dict[tuple[int, int], _Past] = {}
        self.recent: tuple[Times, Floats] | None = None  # the keys and means of rows that may yet be pooled

    def __call__(self, rows: pl.DataFrame) -> Features:
        """Give each of SPANS for the columns and then their SUMMARIES."""
        seconds, steps = rows["ts"].dt.epoch("s").to_numpy(), rows["step"].clip(60).to_numpy()
        values = rows.select(self.columns).cast(pl.Float32).to_numpy()
        own = np.empty((len(rows), 3, len(self.columns) + len(SUMMARIES)), np.float32)
        places = rows.select("network", "series").with_row_index().group_by("network", "series").agg("index")
        for network, series, at in places.iter_rows():
            own[at] = self._of_series((network, series), seconds[at], values[at], int(steps[at[0]]))
        keys = rows["network"].to_numpy().astype(np.int64) << 40 | seconds // steps & (1 << 40) - 1
        others = self._of_others(keys, own[:, 1:].reshape(len(rows), -1))
        return np.hstack([own.reshape(len(rows), -1), others])

    def _of_series(self, key: tuple[int, int], seconds: Times, values: Floats, step: int) -> Floats:
        past = self.pasts.get(key) or _Past(
            seconds[:0], values[:0], np.empty((0, values.shape[1] + 2), np.float32)
        )
        n_past = len(past.seconds)
        seconds, values = np.concatenate([past.seconds, seconds]), np.concatenate([past.values, values])
        deviations = np.concatenate(
            [past.deviations, _summarised(_deviations(seconds, values, n_past, step))]
        )
        sums = np.vstack([np.zeros(deviations.shape[1]), deviations]).cumsum(axis=0)
        ends, spans = np.arange(n_past, len(seconds)) + 1, [deviations[n_past:]]
        for width in (SHORT, LONG):
            starts = np.searchsorted(seconds, seconds[n_past:] - width * step, side="right")
            spans.append((sums[ends] - sums[starts]) / (ends - starts)[:, None])
        kept = np.searchsorted(seconds, seconds[-1] - (_MEMORY_STEPS + _LEVEL_STEPS) * step)
        self.pasts[key] = _Past(seconds[kept:], values[kept:], deviations[kept:])
        return np.stack(spans, axis=1)

    def _of_others(self, keys: Times, means: Floats) -> Floats:
        """The upper quartile over the network's rows in the interval before, which is whole by now."""
        own_keys, own_means = keys, means
        if self.recent is not None:
            keys, means = np.concatenate([self.recent[0], keys]), np.concatenate([self.recent[1], means])
        order = np.argsort(keys, kind="stable")
        keys, means = keys[order], means[order]
        pools, starts, sizes = np.unique(keys, return_index=True, return_counts=True)
        quartiles = np.empty((len(pools), means.shape[1]), np.float32)
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            members = means[starts[alike, None] + np.arange(size)]
            quartiles[alike] = np.sort(members, axis=1)[:, 3 * (size - 1) // 4]
        latest = keys[np.searchsorted(keys >> 40, keys >> 40, side="right") - 1]
        self.recent = keys[keys >= latest - 1], means[keys >= latest - 1]
        before = np.searchsorted(pools, own_keys - 1)
        return np.where((pools[before] == own_keys - 1)[:, None], quartiles[before], own_means)


def _deviations(seconds: Times, values: Floats, n_past: int, step: int) -> Floats:
    """For the rows from `n_past` on: spreads above the level of the day before their block began."""
    starts = np.searchsorted(seconds, seconds[n_past:] // (_LEVEL_STEPS * step) * (_LEVEL_STEPS * step))
    oldest = np.searchsorted(seconds, seconds[starts] - _MEMORY_STEPS * step)
    # A young series cannot wait for the next block.
    ends = np.where(starts - oldest < _LEVEL_STEPS, np.arange(n_past, len(seconds)), starts)
    logs = squashed(values)
    deviations = np.zeros((len(ends), values.shape[1]), np.float32)
    cuts = np.flatnonzero(np.diff(ends, prepend=-1) | np.diff(oldest, prepend=-1))
    for first, last in zip(cuts, [*cuts[1:], len(ends)], strict=True):
        if (n_known := ends[first] - oldest[first]) >= FEWEST_ROWS:
            known = slice(oldest[first], ends[first], 1 + n_known // _MOST_SAMPLED)
            level, spread = _level(logs[known], whole_shares(values[known]))
            deviations[first:last] = (logs[n_past + first : n_past + last] - level) / spread
    return np.asarray(np.rint(np.nan_to_num(deviations).clip(-_FURTHEST, _FURTHEST) * _GRAIN) / _GRAIN)


def _level(logs: Floats, wholeness: Floats) -> tuple[Floats, Floats]:
    ordered = np.sort(logs, axis=0)  # what is missing goes last
    last = np.maximum((~np.isnan(logs)).sum(axis=0) - 1, 0)
    low, upper, high = np.take_along_axis(
        ordered, (last * np.array([[0.1], [0.7], [0.9]])).astype(int), axis=0
    )
    # Neither a crisis nor a column that is mostly zero pulls this mean far.
    level = np.nansum(ordered.clip(low, upper), axis=0) / (last + 1)
    # A count that never moved is not infinitely far off at one more.
    # Readings have no such unit, and get as much slack from their own range.
    spread = (high - low) * (0.25 + 1.25 * (1 - wholeness)) + 0.5 * wholeness + 0.002 * np.abs(level) + 1e-9
    return np.where(np.isnan(low), np.nan, level), spread


def _summarised(deviations: Floats) -> Floats:
    ordered = np.sort(deviations, axis=1)
    upper = ordered[:, 3 * deviations.shape[1] // 4]
    return np.column_stack([deviations, ordered[:, deviations.shape[1] // 2], upper])
