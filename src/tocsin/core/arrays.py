"""Names for array types, and checks for arrays on their way to kernels, which check no bounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """Give a view that cannot be written. A kernel that only ever sees these compiles once."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_table(X: ArrayLike) -> Array:
    """Give `X` as float32 (n_rows, n_features) in C or Fortran order, copied only if it is not."""
    with np.errstate(over="ignore"):  # values beyond float32 become infinite, which keeps their order
        table = np.asarray(X, dtype=np.float32)
    if table.ndim != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {table.shape}")
    return table if table.flags.forc and table.flags.aligned else table.copy(order="K")


def as_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    """Give float64 (n_rows,) weights: finite, not negative and not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), not {weights.shape}")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("sample_weight must not be zero for every row")
    return weights


def as_labels(y: ArrayLike, n_rows: int, n_classes: int | None) -> tuple[Array, int]:
    """Give (n_rows,) class indices in their smallest type, and the number of classes."""
    labels = np.asarray(y)
    if labels.shape != (n_rows,) or labels.dtype.kind not in "biu":
        raise ValueError(f"y must be {n_rows} integers, not {labels.dtype} of shape {labels.shape}")
    if n_classes is None:
        n_classes = int(labels.max()) + 1
    if labels.min() < 0 or labels.max() >= n_classes:
        raise ValueError(f"y must lie between 0 and {n_classes - 1}")
    return labels.astype(np.min_scalar_type(n_classes)), n_classes  # small integers sort in one pass


def column_mask(categorical: Sequence[int], n_features: int) -> Array:
    """Give bool (n_features,), true for the listed columns."""
    if any(not 0 <= feature < n_features for feature in categorical):
        raise ValueError(f"categorical must list columns from 0 to {n_features - 1}")
    return np.isin(np.arange(n_features), categorical)


def take(arrays: Mapping[str, Array], name: str, dtype: type, shape: tuple[int | None, ...]) -> Array:
    """Give a copy of a model file's array, which must have that type and shape (None is any length)."""
    array = np.array(arrays[name], order="C")
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    if array.dtype != dtype or not fits:
        raise ValueError(f"{name} must be {np.dtype(dtype)} {shape}, not {array.dtype} {array.shape}")
    return array
