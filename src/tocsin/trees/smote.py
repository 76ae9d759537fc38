"""SMOTE from imbalanced-learn, for tables that it would refuse as they are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_table, column_mask
from tocsin.trees.settings import as_count

_BATCH_ROWS = 1000  # neighbours are sought within random batches, to keep time and memory linear
_NOT_FINITE = np.array([0, np.nan, np.inf, -np.inf], np.float32)  # by a cell's state; 0 is an ordinary number


def oversample(
    X: ArrayLike,
    y: ArrayLike,
    categorical: Sequence[int] = (),
    seed: int = 0,
    *,
    k_neighbors: int = 5,
    max_growth: int | None = 10,
) -> tuple[Array, Array]:
    """Give X, as float32, and y with invented rows after their own. Use it on training rows only.

    Each class grows to the size of the largest, but to at most `max_growth` times its own. A class too small
    for `k_neighbors` uses the neighbours that it has, and a single row is repeated.
    """
    table, labels = as_table(X), np.asarray(y)
    if table.size == 0 or labels.shape != (len(table),):
        raise ValueError(f"y must label the rows of X, but their shapes are {labels.shape} and {table.shape}")
    is_categorical = column_mask(categorical, table.shape[1])
    k_neighbors = as_count("k_neighbors", k_neighbors)
    growth = len(table) if max_growth is None else as_count("max_growth", max_growth)
    classes, sizes = np.unique(labels, return_counts=True)
    n_invented = np.minimum(sizes.max(), sizes * growth) - sizes
    random, parts = np.random.default_rng(seed), [table]
    for label, n_new in zip(classes[n_invented > 0], n_invented[n_invented > 0].tolist(), strict=True):
        members, others = random.permutation(np.flatnonzero(labels == label)), np.flatnonzero(labels != label)
        n_batches = min(n_new, -(-len(members) // _BATCH_ROWS))
        for index, batch in enumerate(np.array_split(members, n_batches)):
            own, contrast = table[batch[:_BATCH_ROWS]], table[random.choice(others, len(batch))[:_BATCH_ROWS]]
            n_now, batch_seed = (n_new + index) // n_batches, int(random.integers(2**31))
            parts.append(_invent(own, contrast, is_categorical, n_now, k_neighbors, batch_seed))
    return np.concatenate(parts), np.concatenate([labels, np.repeat(classes, n_invented)])


def _invent(
    own: Array, contrast: Array, is_categorical: Array, n_new: int, k_neighbors: int, seed: int
) -> Array:
    """Make rows like `own`. `contrast` holds as many rows of other classes, which SMOTE insists on."""
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    # A cell is a finite number and a state, and SMOTE takes the state for one more category.
    rows, n_own = np.concatenate([own, contrast]).astype(np.float64), len(own)
    states = np.select([np.isnan(rows), rows == np.inf, rows == -np.inf], [1, 2, 3])
    for column, is_finite in zip(rows.T, states.T == 0, strict=True):
        usual = column[:n_own][is_finite[:n_own]]
        column[~is_finite] = np.quantile(usual, 0.5, method="lower") if len(usual) else 0
    cells, is_nominal = np.hstack([rows, states]), np.append(is_categorical, np.ones_like(is_categorical))

    invented = np.repeat(cells[:1], n_new, axis=0)
    varies = (cells[:n_own] != cells[0]).any(axis=0)
    if varies.any():
        cells, is_nominal = cells[:, varies], is_nominal[varies]
        scales = np.where(is_nominal, 1, cells[:n_own].std(axis=0))  # so that no unit rules the distance
        options = {
            "sampling_strategy": {1: n_own + n_new},
            "k_neighbors": min(k_neighbors, n_own - 1),
            "random_state": seed,
        }
        if is_nominal.all():
            sampler = SMOTEN(**options)
        else:
            sampler = SMOTENC(is_nominal.tolist(), **options) if is_nominal.any() else SMOTE(**options)
        resampled, _ = sampler.fit_resample(cells / scales, np.repeat([1, 0], n_own))
        invented[:, varies] = resampled[len(cells) :] * scales
    numbers, states = np.hsplit(invented, 2)
    return np.where(states == 0, numbers, _NOT_FINITE[states.astype(int)]).astype(np.float32)
