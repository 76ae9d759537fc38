"""Tables of any columns: which is the label, which the time, and which hold numbers."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from tocsin.core.schema import CONNECTIONS, ORIGIN
from tocsin.core.strings import as_strings
from tocsin.readers.cleaning import count_rows, parse_label_columns, whole_file
from tocsin.readers.context import FAULT, LINE, FileContext
from tocsin.readers.roles import OWN_COLUMN
from tocsin.readers.values.cells import BLANK_CELLS, LEAST_SHARE, parse_cells
from tocsin.readers.values.times import TimeParser

_ROWS_TO_TELL_BY = 20
_NUMBER = re.compile(r"\W*\d[\d.,]*([eE][-+]?\d+)?\W*")
_LOOKS_LIKE_A_DATE = r"\d[-/.]\d+[-/.]\d|[A-Za-z]{3}.*\d{4}"


def clean_table(parts: Iterable[pl.DataFrame], context: FileContext, file: int) -> Iterator[pl.DataFrame]:
    """One file's rows at once, since a column's type can depend on any of them."""
    raw = _without_layout(whole_file(parts, context, file), context)
    columns = raw.drop(LINE, FAULT, *ORIGIN, "label", "label_detail", "ts", strict=False).get_columns()
    times = parse_times(raw, context) if "ts" in raw and _holds_times(raw["ts"], context) else None
    if "ts" in raw and times is None:
        columns.insert(0, raw["ts"].alias(OWN_COLUMN + context.time_name))
    # A record's own names are kept for their roles.
    names = [
        re.sub(r"^(ts|label|file|row)$", r"\1_", column.name.removeprefix(OWN_COLUMN)) for column in columns
    ]
    table = [_typed(column.alias(name), raw, context) for name, column in zip(names, columns, strict=True)]
    labels = (
        parse_label_columns(raw, context) if "label" in raw else pl.Series([None] * len(raw), dtype=pl.String)
    )
    context.report.n_read += len(raw)
    if len(raw):
        yield pl.DataFrame([*([] if times is None else [times]), *table, labels.alias("label")]).hstack(
            raw.select(*ORIGIN)
        )


def _without_layout(raw: pl.DataFrame, context: FileContext) -> pl.DataFrame:
    """Leave out, and count, rows of units or titles above a text file's data and a row of totals under it."""
    cells = raw.select(pl.selectors.starts_with(OWN_COLUMN))
    if context.separator is None or len(raw) < 3 or not cells.width:
        return raw
    is_total = cells.to_series().str.contains(r"(?i)^\s*((grand )?totals?|sum):?\s*$")
    if is_total[-1] and is_total.sum() == 1:
        count_rows(context.report.skipped, "of totals", raw.tail(1))
        raw = raw.head(-1)
    top = cells.head(_ROWS_TO_TELL_BY).rows()
    is_number = np.array([[bool(_NUMBER.fullmatch(cell or "")) for cell in row] for row in top])
    is_numeric = is_number.sum(axis=0) * 3 > len(top)

    def is_layout(index: int) -> bool:
        has_words = any(cell and numeric for cell, numeric in zip(top[index], is_numeric, strict=True))
        return not is_number[index].any() and (not any(top[index]) or has_words)

    n_above = next((index for index in range(len(top)) if not is_layout(index)), 0)
    count_rows(context.report.skipped, "of units or titles", raw.head(n_above))
    return raw.slice(n_above)


def _typed(column: pl.Series, raw: pl.DataFrame, context: FileContext) -> pl.Series:
    parsed = parse_cells(column, between_semicolons=context.separator == ";")
    if column.dtype == pl.String and parsed.null_count() > column.null_count():
        lost = raw.select(LINE, value=column).filter(
            parsed.is_null(), ~pl.col("value").str.strip_chars().is_in(BLANK_CELLS)
        )
        count_rows(context.report.unreadable, column.name, lost, "value")
    return parsed


def parse_times(raw: pl.DataFrame, context: FileContext) -> pl.Series:
    """A whole file's times. A row without one is kept."""
    column, parser = raw["ts"], TimeParser(context.options)
    parser.observe(column, raw[LINE])
    if parser.day_order.is_open:
        raise parser.day_order.refusal()
    times = parser.parse(column, could_be_days=True).cast(CONNECTIONS["ts"])
    count_rows(context.report.unreadable, "ts", raw.filter(times.is_null() & column.is_not_null()), "ts")
    return times.alias("ts")


def _holds_times(column: pl.Series, context: FileContext) -> bool:
    """A column with a name such as `time` may be one more feature."""
    if "ts" in context.options.columns or context.options.time_format is not None:
        return True
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        return True
    first = as_strings(column.drop_nulls().head(1000)).to_list()
    since_1970 = r"^(\d{9,10}|\d{13}|\d{16}|\d{19})(\.\d+)?$"
    n_dates = sum(bool(re.search(f"{since_1970}|{_LOOKS_LIKE_A_DATE}", value)) for value in first)
    return n_dates >= LEAST_SHARE * len(first) > 0
