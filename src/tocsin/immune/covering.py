"""Choosing the few detectors that best cover the places where foreign rows are likely to fall."""

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.compiled import kernel
from tocsin.immune.geometry import Detectors, as_floats, distances_to_nearest, nearest

N_DETECTORS = 24
N_EACH = (96, 96, 64)
PUSH = 1.0


def cover(selves: Array, pool: Array, random: np.random.Generator) -> Detectors:
    """Give detectors that touch `selves` and leave them all outside. `pool` is more points like them."""
    probes = _draw_probes(pool, random)
    # A ball that is moved straight away from its nearest self row grows, and still holds all that it held.
    away = probes - nearest(probes, selves)
    lengths = np.maximum(np.linalg.norm(away, axis=0), 1e-6)
    centres = as_floats(probes + away / lengths * PUSH * random.random(len(lengths)) ** 3)
    radii = distances_to_nearest(centres, selves)
    squares = sum((row[:, None] - column) ** 2 for row, column in zip(probes, centres, strict=True))
    # The root makes the first depth at a probe worth more than further depth.
    worth = np.sqrt(np.maximum(radii - np.sqrt(squares), 0))
    chosen = _choose(as_floats(worth), N_DETECTORS)
    return Detectors(centres.T[chosen], radii[chosen])


def _draw_probes(pool: Array, random: np.random.Generator) -> Array:
    """Give real rows, real values in new combinations, and real rows with values from anywhere in range."""
    n_dimensions, n_points = pool.shape
    real, moved = (pool[:, random.integers(n_points, size=N_EACH[i])] for i in (0, 2))
    mixed = np.take_along_axis(pool, random.integers(n_points, size=(n_dimensions, N_EACH[1])), axis=1)
    anywhere = random.random(moved.shape) * pool.max(axis=1, keepdims=True)
    return as_floats(np.hstack([real, mixed, np.where(random.random(moved.shape) < 0.5, anywhere, moved)]))


@kernel
def _choose(worth: Array, n_most: int) -> Array:
    """Pick columns of (n_probes, n_candidates) greedily, to raise the sum of each row's best."""
    n_probes, n_candidates = worth.shape
    best, chosen = np.zeros(n_probes, np.float32), np.zeros(n_most, np.int64)
    for count in range(n_most):
        gains = np.zeros(n_candidates, np.float32)
        for probe in range(n_probes):
            offers, held = worth[probe], best[probe]
            for candidate in range(n_candidates):
                gains[candidate] += max(offers[candidate] - held, np.float32(0))
        winner = 0
        for candidate in range(n_candidates):
            winner = candidate if gains[candidate] > gains[winner] else winner
        if gains[winner] <= 0:
            return chosen[:count]
        chosen[count] = winner
        for probe in range(n_probes):
            best[probe] = max(best[probe], worth[probe, winner])
    return chosen
