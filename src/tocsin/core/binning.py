"""Reducing a column to one byte a row, without losing its rare values or its rare classes.

A numeric column is described by its `edges`: bin b holds edges[b - 2] < x <= edges[b - 1].
A categorical column is described by its sorted `categories`: bin b holds categories[b - 1].
Bin 0 holds what is missing, and categories that are not listed.
"""

from itertools import pairwise

import numpy as np

from tocsin.core.arrays import Array, read_only
from tocsin.core.compiled import borrowing_kernel

N_BINS = 256
MISSING_BIN = 0
MAX_CATEGORIES = N_BINS - 1
MAX_EDGES = N_BINS - 2

_N_PROBES = 2048  # quantiles, shared equally by the classes
_N_COMMON_VALUES = 48  # at most so many values get a bin to themselves
_N_GAPS = 16  # so many of the widest gaps between values always get an edge


def find_edges(column: Array, class_starts: Array) -> Array:
    """Choose sorted float32 edges for `column`, float32 (n_rows,), whose rows are grouped by class.

    Class c is column[class_starts[c]:class_starts[c + 1]]. If the distinct values fit, each gets a bin.
    """
    ordered = np.sort(column)
    ordered = ordered[: np.searchsorted(ordered, np.float32(np.nan))]
    steps = np.flatnonzero(ordered[1:] != ordered[:-1])
    below, above = ordered[steps], ordered[steps + 1]
    if len(steps) > MAX_EDGES:
        chosen = _choose_gaps(below, above, _class_quantiles(column, class_starts))
        below, above = below[chosen], above[chosen]
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    # Neighbouring floats and infinities have nothing half way between them.
    return np.where((below <= middle) & (middle < above), middle, below)


def _class_quantiles(column: Array, class_starts: Array) -> Array:
    """Give equally many values from each class, so that a rare class is resolved as finely as any."""
    n_each = max(2, _N_PROBES // int(np.count_nonzero(np.diff(class_starts))))
    quantiles = []
    for start, stop in pairwise(class_starts):
        values = column[start:stop]
        values = values[~np.isnan(values)]
        if len(values):
            values = np.sort(values[:: 1 + len(values) // (8 * _N_PROBES)])
            quantiles.append(values[_spread(len(values), n_each)])
    return np.concatenate(quantiles)


def _choose_gaps(below: Array, above: Array, probes: Array) -> Array:
    """Give the sorted indices of at most MAX_EDGES of the gaps that run from `below` to `above`."""
    n_gaps = len(below)
    probed, counts = np.unique(np.searchsorted(below, probes), return_counts=True)
    common = probed[counts * _N_COMMON_VALUES > len(probes)]
    with np.errstate(over="ignore"):
        widest = np.argpartition(below - above, _N_GAPS)[:_N_GAPS]
    kept = np.unique(np.concatenate([common - 1, common, widest]).clip(0, n_gaps - 1))
    # Gaps taken evenly by rank cover the long tails, where no class has many rows.
    others = np.setdiff1d(np.append(probed.clip(0, n_gaps - 1), _spread(n_gaps, N_BINS)), kept)
    return np.union1d(kept, others[_spread(len(others), MAX_EDGES - len(kept))])


def _spread(n_items: int, n_wanted: int) -> Array:
    return np.linspace(0, n_items - 1, n_wanted).round().astype(np.intp)


def find_categories(column: Array, class_starts: Array) -> Array:
    """List the sorted float32 categories of `column`. Of too many, keep those most common in some class."""
    categories = np.unique(column[~np.isnan(column)])
    if len(categories) <= MAX_CATEGORIES:
        return categories
    shares = np.zeros(len(categories))
    for start, stop in pairwise(class_starts):
        values = column[start:stop]
        codes = np.searchsorted(categories, values[~np.isnan(values)])
        shares = np.maximum(shares, np.bincount(codes, minlength=len(categories)) / max(1, len(values)))
    return np.sort(categories[np.argsort(-shares, kind="stable")[:MAX_CATEGORIES]])


def bin_numbers(column: Array, edges: Array) -> Array:
    """Give the uint8 (n_rows,) bins of a numeric column."""
    padded = np.full(N_BINS, np.inf, np.float32)
    padded[: len(edges)] = edges
    bins = np.empty(len(column), np.uint8)
    _search_edges(read_only(np.ascontiguousarray(column)), padded, bins)
    return bins


def bin_categories(column: Array, categories: Array) -> Array:
    """Give the uint8 (n_rows,) bins of a categorical column."""
    bins = bin_numbers(column, categories[:-1])
    listed = np.full(N_BINS, np.nan, np.float32)
    listed[1 : 1 + len(categories)] = categories
    bins[listed.take(bins) != column] = MISSING_BIN
    return bins


@borrowing_kernel
def _search_edges(column: Array, edges: Array, bins: Array) -> None:
    # A search of fixed length has no branch to mispredict, so the processor overlaps many rows.
    searched, n_below = np.float32(np.nan), np.uint64(0)
    for row in range(len(column)):
        value = column[row]
        if value != searched:  # logs are full of runs
            searched, n_below = value, np.uint64(0)
            for level in range(8):
                half = np.uint64(128 >> level)
                n_below += half * np.uint64(edges[n_below + half - np.uint64(1)] < value)
        bins[row] = (n_below + np.uint64(1)) * np.uint64(value == value)
