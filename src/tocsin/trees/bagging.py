"""Drawing a tree's sample from a binned table."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.compiled import borrowing_kernel
from tocsin.trees.table import BinnedTable

MOST_DRAWS = 100_000  # more rows of one class make a tree larger and slower, but hardly better
_FEWEST_DRAWS = 100  # a small bag does not thin a class below this
_DRAWS_AT_ONCE = 1 << 15  # few enough to stay in the cache


class Bag(NamedTuple):
    rows: Array  # uint32 (n_sampled,): rows of the table, rising
    row_weights: Array  # float32 (n_rows,): by row of the table


def whole_table(table: BinnedTable) -> Bag:
    return Bag(np.arange(len(table.weights), dtype=np.uint32), table.weights)


def draw_bag(table: BinnedTable, share: float | None, random: np.random.Generator) -> Bag:
    """Draw with replacement from each class apart, so that no bag lacks one, and scale up to its size.

    Without a `share`, a class gets as many draws as it has rows, up to MOST_DRAWS.
    """
    row_weights = np.zeros(len(table.weights), np.float32)
    for start, stop in pairwise(table.class_starts.tolist()):
        size = stop - start
        wanted = min(size, MOST_DRAWS) if share is None else round(size * share)
        n_draws = max(min(size, _FEWEST_DRAWS), wanted)
        for done in range(0, n_draws, _DRAWS_AT_ONCE):
            n_now = min(_DRAWS_AT_ONCE, n_draws - done)
            noise = random.bit_generator.random_raw((n_now + 1) // 2).view(np.uint32)[:n_now]
            _count_draws(noise, size / n_draws, row_weights[start:stop])
    return bag_of(table, row_weights)


def bag_of(table: BinnedTable, counts: Array) -> Bag:
    """Make a bag of how much each row counts, float32 (n_rows,). The array becomes its weights."""
    rows = np.empty(len(counts), np.uint32)
    return Bag(rows[: _list_drawn(table.weights, counts, rows)], counts)


@borrowing_kernel
def _count_draws(noise: Array, worth: float, counts: Array) -> None:
    for bits in noise:
        counts[np.uint64(bits) * np.uint64(len(counts)) >> np.uint64(32)] += worth


@borrowing_kernel
def _list_drawn(weights: Array, counts: Array, rows: Array) -> int:
    n_drawn = 0
    for row in range(len(counts)):
        rows[np.uint64(n_drawn)] = row
        counts[row] *= weights[row]
        n_drawn += counts[row] > 0
    return n_drawn
