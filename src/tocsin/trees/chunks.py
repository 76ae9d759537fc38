"""Learning bites from chunks that never sit in memory together. Nothing here imports scikit-learn.

Each chunk is learnt beside a weighted sample of the earlier ones, rich in rare classes and hard rows.
So chunks may come in any order, even a class at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_weights
from tocsin.trees.bites import draw_bite, grow_with_jury
from tocsin.trees.merging import merge_forests, with_classes
from tocsin.trees.model import Forest
from tocsin.trees.settings import as_count
from tocsin.trees.table import check_examples

_KEPT_CHUNKS = 4  # whose trees vote: older trees know less, and the sample speaks for their rows


@dataclass(frozen=True)
class Memory:
    """All that is kept of the chunks so far."""

    forests: tuple[Forest, ...]
    values: Array  # float32 (n_kept, n_features)
    labels: Array  # (n_kept,)
    weights: Array  # float64 (n_kept,): the weight of the rows that each stands for

    def forest(self) -> Forest:
        return self.forests[0] if len(self.forests) == 1 else merge_forests(self.forests)

    def with_classes(self, places: Array, n_classes: int) -> "Memory":
        """Renumber the classes: class c becomes `places[c]`."""
        forests = tuple(with_classes(forest, places, n_classes) for forest in self.forests)
        return replace(self, forests=forests, labels=places[self.labels])


def merge_memories(memories: Sequence[Memory]) -> Memory:
    """Join what was learnt apart, with the same numbering of classes. Every tree keeps its vote."""
    forest = merge_forests([memory.forest() for memory in memories])
    rows = (
        np.concatenate([getattr(memory, name) for memory in memories])
        for name in ("values", "labels", "weights")
    )
    return Memory((forest,), *rows)


def learn_chunk(
    memory: Memory | None,
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    n_classes: int,
    memory_rows: int = 50_000,
    seed: int = 0,
    **options: Any,
) -> Memory:
    """Learn one more chunk, keeping at most about `memory_rows` rows. The options are as for `grow_bites`."""
    examples = check_examples(X, y, sample_weight, n_classes)
    weights = as_weights(sample_weight, len(examples.labels))
    if memory is not None:
        weights = np.concatenate([memory.weights, weights])
        values, labels = (
            np.vstack([memory.values, examples.values]),
            np.append(memory.labels, examples.labels),
        )
        examples = check_examples(values, labels, weights, n_classes)
    forest, jury = grow_with_jury(examples, seed=seed, **options)
    kept = draw_bite(jury.plan(as_count("memory_rows", memory_rows)), np.random.default_rng(seed))
    # Trees that never met a class would outvote those that have.
    is_known = forest.base_rates > 0
    earlier = [old for old in (memory.forests if memory else ()) if old.base_rates[is_known].all()]
    forests = (*earlier, forest)[-_KEPT_CHUNKS:]
    return Memory(
        forests, examples.values[kept.rows], examples.labels[kept.rows], kept.weights * weights.max()
    )
