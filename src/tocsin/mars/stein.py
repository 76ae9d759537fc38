"""Stein shrinkage of coefficients towards their mean over periods (6.9)."""

import numpy as np

from tocsin.core.arrays import Array

SHRINKAGES = ("truncated", "james-stein", "none")
MIN_ESTIMATES = 3  # any two estimates lie equally many of their own spreads from their mean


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

    NaN is no estimate. A coefficient with too few estimates, or with no spread, stays as it is.
    """
    if shrinkage not in SHRINKAGES:
        raise ValueError(f"shrinkage must be one of {SHRINKAGES}, not {shrinkage!r}")
    shrunk = own.copy()
    free = np.flatnonzero(np.isfinite(estimates).sum(axis=0) >= MIN_ESTIMATES)
    if shrinkage == "none" or not len(free):
        return shrunk
    spreads = np.nanstd(estimates[:, free], axis=0, ddof=1)
    free, spreads = free[spreads > 0], spreads[spreads > 0]
    means = np.nanmean(estimates[:, free], axis=0)
    rule = truncated_stein if shrinkage == "truncated" else james_stein
    shrunk[free] = means + spreads * rule((own[free] - means) / spreads)
    return shrunk
