"""Learning a network: find what is suspect in the baseline, learn from the rest, and calibrate."""

import logging
import math

import numpy as np
import polars as pl

from tocsin.core import progress
from tocsin.core.errors import InputError
from tocsin.core.incident import ACT, Findings
from tocsin.core.protocols import Kind, Member
from tocsin.core.schema import NORMAL
from tocsin.detect.calibration import Calibration
from tocsin.detect.crossfit import HeldOut, Recipe, hold_out
from tocsin.detect.model import Model, Training
from tocsin.detect.timeline import Timeline

log = logging.getLogger("tocsin")

MAX_ATTACK_TYPES = 200

_SUSPECT_SCORE = 0.55
_SUSPECTS_PER_DAY = 5
_IS_NORMAL = pl.col("taken_for") == NORMAL


def learn_from_itself(
    timeline: Timeline, kind: Kind, member: type[Member], seed: int, n_jobs: int | None
) -> HeldOut:
    """Score a log with no baseline and no labels."""
    kind = kind.using(timeline.shared_fields)
    rows = _grouped(timeline, kind)
    recipe = Recipe(member, kind.rehearsed_types, seed, n_jobs)
    return _first_look(kind, _presumed_normal(rows, use_labels=False), recipe)


def train_model(
    timeline: Timeline,
    kind: Kind,
    method: str,
    member: type[Member],
    use_labels: bool,
    seed: int,
    n_jobs: int | None,
) -> Model:
    kind = kind.using(timeline.shared_fields)
    if lack := timeline.describe_lack(frozenset.union(*timeline.fields_by_file.values())):
        log.warning(f"{lack}, so the model does without.")
    rows = _presumed_normal(_grouped(timeline, kind), use_labels)
    labelled = _attack_counts(rows)
    types = [*kind.rehearsed_types, *(name for name in labelled if name not in kind.rehearsed_types)]
    recipe = Recipe(member, types, seed, n_jobs)

    suspects: list[str] = []
    if not rows["is_known"].all():
        findings = _first_look(kind, rows, recipe).findings
        chosen = _suspects(findings, rows, timeline.days)
        is_suspect = pl.col("position").is_in(_positions(findings, chosen)) & ~pl.col("is_known")
        rows = rows.with_columns(taken_for=pl.when(~is_suspect).then("taken_for"))
        suspects = [incident.headline for incident in findings.describe(chosen)]

    held_out = hold_out(kind.learn(rows.filter(_IS_NORMAL), baseline=True), rows, recipe)
    with progress.step("Learning", None):
        fitted = recipe.fit(held_out.examples).member
    first, last = rows["ts"].dt.strftime("%Y-%m-%d %H:%M").gather([0, -1])
    training = Training(len(timeline.fields_by_file), len(rows), first, last, seed, labelled, suspects)
    calibration = _calibrate(held_out.findings, rows, timeline.days)
    return Model(held_out.kind.finished(), method, fitted, types, calibration, training)


def _grouped(timeline: Timeline, kind: Kind) -> pl.DataFrame:
    rows = pl.concat(timeline.pieces(kind))
    return rows.with_columns(group=pl.Series(kind.groups(rows)))


def _attack_counts(rows: pl.DataFrame) -> dict[str, int]:
    counts = dict(rows.filter(~_IS_NORMAL).group_by("taken_for").len().sort("taken_for").rows())
    if len(counts) > MAX_ATTACK_TYPES:
        raise InputError(
            f"the labels name {len(counts):,} attack types, more than {MAX_ATTACK_TYPES}: "
            "choose another column with --column label=NAME, or give --no-labels"
        )
    if sum(counts.values()) == len(rows):
        raise InputError(
            f"every row is labelled as an attack ({', '.join(list(counts)[:5])}): "
            "name the label of normal rows with --normal, or give --no-labels"
        )
    return counts


def _presumed_normal(rows: pl.DataFrame, use_labels: bool) -> pl.DataFrame:
    """Most of a log is normal, so take unlabelled rows for that until they are found suspect."""
    presumed = pl.when(pl.col("group") >= 0).then(pl.lit(NORMAL))
    known = pl.when(pl.lit(use_labels)).then("label")
    return rows.with_columns(taken_for=pl.coalesce(known, presumed), is_known=known.is_not_null())


def _first_look(kind: Kind, rows: pl.DataFrame, recipe: Recipe) -> HeldOut:
    """Remember no host yet: an attacker in the log would vouch for itself."""
    kind = kind.learn(rows.filter(_IS_NORMAL), baseline=False)
    return hold_out(kind, rows, recipe)


def _with_share(findings: Findings, rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    """The candidates, with the `share` of their rows that meet `condition`."""
    meets = rows.select(condition.fill_null(False)).to_series().gather(findings.rows["position"])
    shares = findings.rows.with_columns(share=meets).group_by("candidate").agg(pl.mean("share"))
    return findings.candidates.join(shares, on="candidate", maintain_order="left")


def _suspects(findings: Findings, rows: pl.DataFrame, days: float) -> list[int]:
    unlabelled = _with_share(findings, rows, pl.col("is_known")).filter(pl.col("share") <= 0.5)
    is_among_worst = pl.int_range(pl.len()) < math.ceil(_SUSPECTS_PER_DAY * max(days, 1))
    is_suspect = (pl.col("priority") == ACT) | (is_among_worst & (pl.col("score") >= _SUSPECT_SCORE))
    return unlabelled.filter(is_suspect)["candidate"].to_list()


def _positions(findings: Findings, candidates: list[int]) -> pl.Series:
    return findings.rows.filter(pl.col("candidate").is_in(candidates))["position"].implode()


def _calibrate(findings: Findings, rows: pl.DataFrame, days: float) -> Calibration:
    false = _with_share(findings, rows, _IS_NORMAL).filter(pl.col("share") >= 0.5)
    n_days = (false["end"] - false["start"]).dt.total_days().clip(upper_bound=math.floor(days)) + 1
    return Calibration(np.repeat(false["score"].to_numpy(), n_days.to_numpy()), days)
