"""Packets to flows, by Zeek's rules for direction, state, history, bytes and time-outs.

Open flows lie in one array, whose row 0 stands for none. A hash table finds a packet's flow. A wheel with
a ring of flows for each second finds those whose time is up.
"""

import secrets
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.readers.capture import layout as on
from tocsin.readers.capture.layout import (
    CLOSED,
    ESTABLISHED,
    INACTIVE,
    PARTIAL,
    RESET,
    SECOND,
    SYN_ACK_SENT,
    SYN_SENT,
    Bytes,
    Row,
    Rows,
    fields,
    wide,
)
from tocsin.readers.values.transport import ACK, FIN, OTHER_IDLE_SECONDS, RST, SYN, TCP_IDLE_SECONDS, URG

MAX_FLOWS = 500_000
ENDED_ROWS = 1 << 14

ATTEMPT_TIMEOUT = CLOSE_TIMEOUT = 5 * SECOND
TCP_TIMEOUT, OTHER_TIMEOUT = TCP_IDLE_SECONDS * SECOND, OTHER_IDLE_SECONDS * SECOND
LOGIN_TIMEOUT = 3600 * SECOND
DNS_CHECK, DNS_TIMEOUT = 10 * SECOND, 9 * SECOND

# Where Zeek's standard scripts expect a server.
TCP_SERVERS = (
    *(21, 22, 25, 53, 79, 80, 81, 88, 110, 135, 139, 143, 389, 443, 445, 502, 563, 585, 587, 614, 631, 636),
    *(989, 990, 992, 993, 995, 1080, 1434, 1883, 2811, 3128, 3268, 3306, 3389, 5222, 5223, 5269, 5432, 6379),
    *(6666, 6667, 6668, 6669, 8000, 8080, 8888, 20000),
)
UDP_SERVERS = (
    *(53, 67, 88, 123, 137, 161, 162, 389, 443, 514, 1812, 2123, 2152, 3389, 3544, 4011, 4789, 5060, 5072),
    *(5353, 5355, 6081, 20000),
)
LOGIN_PORTS = (21, 22, 23, 513)
DNS_PORTS = (53, 137, 5353, 5355)
_TCP_SERVER, _UDP_SERVER, _LOGIN, _DNS, _SESSION = 1, 2, 4, 8, 16

# For the sessions, in order: a segment's payload, or with `packet` at -1, the end of a connection.
EVENT = np.dtype(fields(i8="serial packet port from_src"))

_WHEEL_SECONDS = 4096  # longer than any time-out
_COUNTERS = np.dtype(fields(i8="seed second n_open n_rows free hand n_flows n_early n_ended"))
_WILD_JUMP = 1 << 20  # in sequence numbers
_BROADCAST = on.IPV4_PREFIX | 0xFFFFFFFF
_S, _H, _A, _D, _F, _R, _I, _Q, _T, _G, _W, _FLIP = np.frombuffer(b"SHADFRIQTGW^", np.uint8).astype(np.int64)


class FlowTable:
    """The open flows, and those that have ended and were not yet taken."""

    def __init__(self, max_flows: int, session_ports: Iterable[int], n_packets: int) -> None:
        self._flows = np.zeros(1 + max_flows, on.FLOW)
        self._buckets = np.zeros(1 << (2 * max_flows).bit_length(), np.int32)
        # Before and after each member of a ring. The seconds come first, then the flows.
        self._rings = np.zeros((_WHEEL_SECONDS + 1 + max_flows, 2), np.int32)
        self._rings[:_WHEEL_SECONDS] = np.arange(_WHEEL_SECONDS)[:, None]
        self._ended = np.zeros(ENDED_ROWS, on.FLOW)
        self._events = np.zeros(ENDED_ROWS + n_packets, EVENT)
        self._counters = np.zeros(1, _COUNTERS)
        self._counters["seed"] = secrets.randbits(62)  # no result depends on it, and no sender can guess it
        self._ports = np.zeros(1 << 16, np.uint8)
        for bit, ports in enumerate((TCP_SERVERS, UDP_SERVERS, LOGIN_PORTS, DNS_PORTS, session_ports)):
            self._ports[list(ports)] |= 1 << bit

    @property
    def n_ended(self) -> int:
        return int(self._counters["n_ended"][0])

    @property
    def n_closed_early(self) -> int:
        return int(self._counters["n_early"][0])

    def track(self, packets: Rows, clock: int) -> tuple[int, Rows]:
        """Use packets, then end what is over by `clock`. Stops when ENDED_ROWS flows wait to be taken.

        Gives the number of packets used, and their EVENTs.
        """
        n_used, n_events = _track(
            *(packets, clock, self._counters, self._flows, self._buckets, self._rings),
            *(self._ports, self._ended, self._events),
        )
        return n_used, self._events[:n_events]

    def take_ended(self) -> Rows:
        """They last until the next call of `track`."""
        ended = self._ended[: self.n_ended]
        self._counters["n_ended"] = 0
        return ended


@borrowing_step
def _write(flow: Row, letter: int, is_src: bool) -> None:
    if flow.n_history < on.MAX_HISTORY:
        flow.history[flow.n_history] = letter if is_src else letter | 0x20
        flow.n_history += 1


@borrowing_step
def _is_first(side: Row, letter: int) -> bool:
    bit = 1 << (letter & 15)  # differs between the letters that come here
    is_first: bool = side.letters & bit == 0
    side.letters |= bit
    return is_first


@borrowing_step
def _write_scaled(flow: Row, letter: int, is_src: bool, count: int) -> None:
    """Write a letter for the 1st time, the 10th, the 100th, and so on."""
    power = 1
    while power < count:
        power *= 10
    if power == count:
        _write(flow, letter, is_src)


@borrowing_step
def _distance(seq: int, reference: int) -> int:
    return (seq - reference + (1 << 31) & 0xFFFFFFFF) - (1 << 31)


@borrowing_step
def _start_numbering(side: Row, first: int, last: int) -> None:
    side.first_seq = side.acked_to = first
    side.last_seq, side.seen_to, side.resumes_at = last, first + 1, first


@borrowing_step
def _set_state(side: Row, state: int) -> None:
    if state != side.state:
        side.earlier_state, side.state = side.state, state


@borrowing_step
def _note_flags(flow: Row, side: Row, peer: Row, packet: Row, is_src: bool) -> None:
    control, seq, letter = packet.flags & (SYN | FIN | RST), packet.seq, 0
    if control == 0:
        if packet.length:
            letter = _D * _is_first(side, _D)
        elif packet.flags & ACK:
            letter = _A * _is_first(side, _A)
    elif control == SYN:
        if _is_first(side, _S) or seq != side.syn_seq:
            letter = _H if packet.flags & ACK else _S
        side.syn_seq = seq
    elif control == FIN:
        seq = seq + packet.length & 0xFFFFFFFF
        letter = _F * (_is_first(side, _F) or seq != side.fin_seq)
        side.fin_seq = seq
    elif control == RST:
        letter = _R * (_is_first(side, _R) or seq != side.rst_seq)
        side.rst_seq = seq
    elif control & FIN and control & RST:
        letter = _I * _is_first(side, _I)
    else:
        letter = _Q * _is_first(side, _H)  # Q's own bit is A's, and H goes by S's
    if letter:
        _write(flow, letter, is_src)
    if packet.window == 0 and not control & RST and peer.state != CLOSED and side.state != RESET:
        side.n_zero_windows += 1
        _write_scaled(flow, _W, is_src, side.n_zero_windows)


@borrowing_step
def _follow_sequence(flow: Row, side: Row, packet: Row, is_src: bool) -> None:
    flags, seq = packet.flags, packet.seq
    has_syn = flags & SYN != 0
    span = has_syn + (flags & FIN) + (0 if flags & RST else packet.length)
    if has_syn:
        if side.state < CLOSED or (side.state == RESET and side.earlier_state == INACTIVE):
            _start_numbering(side, seq, seq + span)
    elif side.state == INACTIVE:
        _start_numbering(side, seq - 1, seq)  # as if there had been a SYN
    step = _distance(seq + span, side.last_seq)
    start, stop = side.last_seq + step - span, side.last_seq + step
    if flags & (SYN | RST) and abs(step) > _WILD_JUMP:
        return
    if flags & FIN and step < -_WILD_JUMP and side.last_seq == side.first_seq + 1:
        side.last_seq += step + (1 << 32)  # gigabytes, of which only the SYN and the FIN were captured
    elif side.state == RESET:
        return
    elif step > 0:
        if span and start > side.seen_to >= side.resumes_at:
            side.resumes_at = start
        side.last_seq = stop
    elif packet.length:
        side.n_repeats += 1
        _write_scaled(flow, _T, is_src, side.n_repeats)
    if span and start <= side.seen_to:
        _see_up_to(side, stop)


@borrowing_step
def _see_up_to(side: Row, seq: int) -> None:
    """Only the first hole is remembered: once it is filled, all that was sent counts as seen."""
    side.seen_to = max(side.last_seq if side.seen_to < side.resumes_at <= seq else side.seen_to, seq)


@borrowing_step
def _is_orderly(side: Row) -> bool:
    return bool(side.state == ESTABLISHED or (side.state == CLOSED and side.earlier_state == ESTABLISHED))


@borrowing_step
def _follow_ack(flow: Row, side: Row, peer: Row, packet: Row, is_src: bool) -> None:
    step = _distance(packet.ack, peer.acked_to)
    if step <= 0 or packet.flags & RST or (packet.ack == 0 and step > _WILD_JUMP):
        return
    peer.acked_to += step
    if peer.acked_to > peer.seen_to:
        if peer.acked_to - peer.sent_fin > peer.seen_to and _is_orderly(side) and _is_orderly(peer):
            peer.n_gaps += 1
            _write_scaled(flow, _G, not is_src, peer.n_gaps)
        _see_up_to(peer, peer.acked_to)


@borrowing_step
def _change_state(flow: Row, side: Row, peer: Row, packet: Row, is_src: bool) -> None:
    flags, state = packet.flags, wide(side.state)
    if state == INACTIVE:
        if flags & SYN and is_src:
            state = SYN_ACK_SENT if flags & ACK else SYN_SENT
        elif flags & SYN:
            state = ESTABLISHED
            is_swapped = peer.state == SYN_ACK_SENT and not flags & ACK  # the answer was captured first
            if is_swapped:
                flow.is_reversed = True
                _write(flow, _FLIP, is_swapped)
            if is_swapped or peer.state == SYN_SENT:
                _set_state(peer, state)
        elif not flags & (FIN | RST) and (is_src or packet.length or peer.state != SYN_SENT):
            state = ESTABLISHED if flags & ACK and peer.state == ESTABLISHED else PARTIAL
    elif state == PARTIAL and peer.state == INACTIVE and flags & (SYN | ACK) == SYN:
        state = SYN_SENT
    if flags & RST:
        if state != CLOSED or peer.state != CLOSED:
            state = RESET
    elif flags & FIN and state < CLOSED:
        state = CLOSED
        if side.state >= PARTIAL and peer.state == RESET and peer.earlier_state == CLOSED:
            _set_state(peer, state)  # a reset between two FINs is an ordinary end
    _set_state(side, state)


@borrowing_step
def _closes(side: Row, peer: Row) -> bool:
    """Close a side that has sent its last. True if that ends the connection."""
    has_hole = side.state == CLOSED and side.seen_to < side.resumes_at and peer.state != INACTIVE
    if side.state < CLOSED or side.has_closed or has_hole:
        return False
    side.has_closed = True
    return bool(side.state == RESET or peer.has_closed or peer.state == INACTIVE)


@borrowing_step
def _follow_tcp(flow: Row, side: Row, peer: Row, packet: Row, is_src: bool, is_login: bool) -> int:
    """Give the flow's new deadline."""
    if not (side.has_closed and peer.has_closed):
        flow.last_time = max(flow.last_time, packet.time)
    flow.urgent_packets += packet.flags & URG != 0
    side.sent_fin |= packet.flags & FIN
    _note_flags(flow, side, peer, packet, is_src)
    _follow_sequence(flow, side, packet, is_src)
    if packet.flags & ACK and peer.state == INACTIVE:
        _start_numbering(peer, packet.ack - 1, packet.ack - 1)
    if side.state != ESTABLISHED or packet.flags & (FIN | RST):
        _change_state(flow, side, peer, packet, is_src)
    if packet.flags & ACK and peer.state != INACTIVE:
        _follow_ack(flow, side, peer, packet, is_src)
    if _closes(peer, side) | _closes(side, peer):
        flow.is_closing = True
        return int(packet.clock + CLOSE_TIMEOUT)
    if flow.is_closing:
        return int(flow.deadline)
    if side.state == RESET or peer.state == RESET:
        return int(packet.clock + CLOSE_TIMEOUT)
    if flow.other.state == INACTIVE and SYN_SENT <= flow.one.state <= SYN_ACK_SENT:
        return int(flow.first_clock + ATTEMPT_TIMEOUT)
    is_long = (is_login and flow.other.letters & 1 << (_S & 15) != 0) or flow.service == on.SSH
    return int(packet.clock + (LOGIN_TIMEOUT if is_long else TCP_TIMEOUT))


@borrowing_step
def _starts_anew(flow: Row, packet: Row) -> bool:
    """Whether a SYN begins another connection between the same ports."""
    src, dst = (flow.other, flow.one) if flow.is_reversed else (flow.one, flow.other)
    if packet.flags & ACK and src.state != INACTIVE:
        return False
    if src.has_closed and dst.has_closed:
        return True
    if packet.flags & ACK:
        return _distance(packet.seq, dst.first_seq) != 0
    is_late = (
        src.state == SYN_ACK_SENT and dst.state == INACTIVE and _distance(packet.seq, dst.first_seq) == 0
    )
    return not is_late and _distance(packet.seq, src.first_seq) != 0


@borrowing_step
def _is_from_server(packet: Row, ports: Bytes) -> bool:
    """Guess from the ports of a flow's first packet."""
    bit = _TCP_SERVER if packet.proto == on.TCP else _UDP_SERVER if packet.proto == on.UDP else 0
    is_tcp = bit == _TCP_SERVER
    if not ports[packet.src_port] & bit or (is_tcp and packet.flags & (SYN | ACK) == SYN):
        return False
    if ports[packet.dst_port] & bit:
        return bool(is_tcp and not packet.flags & SYN and packet.src_port < packet.dst_port)
    return bool(packet.dst_low != _BROADCAST)


@borrowing_step
def _is_multicast(high: int, low: int) -> bool:
    return high >> 56 == -1 or (high == 0 and low >> 28 == on.IPV4_PREFIX >> 28 | 0xE)


@borrowing_step
def _is_at(side: Row, high: int, low: int, port: int) -> bool:
    return bool(side.low == low and side.port == port and side.high == high)


@borrowing_step
def _mix(value: int) -> int:
    value = (value ^ value >> 32 & 0xFFFFFFFF) * 0x2545F4914F6CDD1D
    return value ^ value >> 29 & 0x7FFFFFFFF


@borrowing_step
def _find(packet: Row, flows: Rows, index: int) -> int:
    while index:
        flow = flows[index]
        if flow.proto == packet.proto:
            is_one = _is_at(flow.one, packet.src_high, packet.src_low, packet.src_port)
            if is_one or (
                not packet.is_one_way and _is_at(flow.other, packet.src_high, packet.src_low, packet.src_port)
            ):
                peer = flow.other if is_one else flow.one
                if _is_at(peer, packet.dst_high, packet.dst_low, packet.dst_port):
                    break
        index = wide(flow.next)
    return index


@borrowing_step
def _leave_ring(rings: NDArray[np.int32], index: int) -> None:
    before, after = rings[_WHEEL_SECONDS + index, 0], rings[_WHEEL_SECONDS + index, 1]
    rings[before, 1], rings[after, 0] = after, before


@borrowing_step
def _join_ring(rings: NDArray[np.int32], index: int, second: int) -> None:
    member, head = _WHEEL_SECONDS + index, second % _WHEEL_SECONDS
    last = rings[head, 0]
    rings[member, 0], rings[member, 1] = last, head
    rings[last, 1] = rings[head, 0] = member


@borrowing_step
def _next_overdue(counters: Row, rings: NDArray[np.int32], clock: int) -> int:
    """Turn the wheel until it shows a flow whose second has passed. 0 if there is none."""
    while counters.second < clock // SECOND:
        head = counters.second % _WHEEL_SECONDS
        if rings[head, 1] != head:
            return int(rings[head, 1] - _WHEEL_SECONDS)
        counters.second = counters.second + 1 if counters.n_open else clock // SECOND
    return 0


@borrowing_step
def _next_idle(counters: Row, flows: Rows) -> int:
    """Go round a full table to a flow that had no further packet since the last round."""
    while True:
        counters.hand = counters.hand % (len(flows) - 1) + 1
        if not flows[counters.hand].was_used:
            return int(counters.hand)
        flows[counters.hand].was_used = False


@borrowing_step
def _release(counters: Row, flows: Rows, buckets: NDArray[np.int32], index: int) -> None:
    flow = flows[index]
    before = buckets[flow.bucket]
    if before == index:
        buckets[flow.bucket] = flow.next
    else:
        while flows[before].next != index:
            before = flows[before].next
        flows[before].next = flow.next
    flow.next, counters.free = counters.free, index
    counters.n_open -= 1


@borrowing_step
def _open(counters: Row, flows: Rows, packet: Row, is_flipped: bool) -> int:
    index = counters.free
    if index:
        counters.free = flows[index].next
    else:
        index = counters.n_rows = counters.n_rows + 1
    flows[index] = flows[0]
    flow = flows[index]
    side, peer = (flow.other, flow.one) if is_flipped else (flow.one, flow.other)
    side.high, side.low, side.port = packet.src_high, packet.src_low, packet.src_port
    peer.high, peer.low, peer.port = packet.dst_high, packet.dst_low, packet.dst_port
    flow.proto, flow.serial, flow.first_clock = packet.proto, counters.n_flows, packet.clock
    flow.first_time = flow.last_time = packet.time
    counters.n_flows += 1
    counters.n_open += 1
    return int(index)


@borrowing_step
def _follow(flow: Row, packet: Row, is_one: bool, ports: Bytes) -> int:
    """Count a packet, and give the flow's new deadline."""
    side, peer = (flow.one, flow.other) if is_one else (flow.other, flow.one)
    # A SYN-ACK that is followed by plain traffic answered a SYN that was missed. A scan's is not.
    if flow.n_history == 1 and flow.history[0] == _H and not packet.flags & (SYN | FIN | RST):
        flow.history[0], flow.history[1], flow.n_history = _FLIP, _H | 0x20, 2
        flow.is_reversed, flow.one.state = True, ESTABLISHED
    is_src = is_one != flow.is_reversed
    if packet.service and not flow.service and side.n_bytes == 0:  # only a side's first payload tells
        flow.service = packet.service
    side.n_packets += 1
    side.ip_bytes += packet.ip_bytes
    side.n_bytes += packet.length
    flow.wrong_fragments += packet.wrong_fragments
    if packet.proto == on.TCP:
        return _follow_tcp(flow, side, peer, packet, is_src, ports[flow.other.port] & _LOGIN != 0)
    flow.last_time = max(flow.last_time, packet.time)
    if packet.proto == on.UDP:
        if _is_first(side, _D):
            _write(flow, _D, is_src)
        if ports[flow.other.port] & _DNS:
            n_checks = (packet.clock + DNS_TIMEOUT - flow.first_clock + DNS_CHECK - 1) // DNS_CHECK
            return int(flow.first_clock + n_checks * DNS_CHECK)
    return int(packet.clock + OTHER_TIMEOUT)


@borrowing_kernel
def _track(
    packets: Rows,
    last_clock: int,
    all_counters: Rows,
    flows: Rows,
    buckets: NDArray[np.int32],
    rings: NDArray[np.int32],
    ports: Bytes,
    ended: Rows,
    events: Rows,
) -> tuple[int, int]:
    counters, at, n_events = all_counters[0], 0, 0
    # Each turn ends one flow or uses one packet.
    while counters.n_ended < len(ended):
        over = _next_overdue(counters, rings, packets[at].clock if at < len(packets) else last_clock)
        index = bucket = 0
        if not over:
            if at == len(packets):
                break
            packet = packets[at]
            source = _mix(_mix(packet.src_low ^ counters.seed) + packet.src_high ^ packet.src_port << 48)
            target = _mix(_mix(packet.dst_low ^ counters.seed) + packet.dst_high ^ packet.dst_port << 48)
            bucket = _mix(source + target + packet.proto) & len(buckets) - 1
            index = _find(packet, flows, wide(buckets[bucket]))
            if index:
                is_syn = packet.proto == on.TCP and packet.flags & SYN != 0
                if flows[index].deadline <= packet.clock or (is_syn and _starts_anew(flows[index], packet)):
                    over = index
            elif counters.n_open == len(flows) - 1:
                over = _next_idle(counters, flows)
                counters.n_early += 1
        if over:
            ended[counters.n_ended] = flows[over]
            counters.n_ended += 1
            if flows[over].has_session:
                events[n_events].serial, events[n_events].packet = flows[over].serial, -1
                n_events += 1
            _leave_ring(rings, over)
            _release(counters, flows, buckets, over)
            continue

        packet = packets[at]
        is_new, is_answer = index == 0, False
        if is_new:
            is_flipped = _is_from_server(packet, ports)
            if packet.is_answer and not is_flipped:
                is_answer = not _is_multicast(packet.dst_high, packet.dst_low)
            index = _open(counters, flows, packet, is_flipped or is_answer)
            flows[index].bucket, flows[index].next, buckets[bucket] = bucket, buckets[bucket], index
            if is_flipped:
                _write(flows[index], _FLIP, is_flipped)
        flow = flows[index]
        # Zeek turns a flow round by its content only after it has counted the packet for the originator.
        is_one = is_answer or _is_at(flow.one, packet.src_high, packet.src_low, packet.src_port)
        deadline = max(_follow(flow, packet, is_one, ports), packet.clock)
        if is_answer:
            _write(flow, _FLIP, is_answer)
        if is_new or deadline // SECOND != flow.deadline // SECOND:
            if not is_new:
                _leave_ring(rings, index)
            _join_ring(rings, index, deadline // SECOND)
        flow.deadline, flow.was_used = deadline, not is_new
        port = flow.one.port if flow.is_reversed else flow.other.port
        if ports[port] & _SESSION and packet.proto == on.TCP and packet.length > 0 and not packet.flags & RST:
            event, flow.has_session = events[n_events], True
            event.serial, event.packet, event.port = flow.serial, at, port
            event.from_src = is_one != flow.is_reversed
            n_events += 1
        at += 1
    return at, n_events
