"""The scale of the features, the LDA subspace, and the two statistics of a row in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from tocsin.core.arrays import Array

_LINEAR_REACH = 3.0  # in median deviations; values further out count by their logarithm
_SHRINKAGE = 0.05
_PRINCIPAL_AXES = 3


@dataclass(frozen=True)
class Scale:
    """Tames heavy tails, then gives each feature mean 0 and variance 1. A missing value is the median."""

    median: Array
    reach: Array
    mean: Array
    deviation: Array

    @classmethod
    def fit(cls, X: Array) -> Self:
        known = np.where(np.isnan(X).all(axis=0), 0.0, X).astype(np.float64)
        middle = np.nanmedian if np.isnan(known).any() else np.median  # the second is far quicker
        median = middle(known, axis=0)
        spread = middle(np.abs(known - median), axis=0)
        reach = _LINEAR_REACH * np.where(spread > 0, spread, 1.0)
        tamed = _tame(X, median, reach)
        deviation = tamed.std(axis=0)
        return cls(median, reach, tamed.mean(axis=0), np.where(deviation > 0, deviation, 1.0))

    def __call__(self, X: Array) -> Array:
        scaled: Array = (_tame(X, self.median, self.reach) - self.mean) / self.deviation
        return scaled


def _tame(X: Array, median: Array, reach: Array) -> Array:
    return np.where(np.isnan(X), 0.0, np.arcsinh((X - median) / reach))


def find_axes(scaled: Array, labels: Array | None) -> Array:
    """Give orthonormal (n_features, n_axes): LDA's, or the principal axes with fewer than two classes."""
    n_rows, n_features = scaled.shape
    centred = scaled - scaled.mean(axis=0)
    total = centred.T @ centred / n_rows
    classes = () if labels is None else np.unique(labels)
    if len(classes) < 2:
        n_axes = min(_PRINCIPAL_AXES, max(1, n_features // 2))
        return np.array(eigh(total)[1][:, ::-1][:, :n_axes])
    members = np.asarray(labels == np.asarray(classes)[:, None], np.float64)
    sums = members @ centred
    between = (sums.T / members.sum(axis=1)) @ sums / n_rows
    within = (1 - _SHRINKAGE) * (total - between) + _SHRINKAGE * np.eye(n_features)
    directions = eigh(between, within)[1][:, ::-1][:, : len(classes) - 1]
    return np.linalg.qr(directions)[0]


def variance_and_cosine(centred: Array, axes: Array) -> Array:
    """Give (n_rows, 2): each row's squared length in the subspace, and its squared cosine with it."""
    inside, whole = np.square(centred @ axes).sum(axis=1), np.square(centred).sum(axis=1)
    return np.column_stack([inside, np.divide(inside, whole, out=np.zeros_like(inside), where=whole > 0)])
