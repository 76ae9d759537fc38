"""Growing a bagged forest from plain arrays. Nothing here imports scikit-learn."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array
from tocsin.core.threads import thread_count
from tocsin.trees.bagging import draw_bag, whole_table
from tocsin.trees.grower import grow_on_bag
from tocsin.trees.model import Forest
from tocsin.trees.settings import TreeSettings, as_count, as_part
from tocsin.trees.table import bin_table

__all__ = ["Forest", "grow_forest", "grow_forest_with_oob"]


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
    settings, n_trees = TreeSettings(**tree_options), as_count("n_trees", n_trees)
    if max_samples is not None and not bootstrap:
        raise ValueError("max_samples needs bootstrap=True")
    table = bin_table(X, y, sample_weight, n_classes=n_classes, categorical=categorical, n_jobs=n_jobs)
    n_features, n_rows = table.bins.shape
    limits = settings.limits(n_features)
    share = None if max_samples is None else as_part("max_samples", max_samples, n_rows) / n_rows
    in_bag = np.zeros((n_trees, (np.size(y) + 7) // 8 if marks_bags else 0), np.uint8)

    def grow(tree: int) -> Forest:
        random = np.random.default_rng([seed, tree])
        bag = draw_bag(table, share, random) if bootstrap else whole_table(table)
        if marks_bags:
            is_drawn = np.zeros(np.size(y), np.bool_)
            is_drawn[table.source_rows[bag.rows]] = True
            in_bag[tree] = np.packbits(is_drawn)
        return grow_on_bag(table, bag, limits, settings.smoothing, random)

    # Each tree is joined on and let go as it comes, so that the forest is never in memory twice.
    with ThreadPoolExecutor(thread_count(n_jobs)) as pool:
        return Forest.concatenate(pool.map(grow, range(n_trees))), in_bag
