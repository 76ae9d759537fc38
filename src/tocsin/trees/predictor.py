"""Sending rows down trees, many at a time and without branches.

Values become uint32 keys in the same order, with 0 for missing, and a category's key is its bin.
A row goes right when key - offset > limit, in 32 bits: an offset of 1 wraps missing round to the right.
At a categorical split that is never so, and the offset points into a table of the bins that go right.
A leaf is its own left child and sends every row left, so extra steps do no harm.
"""

from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.binning import N_BINS
from tocsin.core.compiled import borrowing_kernel, borrowing_step

TILE = 256  # rows whose keys lie together, a feature at a time, in the nearest cache
LANE = TILE + 16  # room for one feature's keys in a tile, and then their lowest and highest
NEVER = 0xFFFFFFFF
N_BLANK_ROUTES = 2 * N_BINS  # where the offsets of numeric splits point
KEY, OFFSET, LIMIT, LEFT = range(4)

_LOWEST, _HIGHEST = TILE, TILE + 1
_STEPS = 4  # taken between looks at which rows have reached a leaf


class Walk(NamedTuple):
    """A forest as the kernels read it. Lanes are the features that it uses."""

    nodes: Array  # uint32 (n_nodes, 4): KEY (lane * LANE), OFFSET, LIMIT and LEFT
    routes: Array  # uint8 (N_BLANK_ROUTES + n_subsets * n_bins + N_BINS,)
    tree_starts: Array  # int32 (n_trees + 1,)
    values: Array  # float32 (n_nodes, n_classes)
    lane_features: Array  # int64 (n_lanes,)
    lane_n_categories: Array  # int32 (n_lanes,), or -1 for numbers
    lane_categories: Array  # int64 (n_lanes,): the lane's row in `category_keys`
    category_keys: Array  # uint32 (n_categorical, N_BINS), sorted and padded with NEVER


class Rows(NamedTuple):
    """A float32 table in either order."""

    bits: Array  # uint32 (n_rows * n_features,)
    row_stride: int
    feature_stride: int


@borrowing_step
def _key(bits: np.uint32) -> np.uint32:
    magnitude = np.uint32(bits & 0x7FFFFFFF)
    key = np.uint32(0x80000000 - magnitude if bits >> 31 else 0x80000000 + magnitude)
    return key if magnitude <= 0x7F800000 else np.uint32(0)


@borrowing_kernel
def make_keys(bits: Array, keys: Array) -> None:
    """Turn the uint32 bits of floats into keys."""
    for index in range(len(bits)):
        keys[index] = _key(bits[index])


@borrowing_step
def _note_range(keys: Array, n_rows: int) -> None:
    lowest = highest = keys[0]
    for row in range(n_rows):
        lowest, highest = min(lowest, keys[row]), max(highest, keys[row])
    keys[_LOWEST], keys[_HIGHEST] = lowest, highest


@borrowing_step
def _bin_keys(keys: Array, listed: Array) -> None:
    searched, found = np.uint32(0), np.uint32(0)
    for row in range(len(keys)):
        if keys[row] != searched:
            searched, n_below = keys[row], 0
            for level in range(8):
                half = 128 >> level
                n_below += half * (listed[np.uint64(n_below + half - 1)] < searched)
            found = np.uint32((n_below + 1) * (listed[n_below] == searched))
        keys[row] = found


@borrowing_kernel
def fill_tiles(walk: Walk, rows: Rows, start: int, stop: int, tiles: Array) -> None:
    """Write the keys of rows start:stop into `tiles`, uint32 (n_tiles, n_lanes * LANE)."""
    for first in range(start, stop, TILE):
        n_rows = min(TILE, stop - first)
        for lane in range(len(walk.lane_features)):
            keys = tiles[(first - start) // TILE][lane * LANE :]
            bits = rows.bits[first * rows.row_stride + walk.lane_features[lane] * rows.feature_stride :]
            for row in range(n_rows):
                keys[row] = bits[np.uint64(row * rows.row_stride)]
            for row in range(n_rows):  # apart, so that it compiles to vector instructions
                keys[row] = _key(keys[row])
            if walk.lane_n_categories[lane] >= 0:
                _bin_keys(keys[:n_rows], walk.category_keys[walk.lane_categories[lane]])
            _note_range(keys, n_rows)


@borrowing_step
def _descend(walk: Walk, keys: Array, row: np.uint32, node: np.uint32, has_subsets: np.bool_) -> np.uint32:
    key = keys[np.uint64(walk.nodes[node, KEY]) + row]
    offset = walk.nodes[node, OFFSET]
    child = walk.nodes[node, LEFT] + np.uint32(np.uint32(key - offset) > walk.nodes[node, LIMIT])
    if has_subsets:
        child += walk.routes[np.uint64(offset) + np.uint8(key)]
    return np.uint32(child)


@borrowing_step
def _descend_together(walk: Walk, keys: Array, node: np.uint32) -> np.uint32:
    """Go down as far as the whole tile does, which in a burst of like records is all the way."""
    while walk.nodes[node, LEFT] != node:
        lowest, highest = keys[walk.nodes[node, KEY] + _LOWEST], keys[walk.nodes[node, KEY] + _HIGHEST]
        if lowest != highest and (lowest == 0 or walk.nodes[node, OFFSET] >= N_BLANK_ROUTES):
            break  # missing values and categories do not go by their order
        child = _descend(walk, keys, np.uint32(_LOWEST), node, np.bool_(True))
        if child != _descend(walk, keys, np.uint32(_HIGHEST), node, np.bool_(True)):
            break
        node = child
    return node


@borrowing_step
def _find_leaves(
    walk: Walk, keys: Array, start: np.uint32, n_rows: int, has_subsets: np.bool_, scratch: Array
) -> None:
    # Each pass takes every row one step. Nothing branches or waits, so the processor overlaps the rows.
    leaves, rows, nodes = scratch[0], scratch[1], scratch[2]
    for index in range(n_rows):
        rows[index], nodes[index] = index, _descend(walk, keys, np.uint32(index), start, has_subsets)
    n_active = np.uint64(n_rows)
    while n_active:
        for _ in range(_STEPS - 1):
            for position in range(n_active):
                nodes[position] = _descend(walk, keys, rows[position], nodes[position], has_subsets)
        n_left = np.uint64(0)
        for position in range(n_active):
            row = rows[position]
            node = _descend(walk, keys, row, nodes[position], has_subsets)
            leaves[row], rows[n_left], nodes[n_left] = node, row, node
            n_left += np.uint64(walk.nodes[node, LEFT] != node)
        n_active = n_left


@borrowing_kernel
def add_probabilities(walk: Walk, tiles: Array, skipped: Array, scratch: Array, sums: Array) -> None:
    """Add every tree's probabilities to `sums`, float64 (n_rows, n_classes).

    `skipped`, bool (n_trees, n_rows) or empty, leaves trees out. `scratch` is uint32 (3, TILE).
    """
    leaves, values = scratch[0], walk.values
    for tree in range(len(walk.tree_starts) - 1):
        for first in range(0, len(sums), TILE):
            keys, tile_sums = tiles[first // TILE], sums[first : first + TILE]
            start = _descend_together(walk, keys, np.uint32(walk.tree_starts[tree]))
            if walk.nodes[start, LEFT] == start:
                for row in range(len(tile_sums)):
                    leaves[row] = start
            elif len(walk.category_keys):
                _find_leaves(walk, keys, start, len(tile_sums), np.bool_(True), scratch)
            else:
                _find_leaves(walk, keys, start, len(tile_sums), np.bool_(False), scratch)
            if values.shape[1] == 2 and not len(skipped):
                for row in range(len(tile_sums)):
                    tile_sums[row, 0] += values[leaves[row], 0]
                    tile_sums[row, 1] += values[leaves[row], 1]
                continue
            for row in range(len(tile_sums)):
                if not (len(skipped) and skipped[tree, first + row]):
                    leaf = leaves[row]
                    for label in range(values.shape[1]):
                        tile_sums[row, label] += values[leaf, label]


@borrowing_kernel
def add_contributions(walk: Walk, tiles: Array, label: int, sums: Array) -> None:
    """Credit each step's change in one class's probability to its feature: float64 (n_rows, n_features)."""
    for root in walk.tree_starts[:-1]:
        for row in range(len(sums)):
            keys, node = tiles[row // TILE], np.uint32(root)
            while walk.nodes[node, LEFT] != node:
                child = _descend(walk, keys, np.uint32(row % TILE), node, np.bool_(True))
                feature = walk.lane_features[walk.nodes[node, KEY] // LANE]
                sums[row, feature] += np.float64(walk.values[child, label]) - walk.values[node, label]
                node = child
