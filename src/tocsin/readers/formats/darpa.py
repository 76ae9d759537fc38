"""Session lists of the DARPA intrusion detection evaluations: a line per session, with no header."""

import re
from collections.abc import Iterator

import polars as pl

from tocsin.readers.context import FileContext
from tocsin.readers.formats.delimited import BLANKS, DelimitedParser
from tocsin.readers.formats.lines import read_blocks
from tocsin.readers.unpacking import ByteStream
from tocsin.readers.values.times import parse_by_pattern

FIELDS = ("id", "date", "time", "duration", "service", "src_port", "dst_port", "src", "dst", "score", "label")
TIME_PATTERN = "%m/%d/%Y %H:%M:%S"
PROTOCOLS = {"u": "udp", "i": "icmp"}

# As Zeek has them: the type, then the code or, for a request or reply, the type of its counterpart.
ICMP_PORTS = {"eco": (8, 0), "ecr": (0, 8), "urn": (3, 0), "urh": (3, 1), "urp": (3, 3), "red": (5, None)}


def recognises(head: bytes) -> bool:
    session = rb"(?m)^[ \t]*\d+[ \t]+\d\d/\d\d/\d{4}([ \t]+\d+:\d\d:\d\d){2}([ \t]+\S+){7}\s*$"
    return re.search(session, head[:1024]) is not None


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    roles = context.find_roles(FIELDS)
    # The protocol comes from the service, even where the service itself is ignored.
    positions = {**roles, "session_kind": FIELDS.index("service")}
    parser = DelimitedParser(FIELDS, positions, BLANKS, context.options)
    for block in read_blocks(stream):
        table = _interpret_service(parser.parse(block))
        if "date" in roles:
            text = table["date"] + " " + table["ts"].cast(pl.String)
            table = table.drop("date").with_columns(ts=parse_by_pattern(text, TIME_PATTERN))
        yield table


def _interpret_service(table: pl.DataFrame) -> pl.DataFrame:
    """Take apart names such as domain/u and eco/i."""
    parts = pl.col("session_kind").str.split_exact("/", 1)
    name, suffix = parts.struct[0], parts.struct[1].str.head(1)
    derived = {"proto": suffix.replace_strict(PROTOCOLS, default="tcp")}
    if "service" in table:
        derived["service"] = name
    for side, role in enumerate(("src_port", "dst_port")):
        if role in table:
            known = {icmp_name: ports[side] for icmp_name, ports in ICMP_PORTS.items()}
            icmp_port = pl.when(suffix == "i").then(name.replace_strict(known, default=None))
            derived[role] = pl.coalesce(role, icmp_port.cast(table[role].dtype))
    return table.with_columns(**derived).drop("session_kind")
