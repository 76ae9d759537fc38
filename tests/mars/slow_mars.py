"""MARS the obvious way: a least-squares fit for every candidate."""

import numpy as np

from tocsin.mars.terms import ABOVE, BELOW, LINEAR, Factor


def error_of(columns, targets, weights):
    """Give the weighted mean squared error of the targets on a constant and the columns, and the rank."""
    roots = np.sqrt(weights / weights.sum())[:, None]
    design = np.column_stack([np.ones(len(targets)), *columns]) * roots
    coefficients, _, rank, _ = np.linalg.lstsq(design, targets * roots, rcond=1e-9)
    return np.sum((design @ coefficients - targets * roots) ** 2), rank


def candidates(X, parent, values, axes, end_span):
    for axis in axes:
        if axis.feature in [factor.feature for factor in parent]:
            continue
        x, low = X[:, axis.feature], axis.knots[0]
        yield [((*parent, Factor(axis.feature, LINEAR, low, axis.fill)), values * (x - low))]
        for knot in axis.knots[1:]:
            if min(np.sum(x[values != 0] > knot), np.sum(x[values != 0] < knot)) >= end_span:
                yield [
                    ((*parent, Factor(axis.feature, kind, knot, axis.fill)), values * np.maximum(0, shifted))
                    for kind, shifted in ((ABOVE, x - knot), (BELOW, knot - x))
                ]


def forward_pass(X, targets, weights, axes, limits, n_terms):
    """Give the first `n_terms` terms, or one more, that figure 5.2 chooses among the axes' knots."""
    model = {}
    while len(model) < n_terms:
        least, best = np.inf, None
        for parent, values in {(): np.ones(len(X)), **model}.items():
            if len(parent) < limits.max_degree:
                for pair in candidates(X, parent, values, axes, limits.end_span * (2 if parent else 1)):
                    error, rank = error_of([*model.values(), *dict(pair).values()], targets, weights)
                    if error < least * (1 - 1e-9):
                        least, best = error, pair[: rank - 1 - len(model)]
        model |= dict(best)
    return list(model)


def best_subset(codes, parent, columns, targets, weights):
    """Grow a subset of categories while the error falls, as in 5.5.1, and give it with its error."""
    subset, least = [], error_of(columns, targets, weights)[0]
    while True:
        errors = {
            code: error_of([*columns, parent * np.isin(codes, [*subset, code])], targets, weights)[0]
            for code in np.unique(codes)
        }
        best = min(errors, key=errors.get)
        if errors[best] >= least * (1 - 1e-9):
            return sorted(subset), least
        subset, least = [*subset, best], errors[best]


def backward_pass(columns, targets, weights, penalty):
    """Give the indices of the columns kept by (6.11), and their GCV."""
    kept, scores = list(range(len(columns))), {}
    while True:
        error, rank = error_of([columns[index] for index in kept], targets, weights)
        scores[tuple(kept)] = error / (1 - (rank + penalty * len(kept) / 2) / len(targets)) ** 2
        if not kept:
            return min(scores.items(), key=lambda item: item[1])
        kept.remove(
            min(kept, key=lambda j: error_of([columns[i] for i in kept if i != j], targets, weights)[0])
        )
