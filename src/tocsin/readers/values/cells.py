"""A table's column as numbers, if that is what its cells are, and else as text."""

import polars as pl

from tocsin.core.errors import InputError
from tocsin.core.strings import as_strings
from tocsin.readers.values.quantities import parse_decimals
from tocsin.readers.values.text import UNSET

BLANK_CELLS = (*UNSET, "?")  # the question mark is the UCI collection's
LEAST_SHARE = 0.95  # of a column's values must be numbers, or times, for it to hold such

_COMMA_EITHER_WAY = r"^-?[1-9]\d{0,2},\d{3}$"
_POINTS_IN_THOUSANDS = r"^-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"


def parse_cells(column: pl.Series, between_semicolons: bool) -> pl.Series:
    """Spreadsheets turn to semicolons where the comma is the decimal mark."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).fill_nan(None)
    text = as_strings(column)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and not between_semicolons:
        return numbers.fill_nan(None)
    # The rest goes by distinct value, of which a column of text has few.
    distinct, counts = text.drop_nulls().rename("text").value_counts()
    values = distinct.str.normalize("NFKC").str.strip_chars()
    values = values.set(values.is_in(BLANK_CELLS), None)
    plain = _without_ornament(values).str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
    plain, is_ambiguous = _between_semicolons(plain) if between_semicolons else _between_commas(plain)
    numbers = parse_decimals(plain).fill_nan(None)
    n_set, n_numeric = (
        int(counts.filter(rows).sum())
        for rows in (values.is_not_null(), numbers.is_not_null() | is_ambiguous)
    )
    if n_numeric < LEAST_SHARE * n_set:
        return text.replace_strict(distinct, values, default=None, return_dtype=pl.String)
    if is_ambiguous.any():
        raise InputError(
            f"column {column.name!r} holds numbers such as {values.filter(is_ambiguous).min()!r}, whose mark "
            "could be for decimals or thousands. Save it with commas between fields, and no thousands marks."
        )
    return text.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64)


def _without_ornament(values: pl.Series) -> pl.Series:
    return (
        values.str.replace(r"^(-?) ?\p{Sc} ?| ?[\p{Sc}%]$", "${1}")
        .str.replace("\u2212", "-", literal=True)
        .str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-${1}${2}")
    )


def _between_commas(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Settle 1,550 by a number beside it, such as 0,5 or 2,000.5. Give the values, and which stay open."""
    if values.str.contains(r"^-?(\d+,(\d{1,2}|\d{4,})|0,\d+)$").any():
        values = _with_decimal_point(values)
    elif values.str.contains(r"\d,\d{3}[,.]\d").any():
        values = values.str.replace_all(",", "", literal=True)
    return values, values.str.contains(_COMMA_EITHER_WAY)


def _between_semicolons(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    has_point = values.str.contains(".", literal=True)
    could_group = values.str.contains(_POINTS_IN_THOUSANDS)
    if (has_point == could_group).all():
        if values.str.contains(r",|\..*\.").any():
            values = values.str.replace_all(".", "", literal=True)
        elif not has_point.all():  # three decimals throughout would be a number format
            return values, could_group
    return _with_decimal_point(values), could_group & False


def _with_decimal_point(values: pl.Series) -> pl.Series:
    return values.str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}")
