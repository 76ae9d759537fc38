"""What the drift estimators share: reading one window after another."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, validate_data

from tocsin.core.arrays import Array
from tocsin.core.columns import as_columns, encode, find_categorical


def number_in_order(values: Array, numbers: dict[Any, int]) -> Array:
    """Give each value its number. Those that `numbers` lacks are added to it."""
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([numbers.setdefault(value, len(numbers)) for value in distinct.tolist()])[positions]


class WindowReader(BaseEstimator):  # type: ignore[misc]
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _read(self, X: Any, *, is_first: bool = False, learns: bool = True) -> Array:
        """Give float64 (n_rows, n_features). Texts are numbered from 0 as they appear, as in the paper."""
        columns = as_columns(X)
        validate_data(self, columns, reset=is_first, skip_check_array=True)
        if is_first:
            self._texts: dict[int, dict[Any, int]] = {index: {} for index in find_categorical(columns, None)}
        table = encode(columns, list(self._texts))[0].astype(np.float64)
        assert_all_finite(table, allow_nan=True, input_name="X")
        for index, numbers in self._texts.items():
            is_known = ~np.isnan(table[:, index])
            codes = table[is_known, index]
            if learns:
                table[is_known, index] = number_in_order(codes, numbers) if len(codes) else codes
            else:
                table[is_known, index] = [numbers.get(code, len(numbers)) for code in codes.tolist()]
        return table

    def _read_labels(self, y: Any, table: Array) -> Array:
        labels: Array = column_or_1d(y, warn=True)
        check_consistent_length(table, labels)
        assert_all_finite(labels, input_name="y")
        if labels.dtype == object and any(label is None for label in labels):
            raise ValueError("y has missing labels: leave those rows out")
        check_classification_targets(labels)
        return labels
