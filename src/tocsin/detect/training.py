"""Learning a network: find what is suspect in the baseline, learn from the rest, and calibrate."""

import logging
import math

import numpy as np
import polars as pl

from tocsin.core.errors import InputError
from tocsin.core.incident import ACT, Findings
from tocsin.core.protocols import Kind, Member
from tocsin.core.schema import NORMAL
from tocsin.core.words import lasting
from tocsin.detect.calibration import Calibration
from tocsin.detect.crossfit import HeldOut, Recipe, hold_out
from tocsin.detect.examples import FIRST_EPISODE, IS_NORMAL, take_sample
from tocsin.detect.model import Model, Training
from tocsin.detect.scoring import judge_with, score_rows
from tocsin.detect.timeline import Timeline

log = logging.getLogger("tocsin")

MAX_ATTACK_TYPES = 200

_DOUBTFUL_SCORE, _DOUBTS_PER_DAY = 0.35, 8
_SUSPECT_SCORE, _SUSPECTS_PER_DAY = 0.55, 4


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
    rows = _presumed_normal(_grouped(timeline, kind), use_labels).with_columns(may_be_false=IS_NORMAL)
    labelled = _attack_counts(rows)
    types = [*kind.rehearsed_types, *(name for name in labelled if name not in kind.rehearsed_types)]
    recipe = Recipe(member, types, seed, n_jobs)

    suspects: list[str] = []
    if not rows["is_known"].all():
        findings = _first_look(kind, rows, recipe).findings
        chosen = _suspects(findings, rows, timeline.days)
        suspects = [incident.headline for incident in findings.describe(chosen["candidate"].to_list())]
        rows = _without(rows, findings.rows.join(chosen, on="candidate"))

    kind = kind.learn(rows.filter(IS_NORMAL), baseline=True)
    examples = take_sample(kind, rows, np.random.default_rng(seed)).examples(rows, types)
    held_out = hold_out(kind, rows, examples, recipe)
    fitted = recipe.fit(examples)
    if timeline.days < 0.8:
        log.warning(
            f"The logs cover only {lasting(timeline.days * 86_400)}. What happens at other hours will look "
            "new, and the budget is a guess: train on a day or more if you can."
        )
    first, last = rows["ts"].dt.strftime("%Y-%m-%d %H:%M").gather([0, -1])
    training = Training(len(timeline.fields_by_file), len(rows), first, last, seed, labelled, suspects)
    calibration = _calibrate(held_out.findings, rows, timeline.days)
    return Model(held_out.kind.finished(), method, fitted, types, calibration, training)


def _grouped(timeline: Timeline, kind: Kind) -> pl.DataFrame:
    rows = pl.concat(timeline.pieces(kind))
    return rows.with_columns(group=pl.Series(kind.groups(rows)))


def _attack_counts(rows: pl.DataFrame) -> dict[str, int]:
    counts = dict(rows.filter(~IS_NORMAL).group_by("taken_for").len().sort("taken_for").rows())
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
    """Score each row without letting the log vouch for the attacks in it.

    No host is remembered yet. And an attack may span many groups, as a worm does, so a member that knows only
    the rehearsal first says which rows to hold out together, and which are too alarming to learn at all.
    """
    kind = kind.learn(rows.filter(IS_NORMAL), baseline=False)
    sample = take_sample(kind, rows, np.random.default_rng(recipe.seed))
    examples = sample.examples(rows, recipe.types)
    screen = recipe.fit(examples[examples.groups >= FIRST_EPISODE])
    scored = score_rows(kind, [rows], len(rows), judge_with(screen, recipe.types, recipe.n_jobs))
    findings = kind.find(scored.lazy())
    found = findings.rows.join(findings.candidates, on="candidate").select(
        "position", "candidate", "priority"
    )
    is_unknown = ~pl.col("is_known")
    rows = (
        rows.join(found, on="position", how="left", maintain_order="left")
        .with_columns(
            group=pl.coalesce(pl.col("candidate") + pl.max("group") + 1, "group"),
            taken_for=pl.when(~(is_unknown & pl.col("priority").eq_missing(ACT))).then("taken_for"),
        )
        .drop("candidate", "priority")
    )
    return hold_out(kind, rows, sample.examples(rows, recipe.types), recipe)


def _with_share(findings: Findings, rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    """The candidates, with the `share` of their rows that meet `condition`."""
    meets = rows.select(condition.fill_null(False)).to_series().gather(findings.rows["position"])
    shares = findings.rows.with_columns(share=meets).group_by("candidate").agg(pl.mean("share"))
    return findings.candidates.join(shares, on="candidate", maintain_order="left")


def _suspects(findings: Findings, rows: pl.DataFrame, days: float) -> pl.DataFrame:
    """The candidates not to learn as normal. The merely `doubtful` still count against the budget."""
    unlabelled = _with_share(findings, rows, pl.col("is_known")).filter(pl.col("share") <= 0.5)
    is_act = pl.col("priority") == ACT
    rank = (~is_act).cum_sum() / math.ceil(max(days - 0.1, 1))
    return unlabelled.filter(
        is_act | ((rank <= _DOUBTS_PER_DAY) & (pl.col("score") >= _DOUBTFUL_SCORE))
    ).select(
        "candidate", doubtful=~is_act & ((rank > _SUSPECTS_PER_DAY) | (pl.col("score") < _SUSPECT_SCORE))
    )


def _without(rows: pl.DataFrame, suspect: pl.DataFrame) -> pl.DataFrame:
    def among(some: pl.DataFrame) -> pl.Expr:
        return pl.col("position").is_in(some["position"].implode()) & ~pl.col("is_known")

    return rows.with_columns(
        taken_for=pl.when(~among(suspect)).then("taken_for"),
        may_be_false=pl.col("may_be_false") & ~among(suspect.filter(~pl.col("doubtful"))),
    )


def _calibrate(findings: Findings, rows: pl.DataFrame, days: float) -> Calibration:
    false = _with_share(findings, rows, pl.col("may_be_false")).filter(pl.col("share") >= 0.5)
    n_days = (false["end"] - false["start"]).dt.total_days().clip(upper_bound=math.floor(days)) + 1
    return Calibration(np.repeat(false["score"].to_numpy(), n_days.to_numpy()), days)
