"""Many small sets of detectors, each on a few features and a few self rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_table, as_weights
from tocsin.core.threads import map_threads
from tocsin.immune.covering import cover
from tocsin.immune.geometry import Detectors, distances_to_nearest, join, nearest, summed_depths
from tocsin.immune.scale import Scale
from tocsin.immune.scaling import robust_scale
from tocsin.immune.storage import take_bounded, take_features, take_scale, take_starts

N_DIMENSIONS = 6
N_SELF = 1024
_POOL_SIZE = 8192
_SUSPECT_SHARE, _SUSPECT_WEIGHT = 0.03, 0.1  # the rows that may be attacks, and how much they count as self
_REMOTE_SHARE = 0.12  # the rows among which suspects are sought
_SMALL_JURIES, _LARGE_JURIES = (9, 12), (3, 200)  # (how many, rows): a rare cluster sits only on the large

GrowSet = Callable[[Array, Array, np.random.Generator], Detectors]


@dataclass(frozen=True, eq=False)
class Repertoire:
    """A row's foreignness is its mean depth in the sets, plus its excess beyond the trained range."""

    scale: Scale
    features: Array  # int64 (n_sets, n_dimensions)
    starts: Array  # int64 (n_sets + 1,): each set's part of `detectors`
    detectors: Detectors
    selves: Array  # float32 (n_sets, n_dimensions, n_self): only explanations read them

    @property
    def n_features(self) -> int:
        return self.scale.n_features

    @property
    def n_sets(self) -> int:
        return len(self.features)

    @property
    def n_detectors(self) -> int:
        return len(self.detectors.radii)

    def foreignness(self, X: ArrayLike, n_jobs: int | None = None) -> Array:
        """Give float32 (n_rows,): zero for a row that no detector holds, and higher the more foreign."""
        return self.scale.map_blocks(lambda points, excess: self.depths(points) + excess[0], X, n_jobs)

    def contributions(self, X: ArrayLike, n_jobs: int | None = None) -> Array:
        """Give float32 (n_rows, n_features), never negative, which sum to each row's foreignness."""
        return self.scale.map_blocks(
            lambda points, excess: (self.depths_by_feature(points) + excess).T, X, n_jobs, by_feature=True
        )

    def first(self, n_sets: int) -> "Repertoire":
        """Give the first sets alone, for a quick and rough answer."""
        return replace(
            self,
            features=self.features[:n_sets],
            starts=self.starts[: n_sets + 1],
            selves=self.selves[:n_sets],
        )

    def depths(self, points: Array) -> Array:
        """Give the mean depth of points that `scale` has placed."""
        return summed_depths(points, self.features, self.starts, self.detectors, 0) / np.float32(self.n_sets)

    def depths_by_feature(self, points: Array) -> Array:
        """Share each set's depth among its features, by their squared gaps to its nearest self row."""
        terms = np.zeros_like(points)
        for index, (features, selves) in enumerate(zip(self.features, self.selves, strict=True)):
            depths = summed_depths(points, features[None], self.starts[index : index + 2], self.detectors, 0)
            held = np.flatnonzero(depths)
            cells = np.ix_(features, held)
            squares = (points[cells] - nearest(points[cells], selves)) ** 2
            terms[cells] += squares / np.maximum(sum(squares), 1e-30) * depths[held]
        return terms / np.float32(self.n_sets)

    def to_arrays(self) -> dict[str, Array]:
        sets = {"features": self.features, "starts": self.starts, "selves": self.selves}
        return asdict(self.scale) | self.detectors._asdict() | sets

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Repertoire":
        """Undo `to_arrays`. Raise ValueError or KeyError unless the arrays are safe to score with."""
        scale = take_scale(arrays)
        features = take_features(arrays, "features", (None, None), scale.n_features)
        selves = take_bounded(arrays, "selves", np.float32, (*features.shape, None))
        if not selves.size:
            raise ValueError("a repertoire needs at least one set, feature and self row")
        radii = take_bounded(arrays, "radii", np.float32, (None,))
        centres = take_bounded(arrays, "centres", np.float32, (len(radii), features.shape[1]))
        starts = take_starts(arrays, "starts", len(features), len(radii))
        return cls(scale, features, starts, Detectors(centres, radii), selves)


def grow_repertoire(
    X: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    categorical: Sequence[int] = (),
    n_sets: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
    n_dimensions: int = N_DIMENSIONS,
    n_self: int = N_SELF,
    grow_set: GrowSet = cover,
) -> Repertoire:
    """Grow `n_sets` sets, each on `n_dimensions` features and against `n_self` rows drawn by weight.

    `X` is (n_rows, n_features), with NaN for missing and any codes in the `categorical` columns.
    """
    if min(n_sets, n_dimensions, n_self) < 1:
        raise ValueError("the numbers of sets, and of features and self rows in each, must be at least 1")
    random = np.random.default_rng(seed)
    table, sample = _draw_pool(as_table(X), sample_weight, random)
    scale = robust_scale(table, sample, categorical)
    pool, _ = scale.place(sample)
    features = _draw_subspaces(pool, n_sets, n_dimensions, random)
    rows = random.choice(_trusted(pool, random), (n_sets, n_self))
    selves, streams = pool[features[:, :, None], rows[:, None]], random.spawn(n_sets)
    sets = map_threads(lambda i: grow_set(selves[i], pool[features[i]], streams[i]), range(n_sets), n_jobs)
    starts = np.cumsum([0, *(len(detectors.radii) for detectors in sets)], dtype=np.int64)
    return Repertoire(scale, features, starts, join(sets), selves)


def _draw_pool(
    table: Array, sample_weight: ArrayLike | None, random: np.random.Generator
) -> tuple[Array, Array]:
    """Give the rows that have any weight, and a sample in which each appears as often as its weight asks."""
    if 0 in table.shape:
        raise ValueError(f"X needs at least one row and one column, but its shape is {table.shape}")
    weights = as_weights(sample_weight, len(table))
    totals = np.cumsum(weights / weights.max())
    marks = (np.arange(_POOL_SIZE) + random.random(_POOL_SIZE)) / _POOL_SIZE * totals[-1]
    return table if weights.all() else table[weights > 0], table[np.searchsorted(totals, marks)]


def _trusted(pool: Array, random: np.random.Generator) -> Array:
    """List the points that may serve as self. Few do that are remote yet close together, as attacks are."""

    def isolation(points: Array, shape: tuple[int, int]) -> Array:
        juries = random.integers(pool.shape[1], size=shape)
        return np.asarray(np.median([distances_to_nearest(points, pool[:, jury]) for jury in juries], axis=0))

    remoteness = isolation(pool, _SMALL_JURIES)
    remote = np.argsort(-remoteness, kind="stable")[: int(_REMOTE_SHARE * len(remoteness))]
    huddling = remoteness[remote] - isolation(pool[:, remote], _LARGE_JURIES)
    suspects = remote[np.argsort(-huddling, kind="stable")[: int(_SUSPECT_SHARE * len(remoteness))]]
    return np.delete(np.arange(len(remoteness)), suspects[random.random(len(suspects)) > _SUSPECT_WEIGHT])


def _draw_subspaces(pool: Array, n_sets: int, n_dimensions: int, random: np.random.Generator) -> Array:
    """Deal out the features that vary, each about as often as any other."""
    varying = np.flatnonzero(pool.any(axis=1))
    varying = varying if len(varying) else np.arange(1)
    n_dimensions = min(n_dimensions, len(varying))
    uses, subspaces = np.zeros(len(varying)), np.empty((n_sets, n_dimensions), np.int64)
    for subspace in subspaces:
        dealt = np.argsort(uses + random.random(len(varying)))[:n_dimensions]
        uses[dealt] += 1
        subspace[:] = np.sort(varying[dealt])
    return subspaces
