"""Scanning: score the rows, gather incidents, and keep those that the budget allows."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from tocsin.core.incident import ACT, Findings, Incident
from tocsin.core.protocols import Kind, Member
from tocsin.core.words import counted, lasting
from tocsin.detect.calibration import LEAST_SCORE, longest_list
from tocsin.detect.model import Model
from tocsin.detect.scoring import judge_with, score_rows
from tocsin.detect.spool import Spool
from tocsin.detect.timeline import Timeline
from tocsin.detect.training import learn_from_itself
from tocsin.readers import FileReport

log = logging.getLogger("tocsin")

_INCIDENT_SHARE = 0.5  # of a row's final score: hindsight lifts a scan's first rows, and sinks stray ones


@dataclass(frozen=True, repr=False)
class Scan:
    """What a scan found. Iterating gives the incidents, highest score first."""

    incidents: list[Incident]
    background: Sequence[str]  # lines for what is too common to list
    budget: float
    threshold: float | None  # None where there was no baseline to calibrate on
    n_rows: int
    days: float
    files: Sequence[FileReport]
    _scored: Spool = field(compare=False)
    _findings: Findings = field(compare=False)
    _reported: Sequence[int] = field(compare=False)

    @property
    def has_baseline(self) -> bool:
        return self.threshold is not None

    @cached_property
    def scores(self) -> pl.DataFrame:
        """A row for each record, in input order: file, row, score, alert, incident, attack_type."""
        paths = pl.Series([report.path for report in self.files])
        rows = self.judged_rows().sort("file", "row").collect()
        return rows.with_columns(file=paths.gather(rows["file"]))

    def judged_rows(self, *more: str) -> pl.LazyFrame:
        """The columns of `scores` in time order, with `file` as an index into `files`."""
        named = pl.DataFrame(
            {"candidate": self._reported, "incident": [incident.id for incident in self.incidents]},
            {"candidate": pl.UInt32, "incident": pl.String},
        )
        candidates = self._findings.candidates.join(named, on="candidate", how="left")
        alert = pl.col("incident").is_not_null()
        return (
            self._scored.lazy()
            .join(self._findings.rows.lazy(), on="position", how="left", maintain_order="left")
            .join(candidates.lazy(), on="candidate", how="left", suffix="_whole", maintain_order="left")
            .select(
                "file",
                "row",
                (
                    pl.col("score") * (1 - _INCIDENT_SHARE)
                    + pl.col("score_whole").fill_null(0) * _INCIDENT_SHARE
                ).round(6),
                alert.alias("alert"),
                "incident",
                pl.when(alert).then("attack_type"),
                *more,
            )
        )

    def summary(self) -> list[str]:
        """The answer in a line, and what the budget meant."""
        n_act = sum(incident.priority == ACT for incident in self.incidents)
        found = (
            f"{counted(len(self.incidents), 'incident')} ({n_act:,} to act on)"
            if self.incidents
            else "No incident"
        )
        lines = [f"{found} in {counted(self.n_rows, 'record')} over {lasting(self.days * 86_400)}."]
        if not self.has_baseline:
            lines.append(
                "No baseline: the log was judged against itself, so the false-alarm rate is unknown and the "
                "budget only caps the list. `tocsin train` on ordinary days gives one."
            )
        return lines

    def __iter__(self) -> Iterator[Incident]:
        return iter(self.incidents)

    def __len__(self) -> int:
        return len(self.incidents)

    def __repr__(self) -> str:
        return "\n".join([*self.summary(), *(incident.headline for incident in self), *self.background])


def scan_with_model(timeline: Timeline, model: Model, kind: Kind, budget: float, n_jobs: int | None) -> Scan:
    """`kind` is the model's, under any settings that the user gave anew."""
    if lack := timeline.describe_lack(kind.fields):
        log.warning(
            f"{lack}, which the model relies on. Its scores would mislead, so the input is judged against "
            "itself instead. For a baseline, train a model on input like this."
        )
        return scan_alone(timeline, kind, type(model.member), budget, model.training.seed, n_jobs)
    judge = judge_with(model.member, model.types, n_jobs)
    scored = score_rows(kind, timeline.pieces(kind), timeline.n_rows, judge)
    threshold = model.calibration.threshold(budget)
    return _report(timeline, scored, kind.find(scored.lazy()), pl.col("score") > threshold, budget, threshold)


def scan_alone(
    timeline: Timeline, kind: Kind, member: type[Member], budget: float, seed: int, n_jobs: int | None
) -> Scan:
    held_out = learn_from_itself(timeline, kind, member, seed, n_jobs)
    is_listed = (pl.col("candidate") < longest_list(budget, timeline.days)) & (pl.col("score") > LEAST_SCORE)
    return _report(timeline, held_out.scored, held_out.findings, is_listed, budget, None)


def _report(
    timeline: Timeline,
    scored: Spool,
    findings: Findings,
    is_listed: pl.Expr,
    budget: float,
    threshold: float | None,
) -> Scan:
    # No budget hides what would be alarming on any network.
    reported = findings.candidates.filter(is_listed | (pl.col("priority") == ACT))["candidate"].to_list()
    return Scan(
        findings.describe(reported),
        findings.background,
        budget,
        threshold,
        timeline.n_rows,
        timeline.days,
        timeline.reports,
        scored,
        findings,
        reported,
    )
