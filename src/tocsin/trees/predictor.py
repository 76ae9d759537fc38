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

TILE = 128  # rows whose keys lie together, a feature at a time, in the nearest cache
NEVER = 0xFFFFFFFF
N_BLANK_ROUTES = 2 * N_BINS  # where the offsets of numeric splits point
KEY, OFFSET, LIMIT, LEFT = range(4)

_STEPS = 4  # taken between looks at which rows have reached a leaf


class Walk(NamedTuple):
    """A forest as the kernels read it. Lanes are the features that it uses."""

    nodes: Array  # uint32 (n_nodes, 4): KEY (lane * TILE), OFFSET, LIMIT and LEFT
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


@borrowing_kernel
def fill_tiles(walk: Walk, rows: Rows, start: int, stop: int, tiles: Array) -> None:
    """Write the keys of rows start:stop into `tiles`, uint32 (n_tiles, n_lanes * TILE)."""
    for first in range(start, stop, TILE):
        n_rows = min(TILE, stop - first)
        for lane in range(len(walk.lane_features)):
            keys = tiles[(first - start) // TILE][lane * TILE :]
            bits = rows.bits[first * rows.row_stride + walk.lane_features[lane] * rows.feature_stride :]
            if rows.row_stride == 1:  # apart, so that it compiles to vector instructions
                for row in range(n_rows):
                    keys[row] = _key(bits[row])
            else:
                for row in range(n_rows):
                    keys[row] = _key(bits[np.uint64(row * rows.row_stride)])
            if walk.lane_n_categories[lane] >= 0:
                listed = walk.category_keys[walk.lane_categories[lane]]
                for row in range(n_rows):
                    n_below = 0
                    for level in range(8):
                        half = 128 >> level
                        n_below += half * (listed[n_below + half - 1] < keys[row])
                    keys[row] = (n_below + 1) * (listed[n_below] == keys[row])


@borrowing_step
def _descend(walk: Walk, keys: Array, row: np.uint32, node: np.uint32, has_subsets: np.bool_) -> np.uint32:
    key = keys[np.uint64(walk.nodes[node, KEY]) + row]
    offset = walk.nodes[node, OFFSET]
    child = walk.nodes[node, LEFT] + np.uint32(np.uint32(key - offset) > walk.nodes[node, LIMIT])
    if has_subsets:
        child += walk.routes[np.uint64(offset) + np.uint8(key)]
    return np.uint32(child)


@borrowing_step
def _find_leaves(
    walk: Walk, keys: Array, root: int, n_rows: int, has_subsets: np.bool_, active: Array, leaves: Array
) -> None:
    # Rows do not depend on one another and nothing branches, so the processor overlaps them.
    for index in range(n_rows):
        active[index], leaves[index] = index, root
    n_active = np.uint64(n_rows)
    while n_active:
        n_left = np.uint64(0)
        for position in range(n_active):
            row = active[position]
            node = leaves[row]
            for _ in range(_STEPS):
                node = _descend(walk, keys, row, node, has_subsets)
            leaves[row], active[n_left] = node, row
            n_left += np.uint64(walk.nodes[node, LEFT] != node)
        n_active = n_left


@borrowing_kernel
def add_probabilities(walk: Walk, tiles: Array, skipped: Array, scratch: Array, sums: Array) -> None:
    """Add every tree's probabilities to `sums`, float64 (n_rows, n_classes).

    `skipped`, bool (n_trees, n_rows) or empty, leaves trees out. `scratch` is uint32 (2, TILE).
    """
    active, leaves, values = scratch[0], scratch[1], walk.values
    for tree in range(len(walk.tree_starts) - 1):
        for first in range(0, len(sums), TILE):
            keys, root, tile_sums = tiles[first // TILE], walk.tree_starts[tree], sums[first : first + TILE]
            if len(walk.category_keys):
                _find_leaves(walk, keys, root, len(tile_sums), np.bool_(True), active, leaves)
            else:
                _find_leaves(walk, keys, root, len(tile_sums), np.bool_(False), active, leaves)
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
                feature = walk.lane_features[walk.nodes[node, KEY] // TILE]
                sums[row, feature] += np.float64(walk.values[child, label]) - walk.values[node, label]
                node = child
