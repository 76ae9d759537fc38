"""A fitted forest: flat arrays, and what can be asked of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_table, read_only
from tocsin.core.binning import N_BINS
from tocsin.core.threads import map_threads, thread_count
from tocsin.trees import predictor
from tocsin.trees.predictor import LANE, TILE, Rows, Walk
from tocsin.trees.validation import check_forest_arrays

_MAX_BLOCK_BYTES = 4 << 20  # of keys, for each thread
_MIN_TASK_STEPS = 200_000  # rows times trees: less than this does not pay for a thread
_NODE_ARRAYS = ("feature", "threshold", "missing_right", "subset", "subsets", "left", "values", "share")
_NOTHING_SKIPPED = np.empty((0, 0), np.bool_)


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """Trees laid end to end. A row goes left at a numeric split when its value is at most the threshold."""

    n_categories: Array  # int32 (n_features,), or -1 for a numeric feature
    categories: Array  # float32 (n_categorical, n_bins - 1): each categorical feature's sorted values
    tree_starts: Array  # int32 (n_trees + 1,): each tree's root, and then the number of nodes
    feature: Array  # int32 (n_nodes,), or -1 at a leaf
    threshold: Array  # float32 (n_nodes,); NaN sends every value right
    missing_right: Array  # bool (n_nodes,)
    subset: Array  # int32 (n_nodes,): a categorical split's row in `subsets`, or -1
    subsets: Array  # bool (n_subsets, n_bins): what goes right; first the unknown, then each category
    left: Array  # int32 (n_nodes,): the left child, which the right one follows; a leaf names itself
    values: Array  # float32 (n_nodes, n_classes): class probabilities
    share: Array  # float32 (n_nodes,): of the tree's training weight, what reaches the node

    @property
    def n_features(self) -> int:
        return len(self.n_categories)

    @property
    def n_classes(self) -> int:
        return int(self.values.shape[1])

    @property
    def n_trees(self) -> int:
        return len(self.tree_starts) - 1

    @property
    def base_rates(self) -> Array:
        """Give the class shares that the trees were grown on, float64 (n_classes,)."""
        return np.asarray(self.values[self.tree_starts[:-1]].mean(axis=0, dtype=np.float64))

    def categories_of(self, feature: int) -> Array:
        """Give the sorted values that a categorical feature is known to take."""
        return self.categories[
            np.count_nonzero(self.n_categories[:feature] >= 0), : self.n_categories[feature]
        ]

    def probabilities(
        self, X: ArrayLike, n_jobs: int | None = None, *, skipped: Array | None = None
    ) -> Array:
        """Give the mean of the trees' class probabilities, float64 (n_rows, n_classes).

        `skipped`, uint8 (n_trees, ceil(n_rows / 8)) from `np.packbits`, marks the trees that a row must not
        use. A row that can use none gets NaN.
        """
        table = self._check(X)
        if skipped is not None and skipped.shape != (self.n_trees, (len(table) + 7) // 8):
            raise ValueError("skipped must hold a bit for each tree and row")
        sums = np.zeros((len(table), self.n_classes))

        def score(tiles: Array, start: int, stop: int) -> None:
            mask = _NOTHING_SKIPPED
            if skipped is not None:
                mask = np.unpackbits(skipped[:, start // 8 : (stop + 7) // 8], axis=1).view(np.bool_)
                mask = np.ascontiguousarray(mask)
            predictor.add_probabilities(
                self._walk, tiles, mask, np.empty((3, TILE), np.uint32), sums[start:stop]
            )

        self._for_each_block(table, score, n_jobs)
        if skipped is None:
            sums /= self.n_trees
            return sums
        totals = sums.sum(axis=1, keepdims=True)
        sums /= np.where(totals > 0, totals, np.nan)
        return sums

    def contributions(self, X: ArrayLike, class_index: int, n_jobs: int | None = None) -> tuple[float, Array]:
        """Give a bias and float64 (n_rows, n_features) terms that add up to one class's probability."""
        if not 0 <= class_index < self.n_classes:
            raise ValueError(f"class_index must lie between 0 and {self.n_classes - 1}")
        table = self._check(X)
        sums = np.zeros(table.shape)

        def explain(tiles: Array, start: int, stop: int) -> None:
            predictor.add_contributions(self._walk, tiles, int(class_index), sums[start:stop])

        self._for_each_block(table, explain, n_jobs)
        sums /= self.n_trees
        return float(self.base_rates[class_index]), sums

    def part(self, start: int, stop: int) -> "Forest":
        """Give the forest of trees start:stop."""
        if not 0 <= start < stop <= self.n_trees:
            raise ValueError(f"start and stop must pick at least one of the {self.n_trees} trees")
        first, last = self.tree_starts[[start, stop]]
        nodes = {name: getattr(self, name)[first:last] for name in _NODE_ARRAYS if name != "subsets"}
        nodes["left"] = nodes["left"] - first
        return replace(self, tree_starts=self.tree_starts[start : stop + 1] - first, **nodes)

    def to_arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Forest":
        """Undo `to_arrays`. Raise ValueError unless the arrays are safe to predict with."""
        return cls(**check_forest_arrays(arrays))

    @classmethod
    def concatenate(cls, forests: Iterable["Forest"]) -> "Forest":
        """Join forests that have the same features, categories and classes."""
        # A bytearray grows in place, where joining arrays would hold everything twice.
        buffers = {name: bytearray() for name in _NODE_ARRAYS}
        first, tree_starts, n_subsets = None, [0], 0
        for forest in forests:
            first = first or forest
            if not (
                forest.n_classes == first.n_classes
                and np.array_equal(forest.n_categories, first.n_categories)
                and np.array_equal(forest.categories, first.categories)
            ):
                raise ValueError("the forests differ in their features, categories or classes")
            n_nodes = tree_starts[-1]
            moved = {
                "left": forest.left + n_nodes,
                "subset": np.where(forest.subset < 0, -1, forest.subset + n_subsets),
            }
            for name, buffer in buffers.items():
                buffer += moved.get(name, getattr(forest, name)).tobytes()
            tree_starts += [n_nodes + start for start in forest.tree_starts[1:].tolist()]
            n_subsets += len(forest.subsets)
        if first is None:
            raise ValueError("there are no forests to join")
        joined = {
            name: np.frombuffer(buffers[name], like.dtype).reshape(-1, *like.shape[1:])
            for name, like in first.to_arrays().items()
            if name in buffers
        }
        return cls(first.n_categories, first.categories, np.array(tree_starts, np.int32), **joined)

    def __reduce__(self) -> tuple[Callable[..., "Forest"], tuple[dict[str, Array]]]:
        return Forest.from_arrays, (self.to_arrays(),)  # without the cached walk

    def _check(self, X: ArrayLike) -> Array:
        table = as_table(X)
        if table.shape[1] != self.n_features:
            raise ValueError(f"X has {table.shape[1]} features, but the forest has {self.n_features}")
        return table

    def _for_each_block(
        self, table: Array, visit: Callable[[Array, int, int], None], n_jobs: int | None
    ) -> None:
        """Call `visit(tiles, start, stop)` with the keys of each block of rows."""
        walk, n_rows = self._walk, len(table)
        strides = (self.n_features, 1) if table.flags.c_contiguous else (1, n_rows)
        rows = Rows(read_only(table.ravel(order="K").view(np.uint32)), *strides)
        tile_size = len(walk.lane_features) * LANE
        n_tiles = -(-n_rows // TILE)
        n_tasks = n_rows * self.n_trees // _MIN_TASK_STEPS
        n_tasks = min(n_tasks, thread_count(n_jobs)) if n_tasks > 1 else 1
        # A tree is fetched into the cache once for each block, so large trees want long blocks.
        block_tiles = max(4, len(self.left) // self.n_trees // TILE)
        block_tiles = max(1, min(block_tiles, _MAX_BLOCK_BYTES // (4 * tile_size), -(-n_tiles // n_tasks)))
        block = block_tiles * TILE

        def run(task: int) -> None:
            tiles = np.empty((block_tiles, tile_size), np.uint32)
            for start in range(task * block, n_rows, n_tasks * block):
                stop = min(start + block, n_rows)
                predictor.fill_tiles(walk, rows, start, stop, tiles)
                visit(tiles, start, stop)

        map_threads(run, range(n_tasks), n_tasks if n_jobs != 0 else 0)

    @cached_property
    def _walk(self) -> Walk:
        is_used = np.zeros(self.n_features, np.bool_)
        is_used[self.feature] = True  # leaves mark the last feature, so that there is always a lane
        lane_features = np.flatnonzero(is_used).astype(np.int64)
        nodes = np.empty((len(self.left), 4), np.uint32)
        nodes[:, predictor.KEY] = ((np.cumsum(is_used) - 1) * LANE).astype(np.uint32)[self.feature]
        nodes[:, predictor.OFFSET] = self.missing_right
        nodes[:, predictor.LIMIT] = _keys(self.threshold) - self.missing_right
        nodes[:, predictor.LEFT] = self.left
        by_subset = self.subset >= 0
        nodes[by_subset | (self.feature < 0), predictor.LIMIT] = predictor.NEVER
        offsets = self.subset[by_subset].astype(np.int64) * self.subsets.shape[1]
        nodes[by_subset, predictor.OFFSET] = predictor.N_BLANK_ROUTES + offsets

        is_categorical = self.n_categories >= 0
        category_keys = np.full((len(self.categories), N_BINS), predictor.NEVER, np.uint32)
        for keys, feature in zip(category_keys, np.flatnonzero(is_categorical).tolist(), strict=True):
            keys[: self.n_categories[feature]] = _keys(self.categories_of(feature))
        return Walk(
            nodes=nodes,
            routes=np.pad(self.subsets.ravel().astype(np.uint8), (predictor.N_BLANK_ROUTES, N_BINS)),
            tree_starts=read_only(self.tree_starts),
            values=read_only(self.values),
            lane_features=lane_features,
            lane_n_categories=self.n_categories[lane_features],
            lane_categories=(np.cumsum(is_categorical, dtype=np.int64) - 1)[lane_features],
            category_keys=category_keys,
        )


def _keys(numbers: Array) -> Array:
    keys = np.empty(len(numbers), np.uint32)
    predictor.make_keys(read_only(np.ascontiguousarray(numbers).view(np.uint32)), keys)
    return keys
