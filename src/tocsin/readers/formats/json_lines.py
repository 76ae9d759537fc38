"""A JSON object a line: Zeek's JSON logs, and any other with flat keys."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from tocsin.core.schema import CONNECTIONS
from tocsin.readers.context import FAULT, LINE, FileContext, other_zeek_log
from tocsin.readers.formats.lines import Block, as_text, read_blocks
from tocsin.readers.formats.typed import TypedParsing
from tocsin.readers.formats.zeek import is_conn_path
from tocsin.readers.problems import DamagedFile, ForeignFile
from tocsin.readers.roles import ZEEK_NAMES
from tocsin.readers.unpacking import ByteStream

LOG_PATH = "_path"  # names the log, where several share a stream

# Zeek leaves unset fields out, so any of these may first appear deep in a log.
ZEEK_KEYS = [*(ZEEK_NAMES.get(role, role) for role in CONNECTIONS), "ip_proto"]

# Zeek logs that only their name tells from a table of connections.
LOOK_ALIKES = ("notice", "notice_alarm", "signatures", "traceroute", "conn_long")


def recognises(head: bytes) -> bool:
    """The first line may be torn, as after `tail -c`."""
    return re.match(rb'(?:.*\n)?\s*\{\s*"', head) is not None


def recognises_zeek(head: bytes) -> bool:
    return recognises(head) and re.search(rb'"(?:id[._]orig_h|_path)"', head) is not None


def read_zeek(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    first = _objects(as_text(stream.head).split("\n", 200)[:200])
    keys = _keys(first)
    paths = {str(record[LOG_PATH]) for record in first if LOG_PATH in record}
    # A stream of many logs may reach its first connection late.
    is_stream = bool(paths) and (context.named or len(paths) > 1 or any(map(is_conn_path, paths)))
    if paths and not is_stream:
        raise other_zeek_log(paths.pop())
    if not is_stream:
        _check_first_keys(keys, context)
    if not paths or "id_orig_h" not in keys:
        keys += [key for key in ZEEK_KEYS if key not in keys]
    else:
        keys += [key.replace(".", "_") for key in ZEEK_KEYS if key.replace(".", "_") not in keys]
    columns = {role: keys[at] for role, at in context.find_roles(keys, known_conn=True).items()}
    # With no _path, conn_state marks the connections among other logs' records: Zeek always writes it.
    marker = LOG_PATH if paths else "conn_state" if "conn_state" in _keys(first) else None
    if marker and not (context.insisted_on and marker == LOG_PATH and not any(map(is_conn_path, paths))):
        columns["marker"] = marker
    typed = TypedParsing(_single_roles(columns), context.options)
    met_conn = False
    for block in read_blocks(stream):
        table = _parse(block, columns, typed)
        if "marker" in table:
            table = _mark_other_logs(table, by_path=marker == LOG_PATH)
        met_conn = met_conn or FAULT not in table or table[FAULT].has_nulls()
        yield table
    if len(paths) == 1 and not met_conn and not is_conn_path(path := paths.pop()):
        raise other_zeek_log(path)


def read(stream: ByteStream, context: FileContext) -> Iterator[pl.DataFrame]:
    keys = _keys(_objects(as_text(stream.head).split("\n")))
    _check_first_keys(keys, context)
    for block in read_blocks(stream):
        keys = list(dict.fromkeys([*keys, *_block_keys(block)]))
        columns = {role: keys[at] for role, at in context.find_roles(keys).items()}
        yield _parse(block, columns, TypedParsing(_single_roles(columns), context.options))


def _check_first_keys(keys: list[str], context: FileContext) -> None:
    """Refuse a file that is not one of connections, as the Zeek log that it is if it looks like one."""
    if not keys:
        raise DamagedFile("no whole JSON object in its first lines")
    log_name = context.log_name if "ts" in keys and not context.insisted_on else None
    if log_name in LOOK_ALIKES:
        raise other_zeek_log(log_name)
    try:
        context.find_roles(keys)
    except ForeignFile:
        if log_name in (None, "conn"):
            raise
        raise other_zeek_log(log_name) from None


def _single_roles(columns: Mapping[str, str]) -> list[str]:
    keys = list(columns.values())
    return [role for role, key in columns.items() if keys.count(key) == 1]


def _parse(block: Block, columns: Mapping[str, str], typed: TypedParsing) -> pl.DataFrame:
    def read_with(types: Mapping[str, pl.DataType]) -> pl.DataFrame:
        schema = {key: types.get(role, pl.String()) for role, key in columns.items()}
        return pl.read_ndjson(block.data, schema=schema)

    values = typed.parse(read_with)
    if values is not None and values.height == block.n_lines:
        return pl.DataFrame(
            [*(values[key].alias(role) for role, key in columns.items()), block.line_numbers()]
        )
    rows: list[list[Any]] = []
    for number, line in enumerate(block.lines(), start=block.first_line):
        if line.strip():
            record = _object(line)
            fields = [_as_text((record or {}).get(key)) for key in columns.values()]
            rows.append([*fields, number, "with broken JSON" if record is None else None])
    schema = {**dict.fromkeys(columns, pl.String), LINE: pl.Int64, FAULT: pl.String}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _mark_other_logs(table: pl.DataFrame, *, by_path: bool) -> pl.DataFrame:
    marker = table["marker"]
    if by_path:
        others = [path for path in marker.drop_nulls().unique() if not is_conn_path(path)]
        is_other = marker.is_in(others).fill_null(False)
    else:
        is_other = marker.is_null()
    table = table.drop("marker")
    if not is_other.any():
        return table
    fault = pl.when(is_other).then(pl.lit("of other Zeek logs"))
    return table.with_columns((pl.coalesce(FAULT, fault) if FAULT in table else fault).alias(FAULT))


def _block_keys(block: Block) -> list[str]:
    with suppress(pl.exceptions.PolarsError):
        return pl.scan_ndjson(block.data, infer_schema_length=None).collect_schema().names()
    return _keys(_objects(block.lines()))


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _objects(lines: Iterable[str]) -> list[dict[str, Any]]:
    return [record for record in map(_object, lines) if record is not None]


def _keys(records: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _as_text(value: object) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can spell half a surrogate pair
    return None if value is None else json.dumps(value)
