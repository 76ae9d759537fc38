"""The Hellinger forest as a member: one forest scores every row, and a smaller one names the flagged rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tocsin.core.protocols import Arrays, Examples, Explanation, Features, Scores, prefixed, under
from tocsin.core.threads import map_threads
from tocsin.trees.forest import Forest, grow_forest
from tocsin.trees.grower import grow_tree
from tocsin.trees.settings import TreeSettings
from tocsin.trees.table import bin_table

_SCORING_TREES = 48
_NAMING_TREES = 16


@dataclass(frozen=True)
class ForestMember:
    scorer: Forest
    namer: Forest

    @classmethod
    def fit(
        cls,
        examples: Examples,
        selections: Sequence[NDArray[np.bool_]],
        n_types: int,
        effort: float,
        seed: int,
        n_jobs: int | None,
    ) -> list[Self]:
        attacks = examples[examples.types > 0]
        namer = grow_forest(
            attacks.features,
            attacks.types - 1,
            attacks.weights,
            n_classes=n_types,
            n_trees=_NAMING_TREES,
            min_samples_leaf=3,
            max_samples=0.5,
            seed=seed,
            n_jobs=n_jobs,
        )
        table = bin_table(
            examples.features, np.minimum(examples.types, 1), examples.weights, n_classes=2, n_jobs=n_jobs
        )
        limits = TreeSettings(min_samples_leaf=3).limits(examples.features.shape[1])

        def grow_on(index: int) -> Forest:
            selected = selections[index][table.source_rows]

            def grow(tree: int) -> Forest:
                random = np.random.default_rng([seed, index, tree])
                draws = (random.random(len(selected), np.float32) < 0.4) & selected
                return grow_tree(table, draws.astype(np.float32), limits, 1.0, int(random.integers(2**63)))

            return Forest.concatenate(map_threads(grow, range(math.ceil(_SCORING_TREES * effort)), n_jobs))

        return [cls(grow_on(index), namer) for index in range(len(selections))]

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        return self.scorer.probabilities(features, n_jobs)[:, 1].astype(np.float32)

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        votes = self.namer.probabilities(features, n_jobs)
        _, contributions = self.scorer.contributions(features, 1, n_jobs)
        return Explanation(
            votes.argmax(axis=1) + 1, votes.max(axis=1).astype(np.float32), contributions.argmax(axis=1)
        )

    def describe(self) -> str:
        return f"Hellinger forest: {self.scorer.n_trees} trees score, {self.namer.n_trees} name the attack"

    def to_arrays(self) -> Arrays:
        return prefixed("scorer", self.scorer.to_arrays()) | prefixed("namer", self.namer.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        scorer, namer = (Forest.from_arrays(under(part, arrays)) for part in ("scorer", "namer"))
        if (scorer.n_features, namer.n_features, scorer.n_classes, namer.n_classes) != (
            n_features,
            n_features,
            2,
            n_types,
        ):
            raise ValueError("the forests do not fit the model's features and attack types")
        return cls(scorer, namer)
