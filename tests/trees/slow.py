"""Slow, obvious versions of the kernels, and tables to try them on."""

from itertools import combinations

import numpy as np


def messy_table(seed, n_rows=60, n_classes=2):
    """Give X with ties, gaps and infinities, whose last column is categorical, and y and weights."""
    random = np.random.default_rng(seed)
    y = np.r_[np.arange(n_classes), random.integers(n_classes, size=n_rows - n_classes)]
    X = np.round(random.normal(size=(n_rows, 4)) + y[:, None] / 2, 1).astype(np.float32)
    X[random.random(n_rows) < 0.1, 1] = np.inf
    X[random.random(n_rows) < 0.1, 1] = -np.inf
    X[:, 3] = random.integers(5, size=n_rows) * 7 - 3
    X[:, 2:][random.random((n_rows, 2)) < 0.2] = np.nan
    return X, y, random.uniform(0.2, 3, n_rows)


def skewed_table(seed, n_rows=4000, rare_share=0.03):
    random = np.random.default_rng(seed)
    y = (random.random(n_rows) < rare_share).astype(int)
    X = random.normal(size=(n_rows, 5))
    X[:, :2] += 1.5 * y[:, None]
    return X, y


def merit(criterion, y, weights, goes_right):
    """Score a split by the textbook formula: higher is better."""
    sides = np.array(
        [[weights[side & (y == c)].sum() for c in np.unique(y)] for side in (~goes_right, goes_right)]
    )
    if criterion == "hellinger":
        roots = np.sqrt(sides / sides.sum(axis=0))
        return np.mean([np.sum((a - b) ** 2) for a, b in combinations(roots.T, 2)])
    total = 0.0
    for side in sides:
        p = side[side > 0] / side.sum()
        total += side.sum() * (1 - np.sum(p**2) if criterion == "gini" else -np.sum(p * np.log(p)))
    return -total / sides.sum()


def every_split(X, categorical):
    for feature, column in enumerate(X.T):
        is_missing = np.isnan(column)
        values = np.unique(column[~is_missing])
        if feature in categorical:
            subsets = (subset for size in range(len(values) + 1) for subset in combinations(values, size))
            sides = [np.isin(column, subset) for subset in subsets]
        else:
            sides = [column > value for value in values]
        for side in sides:
            yield from (split for split in (side, side | is_missing) if 0 < split.sum() < len(split))


def path(forest, tree, row):
    """List the nodes that a row visits."""
    nodes = [forest.tree_starts[tree]]
    while (feature := forest.feature[node := nodes[-1]]) >= 0:
        value = row[feature]
        if (n_listed := forest.n_categories[feature]) >= 0:
            listed = forest.categories[np.sum(forest.n_categories[:feature] >= 0), :n_listed].tolist()
            right = forest.subsets[forest.subset[node], listed.index(value) + 1 if value in listed else 0]
        else:
            right = forest.missing_right[node] if np.isnan(value) else not value <= forest.threshold[node]
        nodes.append(forest.left[node] + right)
    return nodes


def tree_votes(forest, X):
    """Give (n_trees, n_rows, n_classes) probabilities."""
    return np.array(
        [[forest.values[path(forest, tree, row)[-1]] for row in X] for tree in range(forest.n_trees)]
    )
