"""The backward pass (6.4): drop terms one at a time, and keep the model of least GCV."""

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.compiled import borrowing_kernel
from tocsin.mars.span import Span

_ROUNDING = 1e-13  # errors below this share of the targets' variance are all as good as none


def gcv(error: Array, n_terms: Array, n_rows: int, penalty: float) -> Array:
    """Give (6.11) from mean squared errors. `n_terms` counts the constant, and two terms share a knot."""
    freedom = 1 - (n_terms + penalty * (n_terms - 1) / 2) / n_rows
    scores: Array = np.divide(error, freedom**2, out=np.full(len(error), np.inf), where=freedom > 0)
    return scores


def backward_pass(span: Span, penalty: float, prune: bool) -> tuple[Array, Array, float, float]:
    """Give the kept columns (the constant first), their coefficients, the mean squared error and GCV."""
    n_terms = span.n_terms
    duals = np.linalg.inv(span.triangle[:n_terms, :n_terms])
    order, errors = np.arange(n_terms), np.full(n_terms, span.error)
    coefficients = np.empty((n_terms, n_terms, span.n_targets))
    _eliminate(duals, span.coordinates, order, errors, coefficients)
    floor = _ROUNDING * span.total_error
    scores = gcv(np.maximum(errors, floor), np.arange(1, n_terms + 1), span.vectors.shape[1], penalty)
    last = int(scores.argmin()) if prune else n_terms - 1
    kept = np.sort(order[: last + 1])
    return kept, coefficients[last, kept], float(errors[last]), float(scores[last])


@borrowing_kernel
def _eliminate(duals: Array, coordinates: Array, order: Array, errors: Array, coefficients: Array) -> None:
    """Sort `order` so that the model of k + 1 terms is order[:k + 1], with errors[k] and coefficients[k].

    Row j of `duals` is the direction that only term j reaches. Dropping the term projects that direction
    out of the other rows, which keeps the precision that inverting the normal equations would lose.
    """
    n_terms, n_targets = coordinates.shape
    for last in range(n_terms - 1, -1, -1):
        least_loss, least_place, least_square = np.inf, last, 1.0
        for place in range(last + 1):
            term, square, loss = order[place], 0.0, 0.0
            for column in range(n_terms):
                square += duals[term, column] ** 2
            for target in range(n_targets):
                coefficient = 0.0
                for column in range(n_terms):
                    coefficient += duals[term, column] * coordinates[column, target]
                coefficients[last, term, target] = coefficient
                loss += coefficient * coefficient / square
            if place > 0 and loss < least_loss:
                least_loss, least_place, least_square = loss, place, square
        if last == 0:
            return
        dropped = order[least_place]
        order[least_place], order[last] = order[last], dropped
        errors[last - 1] = errors[last] + least_loss
        for place in range(last):
            term, overlap = order[place], 0.0
            for column in range(n_terms):
                overlap += duals[term, column] * duals[dropped, column]
            for column in range(n_terms):
                duals[term, column] -= overlap / least_square * duals[dropped, column]
