"""Tables of any columns: which is the label, which the time, and which hold numbers."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from tocsin.core.errors import InputError
from tocsin.core.schema import CONNECTIONS, ORIGIN
from tocsin.readers.cleaning import count_rows, drop_faulty, parse_label_columns
from tocsin.readers.context import FAULT, LINE, FileContext
from tocsin.readers.roles import OWN_COLUMN
from tocsin.readers.values.quantities import parse_decimals
from tocsin.readers.values.text import UNSET, as_strings
from tocsin.readers.values.times import TimeParser

_UNSET = (*UNSET, "?")  # the UCI collection's mark for a missing value
_LEAST_SHARE = 0.95  # of a column's values must be numbers, or times, for it to hold such
_LOOKS_LIKE_A_DATE = r"\d[-/.]\d+[-/.]\d|[A-Za-z]{3}.*\d{4}"


def clean_table(parts: Iterable[pl.DataFrame], context: FileContext, file: int) -> Iterator[pl.DataFrame]:
    """One file's rows at once, since a column's type can depend on any of them."""
    raw = pl.concat(parts, how="diagonal_relaxed")
    raw = drop_faulty(
        raw.with_columns(file=pl.lit(file, ORIGIN["file"]), row=pl.int_range(pl.len())), context
    )
    columns = raw.drop(LINE, FAULT, *ORIGIN, "label", "label_detail", "ts", strict=False).get_columns()
    times = _times(raw, context) if "ts" in raw else None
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


def _typed(column: pl.Series, raw: pl.DataFrame, context: FileContext) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).fill_nan(None)
    text = as_strings(column)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers.fill_nan(None)
    # The rest goes by distinct value, of which a column of text has few.
    counts = text.drop_nulls().rename("text").value_counts()
    values = counts["text"].str.strip_chars()
    values = values.set(values.is_in(_UNSET), None)
    numbers = parse_decimals(_with_decimal_points(values, context))
    is_ambiguous = values.str.contains(r"^[1-9]\d{0,2},\d{3}$") & numbers.is_null()
    n_set, n_numbers, n_ambiguous = (
        int(counts["count"].filter(rows).sum())
        for rows in (values.is_not_null(), numbers.is_not_null(), is_ambiguous)
    )
    if n_ambiguous and n_numbers + n_ambiguous >= _LEAST_SHARE * n_set:
        raise InputError(
            f"column {column.name!r} holds numbers such as {values.filter(is_ambiguous)[0]!r}, whose comma "
            "could mark decimals or thousands. Save it without thousands marks, and with a decimal point."
        )
    if n_numbers < _LEAST_SHARE * n_set:
        return text.replace_strict(counts["text"], values, default=None, return_dtype=pl.String)
    parsed = text.replace_strict(counts["text"], numbers, default=None, return_dtype=pl.Float64)
    is_lost = text.is_in(counts["text"].filter(numbers.is_null() & values.is_not_null()).implode())
    count_rows(context.report.unreadable, column.name, raw.select(LINE, value=text).filter(is_lost), "value")
    return parsed.fill_nan(None)


def _with_decimal_points(values: pl.Series, context: FileContext) -> pl.Series:
    """Settle 1,550: it has a decimal comma between semicolons, or beside a number such as 0,5."""
    has_comma_decimals = values.str.contains(r"^-?(\d+,(\d{1,2}|\d{4,})|0,\d+)$").any()
    if has_comma_decimals or context.separator == ";":
        return values.str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}")
    has_grouping = values.str.contains(r"\d,\d{3}[,.]\d").any()
    return values.str.replace_all(r"(\d),(\d{3})", "${1}${2}") if has_grouping else values


def _times(raw: pl.DataFrame, context: FileContext) -> pl.Series | None:
    """None where a column with a name such as `time` holds no dates, and so is one more feature."""
    column, options = raw["ts"], context.options
    is_insisted = "ts" in options.columns or options.time_format is not None
    if not is_insisted and not _holds_dates(column):
        return None
    parser = TimeParser(options)
    parser.observe(column, raw[LINE])
    if parser.day_order.is_open:
        raise parser.day_order.refusal()
    times = parser.parse(column, could_be_days=True).cast(CONNECTIONS["ts"])
    count_rows(context.report.unreadable, "ts", raw.filter(times.is_null() & column.is_not_null()), "ts")
    return times.alias("ts")


def _holds_dates(column: pl.Series) -> bool:
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        return True
    first = as_strings(column.drop_nulls().head(1000)).to_list()
    since_1970 = r"^(\d{9,10}|\d{13}|\d{16}|\d{19})(\.\d+)?$"
    n_dates = sum(bool(re.search(f"{since_1970}|{_LOOKS_LIKE_A_DATE}", value)) for value in first)
    return n_dates >= _LEAST_SHARE * len(first) > 0
