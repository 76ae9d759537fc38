"""What the immune estimators share: reading their input, and scikit-learn's convention for outliers."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from tocsin.core.arrays import Array
from tocsin.core.columns import as_columns, encode, find_categorical


class ImmuneEstimator(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass gives `_foreignness`, and its `fit` ends by setting `offset_`: minus the threshold."""

    offset_: float
    random_state: Any

    def score_samples(self, X: Any) -> Array:
        """Give (n_rows,) graded scores: higher is more normal."""
        return np.negative(self._foreignness(self._read(X)), dtype=np.float64)

    def decision_function(self, X: Any) -> Array:
        """Give `score_samples` less `offset_`: below zero for a foreign row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Give -1 for a foreign row, and 1 for self."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _foreignness(self, table: Array) -> Array:
        raise NotImplementedError

    def _read(self, X: Any) -> Array:
        check_is_fitted(self, "offset_")
        columns = as_columns(X)
        validate_data(self, columns, reset=False, skip_check_array=True)
        return encode(columns, self.categorical_)[0]

    def _read_training(self, X: Any, categorical_features: Sequence[int | str] | None) -> Array:
        columns = as_columns(X)
        validate_data(self, columns, skip_check_array=True)
        self.categorical_ = find_categorical(columns, categorical_features)
        return encode(columns, self.categorical_)[0]

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    def _require_counts(self, *names: str, least: int = 1) -> None:
        for name in names:
            check_scalar(getattr(self, name), name, Integral, min_val=least)

    def _require_reals(self, *names: str, below: float = 1, zero: bool = False) -> None:
        """Refuse parameters that are not between 0 and `below`; `zero` allows the lower end."""
        for name in names:
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) < below and (zero or value != 0)):
                raise ValueError(f"{name} must lie in {'[' if zero else '('}0, {below}), not {value!r}")


class ExplainingEstimator(ImmuneEstimator):
    """An estimator that can say which features make a row foreign."""

    def contributions(self, X: Any) -> Array:
        """Give (n_rows, n_features) terms, never negative, which sum to minus `score_samples`."""
        return self._contributions(self._read(X))

    def foreign_features(self, X: Any, n_most: int = 3) -> list[list[str]]:
        """Name the features that add most to each row's foreignness, the greatest first."""
        terms = self.contributions(X)
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        orders = np.argsort(-terms, axis=1, kind="stable")[:, :n_most]
        return [[names[i] for i in order if row[i] > 0] for row, order in zip(terms, orders, strict=True)]

    def _contributions(self, table: Array) -> Array:
        raise NotImplementedError
