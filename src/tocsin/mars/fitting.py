"""One least-squares MARS fit, from arrays to a pruned model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Array, column_mask
from tocsin.mars.expansion import Expansion
from tocsin.mars.forward import ForwardPass
from tocsin.mars.pruning import backward_pass
from tocsin.mars.settings import Settings
from tocsin.mars.span import Span


class Fit(NamedTuple):
    expansion: Expansion
    r_squared: float
    gcv: float


def fit_mars(
    X: Array,
    targets: Array,
    weights: Array,
    settings: Settings,
    *,
    categorical: Sequence[int] = (),
    is_bounded: bool = False,
    n_jobs: int | None = 1,
) -> Fit:
    """Fit float64 `targets` (n_rows, n_targets) on one basis. X has NaN for missing, and no infinity.

    If `is_bounded`, each factor is flat beyond the values that it was fitted on.
    """
    X, targets, weights = weighted_rows(X, targets, weights)
    limits = settings.for_table(*X.shape)
    span = Span(targets, weights, limits.max_terms)
    is_categorical = (
        column_mask(categorical, X.shape[1]) if len(categorical) else np.zeros(X.shape[1], np.bool_)
    )
    forward = ForwardPass(X, span, is_categorical, limits, is_bounded=is_bounded)
    forward.run(n_jobs)
    kept, coefficients, error, gcv = backward_pass(span, limits.penalty, settings.prune)

    scales, unit = np.array([1.0, *forward.scales])[kept], span.target_scale
    with np.errstate(all="ignore"):
        coefficients = coefficients * unit / scales[:, None]
        columns = (span.triangle[: span.n_terms, kept] * scales)[:, 1:]
        covariance = columns[1:].T @ columns[1:]
    if not (np.isfinite(coefficients).all() and np.isfinite(covariance).all()):
        raise ValueError("the model's terms are too large or too small for float64: rescale X or y")
    terms = tuple(forward.terms[column - 1] for column in kept[1:].tolist())
    intercept = span.target_means + coefficients[0]
    expansion = Expansion(X.shape[1], terms, intercept, coefficients[1:], columns[0], covariance)
    return Fit(expansion, 1 - error / span.total_error if span.total_error else 1.0, gcv * unit * unit)


def weighted_rows(X: Array, targets: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Leave out the rows of no weight."""
    if weights.all():
        return X, targets, weights
    return X[weights > 0], targets[weights > 0], weights[weights > 0]
