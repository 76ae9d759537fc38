"""Labels from a file of time windows, laid over the records."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from tocsin.core.errors import InputError
from tocsin.core.files import PathLike
from tocsin.core.schema import NORMAL, TABLE_KIND
from tocsin.readers import ReadOptions, read_all

_UNTYPED = "attack"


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

        label = pl.col("label").fill_null(_UNTYPED)
        rows = with_times("start").select(start="ts", end=with_times("end")["ts"], label=label)
        if len(backward := rows.filter(pl.col("end") < pl.col("start"))):
            raise InputError(f"{path}: the window from {backward['start'][0]} ends before it starts")
        return cls(rows)

    def as_whole_truth(self) -> Self:
        """For an evaluation: a list of nothing but attacks says that the rest is normal."""
        return self if (self.rows["label"] == NORMAL).any() else replace(self, rest=NORMAL)

    def laid_over(self, records: pl.DataFrame) -> pl.DataFrame:
        if records["ts"].has_nulls():
            raise InputError("--labels gives time windows, but not every row of the input has a time")
        labels = records["label"] if "label" in records else pl.Series([None] * len(records), dtype=pl.String)
        labels = labels.clone() if self.rest is None else labels.fill_null(self.rest)
        # An interval counts if any of it lies in the window.
        until = (
            records["ts"] + (records["step"] * 1_000_000 - 1).cast(pl.Duration("us"))
            if "step" in records
            else records["ts"]
        )
        for start, end, label in self.rows.iter_rows():
            labels = labels.scatter(((until >= start) & (records["ts"] <= end)).arg_true(), label)
        return records.with_columns(label=labels)
