"""Kernels that join a pattern's list of rows with one more event.

Rows are ordered by key. `ways[i]` is the number of occurrences that have their growing end on `rows[i]`.
`codes` is (n_rows + 1, n_fields + 1). Its last column is the key, so that a row is one read from memory. Its
last row belongs to no key, and also serves as row -1.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tocsin.core.arrays import Array
from tocsin.core.compiled import borrowing_kernel, borrowing_step, kernel
from tocsin.patterns.language import AND, UNTIL
from tocsin.patterns.vocabulary import RIGHT

_ANY_RUN = _KEY = -1
_AHEAD = 12
_STRIDE = 32


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, table: Any, row: Any) -> Any:
    """Start loading a row of a table. A large log is mostly outside the cache, and its rows are far apart."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(array.shape, 1))
        address = builder.bitcast(builder.gep(array.data, [offset]), ir.IntType(8).as_pointer())
        hints = [ir.IntType(32)(hint) for hint in (0, 3, 1)]  # for reading, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *hints]
        )

    return types.void(table, types.intp), generate


@borrowing_step
def _holds(codes: Array, row: int | np.int64, step: Array) -> bool:
    """`step` lists (field, event)."""
    does_hold = True
    for i in range(len(step)):
        does_hold &= codes[row, step[i, 0]] == step[i, 1]
    return does_hold


@borrowing_kernel
def reach(
    codes: Array,
    rows: Array,
    ways: Array,
    side: int,
    link: int,
    repeated: Array,
    run_field: int,
    new_rows: Array,
    new_ways: Array,
) -> int:
    """List, in order of travel, the rows on which the next step may stand, and give their number.

    Under `until`, the step `repeated` must hold on the way. Going left it may be still unknown: then
    `run_field` must keep one value.
    """
    n_rows, n_reached = len(rows), 0
    origin = 0 if side == RIGHT else n_rows - 1
    if link == AND:
        for i in range(n_rows):
            new_rows[i], new_ways[i] = rows[origin + side * i], ways[origin + side * i]
        return n_rows
    if link != UNTIL:
        for i in range(n_rows):
            row, amount = np.int64(rows[origin + side * i]), ways[origin + side * i]
            _prefetch(codes, rows[origin + side * min(i + _AHEAD, n_rows - 1)])
            key = codes[row, _KEY]
            overlap = max(side * (new_rows[n_reached - 1] - row), 0) if n_reached else 0
            n_reached -= overlap
            for gap in range(1, link + 1):
                if codes[row + side * gap, _KEY] != key:
                    break
                earlier = new_ways[n_reached]
                new_rows[n_reached] = row + side * gap
                new_ways[n_reached] = amount + (earlier if gap <= overlap else 0.0)
                n_reached += 1
        return n_reached
    taken = 0
    while taken < n_rows:  # one sweep for each run, however many rows join it
        row = np.int64(rows[origin + side * taken])
        _prefetch(codes, rows[origin + side * min(taken + _AHEAD, n_rows - 1)])
        key, total = codes[row, _KEY], 0.0
        while True:
            joining = 0.0
            if taken < n_rows and rows[origin + side * taken] == row:
                joining = ways[origin + side * taken]
                taken += 1
            row += side
            if codes[row, _KEY] != key:
                break
            total += joining
            if run_field == _ANY_RUN:
                if not _holds(codes, row - 1 if side == RIGHT else row, repeated):
                    break
            elif codes[row, run_field] != codes[row - side, run_field]:
                total = joining
                if total == 0:
                    break
            new_rows[n_reached], new_ways[n_reached] = row, total
            n_reached += 1
    return n_reached


@borrowing_kernel
def keep_holding(codes: Array, step: Array, n_rows: int, rows: Array, ways: Array) -> int:
    """Move the rows on which `step` holds to the front, and give their number."""
    n_kept = 0
    for i in range(n_rows):
        row = rows[i]
        rows[n_kept], ways[n_kept] = row, ways[i]
        n_kept += _holds(codes, row, step)
    return n_kept


@borrowing_kernel
def keep_near(codes: Array, step: Array, side: int, window: int, rows: Array) -> int:
    """Move to the front the rows with the step's first event in their window, whatever its key."""
    n_kept, field, event, last = 0, step[0, 0], step[0, 1], len(codes) - 1
    for i in range(len(rows)):
        is_near = False
        for gap in range(1, window + 1):
            is_near |= codes[min(max(rows[i] + side * gap, 0), last), field] == event
        rows[n_kept] = rows[i]
        n_kept += is_near
    return n_kept


@borrowing_kernel
def mark_common(rows: Array, others: Array, is_common: Array) -> None:
    """Set `is_common` for the `rows` that are among `others`. Both ascend."""
    j = 0
    for i in range(len(rows)):
        while j + _STRIDE < len(others) and others[j + _STRIDE] < rows[i]:
            j += _STRIDE
        while j < len(others) and others[j] < rows[i]:
            j += 1
        if j < len(others) and others[j] == rows[i]:
            is_common[i] = True


@kernel
def extend(
    codes: Array,
    by_keys: bool,
    rows: Array,
    ways: Array,
    side: int,
    moves: Array,
    repeated: Array,
    min_support: int,
    n_events: int,
    listing: bool,
    new_rows: Array,
    new_ways: Array,
) -> tuple[Array, Array, Array, int, int]:
    """Count every extension by one event. `moves` lists (link, first field, end field).

    Give a row (link, event, count, support, start, stop) for each extension with enough support, and if
    `listing` the rows and ways that start and stop index; then the extensions seen, and the cells read.
    Support is the number of the new event's rows, or of their keys.
    """
    found = np.empty((len(moves) * min(n_events, codes.size), 6))
    counts = np.empty(n_events + 1)  # the last entries take the cells without an event
    tallies = np.empty((n_events + 1, 3), np.int64)
    listed_rows, listed_ways = np.empty(0, np.int32), np.empty(0)
    n_found = n_listed = n_seen = n_cells = 0
    for move in range(len(moves)):
        link, first_field, end_field = moves[move, 0], moves[move, 1], moves[move, 2]
        run_field = first_field if link == UNTIL and side != RIGHT else _ANY_RUN
        n_reached = reach(codes, rows, ways, side, link, repeated, run_field, new_rows, new_ways)
        n_cells += n_reached * (end_field - first_field + 2) + n_events
        for event in range(n_events + 1):
            counts[event], tallies[event, 0], tallies[event, 1], tallies[event, 2] = 0.0, 0, 0, -1
        for field in range(first_field, end_field):
            for i in range(n_reached):
                _prefetch(codes, new_rows[min(i + 4 * _AHEAD, n_reached - 1)])
                row = np.uint32(new_rows[i])  # an unsigned index is not tested for wrapping round
                unit = codes[row, _KEY] if by_keys else new_rows[i]
                cell = np.minimum(np.uint32(codes[row, field]), np.uint32(n_events))
                counts[cell] += new_ways[i]
                tallies[cell, 0] += 1
                tallies[cell, 1] += tallies[cell, 2] != unit
                tallies[cell, 2] = unit

        n_before = n_listed
        for event in range(n_events):
            size, support = tallies[event, 0], tallies[event, 1]
            n_seen += size > 0
            tallies[event, 2] = -1  # from here on, where the event's next row goes
            if support >= min_support:
                found[n_found, 0], found[n_found, 1], found[n_found, 2] = link, event, counts[event]
                found[n_found, 3], found[n_found, 4], found[n_found, 5] = support, n_listed, n_listed + size
                tallies[event, 2] = n_listed
                n_found += 1
                n_listed += size
        tallies[n_events, 2] = -1
        if listing and n_listed > n_before:
            old_rows, old_ways = listed_rows, listed_ways
            listed_rows, listed_ways = np.empty(n_listed + 1, np.int32), np.empty(n_listed + 1)
            for i in range(n_before):
                listed_rows[i], listed_ways[i] = old_rows[i], old_ways[i]
            for field in range(first_field, end_field):
                for i in range(n_reached):
                    _prefetch(codes, new_rows[min(i + 4 * _AHEAD, n_reached - 1)])
                    event = codes[new_rows[i], field]
                    place = tallies[event, 2]  # at -1 a spare entry takes the row, which saves a branch
                    listed_rows[place], listed_ways[place] = new_rows[i], new_ways[i]
                    tallies[event, 2] += place >= 0
    return found[:n_found], listed_rows, listed_ways, n_seen, n_cells
