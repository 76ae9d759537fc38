"""Ports, counts and durations."""

import polars as pl

from tocsin.core.strings import as_strings

_GROUP_MARK = "[ '\u2019_]"
_CLOCK_DURATION = r"^(?:(\d+) days?,? )?(\d+):(\d\d):(\d\d(?:\.\d+)?)$"


def parse_ports(column: pl.Series) -> pl.Series:
    return parse_counts(column).cast(pl.UInt16, strict=False)


def parse_counts(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer():
        return _not_negative(column.cast(pl.Int64, strict=False))
    if column.dtype.is_float():
        return _not_negative(column.set(column != column.floor(), None).cast(pl.Int64, strict=False))
    text = as_strings(column)
    counts = text.cast(pl.Int64, strict=False)
    if counts.null_count() > text.null_count():
        counts = counts.fill_null(text.to_frame("text").select(_spelt_count(pl.col("text"))).to_series())
    return _not_negative(counts)


def parse_durations(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Duration):
        seconds = column.dt.total_nanoseconds() / 1e9
    elif column.dtype.is_numeric():
        seconds = column.cast(pl.Float64)
    else:
        text = as_strings(column)
        seconds = text.cast(pl.Float64, strict=False)
        if seconds.null_count() > text.null_count():
            spelt = text.filter(seconds.is_null()).drop_nulls().unique()
            values = parse_decimals(spelt).fill_null(_clock_durations(spelt))
            seconds = seconds.fill_null(text.replace_strict(spelt, values, default=None))
    is_finite = seconds.is_finite()
    return _not_negative(seconds if is_finite.all() else seconds.set(~is_finite, None))


def parse_decimals(text: pl.Series) -> pl.Series:
    """Read either decimal mark, with or without thousands marks. 1,550 could be either, so it is null."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    spelt = (
        pl.col("text")
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.replace_all(rf"(\d){_GROUP_MARK}(\d{{3}})", "${1}${2}")
    )
    spelt = spelt.str.replace_all(rf"(\d){_GROUP_MARK}(\d{{3}})", "${1}${2}")  # matches cannot overlap
    plain = (
        pl.when(spelt.str.contains(r"^[1-9]\d{0,2},\d{3}$"))
        .then(None)
        .when(spelt.str.contains(r"^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"))
        .then(spelt.str.replace_all(",", "", literal=True))
        .when(spelt.str.contains(r"^(\d+|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?$"))
        .then(spelt.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .otherwise(spelt)
    )
    return text.to_frame("text").select(plain.cast(pl.Float64, strict=False)).to_series()


def _spelt_count(text: pl.Expr) -> pl.Expr:
    """Whole numbers as spreadsheets show them: 1,200 or 1.200, 52.0, 1.2E+03. But 52.000 could be either."""
    text = text.str.normalize("NFKC").str.strip_chars()
    is_grouped = text.str.contains(rf"^[1-9]\d{{0,2}}(([,.]|{_GROUP_MARK})\d{{3}})+$")
    number = text.str.replace(r"^([\d,]+,\d{3})\.0+$", "${1}").str.replace(r",00?$", "")
    number = number.str.replace_all(r",(\d{3})", "${1}").cast(pl.Float64, strict=False)
    return (
        pl.when(text.str.contains(r"^[1-9]\d{0,2}\.000$"))
        .then(None)
        .when(is_grouped)
        .then(text.str.replace_all(r"\D", "").cast(pl.Int64, strict=False))
        .when(number == number.floor())
        .then(number.cast(pl.Int64, strict=False))
    )


def _clock_durations(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(_CLOCK_DURATION).struct.unnest().cast(pl.Float64, strict=False)
    days, hours, minutes, seconds = parts.get_columns()
    return ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds


def _not_negative(numbers: pl.Series) -> pl.Series:
    lowest = numbers.min()
    return numbers.set(numbers < 0, None) if isinstance(lowest, int | float) and lowest < 0 else numbers
