"""The range of each feature in normal rows, which reasons compare with."""

import numpy as np
from numpy.typing import NDArray

from tocsin.core.protocols import Features

RARELY = 0.01  # the share of normal behaviour that lies beyond each end


def find_norms(features: Features, weights: NDArray[np.float64]) -> Features | None:
    """Give (2, n_features): the low ends, then the high ones. NaN where a feature is always missing."""
    if not len(features):
        return None
    norms = np.full((2, features.shape[1]), np.nan, np.float32)
    for index, column in enumerate(features.T):
        if (is_set := ~np.isnan(column)).any():
            ends = [RARELY, 1 - RARELY]
            norms[:, index] = np.quantile(
                column[is_set], ends, weights=weights[is_set], method="inverted_cdf"
            )
    return norms


def check_norms(norms: Features | None, n_features: int) -> Features | None:
    if norms is not None and norms.shape != (2, n_features):
        raise ValueError("the norms do not fit the features")
    return norms
