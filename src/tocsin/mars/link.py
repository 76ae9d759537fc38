"""From least-squares scores to probabilities: logistic regression on a few fitted columns."""

import warnings

import numpy as np

from tocsin.core.arrays import Array

_MAX_NEWTON_UNKNOWNS = 300


def class_targets(labels: Array, n_classes: int) -> Array:
    """Give a float64 column of 0 and 1 for each class, or for the second of two."""
    return np.asarray(labels[:, None] == np.arange(n_classes == 2, n_classes), np.float64)


def class_probabilities(log_odds: Array) -> Array:
    """Give (n_rows, n_classes) from scores laid out as `class_targets`."""
    if log_odds.shape[1] == 1:
        log_odds = np.column_stack([np.zeros(len(log_odds)), log_odds])
    odds: Array = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def fit_link(columns: Array, targets: Array, weights: Array, alpha: float) -> tuple[Array, Array]:
    """Give slopes (n_columns, n_targets) and intercepts (n_targets,). `columns` is overwritten.

    `alpha` is a ridge penalty on the standardised columns, which keeps separable classes finite.
    """
    from sklearn.exceptions import ConvergenceWarning  # scoring must not import scikit-learn
    from sklearn.linear_model import LogisticRegression

    weights = weights / weights.max()
    weights /= weights.mean()
    is_binary = targets.shape[1] == 1
    labels = targets[:, 0].astype(np.intp) if is_binary else targets.argmax(axis=1)
    masses = np.bincount(labels, weights, max(2, targets.shape[1]))
    means = weights @ columns / len(columns)
    columns -= means
    spreads = np.sqrt(np.einsum("r,rc,rc->c", weights, columns, columns) / len(columns))
    slopes = np.zeros((columns.shape[1], targets.shape[1]))
    if not masses.all() or not spreads.any():
        log_masses = np.log(np.where(masses > 0, masses, 0.5))
        return slopes, np.diff(log_masses) if is_binary else log_masses
    spreads[spreads == 0] = 1
    columns /= spreads
    solver = "newton-cholesky" if slopes.size <= _MAX_NEWTON_UNKNOWNS else "newton-cg"
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", ConvergenceWarning
        )  # said of a line search that is already at the end
        fitted = LogisticRegression(C=1 / alpha, solver=solver, tol=1e-6).fit(columns, labels, weights)
    slopes = fitted.coef_.T / spreads[:, None]
    return slopes, fitted.intercept_ - means @ slopes
