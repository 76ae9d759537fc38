"""Text columns: what counts as unset, and work that is done once per distinct value."""

from collections.abc import Callable, Iterable

import polars as pl

from tocsin.core.strings import as_strings

# How Zeek, spreadsheets, R, pandas and databases write "no value".
UNSET = ("", "-", "(empty)", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "<NA>", r"\N")
_LONGEST_UNSET = max(map(len, UNSET))


def is_set(column: pl.Series) -> pl.Series:
    return ~as_strings(column).str.strip_chars().is_in(UNSET).fill_null(True)


def map_distinct(
    text: pl.Series, convert: Callable[[str], str | None], among: Iterable[str | None] | None = None
) -> pl.Series:
    """Apply `convert` once to each distinct value, or only to those `among`."""
    values = text.unique().to_list() if among is None else among
    changes = {value: new for value in values if value is not None and (new := convert(value)) != value}
    return text.replace(changes) if changes else text


def plain_word(value: str) -> str | None:
    value = value.strip()
    return None if value in UNSET else value


def parse_words(column: pl.Series) -> pl.Series:
    return map_distinct(as_strings(column), plain_word)


def parse_identifiers(column: pl.Series) -> pl.Series:
    """As `parse_words`, for a column whose values are nearly all distinct."""
    text = as_strings(column)
    is_short = text.str.len_bytes() <= _LONGEST_UNSET
    return text.set(~is_set(text), None) if is_short.any() else text
