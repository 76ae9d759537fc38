"""The three published ways to fill the unit cube with detectors. Each also estimates its coverage."""

import math
from statistics import NormalDist

import numpy as np

from tocsin.core.arrays import Array
from tocsin.immune.geometry import Detectors, as_floats, distances_to_nearest, join

_MAX_DRAWS_PER_POINT = 200  # when less of the cube than one part in so many is free, drawing gives up
_MAX_SAMPLE_VALUES = 2**25
_EXPECTED_MISSES = 10  # in a sample, at the target coverage: fewer could not tell it from full coverage


def sample_size(error: float = 0.05, confidence: float = 0.95) -> int:
    """Give Chebyshev's number of points that estimate a volume within `error` (the paper's 6.3)."""
    return math.ceil(round(1 / (4 * (1 - confidence) * error**2), 6))


def constant_detectors(
    selves: Array, random: np.random.Generator, *, n_detectors: int, radius: float, self_radius: float
) -> tuple[Detectors, float]:
    """Keep random balls of one radius that stay `self_radius` clear of every self point."""
    centres, _ = _draw_clear(selves, random, n_detectors, radius + self_radius)
    detectors = Detectors(as_floats(centres.T), np.full(centres.shape[1], radius, np.float32))
    return detectors, _non_self_coverage(detectors, selves, random, self_radius)


def variable_detectors(
    selves: Array,
    random: np.random.Generator,
    *,
    coverage: float,
    alpha: float,
    self_radius: float,
    boundary_aware: bool,
    max_detectors: int,
) -> tuple[Detectors, float]:
    """V-detector: the non-self points that a sample finds uncovered become detectors, until a test passes."""
    n_points = math.ceil(round(5 / min(coverage, 1 - coverage), 6))  # for the normal approximation to hold
    deviation = math.sqrt(n_points * coverage * (1 - coverage))
    enough = min(n_points * coverage + NormalDist().inv_cdf(1 - alpha) * deviation, n_points - 0.5)
    detectors = _no_detectors(selves)
    while (room := max_detectors - len(detectors.radii)) > 0:
        # With nothing covered yet the test must fail, and only the points that there is room for matter.
        n_drawn = n_points if len(detectors.radii) else min(n_points, room)
        points, reaches = _draw_clear(selves, random, n_drawn, self_radius)
        missed = np.flatnonzero(detectors.depths(points) <= 0)
        if not len(missed) or len(reaches) - len(missed) > enough:
            break
        radii = reaches[missed[:room]] - np.float32(0 if boundary_aware else self_radius)
        detectors = join([detectors, Detectors(points.T[missed[:room]], radii)])
    return detectors, _non_self_coverage(detectors, selves, random, self_radius)


def near_deterministic_detectors(
    selves: Array,
    random: np.random.Generator,
    *,
    coverage: float,
    min_detectors: int = 0,
    max_detectors: int,
    n_points: int = sample_size(),
) -> tuple[Detectors, float]:
    """Put each detector on the quasi-random point that lies farthest outside all those before it."""
    from scipy.stats import qmc  # slow to import, and scoring does not need it

    sequence = qmc.Sobol(len(selves), seed=random)
    resolving = min(_EXPECTED_MISSES / (1 - coverage), _MAX_SAMPLE_VALUES / len(selves))
    n_points = 2 ** math.ceil(math.log2(max(n_points, resolving)))
    found = [_no_detectors(selves)]

    def is_finished(depths: Array) -> bool:
        count = len(found) - 1
        return count >= max_detectors or (count >= min_detectors and bool(np.mean(depths > 0) >= coverage))

    while True:
        # A sample that chose detectors flatters them, so only a fresh one may end the search.
        points = as_floats(sequence.random(n_points).T)
        depths = join(found).depths(points)
        if is_finished(depths):
            return join(found), float(np.mean(depths > 0))
        while not is_finished(depths):
            is_covered = depths.min() > 0
            centre = as_floats(random.random(len(selves))) if is_covered else points[:, depths.argmin()]
            found.append(Detectors(centre[None], distances_to_nearest(selves, centre[:, None]).min()[None]))
            np.maximum(depths, found[-1].depths(points), out=depths)


def _no_detectors(selves: Array) -> Detectors:
    return Detectors(np.empty((0, len(selves)), np.float32), np.empty(0, np.float32))


def _draw_clear(selves: Array, random: np.random.Generator, n_points: int, gap: float) -> tuple[Array, Array]:
    """Give up to `n_points` random points farther than `gap` from self, and their distances to it."""
    points, reaches, n_found, n_drawn = [], [], 0, 0
    while n_found < n_points and n_drawn < _MAX_DRAWS_PER_POINT * n_points:
        n_next = min(math.ceil((n_points - n_found) * (n_drawn + 1) / (n_found + 1)), 8 * n_points)
        drawn = random.random((len(selves), n_next), np.float32)
        distances = distances_to_nearest(drawn, selves)
        points.append(drawn[:, distances > gap])
        reaches.append(distances[distances > gap])
        n_found, n_drawn = n_found + len(reaches[-1]), n_drawn + n_next
    return np.hstack(points)[:, :n_points], np.concatenate(reaches)[:n_points]


def _non_self_coverage(detectors: Detectors, selves: Array, random: np.random.Generator, gap: float) -> float:
    points = random.random((len(selves), sample_size()), np.float32)
    is_covered = detectors.depths(points)[distances_to_nearest(points, selves) > gap] > 0
    return float(is_covered.mean()) if len(is_covered) else 1.0
