"""CSPRA-ID as a member: a pattern from known attacks is asked first, and then the T detectors."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from tocsin.core.protocols import (
    NOVEL_TYPE,
    UNIDENTIFIED_TYPE,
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
from tocsin.immune.guard import Guard, grow_guard
from tocsin.members.immune import own_normal
from tocsin.members.rarity import Rarity

_MOST_ATTACK_ROWS = 20_000


@dataclass(frozen=True)
class CspraIdMember(Member):
    needs_attacks: ClassVar[bool] = True

    guard: Guard
    rarity: Rarity

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        members = []
        for selected in fitting.selections:
            normal, n_odd = own_normal(examples, selected)
            is_attack = examples.types > 0
            rows = np.flatnonzero(is_attack & selected if (is_attack & selected).any() else is_attack)
            attacks = examples.features[rows[:: 1 + len(rows) // _MOST_ATTACK_ROWS]]
            guard = grow_guard(
                np.concatenate([normal.features, attacks]),
                np.repeat([False, True], [len(normal.features), len(attacks)]),
                categorical=examples.categorical,
                seed=fitting.seed,
                n_jobs=fitting.n_jobs,
            )
            raw = guard.foreignness(normal.features, fitting.n_jobs)
            members.append(cls(guard, Rarity.fit(raw, normal.groups, n_odd)))
        return members

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        return self.rarity(self.guard.foreignness(features, n_jobs))

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        """The conserved pattern says that a row is like the known attacks, but not which."""
        types = np.where(self.guard.by_conserved_pattern(features), UNIDENTIFIED_TYPE, NOVEL_TYPE)
        drivers = self.guard.contributions(features, n_jobs).argmax(axis=1)
        return Explanation(types, self.score(features, n_jobs), drivers)

    def describe(self) -> str:
        return f"CSPRA-ID: a conserved pattern and {self.guard.n_detectors:,} T detectors"

    def to_arrays(self) -> Arrays:
        return prefixed("guard", self.guard.to_arrays()) | {"rarity": self.rarity.knots}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        guard = Guard.from_arrays(under("guard", arrays))
        if guard.n_features != n_features:
            raise ValueError("the detectors do not fit the model's features")
        return cls(guard, Rarity.checked(arrays["rarity"]))
