"""Spans of bytes to text. Most addresses, prefixes and paths repeat, so each is spelt once and gathered."""

import socket
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.readers.mrt.layout import (
    AS_SEQUENCE,
    AS_SET,
    CONFED_SEQUENCE,
    IPV6,
    Bytes,
    Numbers,
    Rows,
)
from tocsin.readers.values.hosts import canonical_host
from tocsin.readers.values.routes import spell_prefix

Indices = NDArray[np.uint32]

_MAX_SLOT_BITS = 18
_MIXER = 0x2545F4914F6CDD1D
_END, _SPACE, _DOT, _SLASH, _ZERO = b"\n ./0"
# By segment type: what opens it, parts its numbers and closes it.
_MARKS = np.frombuffer(b"\0\0\0{,}\0 \0( )[,]", np.uint8).reshape(5, 3)
_NO_ORIGIN = -1


def spell_peers(data: Bytes, spans: Rows) -> tuple[pl.Series, Indices]:
    """Give the distinct texts, and the index of each span's. So do the two functions below."""
    firsts, indices = _distinct(data, spans)
    packed = (data[at : at + size].tobytes() for at, size, _ in spans[firsts].tolist())
    names = (socket.inet_ntop(socket.AF_INET if len(one) == 4 else socket.AF_INET6, one) for one in packed)
    return _series(map(canonical_host, names)), indices


def spell_prefixes(data: Bytes, spans: Rows) -> tuple[pl.Series, Indices]:
    firsts, indices = _distinct(data, spans)
    spans = spans.take(firsts)
    text = np.empty(len(spans) * len("255.255.255.255/32\n"), np.uint8)
    prefixes = _lines(text[: _spell_ipv4(data, spans, text)])
    if len(of_ipv6 := np.flatnonzero(spans["form"] >= IPV6)):
        spelt = (
            spell_prefix(data[at : at + size].tobytes().ljust(16, b"\0"), form - IPV6)
            for at, size, form in spans[of_ipv6].tolist()
        )
        prefixes = prefixes.scatter(of_ipv6, _series(spelt))
    return prefixes, indices


def spell_paths(data: Bytes, spans: Rows, routes: Rows) -> tuple[pl.Series, pl.Series, Indices]:
    """The paths' origins come second."""
    keys = spans.copy()
    with_as4 = np.flatnonzero(routes["as4_size"])
    keys["form"][with_as4] = -1 - with_as4  # AS_PATH alone does not tell these apart
    firsts, indices = _distinct(data, keys)
    spans, routes = spans.take(firsts), routes.take(firsts)
    # At most six characters for two bytes, and a line's end.
    text = np.empty(3 * int(spans["size"].sum() + routes["as4_size"].sum()) + len(spans), np.uint8)
    numbers = np.empty(len(spans), np.int64)
    paths = _lines(text[: _spell_paths(data, spans, routes, text, numbers)])
    return paths, pl.Series(numbers).cast(pl.UInt32, strict=False), indices


def _series(texts: Iterable[str | None]) -> pl.Series:
    return pl.Series(list(texts), dtype=pl.String)


def _lines(text: Bytes) -> pl.Series:
    return pl.Series([text[:-1].tobytes().decode("ascii")]).str.split("\n").explode()


def _distinct(data: Bytes, spans: Rows) -> tuple[Indices, Indices]:
    slots = np.zeros(1 << min(len(spans).bit_length() + 1, _MAX_SLOT_BITS), np.uint32)
    firsts, indices = np.empty(len(spans), np.uint32), np.empty(len(spans), np.uint32)
    return firsts[: _number_spans(data, spans, slots, firsts, indices)], indices


@borrowing_step
def _u8(data: Bytes, at: int) -> int:
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@borrowing_kernel
def _number_spans(data: Bytes, spans: Rows, slots: Indices, firsts: Indices, indices: Indices) -> int:
    """A slot remembers only its latest span. A clash costs a second spelling, so no input can be slow."""
    n_distinct = 0
    for row in range(len(spans)):
        span = spans[row]
        mixed = span.form * _MIXER
        for offset in range(span.size):
            mixed = (mixed ^ _u8(data, span.at + offset)) * _MIXER
        slot = mixed >> 40 & len(slots) - 1
        is_known = slots[slot] > 0
        if is_known:
            known = spans[firsts[slots[slot] - 1]]
            is_known, offset = known.size == span.size and known.form == span.form, 0
            while is_known and offset < span.size:
                is_known = _u8(data, known.at + offset) == _u8(data, span.at + offset)
                offset += 1
        if not is_known:
            firsts[n_distinct] = row
            n_distinct += 1
            slots[slot] = n_distinct
        indices[row] = slots[slot] - 1
    return n_distinct


@borrowing_step
def _put(text: Bytes, end: int, character: int) -> int:
    text[np.uint64(end)] = character
    return end + 1


@borrowing_step
def _put_number(text: Bytes, end: int, number: int) -> int:
    power = 1
    while power == 1 or power <= number:
        power, end = power * 10, end + 1
    at = end
    while at == end or number:
        at -= 1
        _put(text, at, _ZERO + number % 10)
        number //= 10
    return end


@borrowing_kernel
def _spell_ipv4(data: Bytes, spans: Rows, text: Bytes) -> int:
    """A line for each prefix, without the bits past its length. Those of IPv6 stay empty."""
    end = 0
    for row in range(len(spans)):
        span = spans[row]
        if span.form < IPV6:
            for index in range(4):
                octet = _u8(data, span.at + index) if index < span.size else 0
                if index == span.size - 1:
                    octet &= 0xFF << (-span.form & 7)
                end = _put(text, _put_number(text, end, octet), _DOT if index < 3 else _SLASH)
            end = _put_number(text, end, np.int64(span.form))  # type: ignore[arg-type]
        end = _put(text, end, _END)
    return end


@borrowing_step
def _hops(segment_type: int, count: int) -> int:
    return count if segment_type == AS_SEQUENCE else 1 if segment_type == AS_SET else 0


@borrowing_step
def _path_hops(data: Bytes, at: int, end: int, as_size: int) -> int:
    n_hops = 0
    while at < end:
        n_hops += _hops(_u8(data, at), _u8(data, at + 1))
        at += 2 + _u8(data, at + 1) * as_size
    return n_hops


@borrowing_step
def _put_segment(data: Bytes, at: int, count: int, as_size: int, text: Bytes, end: int) -> tuple[int, int]:
    """Write a segment's first `count` numbers and a space. Give the text's end and the segment's origin."""
    segment_type, number = _u8(data, at), 0
    if segment_type != AS_SEQUENCE:
        end = _put(text, end, _MARKS[segment_type, 0])
    for index in range(count):
        number = 0
        for offset in range(as_size):
            number = number << 8 | _u8(data, at + 2 + index * as_size + offset)
        end = _put(text, _put_number(text, end, number), _MARKS[segment_type, 1])
    if segment_type != AS_SEQUENCE:
        _put(text, end - 1, _MARKS[segment_type, 2])
        end = _put(text, end, _SPACE)
    return end, number if _hops(segment_type, count) == count else _NO_ORIGIN


@borrowing_kernel
def _spell_paths(data: Bytes, spans: Rows, routes: Rows, text: Bytes, origins: Numbers) -> int:
    """A line for each path. AS4_PATH replaces as many of the last hops as it has (RFC 6793, 4.2.3)."""
    end = 0
    for row in range(len(spans)):
        span, route, start, origin = spans[row], routes[row], end, _NO_ORIGIN
        at, stop, as_size = span.at + 0, span.at + span.size, span.form + 0
        as4_at, as4_stop = route.as4_at + 0, route.as4_at + route.as4_size
        n_left = -1  # of the hops to take from AS_PATH. Negative: all, and AS4_PATH is not used.
        if route.as4_size:
            n_left = _path_hops(data, at, stop, as_size) - _path_hops(data, as4_at, as4_stop, 4)
        is_in_as4 = False
        while at < stop or n_left == 0:
            if n_left == 0 and (at >= stop or _u8(data, at) < CONFED_SEQUENCE):
                at, stop, as_size, n_left, is_in_as4 = as4_at, as4_stop, 4, -1, True
            segment_type, count = _u8(data, at), _u8(data, at + 1)
            n_taken = n_left if segment_type == AS_SEQUENCE and 0 < n_left < count else count
            if not is_in_as4 or segment_type < CONFED_SEQUENCE:
                end, origin = _put_segment(data, at, n_taken, as_size, text, end)
            n_left -= _hops(segment_type, n_taken)
            at += 2 + count * as_size
        end = _put(text, end - (end > start), _END)
        origins[row] = origin
    return end
