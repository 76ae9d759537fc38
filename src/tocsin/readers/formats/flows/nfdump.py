"""nfdump's CSV and JSON, from 1.6 on: one-way flows whose bytes are those of IP packets."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from tocsin.readers.context import END, FLAGS, FileContext
from tocsin.readers.formats.flows.fields import parse_json, with_numbers, with_protocol_names
from tocsin.readers.formats.flows.layout import Layout
from tocsin.readers.formats.json_lines import Key
from tocsin.readers.formats.lines import read_blocks
from tocsin.readers.formats.typed import TypedParsing
from tocsin.readers.problems import IrrelevantFile
from tocsin.readers.unpacking import ByteStream
from tocsin.readers.values.transport import flags_from_letters, with_icmp_ports

CSV = Layout(
    {
        "ts": "ts firstSeen",
        END: "te lastSeen",
        "duration": "td duration",
        "src": "sa srcAddr",
        "dst": "da dstAddr",
        "src_port": "sp srcPort",
        "dst_port": "dp dstPort",
        "proto": "pr proto",
        FLAGS: "flg flags",
        "src_packets": "ipkt inPackets packets",
        "src_ip_bytes": "ibyt inBytes bytes",
        "dst_packets": "opkt outPackets",
        "dst_ip_bytes": "obyt outBytes",
        "icmp_type": "icmpType",
        "icmp_code": "icmpCode",
        "label": "label",
    },
    marks=("sa da ipkt", "sa da ibyt", "firstSeen srcAddr dstAddr"),
    advice="Export them with nfdump -o csv.",
)
JSON = Layout(
    {
        "ts": "first",
        "old_ts": "t_first",
        END: "last",
        "old_end": "t_last",
        "src": "src4_addr",
        "src6": "src6_addr",
        "dst": "dst4_addr",
        "dst6": "dst6_addr",
        "src_packets": "in_packets",
        "src_ip_bytes": "in_bytes",
        "dst_packets": "out_packets",
        "dst_ip_bytes": "out_bytes",
        **{name: name for name in ("src_port", "dst_port", "proto", "icmp_type", "icmp_code", FLAGS)},
    },
    marks=(),
    advice="Export them with nfdump -o json.",
)

_BETWEEN_RECORDS = re.compile(rb"\}[\s,\[\]]*(?=\{)")
_SUMMARY = re.compile(rb"Summary(?:: total.*|\W*\n\W*flows\b.*\n.*)\n")
_MAX_RECORD_BYTES = 1 << 20


def recognises_json(head: bytes) -> bool:
    first = re.match(rb"\s*\[?\s*\{[^{}]*", head[:8192])
    return first is not None and all(
        re.search(key, first[0]) for key in (rb'"(t_)?first"', rb'"src[46]_addr"')
    )


def read_csv(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    context.is_one_way = True
    if re.fullmatch(rb".*\nNo matching flows\s*(?:Summary.*\n.*\n.*\s*)?", stream.head):
        raise IrrelevantFile("nfdump's output without flows")
    for table in CSV.read(stream, context, footer=_SUMMARY):
        yield _as_flows(table, context)


def read_json(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    context.is_one_way = True
    names = [*JSON.fields.values(), *context.options.columns.values()]
    keys: dict[str, Key] = {field: names[at] for field, at in JSON.positions(names, context).items()}
    typed = TypedParsing(keys.keys() - {"ts"}, context.options)
    for data, lines in _a_record_a_line(stream):
        table = JSON.complete(parse_json(data, lines, keys, typed)).with_columns(
            pl.coalesce("ts", "old_ts"),
            pl.coalesce(END, "old_end"),
            pl.coalesce("src", "src6"),
            pl.coalesce("dst", "dst6"),
        )
        yield _as_flows(table, context)


def _a_record_a_line(stream: ByteStream) -> Iterator[tuple[bytes, pl.Series]]:
    """nfdump spreads each record over many lines of one array, which may be too large to parse whole."""

    line, rest = 1, b""
    for block in read_blocks(stream):
        data = rest + block.data
        ends = [found.end() for found in _BETWEEN_RECORDS.finditer(data)]
        if len(data) - max(ends, default=0) > _MAX_RECORD_BYTES:
            ends.append(len(data))
        yield from _flattened(data, ends, line)
        rest = data[max(ends, default=0) :]
        line = block.first_line + block.n_lines - rest.count(b"\n")
    yield from _flattened(rest, [len(rest)], line)


def _flattened(data: bytes, ends: list[int], first_line: int) -> Iterator[tuple[bytes, pl.Series]]:
    starts = [max(0, data.find(b"{")), *ends][: len(ends)]
    flat = data.replace(b"\n", b" ")
    records = [flat[start:end].rstrip(b"[], \t") for start, end in zip(starts, ends, strict=True)]
    if any(records):
        line_ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        yield b"\n".join(records) + b"\n", pl.Series(first_line + np.searchsorted(line_ends, starts))


def _as_flows(table: pl.DataFrame, context: FileContext) -> pl.DataFrame:
    table = with_protocol_names(table)
    # An ICMP flow's target port is 256 * type + code, or type.code.
    if table["dst_port"].dtype == pl.String:
        parts = pl.col("dst_port").str.extract_groups(r"^(\d{1,3})\.(\d{1,3})$").struct
        packed = parts[0].cast(pl.Int64, strict=False) * 256 + parts[1].cast(pl.Int64, strict=False)
        from_dotted = pl.when(pl.col("proto") == "icmp").then(packed.cast(pl.String))
        table = table.with_columns(dst_port=pl.coalesce(from_dotted, "dst_port"))
    table = with_numbers(table, context, "src_port", "dst_port", "icmp_type", "icmp_code")
    port = pl.col("dst_port")
    table = with_icmp_ports(
        table, pl.coalesce("icmp_type", port // 256), pl.coalesce("icmp_code", port % 256)
    )
    # Some exporters record no flags. Old versions print those with ECN's bits in hexadecimal.
    text = pl.col(FLAGS)
    in_hex = text.str.extract(r"^0x(\w\w)$").str.to_integer(base=16, strict=False)
    return table.with_columns(pl.coalesce(in_hex, flags_from_letters(text)).replace(0, None).alias(FLAGS))
