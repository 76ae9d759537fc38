"""Run by test_bounds.py with numba's bounds checks on: odd tables through every kernel."""

import numpy as np

from tocsin.immune.geometry import Detectors, summed_depths
from tocsin.immune.guard import grow_guard
from tocsin.immune.repertoire import grow_repertoire

ODD = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-44, 0, -0.0, 1]


def draw(random, n_rows, n_features):
    X = random.standard_cauchy((n_rows, n_features)) * 10.0 ** random.choice([-40, 0, 0, 30], n_features)
    is_odd = random.random(X.shape) < random.choice([0, 0.1, 1], n_features)
    return np.where(is_odd, random.choice(random.choice(ODD, 3), X.shape), X).copy(random.choice(["C", "F"]))


def fuzz(seed):
    random = np.random.default_rng(seed)
    n_rows, n_features = random.choice([1, 2, 9, 600]), random.integers(1, 7)
    X, rows = draw(random, n_rows, n_features), draw(random, random.choice([0, 1, 513]), n_features)
    options = {"categorical": np.flatnonzero(random.random(n_features) < 0.3).tolist(), "seed": seed}
    models = [grow_repertoire(X, random.lognormal(0, 20, n_rows), n_sets=2, n_jobs=1, **options)]
    if seed % 10 == 0:
        models.append(grow_guard(X, np.arange(n_rows) % 3 == 1, n_jobs=1, **options))
    for model in models:
        scores = type(model).from_arrays(model.to_arrays()).foreignness(rows)
        assert np.isfinite(scores).all(), seed
        np.testing.assert_allclose(model.contributions(rows).sum(axis=1), scores, rtol=1e-4, atol=1e-5)


if __name__ == "__main__":
    try:
        summed_depths(np.zeros((1, 1)), [[0]], [0, 2], Detectors(np.zeros((1, 1)), np.zeros(1)), 0)
    except IndexError:
        print("bounds are checked")
    for seed in range(150):
        fuzz(seed)
