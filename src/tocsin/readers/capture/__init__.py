"""Packet captures to connection records. See docs/captures.md.

    bytes -> framing -> frames -> layers -> packets -> flows -> ended flows -> records

`reader.CaptureReader` drives these stages. It loads numba, so it is imported only when a capture is read.
"""

import re
from collections.abc import Iterator

import polars as pl

from tocsin.core.errors import InputError
from tocsin.readers.context import LINE, FileContext
from tocsin.readers.problems import DamagedFile
from tocsin.readers.unpacking import ByteStream

BLOCK_BYTES = 1 << 20  # small enough to be in the processor's cache still when it is parsed
CHUNK_ROWS = 60_000

_PCAP = rb"(?:\xd4\xc3|\x4d\x3c|\x34\xcd)\xb2\xa1|\xa1\xb2(?:\xc3\xd4|\x3c\x4d|\xcd\x34)"
_PCAPNG = rb"\n\n\n.{4}(?:\x4d\x3c\x2b\x1a|\x1a\x2b\x3c\x4d)"  # a head has had its CRs turned into LFs


def recognises(head: bytes) -> bool:
    return re.match(_PCAP + b"|" + _PCAPNG, head, re.DOTALL) is not None


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    if context.options.columns:
        raise InputError("a packet capture has no columns to choose with --column")
    n_rows = 0
    for records in _read_records(stream, context):
        context.column_names.update(dict.fromkeys(records.columns))
        yield records.with_columns(pl.int_range(n_rows + 1, n_rows + 1 + records.height).alias(LINE))
        n_rows += records.height


def _read_records(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    from tocsin.readers.capture.reader import CaptureReader

    reader, damage = context.carried.pop("pcap", None) or CaptureReader(), None
    try:
        while block := stream.read(BLOCK_BYTES):
            reader.push(block)
            if reader.n_waiting >= CHUNK_ROWS:
                yield reader.take()
    except DamagedFile as problem:
        damage = problem  # the connections before it are still given
    is_rotated = not damage and reader.goes_on_with(context.next_head())
    yield from [reader.take()] if is_rotated else reader.drain()
    stream.cut_off |= reader.is_within_packet
    context.report.packets = reader.end_file()
    if is_rotated:
        context.carried["pcap"] = reader
    if damage:
        raise damage
