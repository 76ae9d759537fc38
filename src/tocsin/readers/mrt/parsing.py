"""MRT records to routes and rows (RFC 6396, 8050, 4271, 4760 and 6793).

Each step checks a length before it reads, and gives an outcome. A bad record's rows are all taken back.
"""

from typing import NamedTuple

import numpy as np

from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.readers.mrt.layout import (
    ANNOUNCE,
    AS_SET,
    BAD_ATTRIBUTES,
    BAD_HEADER,
    BAD_PATH,
    BAD_PREFIX,
    CONFED_SET,
    CUT_SHORT,
    HEADER_BYTES,
    IPV6,
    MAX_RECORD_BYTES,
    NO_PEER,
    NO_ROUTES,
    OTHER_FAMILY,
    OTHER_TYPE,
    READ,
    SENT,
    STATE,
    TABLE,
    WITHDRAW,
    Bytes,
    Numbers,
    Row,
    Rows,
)

_OLD_BGP, _TABLE_DUMP, _TABLE_DUMP_V2, _BGP4MP, _BGP4MP_ET = 5, 12, 13, 16, 17
_AS_PATH, _AGGREGATOR, _MP_REACH, _MP_UNREACH, _AS4_PATH, _AS4_AGGREGATOR = 2, 7, 14, 15, 17, 18
_AS_TRANS = 23456
_MESSAGE_HEADER_BYTES = 19
_UPDATE = 2
_ZEBRA_BUFFER_BYTES = 4096  # it cut longer records to this size


def _subtypes(*numbers: int) -> int:
    return sum(1 << number for number in numbers)


# Sets of subtypes, as bits: those of BGP4MP, then those of TABLE_DUMP_V2.
_RECEIVED, _SENT = _subtypes(0, 1, 4, 5, 8, 9), _subtypes(6, 7, 10, 11)
_STATE_CHANGES, _WITH_AS4 = _subtypes(0, 5), _subtypes(4, 5, 9)
_OF_IP, _OF_IPV6, _GENERIC = _subtypes(2, 3, 4, 5, 8, 9, 10, 11), _subtypes(4, 5, 10, 11), _subtypes(6, 12)


class Parsed(NamedTuple):
    """What `parse` fills in. See layout.py."""

    progress: Rows  # one PROGRESS
    routes: Rows
    peers: Rows  # a SPAN for each route
    paths: Rows  # likewise
    rows: Rows
    prefixes: Rows  # a SPAN for each row
    peer_index: Numbers  # the place of each entry in a table dump's list of peers
    outcomes: Numbers  # for each outcome, how many records had it and the number of the first


@borrowing_step
def _u8(data: Bytes, at: int) -> int:
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@borrowing_step
def _u16(data: Bytes, at: int) -> int:
    return _u8(data, at) << 8 | _u8(data, at + 1)


@borrowing_step
def _number(data: Bytes, at: int, size: int) -> int:
    return _u16(data, at) if size == 2 else _u16(data, at) << 16 | _u16(data, at + 2)


@borrowing_step
def _is_among(subtype: int, subtypes: int) -> bool:
    return subtype < 16 and subtypes >> subtype & 1 == 1


@borrowing_step
def _set_span(span: Row, at: int, size: int, form: int) -> None:
    span.at, span.size, span.form = at, size, form


@borrowing_step
def _add_route(out: Parsed, time: int, peer_at: int, peer_size: int, peer_as: int) -> None:
    n = out.progress[0].n_routes
    route = out.routes[n]
    route.time, route.peer_as, route.as4_at, route.as4_size = time, peer_as, 0, 0
    _set_span(out.peers[n], peer_at, peer_size, 0)
    _set_span(out.paths[n], 0, 0, 0)
    out.progress[0].n_routes = n + 1


@borrowing_step
def _add_row(out: Parsed, kind: int, at: int, bits: int, family: int) -> None:
    progress = out.progress[0]
    row = out.rows[progress.n_rows]
    row.route, row.kind = progress.n_routes - 1, kind
    _set_span(out.prefixes[progress.n_rows], at, (bits + 7) >> 3, bits + family)
    progress.n_rows += 1


@borrowing_step
def _fits(bits: int, family: int, n_bytes: int) -> bool:
    return bits <= (128 if family else 32) and (bits + 7) >> 3 <= n_bytes


@borrowing_step
def _prefixes(data: Bytes, at: int, end: int, family: int, has_ids: bool, kind: int, out: Parsed) -> int:
    """Add a row for each whole prefix, and give the place at which they stop."""
    # Old BIRD writes add-path's ids unmarked. Read plainly, a small id would be the default route twice.
    is_unmarked = not has_ids and end - at > 4 and _u16(data, at) == 0
    while at < end:
        start = at + (5 if has_ids or is_unmarked else 1)
        if start > end or (is_unmarked and _u16(data, at) != 0):
            break
        bits = _u8(data, start - 1)
        if not _fits(bits, family, end - start):
            break
        _add_row(out, kind, start, bits, family)
        at = start + ((bits + 7) >> 3)
    return at


@borrowing_step
def _is_path(data: Bytes, at: int, end: int, as_size: int) -> bool:
    while at + 2 <= end and AS_SET <= _u8(data, at) <= CONFED_SET and _u8(data, at + 1):
        at += 2 + _u8(data, at + 1) * as_size
    return at == end


@borrowing_step
def _attributes(data: Bytes, at: int, end: int, as_size: int, out: Parsed) -> tuple[int, int, int, int, int]:
    """Note the last route's path. Give the outcome, and the start and end of MP_UNREACH and of MP_REACH."""
    route, path = out.routes[out.progress[0].n_routes - 1], out.paths[out.progress[0].n_routes - 1]
    gone_at = gone_end = new_at = new_end = 0
    has_old_aggregator = has_as4_aggregator = False
    while at < end:
        start = at + (4 if _u8(data, at) & 0x10 else 3)
        if start > end:
            break
        code, size = _u8(data, at + 1), _u16(data, at + 2) if start - at == 4 else _u8(data, at + 2)
        if start + size > end or (code == _MP_REACH and new_at) or (code == _MP_UNREACH and gone_at):
            break
        at = start + size
        if code == _AS_PATH and not path.form:  # of a repeated attribute the first counts (RFC 7606)
            if not _is_path(data, start, at, as_size):
                return BAD_PATH, 0, 0, 0, 0
            _set_span(path, start, size, as_size)
        elif code == _MP_REACH:
            new_at, new_end = start, at
        elif code == _MP_UNREACH:
            gone_at, gone_end = start, at
        elif code == _AS4_PATH and as_size == 2 and not route.as4_size and _is_path(data, start, at, 4):
            route.as4_at, route.as4_size = start, size
        elif code == _AGGREGATOR and size == 6:
            has_old_aggregator = _u16(data, start) != _AS_TRANS
        elif code == _AS4_AGGREGATOR:
            has_as4_aggregator = True
    if has_old_aggregator and has_as4_aggregator:  # an old router aggregated since: AS4_PATH is stale
        route.as4_size = 0
    return READ if at == end else BAD_ATTRIBUTES, gone_at, gone_end, new_at, new_end


@borrowing_step
def _update(data: Bytes, at: int, end: int, as_size: int, has_ids: bool, n_lost: int, out: Parsed) -> int:
    """`n_lost` is how many bytes the collector cut from the message's end."""
    if at + 4 > end or at + 4 + _u16(data, at) > end + n_lost:
        return BAD_HEADER
    withdrawn_end = min(at + 2 + _u16(data, at), end)
    attributes_at = min(withdrawn_end + 2, end)
    announced_at = attributes_at + (_u16(data, withdrawn_end) if withdrawn_end + 2 <= end else 0)
    if announced_at > end:
        return BAD_HEADER
    outcome, gone_at, gone_end, new_at, new_end = _attributes(data, attributes_at, announced_at, as_size, out)
    if outcome != READ:
        return outcome
    lists = ((at + 2, withdrawn_end), (gone_at, gone_end), (announced_at, end), (new_at, new_end))
    for index in range(4):
        start, stop = lists[index]
        kind, family = WITHDRAW if index < 2 else ANNOUNCE, 0
        if index & 1 and start:  # multiprotocol: the family, and for announcements a next hop and a zero
            first = start + 3 if kind == WITHDRAW or start + 4 > stop else start + 5 + _u8(data, start + 3)
            if first > stop:
                return BAD_ATTRIBUTES
            afi = _u16(data, start)
            if first < stop and not (1 <= afi <= 2 and 1 <= _u8(data, start + 2) <= 3):
                outcome = OTHER_FAMILY
                continue
            start, family = first, IPV6 if afi == 2 else 0
        if start < stop and kind == ANNOUNCE and not out.paths[out.progress[0].n_routes - 1].form:
            return BAD_PATH
        n_before = out.progress[0].n_rows
        reached = _prefixes(data, start, stop, family, has_ids, kind, out)
        if reached < stop:
            # A longer list that ends wrongly may have lost its step anywhere, and so be noise.
            has_stray_byte = stop - reached == 1 and out.progress[0].n_rows == n_before + 1
            if not (has_stray_byte or (n_lost and stop == end)) or not _fits(_u8(data, reached), family, 16):
                return BAD_PREFIX
            outcome = CUT_SHORT
    return CUT_SHORT if n_lost else outcome


@borrowing_step
def _bgp4mp(data: Bytes, at: int, end: int, subtype: int, time: int, out: Parsed) -> int:
    if _is_among(subtype, _SENT):
        return SENT
    if not _is_among(subtype, _RECEIVED):
        return OTHER_TYPE
    as_size = 4 if _is_among(subtype, _WITH_AS4) else 2
    if end - at >= 8 and _number(data, at, 4) == 0 and (end - at == 8 or _u16(data, at + 6) == 0xFFFF):
        return NO_PEER  # Zebra left the addresses out for a session that it did not know yet
    is_full = end - at == _ZEBRA_BUFFER_BYTES
    peer_at = at + 2 * as_size + 4
    if peer_at > end or not 1 <= _u16(data, peer_at - 2) <= 2:
        return BAD_HEADER
    peer_size = 4 if _u16(data, peer_at - 2) == 1 else 16
    _add_route(out, time, peer_at, peer_size, _number(data, at, as_size))
    at = peer_at + 2 * peer_size
    if _is_among(subtype, _STATE_CHANGES):
        return _state_change(at, end, out)
    if at + _MESSAGE_HEADER_BYTES > end:
        return BAD_HEADER
    n_lost = at + _u16(data, at + 16) - end
    if n_lost < 0 or (n_lost and not is_full):
        return BAD_HEADER
    if _u8(data, at + 18) != _UPDATE:
        return NO_ROUTES if 1 <= _u8(data, at + 18) <= 6 else BAD_HEADER
    return _update(data, at + _MESSAGE_HEADER_BYTES, end, as_size, subtype >= 8, n_lost, out)


@borrowing_step
def _state_change(at: int, end: int, out: Parsed) -> int:
    if at + 4 != end:
        return BAD_HEADER
    _add_row(out, STATE, 0, 0, 0)
    return READ


@borrowing_step
def _old_bgp(data: Bytes, at: int, end: int, subtype: int, time: int, out: Parsed) -> int:
    if subtype not in (1, 3):
        return NO_ROUTES if 5 <= subtype <= 7 else OTHER_TYPE
    if at + 6 > end:
        return BAD_HEADER
    _add_route(out, time, at + 2, 4, _u16(data, at))
    return _state_change(at + 6, end, out) if subtype == 3 else _update(data, at + 12, end, 2, False, 0, out)


@borrowing_step
def _table_dump(data: Bytes, at: int, end: int, subtype: int, time: int, out: Parsed) -> int:
    if not 1 <= subtype <= 2:
        return OTHER_TYPE
    size, family = (4, 0) if subtype == 1 else (16, IPV6)
    peer_at = at + size + 10
    start = peer_at + size + 4
    if start > end or start + _u16(data, start - 2) != end:
        return BAD_HEADER
    if not _fits(_u8(data, at + 4 + size), family, size):
        return BAD_PREFIX
    _add_route(out, time, peer_at, size, _u16(data, peer_at + size))
    _add_row(out, TABLE, at + 4, _u8(data, at + 4 + size), family)
    return _attributes(data, start, end, 2, out)[0]


@borrowing_step
def _peer_sizes(flags: int) -> tuple[int, int]:
    """The bytes in an indexed peer's address and in its AS number."""
    return 16 if flags & 1 else 4, 4 if flags & 2 else 2


@borrowing_step
def _peer_index(data: Bytes, at: int, end: int, out: Parsed) -> int:
    progress = out.progress[0]
    progress.n_peers, progress.index_at, progress.index_end = 0, at - HEADER_BYTES, end
    if at + 8 > end or at + 8 + _u16(data, at + 4) > end:
        return BAD_HEADER
    at += 8 + _u16(data, at + 4)
    n_peers = _u16(data, at - 2)
    for peer in range(n_peers):
        if at >= end:
            return BAD_HEADER
        out.peer_index[peer] = at
        peer_size, as_size = _peer_sizes(_u8(data, at))
        at += 5 + peer_size + as_size
    if at != end:
        return BAD_HEADER
    progress.n_peers = n_peers
    return NO_ROUTES


@borrowing_step
def _table_dump_v2(data: Bytes, at: int, end: int, subtype: int, time: int, out: Parsed) -> int:
    if subtype == 1:
        return _peer_index(data, at, end, out)
    if not _is_among(subtype, _OF_IP):
        return OTHER_FAMILY if _is_among(subtype, _GENERIC) else OTHER_TYPE
    family, prefix_at = IPV6 if _is_among(subtype, _OF_IPV6) else 0, at + 5
    if prefix_at > end or not _fits(_u8(data, at + 4), family, end - prefix_at - 2):
        return BAD_PREFIX
    bits = _u8(data, at + 4)
    at = prefix_at + ((bits + 7) >> 3) + 2
    for _ in range(_u16(data, at - 2)):
        start = at + (12 if subtype >= 8 else 8)
        if start > end or start + _u16(data, start - 2) > end:
            return BAD_HEADER
        if _u16(data, at) >= out.progress[0].n_peers:
            return NO_PEER
        entry = out.peer_index[_u16(data, at)]
        peer_size, as_size = _peer_sizes(_u8(data, entry))
        _add_route(out, time, entry + 5, peer_size, _number(data, entry + 5 + peer_size, as_size))
        _add_row(out, TABLE, prefix_at, bits, family)
        at = start + _u16(data, start - 2)
        outcome = _attributes(data, start, at, 4, out)[0]
        if outcome != READ:
            return outcome
    return READ if at == end else BAD_HEADER


@borrowing_step
def _record(data: Bytes, at: int, end: int, out: Parsed) -> int:
    time, mrt_type, subtype = _number(data, at, 4) * 1_000_000, _u16(data, at + 4), _u16(data, at + 6)
    at += HEADER_BYTES
    if mrt_type == _BGP4MP_ET:
        if at + 4 > end or _number(data, at, 4) >= 1_000_000:
            return BAD_HEADER
        time, at = time + _number(data, at, 4), at + 4
    if mrt_type in (_BGP4MP, _BGP4MP_ET):
        return _bgp4mp(data, at, end, subtype, time, out)
    if mrt_type == _TABLE_DUMP_V2:
        return _table_dump_v2(data, at, end, subtype, time, out)
    if mrt_type == _TABLE_DUMP:
        return _table_dump(data, at, end, subtype, time, out)
    if mrt_type == _OLD_BGP:
        return _old_bgp(data, at, end, subtype, time, out)
    return OTHER_TYPE


@borrowing_kernel
def parse(data: Bytes, at: int, out: Parsed) -> int:
    """Read whole records from `at` on, and give the place of the first that is not whole.

    `out` needs room for a row to each byte of `data`, and for a route to every eighth.
    """
    progress = out.progress[0]
    while at + HEADER_BYTES <= len(data):
        size = _number(data, at + 8, 4)
        end = at + HEADER_BYTES + size
        if end > len(data) or size > MAX_RECORD_BYTES:
            break
        n_routes, n_rows = progress.n_routes, progress.n_rows
        outcome = _record(data, at, end, out)
        if outcome >= NO_ROUTES or progress.n_rows == n_rows:
            progress.n_routes, progress.n_rows = n_routes, n_rows
            outcome = NO_ROUTES if outcome == READ else outcome
        progress.n_records += 1
        if not out.outcomes[outcome, 0]:
            out.outcomes[outcome, 1] = progress.n_records
        out.outcomes[outcome, 0] += 1
        at = end
    return at
