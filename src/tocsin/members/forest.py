"""The Hellinger forest as a member: one forest scores every row, and a smaller one names the flagged rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tocsin.core.protocols import Arrays, Examples, Explanation, Features, Scores, prefixed, under
from tocsin.trees.forest import Forest, grow_forest

_SCORING_TREES = 48
_NAMING_TREES = 16


@dataclass(frozen=True)
class ForestMember:
    scorer: Forest
    namer: Forest

    @classmethod
    def fit(cls, examples: Examples, n_types: int, seed: int, n_jobs: int | None) -> Self:
        def grow(part: Examples, classes: np.ndarray, n_classes: int, n_trees: int) -> Forest:
            return grow_forest(
                part.features,
                classes,
                part.weights,
                n_classes=n_classes,
                n_trees=n_trees,
                min_samples_leaf=3,
                max_samples=0.5,
                seed=seed,
                n_jobs=n_jobs,
            )

        attacks = examples[examples.types > 0]
        return cls(
            grow(examples, np.minimum(examples.types, 1), 2, _SCORING_TREES),
            grow(attacks, attacks.types - 1, n_types, _NAMING_TREES),
        )

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        return self.scorer.probabilities(features, n_jobs)[:, 1].astype(np.float32)

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        votes = self.namer.probabilities(features, n_jobs)
        _, contributions = self.scorer.contributions(features, 1, n_jobs)
        return Explanation(votes.argmax(axis=1) + 1, votes.max(axis=1).astype(np.float32), contributions.argmax(axis=1))

    def describe(self) -> str:
        return f"Hellinger forest: {self.scorer.n_trees} trees score, {self.namer.n_trees} name the attack"

    def to_arrays(self) -> Arrays:
        return prefixed("scorer", self.scorer.to_arrays()) | prefixed("namer", self.namer.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        scorer, namer = (Forest.from_arrays(under(part, arrays)) for part in ("scorer", "namer"))
        if (scorer.n_features, namer.n_features, scorer.n_classes, namer.n_classes) != (n_features, n_features, 2, n_types):
            raise ValueError("the forests do not fit the model's features and attack types")
        return cls(scorer, namer)
