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
from tocsin.core.compiled import borrowing_kernel, borrowing_step, kernel
from tocsin.mars.settings import Limits
from tocsin.mars.terms import AMONG, LINEAR, MISSING, as_categories, row_blocks

_VALUES_AT_ONCE = 1 << 16
_N_BUCKETS = 512
_LONG_TAIL = 1000
_SAMPLE = np.sort(np.random.default_rng(0).random(4096))  # places in a column, as shares of its length


class Axis(NamedTuple):
    feature: int
    kind: int  # LINEAR, MISSING or AMONG
    knots: Array  # float64; for categories, 0 (any other) and their numbers from 1
    high: float
    fill: float = 0.0
    is_thinned: bool = False  # `max_knots` left out knots that `min_span` allows
    sign: int = 1  # -1 if the axis runs against the feature: `knots` and `high` are then negated values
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
        return is_missing if self.kind == MISSING else self.sign * np.where(is_missing, self.fill, column)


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
    for block in row_blocks(X.shape[1], max(8, _VALUES_AT_ONCE // len(X))):
        for feature, column in enumerate(np.array(X[:, block].T, np.float64, order="C"), block.start):
            if is_categorical[feature]:
                axes += _categorical_axes(feature, column)
            else:
                axes += _numeric_axes(feature, _in_order(column, limits), limits)
    return axes


def _in_order(column: Array, limits: Limits) -> Array:
    """Sort `column`. If it is long and has few ties, a sample with its ends gives as good knots."""
    if len(column) > 4 * len(_SAMPLE) > 16 * limits.max_knots * limits.min_span:
        sample = np.sort(column[(_SAMPLE * len(column)).astype(np.intp)])
        sample[0], sample[-1] = column.min(), column.max()
        if np.count_nonzero(sample[1:] > sample[:-1]) > 0.8 * len(sample) and not np.isnan(sample[0]):
            return sample
    column.sort()
    return column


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
        median, middle, sign = float(ordered[len(ordered) // 2]), knots[len(knots) // 2], 1
        # Hinges that all rise into one very long tail differ by less than rounding. Their mirrors do not.
        if ordered[-1] - middle > _LONG_TAIL * (middle - ordered[0]) > 0:
            ordered, sign = -ordered[::-1], -1
            knots, is_thinned = choose_knots(ordered, limits.min_span, limits.max_knots)
        axes.append(Axis(feature, LINEAR, knots, float(ordered[-1]), median, is_thinned, sign))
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
    recoded = [index for index, axis in enumerate(axes) if axis.kind != LINEAR or axis.sign < 0]
    for block in row_blocks(len(X), max(1024, _VALUES_AT_ONCE // len(axes))):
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


@kernel
def _place(
    positions: Array,
    fills: Array,
    widths: Array,
    starts: Array,
    all_knots: Array,
    n_entries: Array,
    cells: Array,
    offsets: Array,
) -> None:
    n_entries[:] = 0
    first_cells = np.empty(_N_BUCKETS + 1, np.uint32)
    for axis in range(len(positions)):
        first, knots = starts[axis], all_knots[starts[axis] : starts[axis + 1]]
        low, fill, per_width = knots[0], fills[axis], 1 / widths[axis]
        n_to_search = _index_buckets(knots, per_width, first_cells)
        for row in range(positions.shape[1]):
            value = positions[axis, row]
            value = value if value == value else fill
            cell, n_left = np.uint64(first_cells[_bucket(value - low, per_width)]), n_to_search
            while n_left > 1:
                half = n_left >> np.uint64(1)
                cell += half * np.uint64(knots[cell + half] <= value)
                n_left -= half
            entry = n_entries[row]
            cells[row, entry], offsets[row, entry] = first + cell, (value - knots[cell]) * per_width
            n_entries[row] = entry + np.uint32(value > low)


@borrowing_step
def _bucket(distance: float, per_width: float) -> np.uint64:
    scaled = distance * per_width * _N_BUCKETS
    return np.uint64(np.int64(scaled if 0 <= scaled < _N_BUCKETS else _N_BUCKETS))


@borrowing_step
def _index_buckets(knots: Array, per_width: float, first_cells: Array) -> np.uint64:
    """Note where a search may start for each of equally wide buckets, and give the cells it must cover."""
    cell, n_to_search = 0, 1
    for bucket in range(len(first_cells)):
        first = cell
        while cell + 1 < len(knots) and _bucket(knots[cell + 1] - knots[0], per_width) <= bucket:
            cell += 1
        first_cells[bucket], n_to_search = first, max(n_to_search, cell - first + 1)
    for bucket in range(len(first_cells)):
        first_cells[bucket] = min(np.int64(first_cells[bucket]), len(knots) - n_to_search)
    return np.uint64(n_to_search)
