"""The published estimators: one set of detectors, on all the features, in the unit cube."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from tocsin.core.arrays import Array
from tocsin.core.parameters import store_parameters
from tocsin.immune import generation
from tocsin.immune.base import ImmuneEstimator
from tocsin.immune.geometry import Detectors
from tocsin.immune.scaling import linear_scale


def with_excess(depths: Array, excess: Array) -> Array:
    """Make a point outside the cube foreign, whatever the detectors say of the nearest place inside it."""
    return np.where(excess > 0, np.maximum(depths, 0) + excess, depths)


class DetectorSet(ImmuneEstimator):
    """A row is foreign if it lies inside a detector, or outside the cube. No training row does.

    The cube spans `bounds` (low, high), or the trained range and a margin. Radii are in its units. Fitting
    sets `centres_`, `radii_`, `n_detectors_` and the estimated `coverage_`.
    """

    bounds: ArrayLike | None
    categorical_features: Sequence[int | str] | None
    n_jobs: int | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the rows of `X` as self. `y` is ignored."""
        table = self._read_training(X, self.categorical_features)
        self.scale_ = linear_scale(table, self.categorical_, self.bounds)
        selves, _ = self.scale_.place(table)
        random = np.random.default_rng(self._seed())
        (self.centres_, self.radii_), self.coverage_ = self._generate(selves, random)
        self.n_detectors_ = len(self.radii_)
        if not self.n_detectors_:
            warnings.warn("self leaves no room for a detector: use smaller radii", ConvergenceWarning, 2)
        self.offset_ = 0.0
        return self

    def depths(self, points: Array) -> Array:
        """Give the depth of points that `scale_` has placed: at least minus the cube's diagonal."""
        return np.maximum(Detectors(self.centres_, self.radii_).depths(points), -math.sqrt(len(points)))

    def _generate(self, selves: Array, random: np.random.Generator) -> tuple[Detectors, float]:
        raise NotImplementedError

    def _foreignness(self, table: Array) -> Array:
        return self.scale_.map_blocks(
            lambda points, excess: with_excess(self.depths(points), excess[0]), table, self.n_jobs
        )


class NegativeSelection(DetectorSet):
    """`n_detectors` random balls of one `radius`, none within `self_radius` of a training row."""

    n_detectors: int
    radius: float
    self_radius: float

    def __init__(
        self,
        n_detectors: int = 1000,
        *,
        radius: float = 0.1,
        self_radius: float = 0.0,
        bounds: ArrayLike | None = None,
        categorical_features: Sequence[int | str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def _generate(self, selves: Array, random: np.random.Generator) -> tuple[Detectors, float]:
        self._require_counts("n_detectors")
        self._require_reals("radius", below=math.inf)
        self._require_reals("self_radius", below=math.inf, zero=True)
        return generation.constant_detectors(
            selves, random, n_detectors=self.n_detectors, radius=self.radius, self_radius=self.self_radius
        )


class VDetector(DetectorSet):
    """Random balls as large as self allows, until a test at level `alpha` finds `coverage` of non-self.

    No centre lies within `self_radius` of a training row. If `boundary_aware`, a ball reaches up to the
    nearest row; if not (point-wise), it stops `self_radius` short.
    """

    coverage: float
    self_radius: float
    boundary_aware: bool
    alpha: float
    max_detectors: int

    def __init__(
        self,
        coverage: float = 0.99,
        *,
        self_radius: float = 0.05,
        boundary_aware: bool = True,
        alpha: float = 0.05,
        max_detectors: int = 100_000,
        bounds: ArrayLike | None = None,
        categorical_features: Sequence[int | str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def _generate(self, selves: Array, random: np.random.Generator) -> tuple[Detectors, float]:
        self._require_reals("coverage", "alpha")
        self._require_reals("self_radius", below=math.inf, zero=True)
        self._require_counts("max_detectors")
        names = ("coverage", "alpha", "self_radius", "boundary_aware", "max_detectors")
        return generation.variable_detectors(selves, random, **{name: getattr(self, name) for name in names})


class NearDeterministicDetector(DetectorSet):
    """Each ball goes where the others leave the widest gap, until they cover `coverage` of the cube.

    `error` and `confidence` set the least size of the quasi-random sample. There is no self radius.
    """

    coverage: float
    min_detectors: int
    max_detectors: int
    error: float
    confidence: float

    def __init__(
        self,
        coverage: float = 0.99,
        *,
        min_detectors: int = 0,
        max_detectors: int = 1000,
        error: float = 0.05,
        confidence: float = 0.95,
        bounds: ArrayLike | None = None,
        categorical_features: Sequence[int | str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def _generate(self, selves: Array, random: np.random.Generator) -> tuple[Detectors, float]:
        self._require_reals("coverage", "error", "confidence")
        self._require_counts("min_detectors", least=0)
        self._require_counts("max_detectors", least=max(1, self.min_detectors))
        return generation.near_deterministic_detectors(
            selves,
            random,
            coverage=self.coverage,
            min_detectors=self.min_detectors,
            max_detectors=self.max_detectors,
            n_points=generation.sample_size(self.error, self.confidence),
        )
