"""Scoring records as they come. The recent rows are all the state: context is rebuilt by replaying them."""

from collections.abc import Callable
from datetime import datetime, timedelta

import polars as pl

from tocsin.core.errors import InputError
from tocsin.core.protocols import Condensing, Features, Kind
from tocsin.core.words import listed
from tocsin.detect.model import Model
from tocsin.detect.scoring import judge_with
from tocsin.detect.timeline import in_chunks

MEMORY = timedelta(hours=26)  # a level looks back a day, and bursts a day apart are one incident
MOST_ROWS = 500_000
MOST_UPDATES = 1_000_000  # from which the routes are rebuilt
_ROWS_TO_TELL_BY = 500
_MOST_PIECES = 200

Observer = Callable[[pl.DataFrame, Features], None]


def joined(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    return (
        pl.concat([old, new], how="diagonal_relaxed", rechunk=old.n_chunks() > _MOST_PIECES)
        if len(old)
        else new
    )


class Stream:
    def __init__(self, tables: dict[str, pl.DataFrame], n_scored: int) -> None:
        self.recent = tables.get("recent", pl.DataFrame())  # scored rows, in order
        self.updates = tables.get(
            "updates", pl.DataFrame()
        )  # the records behind them, for a kind that condenses
        self.n_scored, self.n_late = n_scored, 0
        self._condense: Callable[[pl.DataFrame | None], pl.DataFrame] | None = None
        self._has_checked_fields = False

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: table for name in ("recent", "updates") if len(table := getattr(self, name))}

    @property
    def latest(self) -> datetime | None:
        rows = self.updates if len(self.updates) else self.recent
        return rows["ts"][-1] if len(rows) else None

    def use(self, model: Model, kind: Kind, n_jobs: int | None, observe: Observer) -> None:
        """Go on with this model, as if it had seen the recent rows."""
        self.kind, self._observe = kind, observe
        self._context, self._judge = kind.context(), judge_with(model.member, model.types, n_jobs)
        for chunk in in_chunks([self.recent]):
            observe(chunk, self._context(chunk))
        if isinstance(kind, Condensing) and self._condense is None:
            self._condense = kind.condenser()
            for chunk in in_chunks([self.updates]):
                self._condense(kind.encode(chunk.drop("path")))

    def feed(self, records: pl.DataFrame) -> pl.DataFrame:
        """Score records with a `path`. One that is late is taken to have come at the latest time so far."""
        if not records["ts"].is_sorted():
            records = records.sort("ts", maintain_order=True)
        if (latest := self.latest) is not None and records["ts"][0] < latest:
            self.n_late += int((records["ts"] < latest).sum())
            records = records.with_columns(pl.col("ts").clip(lower_bound=latest))
        encoded = self.kind.encode(records.drop("path"))
        if self._condense is None:
            self._check_fields(encoded, records["path"][0])
            return self._score(encoded.with_columns(path=records["path"].cast(pl.Categorical)))
        self.updates = joined(self.updates, records).tail(MOST_UPDATES)
        return self._score_condensed(self._condense(encoded))

    def finish(self) -> None:
        if self._condense is not None and len(self.updates):
            self._score_condensed(self._condense(None))

    def forget(self, kept: pl.Series) -> None:
        """Drop the rows that are too old or too many, but for the positions `kept`."""
        self.recent = self.recent.filter(
            (pl.col("position") >= self.first_remembered) | pl.col("position").is_in(kept.implode())
        )

    @property
    def first_remembered(self) -> int:
        times = self.recent["ts"]
        by_time: int = self.recent["position"][int(times.search_sorted(times[-1] - MEMORY))]
        return max(by_time, self.n_scored - MOST_ROWS)

    def _score_condensed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self._score(rows.with_columns(path=pl.lit(self.updates["path"][-1], pl.Categorical)))

    def _score(self, encoded: pl.DataFrame) -> pl.DataFrame:
        if encoded.is_empty():
            return pl.DataFrame()
        rows = self.kind.prepare(encoded).with_columns(
            position=pl.int_range(self.n_scored, self.n_scored + len(encoded))
        )
        parts = []
        for chunk in in_chunks([rows]):
            features = self._context(chunk)
            parts.append(chunk.hstack(self._judge(chunk, features)))
            self._observe(parts[-1], features)
        scored = pl.concat(parts)
        self.recent, self.n_scored = joined(self.recent, scored), self.n_scored + len(scored)
        return scored

    def _check_fields(self, encoded: pl.DataFrame, path: str) -> None:
        if self._has_checked_fields:
            return
        self._has_checked_fields = len(encoded) >= _ROWS_TO_TELL_BY
        has = frozenset().union(*self.kind.fields_by_file(encoded.lazy()).values())
        if self._has_checked_fields and (missing := sorted(self.kind.needs - has)):
            raise InputError(
                f"{path} lacks {listed(missing, len(missing))}, which the model needs. Train one on this."
            )
