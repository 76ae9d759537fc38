"""The rows that a classifier keeps of earlier windows, so that a refit does not forget what is absent now."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tocsin.core.arrays import Array
from tocsin.drift.subspace import Scale

_WINDOWS_TO_FILL = 10  # so that one burst cannot take a class's whole room
_FEWEST_TO_OVERRULE = 50  # rows of a class in a window, before it can contradict that class's past
_REACH_QUANTILE = 0.99
_LEAST_AGREEMENT = 0.75


class Memory:
    """Up to `size` rows of each class. When a class is full, new rows replace old ones at random."""

    def __init__(self, size: int, seed: int) -> None:
        self.size, self._random = size, np.random.default_rng(seed)
        self.rows: dict[Any, Array] = {}

    def add(self, X: Array, y: Array, is_wrong: Array) -> None:
        """Keep a sample of each class that has room, or that the classifier got wrong in this window."""
        for label in np.unique(y).tolist():
            old, is_member = self.rows.get(label, X[:0]), y == label
            if len(old) < self.size or is_wrong[is_member].any():
                new = self._sample(X[is_member], -(-self.size // _WINDOWS_TO_FILL))
                self.rows[label] = np.vstack([self._sample(old, self.size - len(new)), new])

    def forget_contradicted(self, X: Array, y: Array) -> None:
        """Drop the rows that lie among the window's rows of another class, unless theirs is rare in it."""
        classes, counts = np.unique(y, return_counts=True)
        common = [label for label in classes[counts >= _FEWEST_TO_OVERRULE].tolist() if label in self.rows]
        if len(classes) < 2 or not common:
            return
        scale = Scale.fit(self.joined_with(X, y)[0])
        window = KDTree(scale(X))
        reach = np.quantile(window.query(window.data, k=2)[0][:, 1], _REACH_QUANTILE)
        for label in common:
            distance, nearest = window.query(scale(self.rows[label]))
            is_near, agrees = distance <= reach, y[nearest] == label
            # What survives a new boundary is the overlap of two concepts, which is true to neither.
            is_outdated = is_near.sum() >= _FEWEST_TO_OVERRULE and agrees[is_near].mean() < _LEAST_AGREEMENT
            self.rows[label] = self.rows[label][~is_near | (agrees & ~is_outdated)]

    def joined_with(self, X: Array, y: Array) -> tuple[Array, Array]:
        labels = [np.full(len(rows), label) for label, rows in self.rows.items()]
        return np.vstack([X, *self.rows.values()]), np.concatenate([y, *labels])

    def _sample(self, rows: Array, most: int) -> Array:
        return rows if len(rows) <= most else rows[self._random.choice(len(rows), most, replace=False)]
