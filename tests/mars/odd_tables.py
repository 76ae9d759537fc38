"""Run by test_degenerate.py with numba's bounds checks on: odd tables through every kernel."""

import warnings

import numpy as np

from tocsin.core.compiled import kernel
from tocsin.mars.fitting import fit_mars
from tocsin.mars.search import _add_eight
from tocsin.mars.settings import Settings
from tocsin.mars.shrunk import fit_shrunk


@kernel
def write_past_the_end(table):
    _add_eight(table, len(table), (1.0, 1.0, 1.0, 1.0), 1.0)


def fit_odd_table(random):
    n_rows, n_features = random.choice([1, 2, 3, 9, 60, 700, 2500]), random.integers(1, 5)
    X = random.lognormal(0, random.choice([0, 1, 15], n_features), (n_rows, n_features))
    X = np.floor(X * random.choice([1, 100], n_features)) * random.choice([-1, 1e-20, 1], n_features)
    X[random.random(X.shape) < random.choice([0, 0, 0.2, 1], n_features)] = np.nan
    targets = random.normal(size=(n_rows, random.choice([1, 6]))) + (X[:, :1] > 1)
    weights = random.lognormal(0, random.choice([0, 1, 20]), n_rows) * (np.arange(n_rows) % 4 != 2)
    categorical = np.flatnonzero(random.random(n_features) < 0.3).tolist()
    settings = Settings(
        max_terms=random.choice([1, 2, 3, 12]),
        max_degree=random.integers(1, 4),
        min_gain=random.choice([0, 0.001]),
        min_span=random.choice([None, 1, 10**6]),
        end_span=random.choice([None, 1]),
        max_knots=random.choice([None, 2, 5]),
        prune=random.random() < 0.5,
    )
    fit = fit_mars(X, targets, weights, settings, categorical=categorical)
    assert len(fit.expansion.terms) < settings.max_terms
    spread = np.average((targets - np.average(targets, 0, weights)) ** 2, 0, weights).sum()
    error = np.average((fit.expansion.scores(X) - targets) ** 2, 0, weights).sum()
    assert abs(error - (1 - fit.r_squared) * spread) <= 1e-4 * spread + 1e-20
    periods = random.integers(4, size=n_rows)
    shrunk = fit_shrunk(
        X, targets[:, 0] > 1, weights, periods, categorical=categorical, max_terms=5, n_jobs=1
    )
    assert np.isfinite(type(shrunk).from_arrays(shrunk.to_arrays()).probabilities(-X, 1)).all()


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    try:
        write_past_the_end(np.zeros((1, 8)))
    except IndexError:
        print("a stray write is caught")
    for seed in range(300):
        fit_odd_table(np.random.default_rng(seed))
