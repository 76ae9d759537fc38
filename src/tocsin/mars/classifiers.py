"""MARS for classes: one model, or a shrunk model for each period."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from tocsin.core.arrays import Array, as_weights
from tocsin.core.parameters import store_parameters
from tocsin.mars.base import SplineModel
from tocsin.mars.fitting import fit_mars, weighted_rows
from tocsin.mars.link import class_probabilities, class_targets, fit_link
from tocsin.mars.periods import PeriodModels, fit_periods
from tocsin.mars.terms import basis_matrix


class SplineClassifier(ClassifierMixin, SplineModel):  # type: ignore[misc]
    """A model whose outputs are log odds: one for two classes, and otherwise one for each class."""

    def decision_function(self, X: Any) -> Array:
        log_odds = self._scores(X)
        return log_odds[:, 0] if log_odds.shape[1] == 1 else log_odds

    def predict_proba(self, X: Any) -> Array:
        return class_probabilities(self._scores(X))

    def predict(self, X: Any) -> Array:
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def _subjects(self) -> list[str]:
        labels = self.classes_[-len(self._fitted.intercept) :]
        return [f"log odds of {label}" for label in labels]

    def _read_examples(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> tuple[Array, Array, Array]:
        """Learn the columns and the classes, and give the table, the targets and the weights."""
        table, labels = self._read_training(X, y), column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        try:
            self.classes_ = np.unique(labels)
        except TypeError as error:
            raise ValueError("y's labels must be all numbers or all text, with none missing") from error
        check_classification_targets(labels)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds one class, {self.classes_[0]}, and a classifier needs two")
        return self._examples(table, labels, sample_weight)

    def _examples(
        self, table: Array, y: Array, sample_weight: ArrayLike | None
    ) -> tuple[Array, Array, Array]:
        check_consistent_length(table, y)
        targets = class_targets(np.searchsorted(self.classes_, y), len(self.classes_))
        return table, targets, as_weights(sample_weight, len(table))


class MARSClassifier(SplineClassifier):
    """Logistic regression on the basis that MARS finds for the classes' flags. See docs/mars.md."""

    alpha: float | None

    def __init__(
        self,
        *,
        max_terms: int | None = None,
        max_degree: int = 1,
        alpha: float | None = None,
        penalty: float | None = None,
        min_gain: float = 0.001,
        min_span: int | None = None,
        end_span: int | None = None,
        max_knots: int | None = None,
        prune: bool = True,
        categorical_features: Sequence[int | str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        if self.alpha is not None and not 0 < self.alpha < math.inf:
            raise ValueError(f"alpha must be a positive number, not {self.alpha!r}")
        table, targets, weights = weighted_rows(*self._read_examples(X, y, sample_weight))
        expansion = fit_mars(
            table, targets, weights, self._settings(), categorical=self.categorical_, n_jobs=self.n_jobs
        ).expansion
        slopes, intercept = fit_link(basis_matrix(expansion.terms, table), targets, weights, self.alpha)
        self._keep(replace(expansion, intercept=intercept, coefficients=slopes))
        return self


class SteinMARSClassifier(SplineClassifier):
    """The average of a MARS model for each period, each shrunk towards its refits on the others.

    `periods_` holds the bases and every period's coefficients on them. See docs/mars.md.
    """

    shrinkage: str
    periods_: PeriodModels

    def __init__(
        self,
        *,
        shrinkage: str = "truncated",
        max_terms: int | None = None,
        max_degree: int = 2,
        penalty: float | None = None,
        min_gain: float = 0.001,
        min_span: int | None = None,
        end_span: int | None = None,
        max_knots: int | None = None,
        prune: bool = True,
        categorical_features: Sequence[int | str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """`groups` names each row's period. Without it there is one period, and nothing to shrink towards."""
        table, targets, weights = self._read_examples(X, y, sample_weight)
        periods = np.zeros(len(table), np.intp) if groups is None else np.asarray(groups)
        self.periods_, self._link = fit_periods(
            table,
            targets,
            weights,
            periods,
            self._settings(),
            shrinkage=self.shrinkage,
            categorical=self.categorical_,
            n_jobs=self.n_jobs,
        )
        self._keep(self.periods_.average.mapped(*self._link))
        return self

    def period_coefficients(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> list[Array]:
        """Fit one more period on each basis, without changing the model. The result holds no rows of X."""
        check_is_fitted(self)
        labels = column_or_1d(y)
        if not np.isin(labels, self.classes_).all():
            raise ValueError(f"y must hold only the classes {self.classes_.tolist()}")
        return self.periods_.refit(*self._examples(self._read(X), labels, sample_weight))

    def add_periods(self, periods: Sequence[Sequence[Array]]) -> Self:
        """Shrink again, with results of `period_coefficients` from copies of this model as more periods."""
        check_is_fitted(self)
        self.periods_ = self.periods_.joined(periods, self.shrinkage)
        self._keep(self.periods_.average.mapped(*self._link))
        return self
