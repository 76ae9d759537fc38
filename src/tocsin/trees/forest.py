"""Growing a forest from plain arrays. Nothing here imports scikit-learn."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.threads import map_threads
from tocsin.trees.grower import grow_tree
from tocsin.trees.model import Forest
from tocsin.trees.splitting import Limits
from tocsin.trees.table import bin_table

__all__ = ["Forest", "grow_forest"]


def grow_forest(
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    n_classes: int | None = None,
    n_trees: int = 100,
    max_features: int | float | str | None = "sqrt",
    min_samples_leaf: int = 1,
    max_depth: int | None = None,
    max_samples: int | float | None = None,
    criterion: str = "hellinger",
    categorical: Sequence[int] = (),
    smoothing: float = 1.0,
    split_samples: int = 512,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Forest:
    """Grow a forest on X, float32 (n_rows, n_features) with NaN for missing, and y, integers (n_rows,)."""
    table = bin_table(X, y, sample_weight, n_classes=n_classes, categorical=categorical, n_jobs=n_jobs)
    n_features, n_rows = table.bins.shape
    if isinstance(max_features, str):
        max_features = int(n_features**0.5)
    elif not isinstance(max_features, int):
        max_features = int((max_features or 1.0) * n_features)
    kind = ("hellinger", "entropy", "gini").index(criterion)
    limits = Limits(
        kind,
        max(1, max_features),
        min_samples_leaf,
        max_depth or n_rows,
        max(split_samples, 32 * min_samples_leaf),
    )
    share = min(1.0, max_samples / n_rows) if isinstance(max_samples, int) else max_samples or 1.0

    def grow(tree: int) -> Forest:
        random = np.random.default_rng([seed, tree])
        draws = np.zeros(n_rows, np.float32)
        for start, stop in pairwise(table.class_starts):
            if size := stop - start:
                n_draws = max(min(size, 100), round(size * share))
                draws[start:stop] = np.bincount(random.integers(size, size=n_draws), minlength=size) * (
                    size / n_draws
                )
        return grow_tree(table, draws, limits, float(smoothing), int(random.integers(2**63)))

    return Forest.concatenate(map_threads(grow, range(n_trees), n_jobs))
