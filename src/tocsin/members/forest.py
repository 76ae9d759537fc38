"""The Hellinger forest as a member: one forest scores every row, and a smaller one names the flagged rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from tocsin.core.protocols import (
    Arrays,
    Examples,
    Explanation,
    Features,
    Fitting,
    Member,
    Scores,
    prefixed,
    under,
)
from tocsin.core.threads import map_threads
from tocsin.trees.forest import Forest
from tocsin.trees.grower import grow_tree
from tocsin.trees.settings import TreeSettings
from tocsin.trees.table import bin_table

_SCORING_TREES = 48
_NAMING_TREES = 16
_FIRST_TREES, _PLAINLY_NORMAL = 12, 0.02
_MANY_ROWS = 20_000


@dataclass(frozen=True)
class ForestMember(Member):
    needs_attacks: ClassVar[bool] = True
    title: ClassVar[str] = "Hellinger forest"

    scorer: Forest
    namer: Forest
    is_hasty: bool  # in a log, where nothing far below FLAG_SCORE matters

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        attacks = examples[examples.types > 0]
        on_all = fitting._replace(selections=[np.ones(len(attacks.types), np.bool_)])
        (namer,) = cls.grow(replace(attacks, types=attacks.types - 1), on_all, fitting.n_types, _NAMING_TREES)
        binary = replace(examples, types=np.minimum(examples.types, 1))
        scorers = cls.grow(binary, fitting, 2, math.ceil(_SCORING_TREES * fitting.effort))
        return [cls(scorer, namer, bool(examples.views)) for scorer in scorers]

    @staticmethod
    def grow(examples: Examples, fitting: Fitting, n_classes: int, n_trees: int) -> list[Forest]:
        return grow_forests(examples, fitting, n_classes, n_trees)

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        if len(self._stages) == 1:
            return self.scorer.probabilities(features, n_jobs)[:, 1].astype(np.float32)
        first, rest = self._stages
        scores = first.probabilities(features, n_jobs)[:, 1].astype(np.float32)
        doubted = np.flatnonzero(scores > _PLAINLY_NORMAL)
        others = rest.probabilities(features.T[:, doubted].T, n_jobs)[:, 1]
        scores[doubted] += (others - scores[doubted]) * (rest.n_trees / self.scorer.n_trees)
        return scores

    @cached_property
    def _stages(self) -> tuple[Forest, ...]:
        """Most rows are plainly normal, and a few trees are enough to say so."""
        n_trees = self.scorer.n_trees
        if not self.is_hasty or n_trees < 2 * _FIRST_TREES:
            return (self.scorer,)
        return self.scorer.part(0, _FIRST_TREES), self.scorer.part(_FIRST_TREES, n_trees)

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        votes = self.namer.probabilities(features, n_jobs)
        _, contributions = self.scorer.contributions(features, 1, n_jobs)
        return Explanation(
            votes.argmax(axis=1) + 1, votes.max(axis=1).astype(np.float32), contributions.argmax(axis=1)
        )

    def describe(self) -> str:
        return f"{self.title}: {self.scorer.n_trees} trees score, {self.namer.n_trees} name the attack"

    def to_arrays(self) -> Arrays:
        forests = prefixed("scorer", self.scorer.to_arrays()) | prefixed("namer", self.namer.to_arrays())
        return forests | {"is_hasty": np.array(self.is_hasty)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        scorer, namer = (Forest.from_arrays(under(part, arrays)) for part in ("scorer", "namer"))
        shapes = [(forest.n_features, forest.n_classes) for forest in (scorer, namer)]
        if shapes != [(n_features, 2), (n_features, n_types)]:
            raise ValueError("the forests do not fit the model's features and attack types")
        return cls(scorer, namer, bool(arrays["is_hasty"]))


def grow_forests(
    examples: Examples, fitting: Fitting, n_classes: int, n_trees: int, large_leaf: int = 3
) -> list[Forest]:
    """A forest for each selection. They share one binning, which costs more than a few trees."""
    selections, seed, n_jobs = fitting.selections, fitting.seed, fitting.n_jobs
    table = bin_table(
        examples.features,
        examples.types,
        examples.weights,
        n_classes=n_classes,
        categorical=examples.categorical,
        n_jobs=n_jobs,
    )
    # Among many rows a leaf of one is noise, and among few it is all the evidence that there is.
    is_large = len(examples.types) >= _MANY_ROWS
    settings = TreeSettings(min_samples_leaf=large_leaf if is_large else 1)
    limits = settings.limits(examples.features.shape[1])

    def grow_on(index: int) -> Forest:
        selected = selections[index][table.source_rows]

        def grow_one(tree: int) -> Forest:
            random = np.random.default_rng([seed, index, tree])
            draws = (random.random(len(selected), np.float32) < (0.4 if is_large else 0.65)) & selected
            return grow_tree(
                table,
                draws if draws.any() else selected,
                limits,
                settings.smoothing,
                int(random.integers(2**63)),
            )

        return Forest.concatenate(map_threads(grow_one, range(n_trees), n_jobs))

    return [grow_on(index) for index in range(len(selections))]
