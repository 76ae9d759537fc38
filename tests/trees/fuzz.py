"""Run by test_bounds.py with numba's bounds checks on: odd tables through every kernel."""

import numpy as np

from tocsin.core.compiled import borrowing_kernel
from tocsin.trees.bites import grow_bites
from tocsin.trees.forest import grow_forest_with_oob
from tocsin.trees.settings import CRITERIA


@borrowing_kernel
def canary(array):
    return array[len(array)]


def odd_table(random, n_rows, n_features):
    X = random.integers(random.choice([1, 2, 255, 256, 10**6], n_features), size=(n_rows, n_features)) * 1.0
    for odd in (np.nan, np.inf, -np.inf):
        X[random.random(X.shape) < random.choice([0, 0, 0.1, 0.9], n_features)] = odd
    return X.copy(random.choice(["C", "F"]))


def fuzz(seed):
    random = np.random.default_rng(seed)
    n_rows, n_features = random.choice([1, 2, 7, 256, 257, 1500]), random.integers(1, 5)
    n_classes = int(random.choice([1, 2, 3, 40]))
    X, y = (
        odd_table(random, n_rows, n_features),
        random.geometric(random.uniform(0.05, 1), n_rows) % n_classes,
    )
    weights = random.lognormal(0, random.choice([0, 1, 40]), n_rows) * (np.arange(n_rows) % 5 != 3)
    options = {
        "n_classes": n_classes,
        "n_trees": 3,
        "categorical": np.flatnonzero(random.random(n_features) < 0.4).tolist(),
        "criterion": CRITERIA[seed % 3],
        "min_samples_leaf": random.choice([1, 1, 4]),
        "split_samples": random.choice([1, 512, None]),
        "n_jobs": 1,
    }
    rows = odd_table(random, random.choice([1, 256, 600]), n_features)
    bagged, _ = grow_forest_with_oob(X, y, weights, max_samples=random.uniform(0.01, 1), **options)
    for forest in (bagged, grow_bites(X, y, weights, bite_size=200, **options)):
        probabilities = type(forest).from_arrays(forest.to_arrays()).probabilities(rows, 1)
        bias, terms = forest.contributions(rows, 0, 1)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
        np.testing.assert_allclose(bias + terms.sum(axis=1), probabilities[:, 0], atol=1e-9)


if __name__ == "__main__":
    try:
        canary(np.zeros(1))
    except IndexError:
        print("bounds are checked")
    for seed in range(300):
        fuzz(seed)
