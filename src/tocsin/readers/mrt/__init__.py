"""MRT archives of BGP (RFC 6396) to routing updates. See docs/formats.md.

    bytes -> parsing -> routes and rows, as places in the bytes -> spelling -> records

`reader.MrtReader` drives these stages. It loads numba, so it is imported only when an archive is read.
"""

import re
from collections.abc import Iterator

import polars as pl

from tocsin.readers.context import FileContext
from tocsin.readers.unpacking import ByteStream

BLOCK_BYTES = 4 << 20

# A time, a type, a subtype and a length's first byte. A head has had its CRs and CRLFs turned into LFs.
_HEADER = rb"(?:.{4}|(?=.{0,2}\n).{3})\x00[\x05\x0c\n\x10\x11]\x00[\x00-\x0c]\x00"


def recognises(head: bytes) -> bool:
    return re.match(_HEADER, head, re.DOTALL) is not None


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    context.expect_updates()
    context.has_clean_values = True
    from tocsin.readers.mrt.reader import MrtReader

    reader = MrtReader(context.report)
    while block := stream.read(BLOCK_BYTES):
        yield reader.feed(block)
        reader.check_next_length()
    stream.cut_off |= reader.is_within_record
    context.report.notes.append(reader.describe())
