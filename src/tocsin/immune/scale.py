"""Putting raw columns into the space where detectors live, and measuring what falls outside it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_table
from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.core.threads import MIN_ROWS_FOR_THREAD, map_threads, thread_count
from tocsin.immune.geometry import empty_lines

EXCESS_PER_DOUBLING = 0.25
FAR = 1.0  # the excess of a value 15 ranges beyond the range, and the least of a change in a constant column
HIGHEST_THRESHOLD = 0.99 * FAR  # so that such a value is always foreign
LARGEST = 1e37  # two values can be subtracted in float32; larger ones count as this

_BLOCK = 2000  # rows placed at a time: whole cache lines, but no power of two, whose columns would collide


class Axis(NamedTuple):
    """How one numeric column becomes a coordinate: `offset + gain * squeeze((value - middle) / unit)`."""

    low: float = -LARGEST  # a value beyond `low` or `high` stands at that edge, and has an excess
    high: float = LARGEST
    middle: float = 0
    unit: float = 1
    gain: float = 0
    offset: float = 0
    is_log: float = 0  # whether `squeeze` is a signed logarithm, or nothing
    missing_value: float = 0  # what a missing value is taken for
    missing_excess: float = 0


@dataclass(frozen=True, eq=False)
class Scale:
    axes: Array  # float32 (n_features, len(Axis))
    code_starts: Array  # int64 (n_features + 1,): each column's part of the next two; empty if numeric
    codes: Array  # float32, ascending within a column, and ending in NaN for the missing
    places: Array  # float32: the coordinate of each code
    unseen: Array  # float32 (n_features, 2): the coordinate and excess of a new category

    @property
    def n_features(self) -> int:
        return len(self.axes)

    def place(self, table: Array, *, by_feature: bool = False) -> tuple[Array, Array]:
        """Give the rows as points, and their excess: (n_features, n_rows) if `by_feature`, or (1, n_rows)."""
        if table.shape[1] != self.n_features:
            raise ValueError(f"X has {table.shape[1]} features, but the detectors have {self.n_features}")
        points = empty_lines(self.n_features, len(table))
        points[:] = table.T
        excess = np.zeros((self.n_features if by_feature else 1, len(table)), np.float32)
        _place_numbers(points, self.axes, self.code_starts, excess)
        for feature in np.flatnonzero(np.diff(self.code_starts)):
            part = slice(*self.code_starts[feature : feature + 2])
            codes, values = self.codes[part], points[feature]
            found = np.minimum(np.searchsorted(codes, values), len(codes) - 1)
            is_seen = (codes[found] == values) | (np.isnan(values) & np.isnan(codes[found]))
            points[feature] = np.where(is_seen, self.places[part][found], self.unseen[feature, 0])
            excess[feature if by_feature else 0] += ~is_seen * self.unseen[feature, 1]
        return points, excess

    def map_blocks(
        self,
        function: Callable[[Array, Array], Array],
        X: ArrayLike,
        n_jobs: int | None,
        *,
        by_feature: bool = False,
    ) -> Array:
        """Join what `function(points, excess)` gives for the rows of each block."""
        table = as_table(X)
        n_threads = min(thread_count(n_jobs), 1 + len(table) // MIN_ROWS_FOR_THREAD)

        def visit(part: Array) -> list[Array]:
            blocks = (part[first : first + _BLOCK] for first in range(0, max(len(part), 1), _BLOCK))
            return [function(*self.place(block, by_feature=by_feature)) for block in blocks]

        parts = map_threads(visit, np.array_split(table, n_threads), n_threads)
        return np.concatenate([block for part in parts for block in part])


@borrowing_step
def _log2_1p(value: np.float32) -> np.float32:
    """Exact at powers of two and straight between them: a float's bits. Even infinity gives a number."""
    bits = np.float32(value + np.float32(1)).view(np.int32)
    return np.float32(np.int32(bits - 0x3F800000)) * np.float32(2.0**-23)


@borrowing_kernel
def _place_numbers(points: Array, axes: Array, code_starts: Array, excess: Array) -> None:
    zero, largest, tiny = np.float32(0), np.float32(LARGEST), np.float32(1e-30)
    for feature in range(len(points)):
        if code_starts[feature] < code_starts[feature + 1]:
            continue
        axis, values, outside = axes[feature], points[feature], excess[min(feature, len(excess) - 1)]
        low, high, middle, unit, gain = axis[0], axis[1], axis[2], axis[3], axis[4]
        offset, is_log, missing_value, missing_excess = axis[5], axis[6] > 0, axis[7], axis[8]
        # A column that was always missing has `low` above `high`, so that any value is a change.
        jump = zero if low < high else np.float32(FAR)
        width = max(high - low if low < high else max(abs(low), np.float32(1)), tiny)
        for row in range(len(values)):
            is_missing = values[row] != values[row]
            value = missing_value if is_missing else min(max(values[row], -largest), largest)
            beyond = max(max(low - value, value - high), zero)
            foreign = jump + np.float32(EXCESS_PER_DOUBLING) * _log2_1p(beyond / width)
            foreign = max(foreign, tiny) if beyond > 0 else zero
            outside[row] += missing_excess if is_missing else foreign
            steps = (min(max(value, low), high) - middle) / unit
            squeezed = _log2_1p(abs(steps)) if is_log else min(abs(steps), largest)
            values[row] = offset + gain * (-squeezed if steps < 0 else squeezed)
