"""A model as named arrays, and the checks on arrays that come from a file."""

from collections.abc import Mapping

import numpy as np

from tocsin.core.arrays import Array, take
from tocsin.mars.expansion import Expansion
from tocsin.mars.terms import KINDS, Factor

_MAX_LOG_SIZE = 690.0  # e to this power, summed over any number of terms, is finite


def expansion_to_arrays(expansion: Expansion) -> dict[str, Array]:
    factors = [factor for term in expansion.terms for factor in term]
    return {
        "degrees": np.array([len(term) for term in expansion.terms], np.int32),
        "features": np.array([factor.feature for factor in factors], np.int32),
        "kinds": np.array([factor.kind for factor in factors], np.int32),
        "shapes": np.array([(factor.knot, factor.fill, factor.cap) for factor in factors]).reshape(-1, 3),
        "n_categories": np.array([len(factor.categories) for factor in factors], np.int32),
        "categories": np.array([code for factor in factors for code in factor.categories], np.float32),
        "intercept": expansion.intercept,
        "coefficients": expansion.coefficients,
        "means": expansion.means,
        "covariance": expansion.covariance,
    }


def bounded_expansion_from_arrays(arrays: Mapping[str, Array], n_features: int, n_outputs: int) -> Expansion:
    """Give a model whose scores are finite on any row, or raise ValueError or KeyError."""
    degrees = take(arrays, "degrees", np.int32, (None,))
    n_terms, n_factors = len(degrees), int(degrees.sum())
    features, kinds, n_categories = (
        take(arrays, name, np.int32, (n_factors,)) for name in ("features", "kinds", "n_categories")
    )
    _require((degrees > 0).all() and (n_categories >= 0).all(), "a count is out of range")
    _require(((features >= 0) & (features < n_features)).all(), "a feature is out of range")
    _require(np.isin(kinds, KINDS).all(), "a factor is of no known kind")
    codes = iter(take(arrays, "categories", np.float32, (int(n_categories.sum()),)).tolist())
    shapes = take(arrays, "shapes", np.float64, (n_factors, 3))
    sizes = {
        "intercept": (n_outputs,),
        "coefficients": (n_terms, n_outputs),
        "means": (n_terms,),
        "covariance": (n_terms, n_terms),
    }
    numbers = {name: take(arrays, name, np.float64, shape) for name, shape in sizes.items()}
    _require(all(np.isfinite(array).all() for array in (shapes, *numbers.values())), "a number is not finite")
    _require((shapes[:, 2] > 0).all() and (numbers["covariance"].diagonal() >= 0).all(), "a size is negative")
    log_sizes = np.bincount(np.arange(n_terms).repeat(degrees), np.log1p(shapes[:, 2]), n_terms)
    log_sizes = log_sizes + np.log1p(np.abs(numbers["coefficients"]).max(axis=1))
    _require((log_sizes < _MAX_LOG_SIZE).all(), "a term can overflow")

    factors = (
        Factor(feature, kind, knot, fill, cap, tuple(next(codes) for _ in range(count)))
        for feature, kind, (knot, fill, cap), count in zip(
            features.tolist(), kinds.tolist(), shapes.tolist(), n_categories.tolist(), strict=True
        )
    )
    terms = tuple(tuple(next(factors) for _ in range(degree)) for degree in degrees)
    return Expansion(n_features, terms, **numbers)


def _require(condition: bool | np.bool_, problem: str) -> None:
    if not condition:
        raise ValueError(f"not a valid MARS model: {problem}")
