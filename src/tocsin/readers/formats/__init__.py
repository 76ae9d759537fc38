"""The formats, and how each is told from a file's first bytes. A new format is a module and a row here."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from tocsin.core.errors import InputError
from tocsin.readers import capture
from tocsin.readers.context import FileContext
from tocsin.readers.formats import access_log, csv_table, darpa, json_lines, kdd, parquet, system_calls, zeek
from tocsin.readers.formats.flows import argus, aws_vpc, flowmeter, nfdump, suricata
from tocsin.readers.problems import ForeignFile
from tocsin.readers.unpacking import ByteStream


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[bytes], object]
    read: Callable[[ByteStream, FileContext], Iterator[pl.DataFrame]]


# The first that recognises a file reads it.
FORMATS = (
    Format("pcap", capture.recognises, capture.read),
    Format("parquet", parquet.recognises, parquet.read),
    Format("zeek", zeek.recognises, zeek.read),
    Format("zeek-json", json_lines.recognises_zeek, json_lines.read_zeek),
    Format("suricata", suricata.recognises, suricata.read),
    Format("nfdump-json", nfdump.recognises_json, nfdump.read_json),
    Format("jsonl", json_lines.recognises, json_lines.read),
    Format("nfdump", nfdump.CSV.recognises, nfdump.read_csv),
    Format("argus", argus.LAYOUT.recognises, argus.read),
    Format("aws-vpc", aws_vpc.recognises, aws_vpc.read),
    Format("cicflowmeter", flowmeter.recognises, flowmeter.read),
    Format("darpa", darpa.recognises, darpa.read),
    Format("strace", system_calls.recognises_strace, system_calls.read_strace),
    Format("access-log", access_log.recognises, access_log.read),
    Format("call-trace", system_calls.recognises_trace, system_calls.read_trace),
    Format("call-pairs", system_calls.recognises_pairs, system_calls.read_pairs),
    Format("kdd", kdd.recognises, kdd.read),
    Format("csv", csv_table.recognises, csv_table.read),
)

# What is not read, by how it starts: what it is, and what to do.
FOREIGN = {
    rb"\xff\xfe|\xfe\xff": ("UTF-16 text", "Save it as UTF-8."),
    rb"\xd0\xcf\x11\xe0": ("a spreadsheet or other office document", "Save it as CSV."),
    rb'\s*\[\s*\{\s*"': ("a JSON array", "Write one object a line: jq -c '.[]'."),
    rb'\s*\{\s*\n\s*"': ("JSON spread over many lines", "Write one object a line: jq -c ."),
    rb"[0-9]+\.[0-9]{6}\t\w{10,20}\t[0-9a-f.:]+\t[0-9]+\t": (
        "Zeek rows without a header",
        "Keep the #fields line, as zeek-cut -c does.",
    ),
}


def format_named(name: str) -> Format:
    for candidate in FORMATS:
        if candidate.name == name:
            return candidate
    choices = ", ".join(candidate.name for candidate in FORMATS)
    raise InputError(f"--input-format {name!r} is not known. The formats are {choices}.")


def recognise_format(head: bytes) -> Format:
    for start, (what, advice) in FOREIGN.items():
        if re.match(start, head, re.DOTALL) and not nfdump.recognises_json(head):
            raise ForeignFile(what, advice)
    for candidate in FORMATS:
        if candidate.recognises(head):
            return candidate
    raise ForeignFile("binary data of an unknown kind")
