"""Joining forests that were grown apart, and so may have met different categories and classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.binning import MAX_CATEGORIES
from tocsin.trees.model import Forest


def merge_forests(forests: Sequence[Forest]) -> Forest:
    """Give a forest of all the trees. The forests must agree on classes, features and which are categorical.

    If together they know too many categories of a feature, those that matter least become unknown.
    """
    kinds = {(forest.n_categories >= 0).tobytes() for forest in forests}
    if len(kinds) != 1:
        raise ValueError("merging needs one or more forests with the same numeric and categorical features")
    features = np.flatnonzero(forests[0].n_categories >= 0).tolist()
    shared = {feature: _shared_categories(forests, feature) for feature in features}
    return Forest.concatenate(_with_categories(forest, shared) for forest in forests)


def with_classes(forest: Forest, places: Array, n_classes: int) -> Forest:
    """Renumber the classes: class c becomes `places[c]`, and the others have no probability."""
    values = np.zeros((len(forest.values), n_classes), np.float32)
    values[:, places] = forest.values
    return replace(forest, values=values)


def _shared_categories(forests: Sequence[Forest], feature: int) -> Array:
    known, stakes = [], []
    for forest in forests:
        known.append(forest.categories_of(feature))
        is_split = forest.feature == feature
        routes = forest.subsets[forest.subset[is_split]]
        stakes.append(forest.share[is_split] @ (routes[:, 1 : 1 + len(known[-1])] != routes[:, :1]))
    categories, places = np.unique(np.concatenate(known), return_inverse=True)
    totals = np.bincount(places, np.concatenate(stakes))
    return np.sort(categories[np.argsort(-totals, kind="stable")[:MAX_CATEGORIES]])


def _with_categories(forest: Forest, shared: dict[int, Array]) -> Forest:
    width = max(map(len, shared.values()), default=0)
    n_categories = forest.n_categories.copy()
    categories = np.full((len(shared), width), np.inf, np.float32)
    subsets = np.repeat(forest.subsets[:, :1], width + 1, axis=1)  # what is new to a tree goes as unknown
    for index, (feature, listed) in enumerate(shared.items()):
        n_categories[feature], categories[index, : len(listed)] = len(listed), listed
        _, old, new = np.intersect1d(forest.categories_of(feature), listed, return_indices=True)
        splits = forest.subset[forest.feature == feature, None]
        subsets[splits, new + 1] = forest.subsets[splits, old + 1]
    return replace(forest, n_categories=n_categories, categories=categories, subsets=subsets)
