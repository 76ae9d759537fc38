"""SMOTE on the examples that one member learns from, and so never on rows that it will be judged by."""

import numpy as np

from tocsin.core.protocols import Examples

MOST_ROWS = 20_000  # a type with more needs no help, and its neighbours take long to find


def with_invented(examples: Examples, seed: int) -> Examples:
    """Add rows to each small attack type. They weigh what its rows weigh on average."""
    from tocsin.trees.smote import oversample

    sizes = np.bincount(examples.types)
    pooled = np.where(sizes[examples.types] > MOST_ROWS, 0, examples.types)
    features, types = oversample(examples.features, pooled, examples.categorical, seed)
    is_invented = (np.arange(len(types)) >= len(pooled)) & (types > 0)
    features, types = features[is_invented], types[is_invented]
    weights = (np.bincount(examples.types, examples.weights) / np.maximum(sizes, 1))[types]
    return Examples(
        np.concatenate([examples.features, features]),
        np.concatenate([examples.types, types]),
        np.concatenate([examples.weights, weights]),
        np.concatenate([examples.groups, np.full(len(types), -1)]),
        examples.categorical,
    )
