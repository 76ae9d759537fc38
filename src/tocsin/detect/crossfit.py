"""Scores for training rows, each from a member that never saw the row's behaviour."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core import progress
from tocsin.core.incident import Findings
from tocsin.core.protocols import Examples, Features, Kind, Member
from tocsin.detect.examples import FIRST_EPISODE
from tocsin.detect.scoring import FLAG_SCORE, Judge, score_rows
from tocsin.detect.spool import Spool

N_FOLDS = 3


@dataclass(frozen=True)
class Recipe:
    """How to fit."""

    member: type[Member]
    types: Sequence[str]
    seed: int
    n_jobs: int | None

    def fit(self, examples: Examples) -> Judge:
        member = self.member.fit(examples, len(self.types), self.seed, self.n_jobs)
        return Judge(member, self.types, self.n_jobs)


@dataclass(frozen=True)
class HeldOut:
    kind: Kind  # with its norms
    scored: Spool

    @cached_property
    def findings(self) -> Findings:
        return self.kind.find(self.scored.lazy())


def hold_out(kind: Kind, rows: pl.DataFrame, examples: Examples, recipe: Recipe) -> HeldOut:
    """Fit a member without each fold of groups, and let it score that fold of `rows`."""
    # Episodes are never scored, so every member may learn from all of them.
    is_real = examples.groups < FIRST_EPISODE
    judges = []
    with progress.step("Learning", N_FOLDS) as advance:
        for fold in range(N_FOLDS):
            judges.append(recipe.fit(examples[~is_real | (examples.groups % N_FOLDS != fold)]))
            advance(1)

    def judge(groups: NDArray[np.int64], features: Features) -> pl.DataFrame:
        folds = groups % N_FOLDS
        parts = [judge(features[folds == fold]) for fold, judge in enumerate(judges)]
        return pl.concat(parts)[np.argsort(np.argsort(folds, kind="stable"))]

    normal = examples[is_real & (examples.types == 0)]
    normal = normal[judge(normal.groups, normal.features)["score"].to_numpy() < FLAG_SCORE]
    kind = kind.with_norms(normal.features, normal.weights)
    scored = score_rows(
        kind, [rows], len(rows), lambda chunk, features: judge(chunk["group"].to_numpy(), features)
    )
    return HeldOut(kind, scored)
