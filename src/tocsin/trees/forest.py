"""Growing a bagged forest from plain arrays. Nothing here imports scikit-learn."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_table
from tocsin.core.threads import map_threads
from tocsin.trees.grower import grow_tree
from tocsin.trees.model import Forest
from tocsin.trees.settings import TreeSettings, as_count, as_part
from tocsin.trees.table import BinnedTable, bin_table

__all__ = ["Forest", "grow_forest", "grow_forest_with_oob"]

_FEWEST_DRAWS = 100  # max_samples does not thin a class below this


def grow_forest(X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **options: Any) -> Forest:
    """Grow a forest on X, float32 (n_rows, n_features) with NaN for missing, and y, integers (n_rows,).

    The options are `n_classes`, `categorical` (column indices), `n_trees`, `bootstrap`, `max_samples`,
    `seed`, `n_jobs` and the fields of `TreeSettings`.
    """
    return _grow(X, y, sample_weight, False, **options)[0]


def grow_forest_with_oob(
    X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **options: Any
) -> tuple[Forest, Array]:
    """Give what `grow_forest` gives, and each row's probabilities from the trees that did not draw it.

    Those are float64 (n_rows, n_classes), and NaN for a row that every tree drew.
    """
    if not options.get("bootstrap", True):
        raise ValueError("out-of-bag scores need bootstrap=True")
    forest, in_bag = _grow(X, y, sample_weight, True, **options)
    return forest, forest.probabilities(X, options.get("n_jobs"), skipped=in_bag)


def _grow(
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    marks_bags: bool,
    *,
    n_classes: int | None = None,
    categorical: Sequence[int] = (),
    n_trees: int = 100,
    bootstrap: bool = True,
    max_samples: int | float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    **tree_options: Any,
) -> tuple[Forest, Array]:
    values, settings, n_trees = as_table(X), TreeSettings(**tree_options), as_count("n_trees", n_trees)
    if max_samples is not None and not bootstrap:
        raise ValueError("max_samples needs bootstrap=True")
    table = bin_table(values, y, sample_weight, n_classes=n_classes, categorical=categorical, n_jobs=n_jobs)
    n_features, n_rows = table.bins.shape
    limits, share = settings.limits(n_features), as_part("max_samples", max_samples, n_rows) / n_rows
    in_bag = np.zeros((n_trees, (len(values) + 7) // 8 if marks_bags else 0), np.uint8)

    def grow(tree: int) -> Forest:
        random = np.random.default_rng([seed, tree])
        draws = _draw_bag(table, share, random) if bootstrap else np.ones(n_rows, np.float32)
        if marks_bags:
            is_drawn = np.zeros(len(values), np.bool_)
            is_drawn[table.source_rows] = draws > 0
            in_bag[tree] = np.packbits(is_drawn)
        return grow_tree(table, draws, limits, float(settings.smoothing), int(random.integers(2**63)))

    return Forest.concatenate(map_threads(grow, range(n_trees), n_jobs)), in_bag


def _draw_bag(table: BinnedTable, share: float, random: np.random.Generator) -> Array:
    """Draw from each class apart, so that no bag lacks one, and scale the draws to the class's size."""
    draws = np.zeros(len(table.weights), np.float32)
    for start, stop in pairwise(table.class_starts):
        if size := stop - start:
            n_draws = max(min(size, _FEWEST_DRAWS), round(size * share))
            draws[start:stop] = np.bincount(random.integers(size, size=n_draws), minlength=size)
            draws[start:stop] *= size / n_draws
    return draws
