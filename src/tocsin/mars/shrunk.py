"""The thesis's detector on plain arrays. Scoring needs no scikit-learn, no SciPy and no compiling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_labels, as_table, as_weights, column_mask, take
from tocsin.core.threads import map_threads
from tocsin.mars.expansion import Expansion
from tocsin.mars.link import class_probabilities, class_targets
from tocsin.mars.settings import Settings
from tocsin.mars.storage import bounded_expansion_from_arrays, expansion_to_arrays
from tocsin.mars.terms import basis_matrix, row_blocks

_LARGEST = np.finfo(np.float32).max
_LARGEST_PLAIN_COUNT = 20  # a column that is never negative and passes this is read as log(1 + x)


@dataclass(frozen=True)
class ShrunkModel:
    log_odds: Expansion
    is_logged: Array  # bool (n_features,)

    @property
    def n_features(self) -> int:
        return self.log_odds.n_features

    @property
    def n_terms(self) -> int:
        return len(self.log_odds.terms)

    @property
    def term_features(self) -> Array:
        """bool (n_terms, n_features): which features each term reads."""
        return self.log_odds.term_features

    def probabilities(self, X: ArrayLike, n_jobs: int | None = None) -> Array:
        """Give float32 (n_rows,): the probability of attack."""
        table, logged = self._check(X), self._logged_and_read()
        probabilities = np.empty(len(table), np.float32)

        def score(block: slice) -> None:
            log_odds = self.log_odds.scores(_rescaled(table[block], logged))
            probabilities[block] = class_probabilities(log_odds)[:, 1]

        map_threads(score, row_blocks(len(table)), n_jobs)
        return probabilities

    def term_contributions(self, X: ArrayLike) -> Array:
        """Give float64 (n_rows, n_terms): what each term adds to the log odds, beyond the constant."""
        basis = basis_matrix(self.log_odds.terms, _rescaled(self._check(X), self._logged_and_read()))
        basis *= self.log_odds.coefficients[:, 0]
        return basis

    def describe(
        self, feature_names: Sequence[str], category_names: Mapping[float, str] | None = None
    ) -> list[str]:
        """Give the equation: the constant, then a line for each term, the most important first."""
        pairs = zip(feature_names, self.is_logged, strict=True)
        names = [f"log1p({name})" if is_logged else name for name, is_logged in pairs]
        return self.log_odds.equation(0, "log odds of attack", names, category_names or {})

    def to_arrays(self) -> dict[str, Array]:
        return expansion_to_arrays(self.log_odds) | {"is_logged": self.is_logged}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "ShrunkModel":
        """Rebuild a model, or raise ValueError or KeyError."""
        is_logged = take(arrays, "is_logged", np.bool_, (None,)).view(np.uint8) > 0
        return cls(bounded_expansion_from_arrays(arrays, len(is_logged), 1), is_logged)

    def _check(self, X: ArrayLike) -> Array:
        table = as_table(X)
        if table.shape[1] != self.n_features:
            raise ValueError(f"X must have {self.n_features} columns, not {table.shape[1]}")
        return table

    def _logged_and_read(self) -> Array:
        return np.flatnonzero(self.is_logged & self.term_features.any(axis=0))


def fit_shrunk(
    X: ArrayLike,
    is_attack: ArrayLike,
    sample_weight: ArrayLike | None,
    periods: ArrayLike,
    *,
    categorical: Sequence[int] = (),
    max_terms: int = 31,
    max_degree: int = 2,
    min_gain: float = 0.001,
    shrinkage: str = "truncated",
    n_jobs: int | None = None,
) -> ShrunkModel:
    """Fit a basis of at most `max_terms` on each period, shrink its coefficients, and average the models."""
    from tocsin.mars.periods import fit_periods  # it imports numba, and so SciPy

    table = as_table(X)
    if not table.size:
        raise ValueError(f"X needs at least one row and one column, but its shape is {table.shape}")
    labels, _ = as_labels(is_attack, len(table), 2)
    is_count = (np.fmin.reduce(table) >= 0) & (np.fmax.reduce(table) > _LARGEST_PLAIN_COUNT)
    is_logged = is_count & ~column_mask(categorical, table.shape[1])
    models, link = fit_periods(
        _rescaled(table, np.flatnonzero(is_logged)),
        class_targets(labels, 2),
        as_weights(sample_weight, len(table)),
        np.asarray(periods),
        Settings(max_terms=max_terms, max_degree=max_degree, min_gain=min_gain),
        shrinkage=shrinkage,
        categorical=categorical,
        n_jobs=n_jobs,
    )
    return ShrunkModel(models.average.mapped(*link), is_logged)


def _rescaled(table: Array, logged: Array) -> Array:
    """Give a finite copy, with the `logged` columns as log(1 + x)."""
    rescaled: Array = table.clip(-_LARGEST, _LARGEST)
    for block in row_blocks(len(table), 1024):
        rescaled[block, logged] = np.log1p(np.maximum(rescaled[block, logged], 0))
    return rescaled
