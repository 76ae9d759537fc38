"""From least-squares scores to probabilities: logistic regression on a few fitted columns."""

import numpy as np

from tocsin.core.arrays import Array

_MAX_STEPS = 100
_SETTLED = 1e-7  # of the loss: a Newton step that promises less is the last
_ALPHAS = 1e-3, 100.0  # the range in which the evidence may set the ridge


def class_targets(labels: Array, n_classes: int) -> Array:
    """Give a float64 column of 0 and 1 for each class, or for the second of two."""
    return np.asarray(labels[:, None] == np.arange(n_classes == 2, n_classes), np.float64)


def class_probabilities(log_odds: Array) -> Array:
    """Give (n_rows, n_classes) from scores laid out as `class_targets`."""
    if log_odds.shape[1] == 1:
        log_odds = np.array([np.zeros(len(log_odds)), log_odds[:, 0]]).T
    odds: Array = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def fit_link(columns: Array, targets: Array, weights: Array, alpha: float | None) -> tuple[Array, Array]:
    """Give slopes (n_columns, n_targets) and intercepts (n_targets,). `columns` is overwritten.

    `alpha` is a ridge penalty on the standardised columns, which keeps separable classes finite.
    None lets the data choose it for two classes, and is 1 for more.
    """
    weights = weights / weights.max()
    weights /= weights.mean()
    is_binary = targets.shape[1] == 1
    labels = targets[:, 0].astype(np.intp) if is_binary else targets.argmax(axis=1)
    masses = np.bincount(labels, weights, max(2, targets.shape[1]))
    means = weights @ columns / len(columns)
    columns -= means
    spreads = np.sqrt(np.einsum("r,rc,rc->c", weights, columns, columns) / len(columns))
    seen = np.flatnonzero(masses)
    # A row for the intercept and for each slope. A class of no weight counts as half a row.
    solution = np.zeros((1 + columns.shape[1], len(masses)))
    solution[0] = np.log(np.where(masses > 0, masses, 0.5) / masses[seen[0]])
    if len(seen) > 1 and spreads.any():
        spreads[spreads == 0] = 1
        columns /= spreads
        if len(seen) == 2:
            is_second, start = labels == seen[1], solution[0, seen[1]]
            solution[:, seen[1]] = _two_classes(columns, is_second, weights, start, alpha)
        else:
            solution[:, seen] = _many_classes(columns, labels, weights, alpha or 1.0)
        solution[1:] /= spreads[:, None]
    if is_binary:
        solution = np.diff(solution)
    return solution[1:], solution[0] - means @ solution[1:]


def _many_classes(columns: Array, labels: Array, weights: Array, alpha: float) -> Array:
    from sklearn.linear_model import LogisticRegression  # two classes, and scoring, do without it

    model = LogisticRegression(C=1 / alpha, solver="newton-cg", tol=1e-5, max_iter=_MAX_STEPS)
    model.fit(columns, labels, weights)
    return np.vstack([model.intercept_, model.coef_.T])


def _two_classes(
    columns: Array, is_second: Array, weights: Array, start: float, alpha: float | None
) -> Array:
    """Give the intercept and the slopes by Newton's method. MacKay's evidence rule sets a missing `alpha`."""
    design = np.vstack([np.ones(len(columns)), columns.T]) * np.where(is_second, 1.0, -1.0)
    is_slope = np.arange(len(design)) > 0
    solution, ridge = np.where(is_slope, 0.0, start), alpha or 1.0

    def assess(candidate: Array) -> tuple[Array, float]:
        """Give each row's chance of the wrong class, and the loss without the ridge."""
        margins = candidate @ design
        odds = np.exp(-np.abs(margins))
        losses = np.log1p(odds) - np.minimum(margins, 0)
        return np.where(margins > 0, odds, 1) / (1 + odds), float(weights @ losses)

    wrong, loss = assess(solution)
    for n_steps in range(_MAX_STEPS):
        scaled = design * np.sqrt(weights * wrong * (1 - wrong))
        curvature = scaled @ scaled.T + np.diag(np.where(is_slope, ridge, 1e-12))
        inverse = np.linalg.inv(curvature)
        descent = design @ (weights * wrong) - ridge * is_slope * solution
        step, before = inverse @ descent, loss + ridge / 2 * solution[1:] @ solution[1:]
        is_settled = step @ descent < _SETTLED * (1 + before)
        for halvings in range(40):
            candidate = solution + step / 2**halvings
            wrong, loss = assess(candidate)
            if is_settled or loss + ridge / 2 * candidate[1:] @ candidate[1:] <= before:
                break
        solution = candidate
        if alpha is None and n_steps > 0:
            n_determined = len(design) - 1 - ridge * inverse.diagonal()[1:].sum()
            wanted = min(max(n_determined / (solution[1:] @ solution[1:] + 1e-12), _ALPHAS[0]), _ALPHAS[1])
            if abs(wanted / ridge - 1) > 0.1:
                ridge, is_settled = wanted, False
        if is_settled:
            break
    return solution
