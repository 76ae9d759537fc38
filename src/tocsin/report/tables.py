"""Writing rows to a file, in the format that its name ends in."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.core.files import PathLike, replacing
from tocsin.detect.spool import Spool

SUFFIXES = (".parquet", ".csv", ".jsonl")
_MOST_HELD_ROWS = 500_000
_ISO_8601 = "%Y-%m-%dT%H:%M:%S%.6fZ"


def table_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise TocsinError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}")
    return suffix


def write_table(chunks: Iterable[pl.DataFrame], path: PathLike) -> int:
    """Write all the rows or none, and give their number."""
    suffix = table_suffix(path)
    spool = Spool.of(chunks, _MOST_HELD_ROWS)
    with replacing(path) as stream:
        write_rows(spool.lazy(), stream, suffix)
    return spool.n_rows


def write_rows(rows: pl.LazyFrame, stream: BinaryIO, suffix: str) -> None:
    if suffix == ".parquet":
        rows.sink_parquet(stream)
        return
    times = pl.selectors.datetime().dt.strftime(_ISO_8601)
    if suffix == ".jsonl":
        rows.with_columns(times).sink_ndjson(stream)
    else:
        # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
        rows.with_columns(pl.selectors.string().str.replace(r"^([=+\-@\t\r])", "'$1"), times).sink_csv(stream)
