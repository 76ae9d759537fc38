"""Steps that the flow formats share."""

from collections.abc import Callable

import polars as pl

from tocsin.readers.cleaning import count_rows
from tocsin.readers.context import FAULT, LINE, FileContext
from tocsin.readers.formats.json_lines import Key, parse_objects
from tocsin.readers.formats.lines import Block
from tocsin.readers.formats.typed import TypedParsing
from tocsin.readers.values.codes import parse_protocols
from tocsin.readers.values.quantities import parse_counts
from tocsin.readers.values.text import is_set

ETHERNET_BYTES = 14


def with_numbers(
    table: pl.DataFrame,
    context: FileContext,
    *fields: str,
    parse: Callable[[pl.Series], pl.Series] = parse_counts,
) -> pl.DataFrame:
    """Parse fields that a format has to compute with, and count the values that cannot be read."""
    numbers = [parse(table[field]).alias(field) for field in fields]
    for column in numbers:
        if column.null_count() > table[column.name].null_count():
            is_lost = column.is_null() & is_set(table[column.name])
            if FAULT in table:
                is_lost &= table[FAULT].is_null()
            count_rows(context.report.unreadable, column.name, table.filter(is_lost), example=column.name)
    return table.with_columns(numbers)


def with_protocol_names(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(proto=parse_protocols(table["proto"]))


def skipping(table: pl.DataFrame, reason: pl.Expr) -> pl.DataFrame:
    """Mark the rows that have a `reason` not to be read."""
    return table.with_columns((pl.coalesce(FAULT, reason) if FAULT in table else reason).alias(FAULT))


def without_ethernet_headers(table: pl.DataFrame) -> pl.DataFrame:
    """For tools that count whole frames. Padding and VLAN tags cannot be told from the rest, and stay."""
    return table.with_columns(
        (pl.col(f"{end}_ip_bytes") - ETHERNET_BYTES * pl.col(f"{end}_packets")).clip(0)
        for end in ("src", "dst")
    )


def parse_json(data: bytes, lines: pl.Series, keys: dict[str, Key], typed: TypedParsing) -> pl.DataFrame:
    """Read an object a line, each of which began in the file at one of `lines`."""
    table = parse_objects(Block(data, 0, len(lines)), keys, typed)
    return table.with_columns(lines.gather(table[LINE]).alias(LINE))
