"""The kernels of the forward pass: what each candidate factor would gain under one parent term.

A candidate is the parent times a hinge at one knot, or times one category's flag. Its gain needs only its
products with the targets and the model's orthonormal columns. Columns never change once added, so a parent
keeps running totals and meets each column once, where the thesis's update (5.30) meets all at every step.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tocsin.core.arrays import Array
from tocsin.core.compiled import borrowing_kernel, borrowing_step, kernel
from tocsin.mars.grid import Grid

# A candidate with less than this share of its squared length outside the model counts as inside it.
COLLINEAR = 1e-9
# A later candidate must win by this factor, so that rounding does not choose between equal ones.
TIE = 1 + 1e-9

# The rows of `Totals.sums`. All but the first concern the part of a candidate that lies outside the model.
_FLOOR = 0  # the candidate is refused unless _SQUARE is larger
_SQUARE = 1  # its squared length
_CROSS = 2  # its product with the line on the same axis
_TARGETS = 3  # from here on, its product with each target
N_SUMS = _TARGETS


class Totals(NamedTuple):
    rows: Array  # uint32: where the parent is not zero
    values: Array  # float64: the parent there, times the root of the row's weight
    is_open: Array  # bool (n_axes,): the parent does not read the axis's feature
    sums: Array  # float64 (N_SUMS + n_targets, n_cells)
    products: Array  # float64 (n_category_cells, max_terms): each category with each column


@intrinsic  # type: ignore[untyped-decorator]
def _add_eight(typing_context: Any, table: Any, row: Any, four: Any, scale: Any) -> Any:
    """Add `four`, then `scale` times them, to a row of eight, as the vector operation that numba misses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        index = [context.cast(builder, arguments[1], row, types.intp), context.get_constant(types.intp, 0)]
        first = cgutils.get_item_pointer(
            context, builder, table, array, index, boundscheck=context.enable_boundscheck
        )
        vector, lane_type = ir.VectorType(ir.DoubleType(), 8), ir.IntType(32)
        values, scales = ir.Constant(vector, ir.Undefined), ir.Constant(vector, [1.0] * 8)
        for lane in range(8):
            value = builder.extract_value(arguments[2], lane % 4)
            values = builder.insert_element(values, value, lane_type(lane))
        for lane in range(4, 8):
            scales = builder.insert_element(scales, arguments[3], lane_type(lane))
        pointer = builder.bitcast(first, vector.as_pointer())
        total = builder.fadd(builder.load(pointer, align=8), builder.fmul(values, scales))
        builder.store(total, pointer, align=8)

    return types.void(table, row, four, types.float64), generate


@kernel
def _rows_of_eight(n_rows: int) -> Array:
    """Give zeros (n_rows, 8) with each row in one line of the processor's cache."""
    room = np.zeros(8 * n_rows + 8)
    skipped = -np.int64(room.ctypes.data) % 64 // 8
    return room[skipped : skipped + 8 * n_rows].reshape(n_rows, 8)


@kernel
def start_totals(grid: Grid, totals: Totals, end_span: int) -> None:
    """Fill in the candidates' lengths, as for an empty model, and refuse knots too near the parent's ends."""
    # Columns 0, 1 and 5 sum the square times 1, the offset and its square. 2 and 3 count rows.
    moments = _rows_of_eight(len(grid.gaps))
    for index in range(len(totals.rows)):
        row, square = totals.rows[index], totals.values[index] ** 2
        for entry in range(grid.n_entries[row]):
            cell, offset = grid.cells[row, entry], np.float64(grid.offsets[row, entry])
            _add_eight(moments, cell, (square, square * offset, 1.0, 1.0 * (offset > 0)), offset)

    sums = totals.sums
    for axis in range(len(totals.is_open)):
        first, stop = np.int64(grid.starts[axis]), np.int64(grid.starts[axis + 1])
        mass = moment = square = n_later = 0.0
        for cell in range(stop - 1, first - 1, -1):
            if grid.category_starts[axis] >= 0:
                sums[_SQUARE, cell], sums[_FLOOR, cell] = moments[cell, 0], COLLINEAR * moments[cell, 0]
                continue
            gap = grid.gaps[cell]
            square += gap * (2 * moment + gap * mass) + moments[cell, 5]
            moment += gap * mass + moments[cell, 1]
            mass += moments[cell, 0]
            n_above = n_later + moments[cell, 3]
            n_later += moments[cell, 2]
            has_room = n_above >= end_span and len(totals.rows) - n_later >= end_span
            sums[_FLOOR, cell] = COLLINEAR * square if has_room or cell == first else np.inf
            sums[_SQUARE, cell], sums[_CROSS, cell] = square, moment
        knot = 0.0
        for cell in range(first, stop):
            sums[_CROSS, cell] = sums[_SQUARE, cell] + knot * sums[_CROSS, cell]
            knot += grid.gaps[cell]


@kernel
def meet_vectors(grid: Grid, totals: Totals, vectors: Array, loadings: Array, start: int, stop: int) -> None:
    """Bring the totals up to date with vectors[start:stop].

    `vectors` (n_targets + max_terms, n_rows) holds the targets, then the orthonormal columns. The residuals
    are the sum of the vectors, each times its row of `loadings` (n_targets + max_terms, n_targets).
    """
    cell_sums = _rows_of_eight(len(grid.gaps))
    products = np.empty(len(grid.gaps))
    for first in range(start, stop, 4):
        _sum_cells(grid, totals, vectors, first, stop - 1, cell_sums)
        for vector in range(first, min(first + 4, stop)):
            _fold(grid, totals, cell_sums, vector - first, vector - loadings.shape[1], products)
            for target in range(loadings.shape[1]):
                loading, with_target = loadings[vector, target], totals.sums[_TARGETS + target]
                for cell in range(len(products)):
                    with_target[cell] += loading * products[cell]


@borrowing_step
def _sum_cells(grid: Grid, totals: Totals, vectors: Array, first: int, last: int, cell_sums: Array) -> None:
    """Sum the parent times four vectors over each cell: plain, and then times the offset."""
    for row in range(len(cell_sums)):
        for lane in range(8):
            cell_sums[row, lane] = 0.0
    a, b = vectors[first], vectors[min(first + 1, last)]
    c, d = vectors[min(first + 2, last)], vectors[min(first + 3, last)]
    for index in range(len(totals.rows)):
        row, value = totals.rows[index], totals.values[index]
        four = value * a[row], value * b[row], value * c[row], value * d[row]
        for entry in range(np.uint64(grid.n_entries[row])):
            _add_eight(cell_sums, grid.cells[row, entry], four, grid.offsets[row, entry])


@borrowing_step
def _fold(grid: Grid, totals: Totals, cell_sums: Array, lane: int, column: int, products: Array) -> None:
    """Find one vector's product with each candidate. If it is a column of the model, project it out."""
    for axis in range(len(totals.is_open)):
        first, stop = np.int64(grid.starts[axis]), np.int64(grid.starts[axis + 1])
        along, gaps, sums = products[first:stop], grid.gaps[first:stop], cell_sums[first:stop]
        category_start, mass, product = grid.category_starts[axis], 0.0, 0.0
        if category_start >= 0:
            for cell in range(len(along)):
                along[cell] = sums[cell, lane]
                if column >= 0:
                    totals.products[category_start + cell, column] = along[cell]
        else:
            for cell in range(len(along) - 1, -1, -1):
                product += gaps[np.uint64(cell)] * mass + sums[np.uint64(cell), np.uint64(4 + lane)]
                mass += sums[np.uint64(cell), np.uint64(lane)]
                along[np.uint64(cell)] = product
        if column >= 0:
            squares, crosses = totals.sums[_SQUARE][first:stop], totals.sums[_CROSS][first:stop]
            for cell in range(len(along)):
                squares[cell] -= along[cell] * along[cell]
                crosses[cell] -= along[cell] * product


@borrowing_kernel
def best_knot(grid: Grid, totals: Totals, room_for_pair: bool) -> tuple[float, float, int, int, float]:
    """Give the best fall in squared error on a numeric axis, its line's part in that, the axis and the knot.

    Last comes how much less the worse of the knot's neighbours gains: about the most that a finer one adds.
    """
    sums, best = totals.sums, (0.0, 0.0, -1, 0, 0.0)
    for axis in range(len(totals.is_open)):
        if not totals.is_open[axis] or grid.category_starts[axis] >= 0:
            continue
        line, stop = np.int64(grid.starts[axis]), np.int64(grid.starts[axis + 1])
        line_gain = _gain_beyond_line(sums, line, line, 0.0)
        if line_gain > best[0] * TIE:
            best = line_gain, line_gain, axis, 0, 0.0
        is_paired = room_for_pair and sums[_SQUARE, line] > sums[_FLOOR, line]
        shared, inverse = (line_gain, 1 / sums[_SQUARE, line]) if is_paired else (0.0, 0.0)
        chosen, gain_to_beat, most = int(line), best[0] * TIE, 0.0
        for cell in range(line + 1, stop):
            gain = _gain_beyond_line(sums, line, cell, inverse)
            if shared + gain > gain_to_beat:
                chosen, gain_to_beat, most = cell, (shared + gain) * TIE, gain
        if chosen > line:
            below = _gain_beyond_line(sums, line, chosen - 1, inverse)
            above = _gain_beyond_line(sums, line, chosen + 1, inverse) if chosen + 1 < stop else 0.0
            best = shared + most, line_gain, axis, chosen - int(line), most - min(below, above)
    return best


@borrowing_step
def _gain_beyond_line(sums: Array, line: np.int64, cell: int | np.int64, inverse: float) -> float:
    """Give a hinge's gain after its line's. `inverse` is 1 over the line's square, or 0 for no line."""
    at_line, at_cell = np.uint64(line), np.uint64(cell)
    slope = sums[_CROSS, at_cell] * inverse
    square = sums[_SQUARE, at_cell] - slope * sums[_CROSS, at_cell]
    explained = 0.0
    for target in range(_TARGETS, len(sums)):
        explained += (sums[target, at_cell] - slope * sums[target, at_line]) ** 2
    return explained / square if square > sums[_FLOOR, at_cell] else 0.0


@kernel
def best_subset(sums: Array, products: Array, first: int, n_columns: int, is_chosen: Array) -> float:
    """Grow a subset of an axis's categories while that gains (5.5.1), mark it, and give its gain.

    The axis begins at cell `first`, and `products` holds only its rows.
    """
    overlaps, explained = np.zeros(len(is_chosen)), np.zeros(len(sums))
    gain = square = floor = 0.0
    while True:
        best = -1
        for category in range(len(is_chosen)):
            cell = first + category
            joint_square = square + sums[_SQUARE, cell] - 2 * overlaps[category]
            if is_chosen[category] or joint_square <= floor + sums[_FLOOR, cell]:
                continue
            joint_gain = 0.0
            for target in range(_TARGETS, len(sums)):
                joint_gain += (explained[target] + sums[target, cell]) ** 2 / joint_square
            if joint_gain > gain * TIE:
                gain, best = joint_gain, category
        if best < 0:
            return gain
        is_chosen[best] = True
        square += sums[_SQUARE, first + best] - 2 * overlaps[best]
        floor += sums[_FLOOR, first + best]
        for target in range(_TARGETS, len(sums)):
            explained[target] += sums[target, first + best]
        for category in range(len(is_chosen)):
            for column in range(n_columns):
                overlaps[category] += products[category, column] * products[best, column]
