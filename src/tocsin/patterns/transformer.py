"""The scikit-learn face of pattern features."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from tocsin.core.arrays import Array, as_weights
from tocsin.core.errors import InputError
from tocsin.core.keys import combine, text_key
from tocsin.core.parameters import store_parameters
from tocsin.patterns.deviations import Deviations, deviation_words
from tocsin.patterns.feature_mining import mine_features
from tocsin.patterns.vocabulary import column_of

Column = str | int


class PatternFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn rows in time order into a 0 or 1 for each mined pattern, set on the row that completes it.

    Columns are given by name or position. Each of `keys` is a column, or a tuple of them, to match within.
    `context` is the service, `period` the day, and `time` is in seconds or a date and time. The other
    columns are fields; numbers not listed in `categorical_features` are coded by their deviations.
    `normal` is the label of normal rows: by default "normal" if there is one, or else the commonest.

    After `fit`, `patterns_` is the `PatternSet`. Each call of `transform` starts with no history.
    """

    def __init__(
        self,
        *,
        keys: Sequence[Column | tuple[Column, ...]] | None = None,
        context: Column | None = None,
        period: Column | None = None,
        time: Column | None = None,
        horizon: int | None = None,
        categorical_features: Sequence[Column] | None = None,
        normal: object = None,
        max_patterns: int = 32,
        max_length: int = 4,
        within: int = 4,
        min_support: int = 5,
        threshold: float = 3.0,
        random_state: Any = 0,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Mine the patterns. A row without a label only gives context. Without `y`, all are normal."""
        frame = self._frame(X, reset=True)
        if self.horizon is not None and self.time is None:
            raise InputError("a horizon needs a time column")
        labels, normal = self._labels(y, frame.height)
        weights = as_weights(sample_weight, frame.height)
        context, period, time = (
            None if column is None else self._name(column)
            for column in (self.context, self.period, self.time)
        )
        keys = self._key_columns()
        roles = {period, time, *(name for names in keys.values() for name in names)}
        fields = [name for name in frame.columns if name not in roles]
        categories = {context, *map(self._name, self.categorical_features or ())}
        numbers = [name for name in fields if frame[name].dtype.is_numeric() and name not in categories]

        normal_weights = weights * (labels == normal).fill_null(False).to_numpy()
        self.deviations_ = Deviations.fit(frame, numbers, context, normal_weights)
        self.patterns_ = mine_features(
            self._coded(frame),
            labels,
            fields=fields,
            keys=list(keys),
            context=context,
            periods=None if period is None else frame[period].rank("dense").fill_null(0),
            weights=weights,
            seconds=self._seconds(frame),
            horizon=self.horizon,
            normal=normal,
            max_patterns=self.max_patterns,
            max_length=self.max_length,
            within=self.within,
            min_support=self.min_support,
            threshold=self.threshold,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
        )
        return self

    def transform(self, X: Any) -> Array:
        """Give uint8 (n_rows, n_patterns)."""
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        return self.patterns_.stream()(self._coded(frame), self._seconds(frame)).view(np.uint8)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        check_is_fitted(self)
        given = self._names if input_features is None else list(np.asarray(input_features))
        if len(given) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}")
        if hasattr(self, "feature_names_in_") and given != self._names:
            raise ValueError("input_features is not equal to feature_names_in_")
        renamed = dict(zip(self._names, given, strict=True))
        words: dict[str | tuple[str, str], str] = {}
        for name, word in renamed.items():
            words[name] = word
            if name in self.deviations_.moments:
                words |= deviation_words(name, word)
        return np.array(self.patterns_.names(words), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _frame(self, X: Any, reset: bool) -> pl.DataFrame:
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            columns = X.get_columns() if isinstance(X, pl.DataFrame) else [_series(c) for _, c in X.items()]
        else:
            table = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            columns = [_series(column) for column in table.T]
        if reset:
            self._names = list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(columns))]))
        return pl.DataFrame(dict(zip(self._names, columns, strict=True)))

    def _name(self, column: Column) -> str:
        if column not in self._names and column not in range(len(self._names)):
            raise InputError(f"there is no column {column!r}; the columns are {', '.join(self._names)}")
        return str(column if isinstance(column, str) else self._names[column])

    def _key_columns(self) -> dict[str, list[str]]:
        keys = [self.keys] if isinstance(self.keys, str | int) else self.keys or ()
        names = [list(map(self._name, key if isinstance(key, tuple | list) else [key])) for key in keys]
        return {" and ".join(parts): parts for parts in names}

    def _coded(self, frame: pl.DataFrame) -> pl.DataFrame:
        keys = {
            key: combine(*(_hashed(column_of(frame, name)) for name in names))
            for key, names in self._key_columns().items()
        }
        return self.deviations_.code(frame).with_columns(
            pl.Series(key, hashes) for key, hashes in keys.items()
        )

    def _seconds(self, frame: pl.DataFrame) -> pl.Series | None:
        if self.time is None:
            return None
        times = frame[self._name(self.time)]
        return times.dt.epoch("s") if times.dtype.is_temporal() else times.cast(pl.Int64)

    def _labels(self, y: Any, n_rows: int) -> tuple[pl.Series, str]:
        if y is None:
            return pl.repeat("normal", n_rows, eager=True), "normal"
        labels = y if isinstance(y, pl.Series) else _series(column_or_1d(np.asarray(y), warn=True))
        if len(labels) != n_rows:
            raise InputError(f"there are {len(labels)} labels for {n_rows} rows")
        texts = labels.cast(pl.String)
        if self.normal is None:
            commonest = texts.drop_nulls().mode().min()
            return texts, "normal" if commonest is None or "normal" in texts else str(commonest)
        normal = pl.Series([self.normal]).cast(labels.dtype, strict=False).cast(pl.String).item()
        if normal is None or normal not in texts:
            raise InputError(f"no row has the normal label {self.normal!r}")
        return texts, normal


def _series(values: Any) -> pl.Series:
    """A NumPy or pandas column, with None, NaN and NA as null."""
    if hasattr(values, "isna") and not isinstance(values.dtype, np.dtype):
        is_category = values.dtype.name == "category"
        series = _series(values.to_numpy(dtype=object, na_value=None))
        return series.cast(pl.String) if is_category else series
    array = np.asarray(values)
    if array.dtype != object:
        return pl.Series(array, nan_to_null=True)
    cells = [None if isinstance(cell, float) and np.isnan(cell) else cell for cell in array.tolist()]
    if all(isinstance(cell, int | float | np.number | None) for cell in cells):
        return pl.Series(cells, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _hashed(column: pl.Series) -> Array:
    texts = column.cast(pl.String).fill_null("")
    keys = {text: text_key(text) for text in texts.unique()}
    return texts.replace_strict(keys, return_dtype=pl.UInt64).to_numpy()
