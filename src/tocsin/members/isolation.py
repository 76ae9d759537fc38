"""scikit-learn's IsolationForest as a member: the yardstick in comparisons, and never saved."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from tocsin.core.protocols import NOVEL_TYPE, Arrays, Examples, Explanation, Features, Fitting, Member, Scores
from tocsin.members.immune import own_normal
from tocsin.members.rarity import Rarity

_LARGEST = 1e30  # scikit-learn refuses infinite values
_MOST_CATEGORIES = 32  # of a column; the rarest share the last


@dataclass(frozen=True)
class IsolationMember(Member):
    needs_attacks: ClassVar[bool] = False
    is_quick: ClassVar[bool] = False

    encoder: Any
    forest: Any
    rarity: Rarity
    usual: Features  # (2, n_features): the mean and the spread

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        # A scan loads every member's module, and must not wait for scikit-learn.
        from sklearn.compose import make_column_transformer
        from sklearn.ensemble import IsolationForest
        from sklearn.preprocessing import OneHotEncoder

        members = []
        for selected in fitting.selections:
            normal, n_odd = own_normal(examples, selected)
            one_hot = OneHotEncoder(
                handle_unknown="infrequent_if_exist",
                max_categories=_MOST_CATEGORIES,
                sparse_output=False,
                dtype=np.float32,
            )
            encoder = make_column_transformer((one_hot, list(examples.categorical)), remainder="passthrough")
            table = encoder.fit_transform(_bounded(normal.features))
            forest = IsolationForest(random_state=fitting.seed % 2**32)
            forest.fit(table, sample_weight=normal.weights)
            rarity = Rarity.fit(-forest.score_samples(table), normal.groups, n_odd)
            filled = np.nan_to_num(_bounded(normal.features)).astype(np.float64)
            members.append(
                cls(encoder, forest, rarity, np.array([filled.mean(0), filled.std(0)], np.float32))
            )
        return members

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        if not len(features):
            return np.zeros(0, np.float32)
        return self.rarity(-self.forest.score_samples(self.encoder.transform(_bounded(features))))

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        """The forest names no feature, so the one furthest from its mean stands in."""
        mean, spread = self.usual
        drivers = np.nan_to_num(np.abs(_bounded(features) - mean) / spread.clip(min=1e-6)).argmax(axis=1)
        return Explanation(np.full(len(features), NOVEL_TYPE), self.score(features, n_jobs), drivers)

    def describe(self) -> str:
        return f"scikit-learn's IsolationForest of {len(self.forest)} trees"

    def to_arrays(self) -> Arrays:
        raise TypeError("the IsolationForest is only for comparison, and cannot be saved")

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        raise ValueError("the IsolationForest is only for comparison")


def _bounded(features: Features) -> Features:
    return features.clip(-_LARGEST, _LARGEST)
