"""CSPRA-ID: a conserved pattern learnt from known attacks is asked first, and T detectors judge the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_table
from tocsin.immune.generation import near_deterministic_detectors
from tocsin.immune.geometry import Detectors
from tocsin.immune.pattern import ConservedPattern, add_rows, telling_features
from tocsin.immune.repertoire import Repertoire, grow_repertoire
from tocsin.immune.scale import HIGHEST_THRESHOLD
from tocsin.immune.storage import take_bounded, take_features

ALARM = 1.0  # foreignness above this is an attack; above twice this, by the conserved pattern

_SAMPLE_SIZE = 20_000  # of self rows, and of attacks, that choose the pattern and the limits
_LEAST_LIMIT = 1e-4
_COVERAGE = 0.999
_SETS, _DETECTORS_PER_SET = 32, 32
_WHOLE_SELF_ROWS, _WHOLE_DETECTORS = 4096, 1000


@dataclass(frozen=True, eq=False)
class Guard:
    pattern: ConservedPattern
    t_detectors: Repertoire
    limits: Array  # float32 (2,): the distance from the pattern, and the T foreignness, that raise an alarm

    @property
    def n_features(self) -> int:
        return self.t_detectors.n_features

    @property
    def n_detectors(self) -> int:
        """Count the T detectors."""
        return self.t_detectors.n_detectors

    def foreignness(self, X: ArrayLike, n_jobs: int | None = None) -> Array:
        """Give float32 (n_rows,): up to 1 for self, up to 2 for a T detector's alarm, more for the APC's."""
        return self.t_detectors.scale.map_blocks(self._foreignness, X, n_jobs, by_feature=True)

    def contributions(self, X: ArrayLike, n_jobs: int | None = None) -> Array:
        """Give float32 (n_rows, n_features), never negative, which sum to each row's foreignness."""
        return self.t_detectors.scale.map_blocks(self._contributions, X, n_jobs, by_feature=True)

    def by_conserved_pattern(self, X: ArrayLike) -> Array:
        """Give bool (n_rows,): the APC detector raised the alarm, and no T detector was asked."""
        return self.t_detectors.scale.map_blocks(self._strays, X, None, by_feature=True) > 1

    def to_arrays(self) -> dict[str, Array]:
        own = {"conserved": self.pattern.features, "pattern": self.pattern.summary, "limits": self.limits}
        return self.t_detectors.to_arrays() | own

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Guard":
        """Undo `to_arrays`. Raise ValueError or KeyError unless the arrays are safe to score with."""
        t_detectors = Repertoire.from_arrays(arrays)
        features = take_features(arrays, "conserved", (None,), t_detectors.n_features)
        summary = take_bounded(arrays, "pattern", np.float32, (3, len(features)))
        limits = take_bounded(arrays, "limits", np.float32, (2,))
        if (limits < _LEAST_LIMIT / 2).any():
            raise ValueError("limits must be above zero")
        return cls(ConservedPattern(features, summary), t_detectors, limits)

    def _strays(self, points: Array, excess: Array) -> Array:
        return np.asarray(self.pattern.distances(points, excess) / self.limits[0])

    def _foreignness(self, points: Array, excess: Array) -> Array:
        strays, outside = self._strays(points, excess), add_rows(excess)
        scores, is_left = 1 + strays + outside, strays <= 1
        ratios = (self.t_detectors.depths(points.compress(is_left, axis=1)) + outside[is_left]) / self.limits[
            1
        ]
        scores[is_left] = 2 * ratios / (1 + ratios)
        return np.asarray(scores)

    def _contributions(self, points: Array, excess: Array) -> Array:
        by_pattern = np.zeros_like(points)
        by_pattern[self.pattern.features] = self.pattern.terms(points, excess) / self.limits[0]
        is_stray = self._strays(points, excess) > 1
        terms = excess + np.where(is_stray, by_pattern, self.t_detectors.depths_by_feature(points))
        return np.asarray(terms / np.maximum(add_rows(terms), 1e-30) * self._foreignness(points, excess)).T


def grow_guard(
    X: ArrayLike,
    is_attack: ArrayLike,
    *,
    categorical: Sequence[int] = (),
    seed: int = 0,
    n_jobs: int | None = None,
    false_alarm_rate: float = 0.01,
    subspaces: bool = True,
) -> Guard:
    """Learn self from the rows that are not attacks. The attacks only choose the conserved features.

    The two kinds of detector have half of `false_alarm_rate` each. Without `subspaces` there is one set of
    T detectors on all the features, as published.
    """
    table, is_attack = as_table(X), np.asarray(is_attack, bool)
    if is_attack.shape != (len(table),) or is_attack.all():
        raise ValueError(f"is_attack must hold {len(table)} flags, and at least one row must be normal")
    n_most = _DETECTORS_PER_SET if subspaces else _WHOLE_DETECTORS

    def grow_set(selves: Array, pool: Array, random: np.random.Generator) -> Detectors:
        side = max(pool.max(), np.float32(1))  # of the cube that holds the pool
        found, _ = near_deterministic_detectors(
            selves / side, random, coverage=_COVERAGE, max_detectors=n_most
        )
        return Detectors(found.centres * side, found.radii * side)

    shape = {"n_sets": 1, "n_dimensions": table.shape[1], "n_self": _WHOLE_SELF_ROWS}
    shape = {"n_sets": _SETS} if subspaces else shape
    random = np.random.default_rng(seed)
    normal, known = (random.permutation(np.flatnonzero(kind)) for kind in (~is_attack, is_attack))
    # The rows that set the limits are too light to be drawn as self, but still count towards the range.
    held, weights = normal[: min(math.ceil(len(normal) / 3), _SAMPLE_SIZE)], 1.0 * ~is_attack
    weights[held] = 1e-12
    t_detectors = grow_repertoire(
        table, weights, categorical=categorical, seed=seed, n_jobs=n_jobs, grow_set=grow_set, **shape
    )

    selves, attacks = (
        t_detectors.scale.place(table[rows], by_feature=True) for rows in (held, known[:_SAMPLE_SIZE])
    )
    every = ConservedPattern.of(selves[0], np.arange(table.shape[1]))
    features = telling_features(every.terms(*selves), every.terms(*attacks), false_alarm_rate / 2)
    pattern = ConservedPattern.of(selves[0], features)
    scores = [pattern.distances(*selves), t_detectors.depths(selves[0])]
    limits = np.maximum(np.quantile(scores, 1 - false_alarm_rate / 2, axis=1), _LEAST_LIMIT)
    limits[1] = min(limits[1], HIGHEST_THRESHOLD)
    return Guard(pattern, t_detectors, limits.astype(np.float32))
