"""Raw tables to sequence records."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import polars as pl

from tocsin.core.errors import InputError
from tocsin.core.schema import ORIGIN, SEQUENCES
from tocsin.core.strings import as_strings
from tocsin.readers.cleaning import count_rows, parse_label_columns, whole_file
from tocsin.readers.context import FileContext
from tocsin.readers.tables import parse_times


def clean_sequences(parts: Iterable[pl.DataFrame], context: FileContext, file: int) -> Iterator[pl.DataFrame]:
    """One file's rows at once, so that each key is whole."""
    raw = whole_file(parts, context, file)
    for role in ("key", "event"):
        raw = raw.with_columns(as_strings(raw[role]))
        if raw[role].has_nulls():
            count_rows(context.report.skipped, f"without {role}", raw.filter(raw[role].is_null()))
            raw = raw.drop_nulls(role)
    columns = raw.select("key", "event", *ORIGIN).to_dict()
    if context.options.event_names is not None:
        columns["event"] = columns["event"].replace(_names_in(Path(context.options.event_names)))
    if "ts" in raw:
        columns["ts"] = parse_times(raw, context)
    if "label" in raw:
        columns["label"] = parse_label_columns(raw, context)
    context.report.n_read += len(raw)
    if len(raw):
        nothing = pl.DataFrame(schema=SEQUENCES).clear(len(raw)).to_dict()
        yield pl.DataFrame(nothing | columns)


@lru_cache(maxsize=1)
def _read_names(path: Path, modified: int) -> dict[str, str]:
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    return {str(number): line.strip() for number, line in enumerate(lines, start=1) if line.strip()}


def _names_in(path: Path) -> dict[str, str]:
    """Line n names event n."""
    try:
        return _read_names(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise InputError(f"--event-names {path}: {error.strerror}") from error
