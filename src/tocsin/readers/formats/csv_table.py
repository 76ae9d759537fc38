"""Tables with a header line, as programs and spreadsheets save them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from tocsin.core.schema import REQUIRED
from tocsin.readers.context import FAULT, LINE, FileContext
from tocsin.readers.formats.delimited import BLANKS, MAX_LINES_PER_ROW, DelimitedParser, split_quoted
from tocsin.readers.formats.lines import Block, count_byte, head_lines, read_blocks
from tocsin.readers.options import ReadOptions
from tocsin.readers.roles import match_roles
from tocsin.readers.unpacking import ByteStream

SEPARATORS = (",", "\t", ";", "|", BLANKS)
MAX_TITLE_LINES = 50


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]


def recognises(head: bytes) -> bool:
    return b"\x00" not in head[:1024].lstrip().partition(b"\n")[0]


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    header = _find_header(head_lines(stream, MAX_TITLE_LINES + 1), context.options)
    roles = context.find_roles(header.names)
    parser = DelimitedParser(header.names, roles, header.separator, context.options, quoted=True)
    for block in _keep_quoted_lines_together(_after_line(read_blocks(stream), header.line)):
        table = _data_rows(parser.parse(block), header.names[roles["src"]])
        if header.separator == ";" and table.schema.get("duration") == pl.String:
            # Spreadsheets turn to semicolons where the comma is the decimal mark, which settles 1,550.
            table = table.with_columns(pl.col("duration").str.replace(r"^(\d+),(\d+)$", "${1}.${2}"))
        yield table


def _find_header(lines: list[str], options: ReadOptions) -> _Header:
    """The first line that names the required roles or, for the error message, the likeliest line."""
    best, best_merit = _Header(1, ",", []), (0, False, 0)
    for number, line in enumerate(lines, start=1):
        for separator in SEPARATORS:
            names = _words(line.lstrip("#")) if separator == BLANKS else split_quoted([line], separator)[0]
            # A sentence may hold the words time, source and target too, but it has no rows under it.
            if separator == BLANKS and not _has_row(lines[number : number + 2], len(names)):
                continue
            roles = match_roles(names, options)
            if all(role in roles for role in REQUIRED):
                return _Header(number, separator, names)
            merit = (len(roles) if len(roles) > 1 else 0, separator != BLANKS and len(names) > 1, len(names))
            if merit > best_merit:
                best, best_merit = _Header(number, separator, names), merit
    return best


def _has_row(lines: list[str], n_fields: int) -> bool:
    return any(len(_words(line)) == n_fields and re.search(r"\d", line) for line in lines)


def _words(line: str) -> list[str]:
    return split_quoted([" ".join(line.split())], BLANKS)[0]


def _after_line(blocks: Iterable[Block], line: int) -> Iterator[Block]:
    for block in blocks:
        while block.n_lines and block.first_line <= line:
            _, block = block.split_at(block.data.index(b"\n") + 1)
        if block.n_lines:
            yield block


def _keep_quoted_lines_together(blocks: Iterable[Block]) -> Iterator[Block]:
    """Where a block ends inside quotes, move its last row to the next block."""
    unfinished: Block | None = None
    for block in blocks:
        if unfinished:
            block, unfinished = unfinished + block, None
        if b'"' in block.data and count_byte(block.data, '"') % 2:
            start = len(block.data)
            for _ in range(min(block.n_lines, MAX_LINES_PER_ROW)):
                start = block.data.rfind(b"\n", 0, start - 1) + 1
                if block.data.count(b'"', start) % 2:
                    block, unfinished = block.split_at(start)
                    break
        if block.n_lines:
            yield block
    if unfinished:
        yield unfinished


def _data_rows(table: pl.DataFrame, src_name: str) -> pl.DataFrame:
    """Leave out empty rows and repeats of the header: they are layout, not records."""
    is_header = table["src"].eq_missing(src_name)
    if not table["src"].has_nulls() and not is_header.any():
        return table
    is_empty = pl.all_horizontal(pl.exclude(LINE, FAULT).cast(pl.String).fill_null("") == "")
    if FAULT in table:
        is_empty &= pl.col(FAULT).is_null()
    return table.filter(~is_empty & ~is_header)
