"""The least-squares fit that the forward pass grows, kept as orthonormal columns."""

import math

import numpy as np

from tocsin.core.arrays import Array

_INSIDE = 1e-13  # a column that keeps less of its squared length is in the span already
_LOST_TO_ROUNDING = 1e-4  # a column that keeps less of its squared length is made orthogonal again


class Span:
    """Weights are folded in: every vector is multiplied by `root_weights`, whose squares sum to 1."""

    def __init__(self, targets: Array, weights: Array, max_terms: int) -> None:
        n_rows, self.n_targets = len(targets), int(targets.shape[1])
        shares = weights / weights.max()
        shares /= shares.sum()
        self.root_weights = np.sqrt(shares)
        # Counting from the first row leaves a constant target exactly zero.
        centred = targets - targets[0]
        self.target_scale = float(np.abs(centred).max()) or 1.0
        means = shares @ centred
        self.target_means = targets[0] + means

        self.vectors = np.empty((self.n_targets + max_terms, n_rows))
        self._targets, self._columns = self.vectors[: self.n_targets], self.vectors[self.n_targets :]
        np.multiply((centred - means).T / self.target_scale, self.root_weights, out=self._targets)
        self.loadings = np.eye(len(self.vectors), self.n_targets)
        self.triangle = np.zeros((max_terms, max_terms))  # column j: term j in the orthonormal columns
        self.total_error = self.error = float(np.vdot(self._targets, self._targets))
        self.n_terms = 0
        self.add(self.root_weights)

    @property
    def n_vectors(self) -> int:
        return self.n_targets + self.n_terms

    @property
    def coordinates(self) -> Array:
        """The targets in the orthonormal columns: (n_terms, n_targets)."""
        return -self.loadings[self.n_targets : self.n_vectors]

    def add(self, values: Array) -> bool:
        """Add a term's weighted values (n_rows,), unless there is no room or the span already holds them."""
        if self.n_terms == len(self._columns):
            return False
        earlier, column = self._columns[: self.n_terms], self._columns[self.n_terms]
        whole, shadow = values.dot(values), earlier.dot(values)
        np.subtract(values, shadow.dot(earlier), out=column)
        square = column.dot(column)
        if square <= _INSIDE * whole:
            return False
        if square < _LOST_TO_ROUNDING * whole:
            left_over = earlier.dot(column)
            column -= left_over.dot(earlier)
            shadow, square = shadow + left_over, column.dot(column)
        length = math.sqrt(square)
        column *= 1 / length
        self.triangle[: self.n_terms, self.n_terms] = shadow
        self.triangle[self.n_terms, self.n_terms] = length
        explained = self._targets.dot(column)
        self.loadings[self.n_vectors] = -explained
        self.error = max(0.0, self.error - float(explained.dot(explained)))
        self.n_terms += 1
        return True
