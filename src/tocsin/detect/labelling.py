"""Labels from a file of time windows, laid over the records."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from tocsin.core.errors import InputError
from tocsin.core.files import PathLike
from tocsin.core.schema import NORMAL, ORIGIN, TABLE_KIND
from tocsin.core.words import counted
from tocsin.readers import ReadOptions, read_all

log = logging.getLogger("tocsin")

_UNTYPED = "attack"


@contextmanager
def _quietly() -> Iterator[None]:
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled


@dataclass(frozen=True)
class Windows:
    rows: pl.DataFrame  # `start`, `end` and `label`. Where they overlap, the later row wins.
    rest: str | None = None  # the label of records that have none and lie in no window

    @classmethod
    def read(cls, path: PathLike, options: ReadOptions) -> Self:
        def with_times(column: str) -> pl.DataFrame:
            reading = ReadOptions({"ts": column}, normal=options.normal, kind=TABLE_KIND)
            try:
                rows, (report, *_) = read_all(path, reading)
            except InputError as error:
                raise InputError(
                    f"--labels takes a table with the columns start, end and label. {error}"
                ) from error
            if report.has_losses or rows["ts"].has_nulls():
                raise InputError(f"--labels needs a start and an end in every row. {report.describe()}")
            return rows

        starts = with_times("start")
        if not starts["label"].count() and starts.drop("ts", "label", *ORIGIN).width > 1:
            names = ", ".join(map(repr, starts.drop("ts", "label", *ORIGIN).columns))
            raise InputError(f"{path}: no column is called label. Rename the one of {names} that is.")
        with _quietly():  # the file has had its line
            ends = with_times("end")["ts"]
        rows = starts.select(start="ts", end=ends, label=pl.col("label").fill_null(_UNTYPED))
        if all((times == times.dt.truncate("1d")).all() for times in rows.select("start", "end")):
            rows = rows.with_columns(pl.col("end") + pl.duration(days=1, microseconds=-1))  # whole days
        if len(backward := rows.filter(pl.col("end") < pl.col("start"))):
            raise InputError(f"{path}: the window from {backward['start'][0]} ends before it starts")
        return cls(rows)

    def as_whole_truth(self) -> Self:
        """For an evaluation: a list of nothing but attacks says that the rest is normal."""
        return self if (self.rows["label"] == NORMAL).any() else replace(self, rest=NORMAL)

    def laid_over(self, pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        unused = set(range(len(self.rows)))
        for records in pieces:
            if records["ts"].has_nulls():
                raise InputError("--labels gives time windows, but not every row of the input has a time")
            labels = records.select(
                pl.coalesce(pl.selectors.by_name("label", require_all=False), pl.lit(self.rest, pl.String))
            ).to_series()
            labels = labels if len(labels) == len(records) else labels.new_from_index(0, len(records))
            # An interval counts if any of it lies in the window.
            length = records["step"] * 1_000_000 - 1 if "step" in records else pl.Series([0])
            until = records["ts"] + length.cast(pl.Duration("us"))
            for index, (start, end, label) in enumerate(self.rows.iter_rows()):
                if len(within := ((until >= start) & (records["ts"] <= end)).arg_true()):
                    labels = labels.scatter(within, label)
                    unused.discard(index)
            yield records.with_columns(label=labels)
        if unused:
            start = self.rows["start"][min(unused)]
            log.warning(
                f"No record lies in {counted(len(unused), 'window')} of --labels: see {start:%Y-%m-%d %H:%M}."
            )
