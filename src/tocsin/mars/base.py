"""What the MARS estimators share: reading their input, and everything asked of a fitted model."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from tocsin.core.arrays import Array
from tocsin.core.columns import as_columns, encode, find_categorical
from tocsin.mars.expansion import Expansion
from tocsin.mars.settings import Settings
from tocsin.mars.terms import basis_matrix, term_words

_LARGEST = float(np.finfo(np.float32).max)


class SplineModel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass's `fit` sets `expansion_`. With one output, the results have no axis for outputs."""

    expansion_: Expansion
    categorical_features: Sequence[int | str] | None
    n_jobs: int | None

    def transform(self, X: Any) -> Array:
        """Give the value of each term, without the constant: float64 (n_rows, n_terms)."""
        return self._basis(X)

    def contributions(self, X: Any) -> Array:
        """Give (n_rows, n_terms[, n_outputs]), which with `intercept_` sum to the prediction or log odds."""
        return _without_lone_output(self._basis(X)[:, :, None] * self.expansion_.coefficients)

    def summary(self) -> str:
        """Give the model as an equation for each output, the most important terms first."""
        names = self._feature_names()
        return "\n".join(
            line
            for output, subject in enumerate(self._subjects())
            for line in self.expansion_.equation(output, subject, names, self.category_names_)
        )

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Give the formula of each column of `transform`."""
        names = self._feature_names()
        if input_features is not None:
            if len(input_features) != len(names):
                raise ValueError(f"input_features should have length equal to the {len(names)} features seen")
            if hasattr(self, "feature_names_in_") and list(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_")
            names = list(input_features)
        return np.array(
            [term_words(term, names, self.category_names_) for term in self._fitted.terms], object
        )

    @property
    def coef_(self) -> Array:
        coefficients = _without_lone_output(self._fitted.coefficients)
        return coefficients.T

    @property
    def intercept_(self) -> Array:
        return _without_lone_output(self._fitted.intercept)[()]

    @property
    def feature_importances_(self) -> Array:
        return self._fitted.feature_importances()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _fitted(self) -> Expansion:
        if not hasattr(self, "expansion_"):
            check_is_fitted(self, "expansion_")
        return self.expansion_

    def _subjects(self) -> list[str]:
        """Name the left-hand side of each output's equation."""
        n_outputs = len(self._fitted.intercept)
        return ["y"] if n_outputs == 1 else [f"y{output}" for output in range(n_outputs)]

    def _feature_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", (f"x{i}" for i in range(self._fitted.n_features))))

    def _settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def _basis(self, X: Any) -> Array:
        return basis_matrix(self._fitted.terms, self._read(X))

    def _scores(self, X: Any) -> Array:
        return self._fitted.scores(self._read(X), self.n_jobs)

    def _read(self, X: Any) -> Array:
        columns = as_columns(X)
        validate_data(self, columns, reset=False, skip_check_array=True)
        return _exact_table(columns, self.categorical_)[0]

    def _read_training(self, X: Any, y: Any) -> Array:
        columns = as_columns(X)
        if _is_plain(columns) and y is not None:  # the general check takes a tenth of a small fit
            self.n_features_in_ = columns.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            validate_data(self, columns, y, skip_check_array=True)
        is_numeric = _is_plain(columns) and self.categorical_features is None
        self.categorical_ = [] if is_numeric else find_categorical(columns, self.categorical_features)
        table, self.category_names_ = _exact_table(columns, self.categorical_)
        return table

    def _keep(self, expansion: Expansion) -> None:
        """Become fitted, and forget the texts that no term names."""
        self.expansion_ = expansion
        used = {code for term in expansion.terms for factor in term for code in factor.categories}
        self.category_names_ = {code: name for code, name in self.category_names_.items() if code in used}


def _is_plain(columns: Any) -> bool:
    return isinstance(columns, np.ndarray) and columns.dtype.kind in "biuf"


def _without_lone_output(array: Array) -> Array:
    return array[..., 0] if array.shape[-1] == 1 else array


def _exact_table(columns: Any, categorical: Sequence[int]) -> tuple[Array, dict[float, str]]:
    """Do as `encode`, but keep every digit of the numeric columns: a slope on clock times needs them."""
    names: dict[float, str] = {}
    if _is_plain(columns):
        table = columns
    else:
        table, names = encode(columns, categorical)
        table = table.astype(np.float64)
        for index in set(range(table.shape[1])).difference(categorical):
            column = columns.iloc[:, index] if hasattr(columns, "iloc") else columns[:, index]
            is_present = ~np.isnan(table[:, index])
            table[is_present, index] = np.asarray(column)[is_present]
    if float(np.fmax.reduce(table, None)) > _LARGEST or float(np.fmin.reduce(table, None)) < -_LARGEST:
        raise ValueError(f"X holds infinity or a value beyond {_LARGEST:.1e}: rescale it, or make it NaN")
    return table, names
