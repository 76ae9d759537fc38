"""The APC detector: a few features that self rows conserve, and how far a row strays from them."""

from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Array

_MAX_CONSERVED = 8
_LEAST_GAIN = 0.002  # the share of known attacks that one more feature must add


class ConservedPattern(NamedTuple):
    features: Array  # int64 (n_conserved,)
    summary: Array  # float32 (3, n_conserved): the least, greatest and mean coordinate of the self rows

    @classmethod
    def of(cls, selves: Array, features: Array) -> "ConservedPattern":
        values = selves[features]
        summary = [values.min(axis=1), values.max(axis=1), values.mean(axis=1, dtype=np.float64)]
        return cls(features.astype(np.int64), np.array(summary, np.float32))

    def terms(self, points: Array, excess: Array) -> Array:
        """Give (n_conserved, n_points): |x - mean| / (max - min), and the excess of a value out of range."""
        lows, highs, means = self.summary[:, :, None]
        widths = np.where(highs - lows > 1e-6, highs - lows, np.float32(1))
        return np.asarray(np.abs(points[self.features] - means) / widths + excess[self.features])

    def distances(self, points: Array, excess: Array) -> Array:
        return add_rows(self.terms(points, excess))


def add_rows(terms: Array) -> Array:
    """Sum over the first axis in one order. NumPy's order, and so its rounding, varies with the shape."""
    return sum(terms, np.zeros(terms.shape[1], np.float32))


def telling_features(self_terms: Array, attack_terms: Array, false_alarm_rate: float) -> Array:
    """Add features one by one, while their summed terms catch more known attacks at that false-alarm rate."""
    chosen: list[int] = []
    caught = 0.0
    while attack_terms.size and len(chosen) < _MAX_CONSERVED:
        limits = np.quantile(self_terms + add_rows(self_terms[chosen]), 1 - false_alarm_rate, axis=1)
        shares = np.mean(attack_terms + add_rows(attack_terms[chosen]) > limits[:, None], axis=1)
        shares[chosen] = 0
        if shares.max() < caught + _LEAST_GAIN:
            break
        chosen.append(int(shares.argmax()))
        caught = shares.max()
    return np.array(chosen, np.int64)
