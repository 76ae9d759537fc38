"""The messages of RIPE's RIS Live, a JSON object a line, with or without their envelope."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from tocsin.core.words import counted
from tocsin.readers.context import FAULT, LINE, FileContext
from tocsin.readers.formats.json_lines import json_object, value_as_text
from tocsin.readers.formats.lines import read_blocks
from tocsin.readers.unpacking import ByteStream

Row = tuple[str | None, ...]

_ROLES = ("ts", "peer", "peer_as", "kind", "prefix", "as_path")
_SCHEMA = pl.Schema({**dict.fromkeys((*_ROLES, FAULT), pl.String()), LINE: pl.Int64()})
_WITHOUT_ROUTES = (
    *("KEEPALIVE", "OPEN", "NOTIFICATION"),
    *("ris_error", "ris_subscribe_ok", "ris_rrc_list", "pong"),
)
_FIRST_LINES = rb'(?:.*\n)?\s*\{(?:.*"type": *"ris_[a-z_]+"|(?=.*"peer_asn").*"host": *"rrc)'


def recognises(head: bytes) -> bool:
    return re.match(_FIRST_LINES, head) is not None


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    context.expect_updates()
    n_without_routes = 0
    for block in read_blocks(stream):
        rows: list[tuple[Any, ...]] = []
        for number, line in enumerate(block.lines(), start=block.first_line):
            if line.strip():
                found = _rows(line)
                rows += [(*row, number) for row in found]
                n_without_routes += not found
        yield pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    if n_without_routes:
        context.report.notes.append(f"{counted(n_without_routes, 'message')} with no routes")


def _rows(line: str) -> list[Row]:
    message = json_object(line)
    if message is None:
        return [_faulty("with broken JSON")]
    try:
        return _message_rows(message["data"] if message["type"] == "ris_message" else message)
    except (KeyError, TypeError):
        return [_faulty("not laid out as RIS Live's")]


def _faulty(fault: str) -> Row:
    return (*[None] * len(_ROLES), fault)


def _message_rows(message: dict[str, Any]) -> list[Row]:
    if message["type"] in _WITHOUT_ROUTES:
        return []
    shared = [value_as_text(message[key]) for key in ("timestamp", "peer", "peer_asn")]
    if message["type"] in ("RIS_PEER_STATE", "STATE"):
        return [(*shared, "state", None, None, None)]
    if message["type"] != "UPDATE":
        return [_faulty("of other types")]
    rows: list[Row] = [
        (*shared, "withdraw", value_as_text(prefix), None, None)
        for prefix in _listed(message.get("withdrawals", []))
    ]
    for announcement in _listed(message.get("announcements", [])):
        path = " ".join(map(_segment, _listed(message["path"])))
        prefixes = _listed(announcement["prefixes"])
        rows += [(*shared, "announce", value_as_text(prefix), path, None) for prefix in prefixes]
    return list(dict.fromkeys(rows))  # a route with a second, link-local next hop is listed under each


def _listed(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError
    return value


def _segment(hop: object) -> str:
    """A list within the path is an AS set."""
    return "{" + ",".join(map(_as_number, hop)) + "}" if isinstance(hop, list) else _as_number(hop)


def _as_number(hop: object) -> str:
    """Other tools may have turned it into a text or a float. Anything else makes the path unusable."""
    return ascii(hop).strip("'").removesuffix(".0")
