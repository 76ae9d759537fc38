"""From probabilities to classes. Nothing here imports scikit-learn."""

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_labels, as_weights


def class_shares(y: ArrayLike, sample_weight: ArrayLike | None = None, n_classes: int | None = None) -> Array:
    """Give each class's share of the weight, float64 (n_classes,)."""
    labels, n_classes = as_labels(y, np.size(y), n_classes)
    weights = as_weights(sample_weight, len(labels))
    totals = np.bincount(labels, weights / weights.max(), n_classes)
    return np.asarray(totals / totals.sum())


def decide(
    probabilities: Array, shares: Array, priors: ArrayLike = "auto", costs: ArrayLike | None = None
) -> Array:
    """Give each row's class of least expected cost, for a model trained on classes in these `shares`.

    `priors` says how common the classes are taken to be: a weight for each, "training", or "balanced", which
    aims at class-averaged accuracy. "auto" is "balanced" without `costs` and "training" with them.
    `costs[actual, predicted]` is 1 for every mistake by default.
    """
    n_classes = len(shares)
    if isinstance(priors, str):
        named = {"balanced": np.ones(n_classes), "training": shares}
        named["auto"] = named["balanced" if costs is None else "training"]
        if priors not in named:
            raise ValueError(f"priors must be one of {sorted(named)} or a weight for each class")
        priors = named[priors]
    wanted = np.asarray(priors, np.float64)
    if wanted.shape != (n_classes,) or not (wanted.min() >= 0 and 0 < wanted.max() < np.inf):
        raise ValueError(f"priors must be {n_classes} finite weights, not negative and not all zero")
    evidence = probabilities * np.divide(wanted, shares, out=np.zeros(n_classes), where=shares > 0)
    if costs is None:
        return np.asarray(evidence.argmax(axis=1))
    matrix = np.asarray(costs, np.float64)
    if matrix.shape != (n_classes, n_classes) or not np.isfinite(matrix).all():
        raise ValueError(f"costs must be a finite {n_classes} by {n_classes} matrix, actual by predicted")
    return np.asarray((evidence @ matrix).argmin(axis=1))


def class_averaged_accuracy(y: Array, predicted: Array, sample_weight: ArrayLike | None = None) -> float:
    """Give the mean recall of the classes in `y`, which are integers from 0."""
    weights = as_weights(sample_weight, len(y))
    totals, right = np.bincount(y, weights), np.bincount(y, weights * (y == predicted))
    return float(np.mean(right[totals > 0] / totals[totals > 0]))
