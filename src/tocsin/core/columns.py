"""Turning arrays and data frames, text and all, into the float32 table that the methods read."""

import hashlib
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
from sklearn.utils import check_array

from tocsin.core.arrays import Array, as_table

# The bits of the finite floats from 2**33 up, where a text's code meets no small number.
_FIRST_CODE, _N_CODES = 0x50000000, 0x2F000000


class _Codes(dict[Any, float]):
    """A number stands for itself, and a text's code is its hash: models fitted apart then agree on it."""

    def __missing__(self, value: Any) -> float:
        if is_missing(value):
            return np.nan
        if isinstance(value, Number | np.bool_):
            self[value] = float(value)  # type: ignore[arg-type]
        else:
            digest = hashlib.blake2b(str(value).encode(errors="replace"), digest_size=8).digest()
            self[value] = float(np.uint32(_FIRST_CODE + int.from_bytes(digest) % _N_CODES).view(np.float32))
        return self[value]


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_columns(X: Any) -> Any:
    """Give a pandas or polars frame as it is, and anything else as a checked two-dimensional array."""
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, but its shape is {X.shape}")
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X  # the general check takes longer than scoring a row
    if isinstance(X, Sequence) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # or the numbers beside the text would become text too
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def _column(X: Any, index: int) -> Any:
    return X.iloc[:, index] if hasattr(X, "iloc") else X[:, index]


def _holds_categories(column: Any) -> bool:
    if str(column.dtype).lower().startswith(("categor", "enum", "str", "<u", "|s")):
        return True
    is_object = str(column.dtype).lower() == "object"
    return is_object and any(isinstance(value, str | bytes) for value in column)


def find_categorical(X: Any, declared: Sequence[int | str] | None) -> list[int]:
    """List the columns that hold text or have a categorical type, and those `declared` by index or name."""
    n_features, names = X.shape[1], list(getattr(X, "columns", ()))
    found = {index for index in range(n_features) if _holds_categories(_column(X, index))}
    named = find_columns(() if declared is None else declared, names, n_features, "categorical_features")
    return sorted(found.union(named))


def find_columns(wanted: Sequence[int | str], names: list[Any], n_features: int, parameter: str) -> list[int]:
    """Give the indices of the columns that `parameter` lists by index or name."""
    found = set()
    for column in wanted:
        if isinstance(column, str) and column in names:
            found.add(names.index(column))
        elif np.issubdtype(type(column), np.integer) and 0 <= int(column) < n_features:
            found.add(int(column))
        else:
            raise ValueError(f"{parameter} must list columns of X, and {column!r} is not one")
    return sorted(found)


def encode(X: Any, categorical: Sequence[int]) -> tuple[Array, dict[float, str]]:
    """Give the result of `as_columns` as float32 with NaN for missing, and the text behind each code."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return as_table(X), {}
    table, codes = np.empty(X.shape, np.float32, order="F"), _Codes()
    for index in range(X.shape[1]):
        values = np.asarray(_column(X, index))
        if values.dtype.kind not in "biuf":
            if values.dtype.kind in "cmMV" or (index not in categorical and _holds_categories(values)):
                name = list(getattr(X, "columns", range(X.shape[1])))[index]
                raise ValueError(f"column {name!r} must hold real numbers, but its type is {values.dtype}")
            if index in categorical:
                values = np.fromiter(map(codes.__getitem__, values.tolist()), np.float64, len(values))
            else:
                values = np.array([np.nan if is_missing(value) else float(value) for value in values])
        with np.errstate(over="ignore"):
            table[:, index] = values
    return table, {code: str(value) for value, code in codes.items() if code != value}
