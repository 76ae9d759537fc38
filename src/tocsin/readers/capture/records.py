"""Ended flows to connection records."""

import socket
import struct
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.core.schema import CONNECTIONS, CONTENT, SESSION_COUNTS
from tocsin.readers.capture import layout as on
from tocsin.readers.capture.layout import (
    CLOSED,
    ESTABLISHED,
    INACTIVE,
    PARTIAL,
    RESET,
    Bytes,
    Row,
    Rows,
    wide,
)
from tocsin.readers.values.codes import PROTOCOL_NAMES

SCHEMA = pl.Schema({**CONNECTIONS, **CONTENT})

_STATES = ("S0", "S1", "S2", "S3", "SF", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH")
_S0, _S1, _S2, _S3, _SF, _REJ, _RSTO, _RSTR, _RSTOS0, _RSTRH, _SH, _SHR, _OTH = range(len(_STATES))
_WORDS = {
    "state": pl.Series(_STATES),
    "proto": pl.Series([PROTOCOL_NAMES.get(number, str(number)) for number in range(256)]),
    "service": pl.Series(on.SERVICES, dtype=pl.String),
}
# The rows of the kernel's arrays. Those of the two sides take turns.
_COUNTS = tuple(f"{side}_{name}" for name in ("bytes", "packets", "ip_bytes") for side in ("src", "dst"))
_LARGE = (*_COUNTS, "ts", "duration")
_SMALL = ("src_port", "dst_port", *_WORDS, "wrong_fragments", "urgent_packets")
_TEXTS = ("src", "dst", "history", "uid")
_DIGITS = np.frombuffer(b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", np.uint8)
_COMMA, _DOT, _ZERO, _FLIP, _C, _R, _S = b",.0^CRS"
_PAST_A_SYN = tuple(b"HAFGIQ")


def as_records(flows: Rows, sessions: Mapping[int, Sequence[int] | None]) -> pl.DataFrame:
    """`sessions` holds the SESSION_COUNTS of some of the flows, by serial number. None is unknown."""
    n_flows = len(flows)
    if not n_flows:
        return SCHEMA.to_frame()
    large, small = np.empty((len(_LARGE), n_flows), np.int64), np.empty((len(_SMALL), n_flows), np.uint32)
    texts, ends = np.empty((len(_TEXTS), n_flows * (on.MAX_HISTORY + 1)), np.uint8), np.zeros(4, np.int64)
    has_ipv6 = _tabulate(flows, large, small, texts, ends)

    columns = {name: pl.Series(row) for name, row in zip((*_LARGE, *_SMALL), (*large, *small), strict=True)}
    columns |= {name: _split(text[: end - 1]) for name, text, end in zip(_TEXTS, texts, ends, strict=True)}
    columns |= {name: words.gather(columns[name]) for name, words in _WORDS.items()}
    columns["duration"] = pl.Series(large[-1] / on.SECOND)
    if not large[-1].all():  # Zeek gives no duration or payload for a flow that lasted no time
        is_instant = columns["duration"] == 0
        columns |= {name: columns[name].set(is_instant, None) for name in ("duration", *_COUNTS[:2])}
    columns["history"] = columns["history"].set(columns["history"] == "", None)
    if has_ipv6:
        for name, is_other in (("src", flows["is_reversed"]), ("dst", 1 - flows["is_reversed"])):
            columns[name] = _with_ipv6(columns[name], flows, is_other)
    columns |= _session_columns(flows, sessions)
    nothing = pl.Series([None]).new_from_index(0, n_flows)
    typed = {name: columns.get(name, nothing) for name in SCHEMA}
    return pl.DataFrame(
        {
            name: column if column.dtype == SCHEMA[name] else column.cast(SCHEMA[name])
            for name, column in typed.items()
        }
    )


def _split(text: Bytes) -> pl.Series:
    return pl.Series([text.tobytes().decode("ascii")]).str.split(",").explode()


def _with_ipv6(hosts: pl.Series, flows: Rows, is_other: Bytes) -> pl.Series:
    rows = (hosts == "").arg_true().to_numpy()
    if not len(rows):
        return hosts
    halves = pl.DataFrame(
        {half: np.where(is_other, flows["other"][half], flows["one"][half])[rows] for half in ("high", "low")}
    )
    distinct = halves.unique()
    names = [socket.inet_ntop(socket.AF_INET6, struct.pack(">qq", *row)) for row in distinct.iter_rows()]
    named = halves.join(distinct.with_columns(name=pl.Series(names)), halves.columns, maintain_order="left")
    return hosts.scatter(rows, named["name"])


def _session_columns(flows: Rows, sessions: Mapping[int, Sequence[int] | None]) -> dict[str, pl.Series]:
    if not sessions:
        return dict.fromkeys(SESSION_COUNTS, pl.Series(np.zeros(len(flows), np.uint32)))
    counts = np.zeros((len(SESSION_COUNTS), len(flows)), np.uint32)
    rows = np.flatnonzero(flows["has_session"])
    unknown = []
    for row, serial in zip(rows, flows["serial"][rows].tolist(), strict=True):
        if (known := sessions.get(serial, 0)) is None:
            unknown.append(int(row))
        else:
            counts[:, row] = known
    return {
        name: pl.Series(row).scatter(unknown, None) for name, row in zip(SESSION_COUNTS, counts, strict=True)
    }


@borrowing_step
def _tcp_bytes(side: Row, peer: Row) -> int:
    """By sequence numbers, so that what was sent twice counts once, and what was not captured counts."""
    if side.state == RESET and side.earlier_state == on.SYN_SENT and peer.state == INACTIVE:
        return 0
    return int(max(max(side.last_seq, side.acked_to) - side.first_seq - 1 - side.sent_fin, 0))


@borrowing_step
def _only_tried(flow: Row) -> bool:
    """Whether the originator went from a SYN straight to a reset."""
    first = int(flow.history[0] == _FLIP)
    if flow.history[first] == _S:
        for at in range(first, flow.n_history):
            letter = wide(flow.history[at])
            if letter == _R or letter in _PAST_A_SYN:
                return bool(letter == _R)
    return False


@borrowing_step
def _tcp_state(flow: Row, src: int, dst: int, is_empty: bool) -> int:
    is_src_silent, is_dst_silent = src in (INACTIVE, PARTIAL), dst in (INACTIVE, PARTIAL)
    if dst == RESET:
        if src in (on.SYN_SENT, on.SYN_ACK_SENT) or (src == RESET and is_empty):
            return _REJ
        return _RSTRH if is_src_silent else _RSTR
    if src == RESET:
        return _RSTO if not is_dst_silent else _RSTOS0 if _only_tried(flow) else _OTH
    if src == CLOSED:
        return _SF if dst == CLOSED else _SH if is_dst_silent else _S2
    if dst == CLOSED:
        return _SHR if is_src_silent else _S3
    if src == on.SYN_SENT and dst == INACTIVE:
        return _S0
    return _S1 if src == ESTABLISHED and dst == ESTABLISHED else _OTH


@borrowing_step
def _spell_ipv4(side: Row, text: Bytes, at: int) -> int:
    """Write an IPv4 address, or nothing for any other, and a comma. Give where that ends."""
    if side.high == 0 and side.low >> 32 == on.IPV4_PREFIX >> 32:
        for place in range(4):
            octet = side.low >> 24 - 8 * place & 0xFF
            text[at] = _ZERO + octet // 100
            at += octet >= 100
            text[at] = _ZERO + octet // 10 % 10
            at += octet >= 10
            text[at], text[at + 1] = _ZERO + octet % 10, _DOT
            at += 2
        at -= 1
    text[at] = _COMMA
    return at + 1


@borrowing_step
def _spell_uid(flow: Row, src: Row, dst: Row, text: Bytes, at: int) -> int:
    """A hash of the start and the ends, so that it does not depend on what else the capture holds."""
    ports = wide(src.port) << 24 | wide(dst.port) << 8 | flow.proto
    value = 0
    for part in (flow.first_time, src.high, src.low, dst.high, dst.low, ports, wide(src.syn_seq)):
        value = (value ^ part) * 0x2545F4914F6CDD1D
        value ^= value >> 32 & 0xFFFFFFFF
    rest, base = np.uint64(value), np.uint64(62)
    text[at], text[at + 12] = _C, _COMMA
    for place in range(1, 12):
        text[at + place] = _DIGITS[rest % base]
        rest //= base
    return at + 13


@borrowing_kernel
def _tabulate(
    flows: Rows, large: NDArray[np.int64], small: NDArray[np.uint32], texts: Bytes, ends: NDArray[np.int64]
) -> bool:
    """Fill in the rows _LARGE, _SMALL and _TEXTS. True if an address is left to be spelt."""
    has_ipv6 = False
    for row in range(len(flows)):
        flow = flows[row]
        src, dst = (flow.other, flow.one) if flow.is_reversed else (flow.one, flow.other)
        for turn in range(2):
            side, peer = (dst, src) if turn else (src, dst)
            large[turn, row] = _tcp_bytes(side, peer) if flow.proto == on.TCP else side.n_bytes
            large[2 + turn, row], large[4 + turn, row] = side.n_packets, side.ip_bytes
            small[turn, row] = side.port
            start = ends[turn]
            ends[turn] = _spell_ipv4(side, texts[turn], start)
            has_ipv6 |= ends[turn] == start + 1
        state = _OTH
        if flow.proto == on.TCP:
            state = _tcp_state(flow, src.state, dst.state, large[0, row] + large[1, row] == 0)
        elif flow.proto == on.UDP:
            state = _S0 if dst.n_packets == 0 else _SF if src.n_packets else _SHR
        large[6, row], large[7, row] = flow.first_time, flow.last_time - flow.first_time
        small[2, row], small[3, row], small[4, row] = state, flow.proto, flow.service
        small[5, row], small[6, row] = flow.wrong_fragments, flow.urgent_packets
        for at in range(flow.n_history):
            texts[2, ends[2] + at] = flow.history[at]
        texts[2, ends[2] + flow.n_history] = _COMMA
        ends[2] += flow.n_history + 1
        ends[3] = _spell_uid(flow, src, dst, texts[3], ends[3])
    return has_ipv6
