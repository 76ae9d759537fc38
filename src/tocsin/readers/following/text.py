"""Text a batch of whole lines at a time. Each batch is read as a small file, under the log's primer."""

import io
import re

import numpy as np
import polars as pl

from tocsin.readers.context import FAULT, LINE, FileContext
from tocsin.readers.following.content import STEP_BYTES
from tocsin.readers.following.marks import Mark
from tocsin.readers.formats import Format
from tocsin.readers.formats.delimited import MAX_LINES_PER_ROW
from tocsin.readers.formats.lines import MAX_LINE_BYTES, count_byte, with_line_feeds
from tocsin.readers.problems import DamagedFile, IrrelevantFile
from tocsin.readers.unpacking import ByteStream

MAX_LINES = 200_000
N_PRIMER_ROWS = 3
NEED_NO_PRIMER = ("suricata", "ris-live", "bgpdump", "nfdump-json")
MIX_OTHER_RECORDS_IN = ("suricata", "zeek-json")

_DIRECTIVE = re.compile(rb"\n(#(path|unset_field|fields)\W.*)")


def whole_lines(data: bytes, form: str, *, is_last: bool) -> bytes:
    """The start of `data` that can be read now."""
    if len(data) > MAX_LINES and count_byte(data, "\n") > MAX_LINES:
        data, is_last = data[: _end_of_line(data, MAX_LINES)], False
    if is_last:
        return data
    end = data.rfind(b"}" if form == "nfdump-json" else b"\n") + 1
    if not end and len(data) >= STEP_BYTES:
        return data[: data.rfind(b"\r") + 1 or None]
    if form == "csv" and b'"' in data and data.count(b'"', 0, end) % 2:  # a quoted value may hold line feeds
        start = end
        for _ in range(MAX_LINES_PER_ROW):
            start = data.rfind(b"\n", 0, max(0, start - 1)) + 1
            if data.count(b'"', start, end) % 2:
                return data[: start if re.search(rb'(?:^|[,;|\t])"[^"]*$', data[start:end]) else end]
    return data[:end]


def read_lines(batch: bytes, form: Format, mark: Mark, context: FileContext) -> list[pl.DataFrame] | None:
    """Give the batch's raw tables and move the mark's lines on. None while the log has had no row."""
    lines, primer = with_line_feeds(batch), mark.primer.encode("latin-1")
    try:
        tables = _parse(primer + lines, form, mark, context)
    except DamagedFile:
        if max(map(len, lines.split(b"\n"))) < MAX_LINE_BYTES:
            raise
        # One endless line is a row to skip, and no reason to give up a live log.
        lines = b"\n".join(line if len(line) < MAX_LINE_BYTES else b"?" for line in lines.split(b"\n"))
        tables = _parse(primer + lines, form, mark, context)
    n_primer = primer.count(b"\n")
    tables = [table.filter(table[LINE] > n_primer) if n_primer else table for table in tables]
    tables = [table.with_columns(table[LINE] + (mark.n_lines - n_primer)) for table in tables if len(table)]
    if not mark.offset:
        if not tables:
            return None
        mark.first_bytes = _end_of_line(batch, tables[0][LINE][0])
    if form.name == "zeek":
        mark.primer = _latest_directives(primer, lines).decode("latin-1")
        mark.is_closed = re.search(rb"(?:^|\n)#close.*\n?$", lines[-100:]) is not None
    elif not mark.offset and form.name not in NEED_NO_PRIMER:
        mark.primer = _header_and_first_rows(lines, tables[0]).decode("latin-1")
    mark.n_lines += count_byte(lines, "\n")
    return tables


def _parse(text: bytes, form: Format, mark: Mark, context: FileContext) -> list[pl.DataFrame]:
    tables = []
    try:
        for table in form.read(ByteStream(io.BytesIO(text), is_plain_file=True), context):
            tables.append(table)
    except IrrelevantFile:
        # That a few lines hold no connection says nothing of the next ones.
        if not (mark.offset or (tables and form.name in MIX_OTHER_RECORDS_IN)):
            raise
    context.report.notes.clear()  # they would speak of this batch alone
    return tables


def _end_of_line(data: bytes, number: int) -> int:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return int(ends[number - 1]) + 1 if number <= len(ends) else len(data)


def _latest_directives(primer: bytes, lines: bytes) -> bytes:
    if b"#" not in lines:
        return primer
    latest: dict[bytes, bytes] = {}
    for line, name in _DIRECTIVE.findall(b"\n" + primer + lines):
        latest.pop(name, None)
        latest[name] = line + b"\n"
    return b"".join(latest.values())


def _header_and_first_rows(lines: bytes, table: pl.DataFrame) -> bytes:
    """Readers tell a header from a title or a row by the rows under it."""
    n_above = table[LINE][0] - 1
    sound = table.filter(table[FAULT].is_null()) if FAULT in table else table
    numbers = sound[LINE].head(N_PRIMER_ROWS + n_above).to_list()
    split = lines.split(b"\n", max(numbers, default=n_above))
    rows = [split[number - 1] for number in numbers if not split[number - 1].count(b'"') % 2]
    return b"".join(line + b"\n" for line in [*split[:n_above], *rows])
