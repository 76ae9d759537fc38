"""Checking arrays from a model file before kernels, which check no bounds, may read them."""

from collections.abc import Mapping

import numpy as np

from tocsin.core.arrays import Array, take
from tocsin.immune.scale import LARGEST, Axis, Scale

_LARGEST_COORDINATE = 1e6  # far above any that is grown, and far below where squares overflow


def take_bounded(
    arrays: Mapping[str, Array],
    name: str,
    dtype: type,
    shape: tuple[int | None, ...],
    largest: float = _LARGEST_COORDINATE,
) -> Array:
    array = take(arrays, name, dtype, shape)
    if not (np.abs(array) <= largest).all():
        raise ValueError(f"{name} holds a value that is too large or not a number")
    return array


def take_starts(arrays: Mapping[str, Array], name: str, n_parts: int, n_items: int) -> Array:
    starts = take(arrays, name, np.int64, (n_parts + 1,))
    if starts[0] != 0 or starts[-1] != n_items or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"{name} must rise from 0 to {n_items}")
    return starts


def take_features(
    arrays: Mapping[str, Array], name: str, shape: tuple[int | None, ...], n_features: int
) -> Array:
    features = take(arrays, name, np.int64, shape)
    if ((features < 0) | (features >= n_features)).any():
        raise ValueError(f"{name} must lie between 0 and {n_features - 1}")
    return features


def take_scale(arrays: Mapping[str, Array]) -> Scale:
    axes = take_bounded(arrays, "axes", np.float32, (None, len(Axis._fields)), 4 * LARGEST)
    codes = take(arrays, "codes", np.float32, (None,))
    if (axes[:, Axis._fields.index("unit")] <= 0).any():
        raise ValueError("every unit in axes must be above zero")
    return Scale(
        axes,
        take_starts(arrays, "code_starts", len(axes), len(codes)),
        codes,
        take_bounded(arrays, "places", np.float32, codes.shape),
        take_bounded(arrays, "unseen", np.float32, (len(axes), 2)),
    )
