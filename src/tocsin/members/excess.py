"""A one-class member for features in which more is always odder: it adds up how far each lies in its tail."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from tocsin.core.protocols import NOVEL_TYPE, Arrays, Examples, Explanation, Features, Fitting, Member, Scores
from tocsin.members.immune import own_normal
from tocsin.members.rarity import Rarity


@dataclass(frozen=True)
class ExcessMember(Member):
    needs_attacks: ClassVar[bool] = False
    is_one_sided: ClassVar[bool] = True

    tails: Sequence[Rarity]  # one for each feature
    rarity: Rarity

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        members = []
        for selected in fitting.selections:
            normal, n_odd = own_normal(examples, selected)
            tails = [Rarity.fit(column, normal.groups, n_odd) for column in normal.features.T]
            members.append(
                cls(tails, Rarity.fit(_excesses(tails, normal.features).sum(axis=0), normal.groups, n_odd))
            )
        return members

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        return self.rarity(_excesses(self.tails, features).sum(axis=0))

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        drivers = _excesses(self.tails, features).argmax(axis=0)
        return Explanation(np.full(len(features), NOVEL_TYPE), self.score(features, n_jobs), drivers)

    def describe(self) -> str:
        return "the sum of each feature's rarity among normal records"

    def to_arrays(self) -> Arrays:
        return {"rarity": self.rarity.knots} | {
            f"tail_{index}": tail.knots for index, tail in enumerate(self.tails)
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        tails = [Rarity.checked(arrays[f"tail_{index}"]) for index in range(n_features)]
        return cls(tails, Rarity.checked(arrays["rarity"]))


def _excesses(tails: Sequence[Rarity], features: Features) -> Features:
    return np.log([tail(column) for tail, column in zip(tails, features.T, strict=True)])
