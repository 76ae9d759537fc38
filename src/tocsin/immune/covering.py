"""Choosing the few detectors that best cover the places where foreign rows are likely to fall."""

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.compiled import borrowing_kernel
from tocsin.immune.geometry import Detectors, as_floats, depth_table, distances_to_nearest, nearest

_N_DETECTORS = 48
_N_PROBES = 512
_LEAST_GAIN = 1e-3  # above the rounding that the running gains gather
_LONGEST_PUSH = 3.0  # in trained ranges: a ball so large is nearly a half-space
_OVERSHOOT = 0.25  # of the range: the draws beyond it land on its ends, where rates and counts pile up


def cover(selves: Array, pool: Array, random: np.random.Generator) -> Detectors:
    """Give detectors that touch `selves` and leave them all outside. `pool` is more points like them."""
    probes = _draw_probes(pool, random)
    # A ball moved straight away from its nearest self row grows, until it meets another.
    away = probes - nearest(probes, selves)
    pushes = _LONGEST_PUSH * random.random(_N_PROBES, np.float32) ** 3
    centres = probes + away * (pushes / np.maximum(np.linalg.norm(away, axis=0), 1e-6))
    candidates = Detectors(centres.T, distances_to_nearest(centres, selves))
    # The root makes the first depth at a probe worth more than further depth.
    worth = depth_table(probes, candidates)
    chosen = choose_greedily(np.sqrt(worth, out=worth), _N_DETECTORS)
    return Detectors(candidates.centres[chosen], candidates.radii[chosen])


def choose_greedily(worth: Array, n_most: int) -> Array:
    """Pick columns of (n_probes, n_candidates) one by one, while they raise the sum of each row's best."""
    worth = as_floats(worth)
    best, gains = np.zeros(len(worth), np.float32), worth.sum(axis=0)
    chosen = np.zeros(n_most, np.int64)
    return chosen[: _choose(worth, best, gains, chosen)]


def _draw_probes(pool: Array, random: np.random.Generator) -> Array:
    """Give real rows, real values in new combinations, and real rows with values from anywhere in range."""
    rows = np.tile(random.integers(pool.shape[1], size=_N_PROBES), (len(pool), 1))
    quarter, half = _N_PROBES // 4, _N_PROBES // 2
    rows[:, :quarter] = random.integers(pool.shape[1], size=(len(pool), quarter))
    probes = np.take_along_axis(pool, rows, axis=1)
    shares = random.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, (len(pool), half)).clip(0, 1)
    np.copyto(probes[:, half:], shares * pool.max(axis=1)[:, None], where=random.random(shares.shape) < 0.5)
    return probes


@borrowing_kernel
def _choose(worth: Array, best: Array, gains: Array, chosen: Array) -> int:
    zero = np.float32(0)
    for count in range(len(chosen)):
        winner, most = 0, np.float32(_LEAST_GAIN)
        for candidate in range(len(gains)):
            if gains[candidate] > most:
                winner, most = candidate, gains[candidate]
        if most == np.float32(_LEAST_GAIN):
            return count
        chosen[count] = winner
        # Only the probes that the winner serves better change what the other candidates can add.
        for probe in range(len(best)):
            offers, before, after = worth[probe], best[probe], worth[probe, winner]
            if after > before:
                best[probe] = after
                for candidate in range(len(gains)):
                    gains[candidate] -= max(min(offers[candidate], after) - before, zero)
        gains[winner] = 0
    return len(chosen)
