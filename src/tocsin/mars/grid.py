"""The candidate knots of a table, and each value's place among them.

An axis is a numeric feature, a categorical one, or the flag that a numeric one is missing. Its first knot is
its least value, where a hinge is a line. A cell runs from a knot up to the next. A value is kept as its cell
and its offset into it, so the sums over cells give a hinge's products exactly, however few the knots are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Array, read_only
from tocsin.core.binning import find_categories
from tocsin.core.compiled import borrowing_kernel
from tocsin.mars.settings import Limits
from tocsin.mars.terms import AMONG, LINEAR, MISSING, as_categories, row_blocks

_VALUES_AT_ONCE = 1 << 17


class Axis(NamedTuple):
    feature: int
    kind: int  # LINEAR, MISSING or AMONG
    knots: Array  # float64; for categories, 0 (any other) and their numbers from 1
    high: float
    fill: float = 0.0
    is_thinned: bool = False  # `max_knots` left out knots that `min_span` allows
    categories: Array = np.empty(0, np.float32)

    @property
    def width(self) -> float:
        return self.high - float(self.knots[0])

    def positions(self, column: Array) -> Array:
        """Give the place on this axis of each of the feature's values."""
        if self.kind == AMONG:
            codes = as_categories(column)
            found = np.searchsorted(self.categories[:-1], codes)
            return np.where(self.categories[found] == codes, found + 1, 0)
        is_missing: Array = np.isnan(column)
        return is_missing if self.kind == MISSING else np.where(is_missing, self.fill, column)


class Grid(NamedTuple):
    """What the search reads. Lengths are in widths of their axis. A value at the first knot has no entry."""

    starts: Array  # uint32 (n_axes + 1,): each axis's first cell
    category_starts: Array  # int64 (n_axes,): its first among the categories' cells, or -1
    gaps: Array  # float64 (n_cells,): from each knot to the next
    n_entries: Array  # uint32 (n_rows,)
    cells: Array  # uint32 (n_rows, n_axes), of which a row uses the first n_entries
    offsets: Array  # float32 (n_rows, n_axes)


def find_axes(X: Array, is_categorical: Array, limits: Limits) -> list[Axis]:
    """List the axes along which the rows differ, in the order of their features."""
    axes = []
    for block in row_blocks(X.shape[1], max(1, _VALUES_AT_ONCE // len(X))):
        ordered = np.array(X[:, block].T, np.float64, order="C")
        ordered.sort()
        for feature, column in enumerate(ordered, block.start):
            if is_categorical[feature]:
                axes += _categorical_axes(feature, column)
            else:
                axes += _numeric_axes(feature, column, limits)
    return axes


def _categorical_axes(feature: int, column: Array) -> list[Axis]:
    categories = find_categories(as_categories(column), np.array([0, len(column)]))
    knots = np.arange(len(categories) + 1.0)
    return [Axis(feature, AMONG, knots, knots[-1], categories=categories)] if len(categories) > 1 else []


def _numeric_axes(feature: int, ordered: Array, limits: Limits) -> list[Axis]:
    axes = []
    if ordered[-1] != ordered[-1]:
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        if not len(ordered):
            return []
        axes.append(Axis(feature, MISSING, np.zeros(1), 1.0))
    if ordered[0] < ordered[-1]:
        knots, is_thinned = choose_knots(ordered, limits.min_span, limits.max_knots)
        median = float(ordered[len(ordered) // 2])
        axes.append(Axis(feature, LINEAR, knots, float(ordered[-1]), median, is_thinned))
    return axes


def choose_knots(ordered: Array, min_span: int, max_knots: int) -> tuple[Array, bool]:
    """Give knots among sorted values, the least first, and whether `max_knots` thinned them."""
    knots = np.empty(max_knots)
    n_knots, is_thinned = _space_knots(ordered, int(min_span), knots)
    return knots[:n_knots], is_thinned


def finer_axis(axis: Axis, cell: int, positions: Array, limits: Limits) -> Axis:
    """Give `axis` with its knots crowded between the neighbours of knot `cell`, which stays one of them."""
    low, high = axis.knots[cell - 1], axis.knots[cell + 1] if cell + 1 < len(axis.knots) else axis.high
    nearby = np.sort(positions[(positions >= low) & (positions <= high)])
    knots, _ = choose_knots(nearby, limits.min_span, limits.max_knots)
    return axis._replace(knots=np.union1d(knots, axis.knots[[0, cell]]))


def place_rows(X: Array, axes: Sequence[Axis]) -> Grid:
    sizes = [len(axis.knots) for axis in axes]
    starts = np.cumsum([0, *sizes]).astype(np.uint32)
    category_starts, n_category_cells = np.full(len(axes), -1), 0
    for index, axis in enumerate(axes):
        if axis.kind == AMONG:
            category_starts[index] = n_category_cells
            n_category_cells += sizes[index]
    knots, widths = np.concatenate([axis.knots for axis in axes]), np.array([axis.width for axis in axes])
    gaps = np.zeros(len(knots))
    gaps[:-1] = knots[1:] - knots[:-1]
    gaps[starts[1:] - 1] = 0
    shape = len(X), len(axes)
    entries = np.empty(len(X), np.uint32), np.empty(shape, np.uint32), np.empty(shape, np.float32)
    features, fills = [axis.feature for axis in axes], np.array([axis.fill for axis in axes])
    recoded = [index for index, axis in enumerate(axes) if axis.kind != LINEAR]
    for block in row_blocks(len(X), max(256, _VALUES_AT_ONCE // len(axes))):
        positions = np.ascontiguousarray(X[block].T[features], np.float64)
        for index in recoded:
            positions[index] = axes[index].positions(positions[index])
        _place(read_only(positions), fills, widths, starts, knots, *(array[block] for array in entries))
    return Grid(starts, category_starts, gaps / widths.repeat(sizes), *entries)


@borrowing_kernel
def _space_knots(ordered: Array, min_span: int, knots: Array) -> tuple[int, bool]:
    n_distinct = 1
    for rank in range(1, len(ordered)):
        n_distinct += ordered[rank] != ordered[rank - 1]
    # Spacing by rows and by distinct values at once serves both the bulk and a long thin tail.
    rows_per_value = len(ordered) / n_distinct
    stride = 2 * len(ordered) / len(knots) if n_distinct > len(knots) else 0.0
    knots[0] = ordered[0]
    n_knots, n_passed, last_rank, is_thinned = 1, 0, 0, False
    for rank in range(1, len(ordered)):
        if ordered[rank] == ordered[rank - 1] or ordered[rank] == ordered[-1]:
            continue
        n_passed += 1
        if rank - last_rank >= min_span:
            if rank + n_passed * rows_per_value >= n_knots * stride and n_knots < len(knots):
                knots[n_knots], last_rank = ordered[rank], rank
                n_knots += 1
            else:
                is_thinned = True
    return n_knots, is_thinned


@borrowing_kernel
def _place(
    positions: Array,
    fills: Array,
    widths: Array,
    starts: Array,
    knots: Array,
    n_entries: Array,
    cells: Array,
    offsets: Array,
) -> None:
    n_entries[:] = 0
    for axis in range(len(positions)):
        first, size = np.uint64(starts[axis]), np.uint64(starts[axis + 1] - starts[axis])
        for row in range(positions.shape[1]):
            value = positions[axis, row]
            value = value if value == value else fills[axis]
            cell, n_left = first, size
            while n_left > 1:
                half = n_left >> np.uint64(1)
                cell += half * np.uint64(knots[cell + half] <= value)
                n_left -= half
            entry = n_entries[row]
            cells[row, entry], offsets[row, entry] = cell, (value - knots[cell]) / widths[axis]
            n_entries[row] += value > knots[first]
