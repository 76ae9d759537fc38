"""The immune ensemble as a member. It learns from normal rows alone, so it can find what no one foresaw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tocsin.core.protocols import (
    NOVEL_TYPE,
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
from tocsin.immune.repertoire import N_SELF, Repertoire, grow_repertoire
from tocsin.members.rarity import Rarity

_SETS_PER_VIEW = 24
_FIRST_SETS, _DOUBTED_SURPRISE = 6, -4
_SETS_FOR_WHOLE_ROWS = 100
_SELF_ROWS_IN_A_VIEW = 256  # fewer than usual, since logs are never clean
_MOST_ROWS = 30_000  # to measure rarity on


@dataclass(frozen=True)
class View:
    """Detector sets on some of the features, such as a record's own or its group's."""

    columns: NDArray[np.int64]
    repertoire: Repertoire
    rarity: Rarity

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        table = _of(features, self.columns)
        if self.repertoire.n_sets != _SETS_PER_VIEW:
            return self.rarity(self.repertoire.foreignness(table, n_jobs))
        # A log has very many rows, and a few sets are enough to show that most are ordinary.
        raw = self.repertoire.first(_FIRST_SETS).foreignness(table, n_jobs)
        doubted = np.flatnonzero(raw > np.interp(_DOUBTED_SURPRISE, *self.rarity.knots[::-1]))
        scores = np.zeros(len(raw), np.float32)
        scores[doubted] = self.rarity(self.repertoire.foreignness(table.T[:, doubted].T, n_jobs))
        return scores


@dataclass(frozen=True)
class ImmuneMember(Member):
    needs_attacks: ClassVar[bool] = False

    views: Sequence[View]

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        views = [np.array(view) for view in examples.views] or [np.arange(examples.features.shape[1])]
        n_sets = math.ceil(
            (_SETS_PER_VIEW if examples.views else _SETS_FOR_WHOLE_ROWS) * max(fitting.effort, 0.5)
        )

        def view_of(columns: NDArray[np.int64], selected: NDArray[np.bool_], seed: int) -> View:
            def grow(rows: NDArray[np.bool_]) -> Repertoire:
                normal, _ = own_normal(examples, rows)
                return grow_repertoire(
                    _of(normal.features, columns),
                    normal.weights,
                    categorical=np.flatnonzero(np.isin(columns, normal.categorical)).tolist(),
                    n_sets=n_sets,
                    seed=seed,
                    n_jobs=fitting.n_jobs,
                    n_self=_SELF_ROWS_IN_A_VIEW if examples.views else N_SELF,
                )

            # A repertoire knows its own rows too well, so rarity is measured on rows that it has not seen.
            repertoire, is_odd = grow(selected), examples.groups % 2 == 1
            trials = (
                [(grow(half), ~half) for half in (is_odd, ~is_odd)]
                if selected.all()
                else [(repertoire, ~selected)]
            )
            raw, groups, n_odd = [], [], 0.0
            for trial, unseen in trials:
                normal, n_allowed = own_normal(examples, unseen)
                raw.append(trial.foreignness(_of(normal.features, columns), fitting.n_jobs))
                groups.append(normal.groups)
                n_odd += n_allowed / len(views)
            return View(columns, repertoire, Rarity.fit(np.concatenate(raw), np.concatenate(groups), n_odd))

        first_seed = fitting.seed * len(fitting.selections)
        return [
            cls([view_of(columns, selected, seed) for columns in views])
            for seed, selected in enumerate(fitting.selections, first_seed)
        ]

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        highest: Scores = np.max([view.score(features, n_jobs) for view in self.views], axis=0)
        return highest

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        scores = np.array([view.score(features, n_jobs) for view in self.views])
        drivers = np.zeros(len(features), np.int64)
        for index, view in enumerate(self.views):
            is_its = scores.argmax(axis=0) == index
            contributions = view.repertoire.contributions(_of(features[is_its], view.columns), n_jobs)
            drivers[is_its] = view.columns[contributions.argmax(axis=1)]
        return Explanation(np.full(len(features), NOVEL_TYPE), scores.max(axis=0), drivers)

    def describe(self) -> str:
        n_sets = sum(view.repertoire.n_sets for view in self.views)
        return (
            f"{sum(view.repertoire.n_detectors for view in self.views):,} immune detectors in {n_sets} sets"
        )

    def to_arrays(self) -> Arrays:
        arrays = {"n_views": np.array(len(self.views))}
        for index, view in enumerate(self.views):
            own = {"columns": view.columns, "rarity": view.rarity.knots}
            arrays |= prefixed(str(index), own | prefixed("sets", view.repertoire.to_arrays()))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        views = []
        for index in range(max(1, int(arrays["n_views"]))):
            own = under(str(index), arrays)
            repertoire = Repertoire.from_arrays(under("sets", own))
            columns = np.arange(n_features)[own["columns"]]
            if columns.shape != (repertoire.n_features,):
                raise ValueError("the detectors do not fit the model's features")
            views.append(View(columns, repertoire, Rarity.checked(own["rarity"])))
        return cls(views)


def own_normal(examples: Examples, selected: NDArray[np.bool_]) -> tuple[Examples, float]:
    """A sample of the selected normal rows as they really were, and how many of its groups may be odd."""
    is_normal = examples.types == 0
    choices = (is_normal & examples.is_plain & selected, is_normal & examples.is_plain, is_normal)
    rows = np.flatnonzero(next((choice for choice in choices if choice.any()), selected))
    normal = examples[rows[:: 1 + len(rows) // _MOST_ROWS]]
    n_groups = len(np.unique(normal.groups))
    return normal, examples.odd_share * n_groups


def _of(features: Features, columns: NDArray[np.int64]) -> Features:
    return features if len(columns) == features.shape[1] else features.T[columns].T
