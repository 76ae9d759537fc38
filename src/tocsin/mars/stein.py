"""Stein shrinkage of coefficients towards their mean over periods (6.9)."""

import numpy as np

from tocsin.core.arrays import Array

SHRINKAGES = ("truncated", "james-stein", "none")
MIN_PERIODS = 3  # any two estimates lie equally many of their own spreads from their mean


def james_stein(deviations: Array) -> Array:
    """Shrink estimates of unit variance towards zero by the positive part of (6.80)."""
    return _shrink_largest_least(deviations, len(deviations))


def truncated_stein(deviations: Array) -> Array:
    """Shrink by (6.81) and (6.82), under which a few far estimates do not spare the others."""
    return _shrink_largest_least(deviations, 3 + 7 * (len(deviations) - 3) // 10)


def _shrink_largest_least(deviations: Array, n_whole: int) -> Array:
    """Apply (6.81) with L = `n_whole`. The larger deviations count as if they were the L-th."""
    if len(deviations) < 3:
        return deviations.copy()
    sizes = np.abs(deviations)
    clipped = np.minimum(sizes, np.sort(sizes)[n_whole - 1])
    if not clipped.any():
        return deviations.copy()
    shrunk: Array = np.sign(deviations) * np.maximum(0, sizes - (n_whole - 2) * clipped / (clipped @ clipped))
    return shrunk


def shrink(own: Array, estimates: Array, shrinkage: str) -> Array:
    """Move `own` (n_coefficients,) towards the mean of `estimates` (n_periods, n_coefficients).

    Each coefficient is measured in its spread between the periods. With too few of those, nothing moves.
    """
    if shrinkage not in SHRINKAGES:
        raise ValueError(f"shrinkage must be one of {SHRINKAGES}, not {shrinkage!r}")
    shrunk = own.copy()
    if shrinkage != "none" and len(estimates) >= MIN_PERIODS:
        means, spreads = estimates.mean(axis=0), estimates.std(axis=0, ddof=1)
        rule, free = truncated_stein if shrinkage == "truncated" else james_stein, spreads > 0
        shrunk[free] = means[free] + spreads[free] * rule((own - means)[free] / spreads[free])
    return shrunk
