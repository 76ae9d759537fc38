"""The training rows, binned and ordered as the grower needs them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_labels, as_table, as_weights
from tocsin.core.binning import N_BINS, bin_categories, bin_numbers, find_categories, find_edges
from tocsin.core.threads import map_threads


@dataclass(frozen=True)
class BinnedTable:
    """Rows of positive weight, ordered by class and then by falling weight."""

    source_rows: Array  # intp (n_rows,): where each row is in X
    class_starts: Array  # int64 (n_classes + 1,): class c is rows class_starts[c]:class_starts[c + 1]
    weights: Array  # float32 (n_rows,), the largest being 1
    bins: Array  # uint8 (n_features, n_rows)
    n_bins: Array  # int64 (n_features,): every bin of the feature is below this
    is_categorical: Array  # bool (n_features,)
    cuts: Array  # float32 (n_features, N_BINS): the upper edge or the category of each bin

    @property
    def n_classes(self) -> int:
        return len(self.class_starts) - 1


def bin_table(
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    n_classes: int | None = None,
    categorical: Sequence[int] = (),
    n_jobs: int | None = None,
) -> BinnedTable:
    """Check and bin the input of `grow_forest`, which describes the arguments."""
    values = as_table(X)
    n_rows, n_features = values.shape
    if n_rows == 0 or n_features == 0:
        raise ValueError(f"X needs at least one row and one column, but its shape is {values.shape}")
    labels, n_classes = as_labels(y, n_rows, n_classes)
    if any(not 0 <= feature < n_features for feature in categorical):
        raise ValueError(f"categorical must list columns from 0 to {n_features - 1}")
    is_categorical = np.isin(np.arange(n_features), categorical)

    weights = as_weights(sample_weight, n_rows)
    source_rows = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    source_rows = source_rows[np.argsort(labels[source_rows], kind="stable")]
    class_starts = np.searchsorted(labels[source_rows], np.arange(n_classes + 1)).astype(np.int64)
    # Scaling by the largest keeps sums finite, and the floor keeps every row above zero in float32.
    weights = np.maximum(weights[source_rows] / weights.max(), 1e-30).astype(np.float32)

    bins = np.empty((n_features, len(source_rows)), np.uint8)
    cuts = np.full((n_features, N_BINS), np.inf, np.float32)
    n_bins = np.empty(n_features, np.int64)

    def bin_feature(feature: int) -> None:
        column = values[:, feature][source_rows]
        if is_categorical[feature]:
            found = find_categories(column, class_starts)
            bins[feature], n_bins[feature] = bin_categories(column, found), len(found) + 1
        else:
            found = find_edges(column, class_starts)
            bins[feature], n_bins[feature] = bin_numbers(column, found), len(found) + 2
        cuts[feature, 1 : 1 + len(found)] = found

    map_threads(bin_feature, range(n_features), n_jobs)
    return BinnedTable(source_rows, class_starts, weights, bins, n_bins, is_categorical, cuts)
