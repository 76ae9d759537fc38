"""The training rows, binned and ordered as the grower needs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_labels, as_table, as_weights, column_mask
from tocsin.core.binning import N_BINS, bin_categories, bin_numbers, find_categories, find_edges
from tocsin.core.threads import map_threads


class Examples(NamedTuple):
    """Checked training input."""

    values: Array  # float32 (n_rows, n_features)
    labels: Array  # unsigned (n_rows,)
    weights: Array | None  # float64 (n_rows,), the largest being 1; None where all are equal
    n_classes: int


@dataclass(frozen=True)
class BinnedTable:
    """Rows of positive weight, ordered by class and then by falling weight."""

    source_rows: Array  # uint32 (n_rows,): where each row is in X
    class_starts: Array  # int64 (n_classes + 1,): class c is rows class_starts[c]:class_starts[c + 1]
    weights: Array  # float32 (n_rows,), the largest being 1
    bins: Array  # uint8 (n_features, n_rows)
    n_bins: Array  # int64 (n_features,): every bin of the feature is below this
    is_categorical: Array  # bool (n_features,)
    cuts: Array  # float32 (n_features, N_BINS): the upper edge or the category of each bin

    @property
    def n_classes(self) -> int:
        return len(self.class_starts) - 1


def check_examples(
    X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, n_classes: int | None
) -> Examples:
    values = as_table(X)
    if values.size == 0:
        raise ValueError(f"X needs at least one row and one column, but its shape is {values.shape}")
    labels, n_classes = as_labels(y, len(values), n_classes)
    if sample_weight is None:
        return Examples(values, labels, None, n_classes)
    weights = as_weights(sample_weight, len(values))
    return Examples(values, labels, weights / weights.max(), n_classes)


def scaled_weights(weights: Array) -> Array:
    """Give positive weights as float32. The largest becomes 1 to keep sums finite, and none falls to 0."""
    return np.asarray(np.maximum(weights / weights.max(), 1e-30), np.float32)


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
    values, labels, weights, n_classes = check_examples(X, y, sample_weight, n_classes)
    n_features = values.shape[1]
    is_categorical = column_mask(categorical, n_features)

    source_rows, weights = _order_rows(labels, weights)
    class_starts = np.cumsum([0, *np.bincount(labels[source_rows], minlength=n_classes)], dtype=np.int64)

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


def _order_rows(labels: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None:
        return np.argsort(labels, kind="stable").astype(np.uint32), np.ones(len(labels), np.float32)
    rows = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return rows.astype(np.uint32), scaled_weights(weights[rows])
