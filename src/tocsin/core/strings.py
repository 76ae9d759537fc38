"""The one spelling of a column's values as text, for readers and patterns alike."""

import polars as pl


def as_strings(column: pl.Series) -> pl.Series:
    """Any column as text. pandas holds whole numbers as floats once one is missing: they lose their .0."""
    if column.dtype == pl.String:
        return column
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join(",")
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.Series(column.name, [None if value is None else str(value) for value in column], pl.String)
