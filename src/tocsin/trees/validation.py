"""Checking a forest's arrays when they come from a file. The predictor trusts them afterwards."""

from collections.abc import Mapping

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.binning import N_BINS

# Each array's dtype, and the names of its dimensions.
_LAYOUT = {
    "n_categories": (np.int32, ("features",)),
    "categories": (np.float32, ("categorical features", "categories")),
    "tree_starts": (np.int32, ("tree starts",)),
    "feature": (np.int32, ("nodes",)),
    "threshold": (np.float32, ("nodes",)),
    "missing_right": (np.bool_, ("nodes",)),
    "subset": (np.int32, ("nodes",)),
    "subsets": (np.bool_, ("subsets", "bins")),
    "left": (np.int32, ("nodes",)),
    "values": (np.float32, ("nodes", "classes")),
    "share": (np.float32, ("nodes",)),
}
_MAX_FEATURES = 1 << 23  # these two keep the predictor's offsets within 32 bits
_MAX_SUBSET_CELLS = 1 << 31


def check_forest_arrays(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Give checked copies of the arrays of a `Forest`, or raise ValueError."""
    checked = _check_layout(arrays)
    _check_categories(checked)
    _check_nodes(checked)
    return checked


def _require(condition: bool | np.bool_, problem: str) -> None:
    if not condition:
        raise ValueError(f"not a valid forest: {problem}")


def _check_layout(arrays: Mapping[str, Array]) -> dict[str, Array]:
    odd_names = sorted(set(arrays) ^ set(_LAYOUT))
    _require(not odd_names, f"missing or unknown arrays {odd_names}")
    checked: dict[str, Array] = {}
    sizes: dict[str, int] = {}
    for name, (dtype, dimensions) in _LAYOUT.items():
        array = np.array(arrays[name], order="C")
        _require(array.dtype == dtype, f"{name} is {array.dtype}, not {np.dtype(dtype)}")
        _require(array.ndim == len(dimensions), f"{name} has shape {array.shape}")
        for dimension, size in zip(dimensions, array.shape, strict=True):
            _require(sizes.setdefault(dimension, size) == size, f"{name} has the wrong number of {dimension}")
        if dtype is np.bool_:  # a file can hold any byte there
            _require((array.view(np.uint8) <= 1).all(), f"{name} holds more than true and false")
        checked[name] = array
    _require(0 < sizes["features"] <= _MAX_FEATURES, "it has no features, or too many")
    _require(sizes["classes"] > 0 and sizes["tree starts"] > 1, "it has no classes or no trees")
    return checked


def _check_categories(arrays: dict[str, Array]) -> None:
    n_categories, categories, subsets = arrays["n_categories"], arrays["categories"], arrays["subsets"]
    n_bins = subsets.shape[1]
    _require(categories.shape[1] + 1 == n_bins <= N_BINS, "subsets and categories differ in width")
    _require(subsets.size < _MAX_SUBSET_CELLS, "it has too many subsets")
    _require(((n_categories >= -1) & (n_categories < n_bins)).all(), "n_categories is out of range")
    n_listed = n_categories[n_categories >= 0]
    _require(len(n_listed) == len(categories), "categories has the wrong number of features")
    _require(not np.isnan(categories).any(), "a category is NaN")
    is_listed = np.arange(1, categories.shape[1]) < n_listed[:, None]
    _require((categories[:, :-1] < categories[:, 1:])[is_listed].all(), "categories are not sorted")


def _check_nodes(arrays: dict[str, Array]) -> None:
    feature, left, subset = arrays["feature"], arrays["left"], arrays["subset"]
    starts = arrays["tree_starts"].astype(np.int64)
    sizes = np.diff(starts)
    _require(starts[0] == 0 and starts[-1] == len(left) and (sizes > 0).all(), "tree_starts is out of order")
    _require(((feature >= -1) & (feature < len(arrays["n_categories"]))).all(), "a feature is out of range")

    # Children that lie after their parent and inside its tree make every walk end.
    node, is_split = np.arange(len(left)), feature >= 0
    is_inside = (left > node) & (left < np.repeat(starts[1:] - 1, sizes))
    _require(np.where(is_split, is_inside, left == node).all(), "a child is out of place")

    is_listed = (subset >= 0) & (subset < len(arrays["subsets"]))
    is_categorical = is_split & (arrays["n_categories"][feature] >= 0)
    _require(np.where(is_categorical, is_listed, subset == -1).all(), "a subset is out of range")

    values, share = arrays["values"], arrays["share"]
    _require(((share >= 0) & (share <= 1)).all(), "a node's share is out of range")
    _require(((values >= 0) & (values <= 1)).all(), "a probability is out of range")
    _require((np.abs(values.sum(axis=1) - 1) < 1e-3).all(), "a node's probabilities do not sum to 1")
