"""A one-class member for small attacks: it adds up how few normal behaviours share each trait of a row.

Detectors that sum over many features let one odd fact drown. Here a single trait without precedent is enough.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tocsin.core.protocols import (
    N_TRAIT_VALUES,
    NOVEL_TYPE,
    Arrays,
    Examples,
    Explanation,
    Features,
    Fitting,
    Member,
    Scores,
)
from tocsin.members.rarity import Rarity

_UNSEEN = 0.05  # the behaviours credited to a value that none has
_BORROWED = 5  # a setting with few behaviours leans on all the others, as if it had so many more
_NATS_PER_STEP = 2.0  # traits overlap, so their sum grows faster than a row's rarity
_LEAST_ODD = 7.0  # in nats


@dataclass(frozen=True)
class PrecedentMember(Member):
    needs_attacks: ClassVar[bool] = False
    needs_traits: ClassVar[bool] = True

    columns: NDArray[np.int64]  # the setting, and then the traits
    surprises: NDArray[np.float32]  # (n_traits, setting, value), in nats
    rarity: Rarity

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        columns = np.array(examples.traits, np.int64)
        is_normal = (examples.types == 0) & examples.is_plain
        cells = _cells(examples.features, columns)

        members = []
        for selected in fitting.selections:
            own = cells[:, is_normal & selected]
            names, groups = np.unique(examples.groups[is_normal & selected], return_inverse=True)
            has = np.zeros((len(columns), len(names), N_TRAIT_VALUES**2), np.bool_)
            has[np.arange(len(columns))[:, None], groups, own] = True
            counts = has.sum(axis=1).reshape(-1, N_TRAIT_VALUES, N_TRAIT_VALUES)
            # A behaviour is no precedent for itself.
            peaks = np.zeros(max(len(names), 1))
            np.maximum.at(peaks, groups, _looked_up(_surprises(counts, less=1), own).sum(axis=0))
            level = max(float(np.quantile(peaks, 1 - examples.odd_share)), _LEAST_ODD)
            knots = np.array([[0, level], [-level / _NATS_PER_STEP, 0]])
            members.append(cls(columns, _surprises(counts, less=0), Rarity(knots)))
        return members

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        raw = _looked_up(self.surprises, _cells(features, self.columns)).sum(axis=0)
        doubted = np.flatnonzero(raw > self.rarity.knots[0, -1] / 3)
        scores = np.zeros(len(raw), np.float32)
        scores[doubted] = self.rarity(raw[doubted])
        return scores

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        drivers = self.columns[_looked_up(self.surprises, _cells(features, self.columns)).argmax(axis=0)]
        return Explanation(np.full(len(features), NOVEL_TYPE), self.score(features, n_jobs), drivers)

    def describe(self) -> str:
        return f"precedents for {len(self.columns)} traits"

    def to_arrays(self) -> Arrays:
        return {"columns": self.columns, "surprises": self.surprises, "rarity": self.rarity.knots}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        columns = np.arange(n_features)[arrays["columns"]]
        surprises = arrays["surprises"].reshape(len(columns), N_TRAIT_VALUES, N_TRAIT_VALUES)
        return cls(columns, surprises.astype(np.float32), Rarity.checked(arrays["rarity"]))


def _cells(features: Features, columns: NDArray[np.int64]) -> NDArray[np.uint8]:
    """For each trait and row, one number for the row's setting and its value."""
    codes = features.T[columns].astype(np.uint8)
    cells: NDArray[np.uint8] = codes + codes[0] * np.uint8(N_TRAIT_VALUES)
    return cells


def _looked_up(surprises: NDArray[np.float32], cells: NDArray[np.uint8]) -> NDArray[np.float32]:
    return np.array([table.take(own, mode="clip") for table, own in zip(surprises, cells, strict=True)])


def _surprises(counts: NDArray[Any], less: int) -> NDArray[np.float32]:
    """From the behaviours that have each value in each setting, with `less` of them left out."""
    in_setting = counts[0].sum(axis=1, keepdims=True)
    overall = ((counts.sum(axis=1, keepdims=True) - less).clip(0) + _UNSEEN) / (in_setting.sum() + 1)
    shares = ((counts - less).clip(0) + _BORROWED * overall) / ((in_setting - less).clip(0) + _BORROWED)
    shares[0] = overall[0]
    shares += not counts.any()  # with nothing to go by, nothing is a surprise
    return np.asarray(-np.log(shares.clip(max=1)), np.float32)
