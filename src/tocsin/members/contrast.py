"""A one-class member: a forest that tells normal rows from copies of them with a few values changed.

It learns which values go together, so a row can be odd although each of its values is common.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from tocsin.core.protocols import NOVEL_TYPE, Arrays, Examples, Explanation, Features, Fitting, Member, Scores
from tocsin.members.forest import grow_forests
from tocsin.trees.forest import Forest

_TREES = 48
_LEAF_ROWS = 10  # in a large table
_MOST_ROWS = 100_000
_FEWEST_COPIES = 2000
_MOST_CHANGED_SHARE = 0.3  # of a copy's values
_BORROWED_SHARE = 0.5  # of the copies take their new values from other rows
_UNSEEN_SHARE = 0.05  # of the other copies' new values


@dataclass(frozen=True)
class ContrastMember(Member):
    needs_attacks: ClassVar[bool] = False

    forest: Forest

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        random = np.random.default_rng(fitting.seed)
        normal = random.permutation(np.flatnonzero((examples.types == 0) & examples.is_plain))[:_MOST_ROWS]
        rows = np.concatenate([normal, np.resize(normal, max(len(normal), _FEWEST_COPIES))])
        both, copies = examples[rows], slice(len(normal), None)
        both.features[copies] = altered(both.features[copies], list(examples.categorical), random)
        both.types[copies] = 1
        both.weights[copies] *= len(normal) / (len(rows) - len(normal))
        # A copy is held out with its original, unless that leaves nothing.
        parts = (selected[rows] for selected in fitting.selections)
        on_both = fitting._replace(selections=[part if part.any() else ~part for part in parts])
        n_trees = math.ceil(_TREES * fitting.effort)
        return list(map(cls, grow_forests(both, on_both, 2, n_trees, _LEAF_ROWS)))

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        return self.forest.probabilities(features, n_jobs)[:, 1].astype(np.float32)

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        bias, contributions = self.forest.contributions(features, 1, n_jobs)
        scores = (bias + contributions.sum(axis=1)).clip(0, 1).astype(np.float32)
        return Explanation(np.full(len(features), NOVEL_TYPE), scores, contributions.argmax(axis=1))

    def describe(self) -> str:
        return f"{self.forest.n_trees} trees tell normal rows from altered ones"

    def to_arrays(self) -> Arrays:
        return self.forest.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        forest = Forest.from_arrays(arrays)
        if (forest.n_features, forest.n_classes) != (n_features, 2):
            raise ValueError("the contrast forest does not fit the model's features")
        return cls(forest)


def altered(normal: Features, categorical: list[int], random: np.random.Generator) -> Features:
    """Copy the rows, and draw some of each one's values anew.

    Values borrowed from other rows teach which ones go together. Values drawn evenly from a column's
    distinct ones teach which are rare, and a few that it never holds teach where it ends.
    """
    copies, (n_rows, n_features) = normal.copy(), normal.shape
    shares = random.uniform(0, _MOST_CHANGED_SHARE, n_rows)
    surely = random.integers(n_features, size=n_rows)
    borrows = np.less(random.random(n_rows), _BORROWED_SHARE)
    for feature, column in enumerate(normal.T):
        rows = np.flatnonzero((random.random(n_rows) < shares) | (surely == feature))
        distinct, n_new = np.unique(column), len(rows)
        unseen = random.choice([np.nan] if feature in categorical else _just_outside(distinct), n_new)
        drawn = np.where(random.random(n_new) < _UNSEEN_SHARE, unseen, random.choice(distinct, n_new))
        copies[rows, feature] = np.where(borrows[rows], random.choice(column, n_new), drawn)
    return copies


def _just_outside(values: Features) -> list[float]:
    """Trees split half way between values, so these put the ends a quarter of the range beyond it."""
    finite = values[np.isfinite(values)].clip(-1e37, 1e37)
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0, 0)
    step = (high - low or abs(high) or 1) / 2
    return [low - step, high + step]
