"""The default detector: the forest for what it has learnt, and the immune ensemble for all else."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from tocsin.core.protocols import (
    FLAG_SCORE,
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
from tocsin.members.forest import ForestMember
from tocsin.members.immune import ImmuneMember


@dataclass(frozen=True)
class Panel(Member):
    needs_attacks: ClassVar[bool] = True

    forest: ForestMember
    immune: ImmuneMember

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        return list(map(cls, ForestMember.fit(examples, fitting), ImmuneMember.fit(examples, fitting)))

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        """The higher of the two, so that a member that never saw a thing's kind cannot vote it down."""
        scores = self.forest.score(features, n_jobs)
        return np.maximum(scores, self.immune.score(features, n_jobs), out=scores)

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        """A known attack is foreign too, so a row is novel only if the forest would not have flagged it."""
        known = self.forest.explain(features, n_jobs)
        scores = self.forest.score(features, n_jobs)
        doubted = np.flatnonzero(scores <= FLAG_SCORE)
        strange = self.immune.explain(features[doubted], n_jobs)
        is_novel = strange.confidences > scores[doubted]
        for own, other in zip(known, strange, strict=True):
            own[doubted[is_novel]] = other[is_novel]
        return known

    def describe(self) -> str:
        return f"{self.forest.describe()}; {self.immune.describe()}"

    def to_arrays(self) -> Arrays:
        return prefixed("forest", self.forest.to_arrays()) | prefixed("immune", self.immune.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        return cls(
            ForestMember.from_arrays(under("forest", arrays), n_features, n_types),
            ImmuneMember.from_arrays(under("immune", arrays), n_features, n_types),
        )
