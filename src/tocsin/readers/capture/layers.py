"""Frames to packets: links, IP, fragments, tunnels and transport headers.

Each step checks that its header lies between `packet.start` and `packet.end`, moves past it, and names
the next layer or an oddity. The steps share a file because numba's cache requires it.
"""

import numpy as np
from numpy.typing import NDArray

from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.readers.capture import layout as on
from tocsin.readers.capture.layout import MALFORMED, NOT_IP, SECOND, TRUNCATED, Bytes, Row, Rows, fields, wide
from tocsin.readers.values.transport import ICMP4_REPLIES, ICMP6_REPLIES

MAX_LAYERS = 32
MAX_DATAGRAMS = 1024  # that wait for fragments at one time
FRAGMENT_TIMEOUT = 300 * SECOND

_IPV4, _IPV6, _ARP, _RARP, _MPLS, _MPLS_MULTICAST = 0x0800, 0x86DD, 0x0806, 0x8035, 0x8847, 0x8848
_VLANS = (0x8100, 0x88A8, 0x9100)
_BRIDGED, _GRE_PPP, _ERSPAN_2, _ERSPAN_3 = 0x6558, 0x880B, 0x88BE, 0x22EB
_IN_IP, _FRAGMENT = 0x10000, 0x20000  # `packet.proto` says what follows
_IPV4_IN_IP, _IPV6_IN_IP, _FRAGMENT_HEADER, _GRE, _AUTHENTICATION = 4, 41, 44, 47, 51
_EXTENSIONS = (0, 43, _FRAGMENT_HEADER, _AUTHENTICATION, 60)

_DATAGRAM_BYTES = 1 << 16
_DATAGRAM_UNITS = 2 * _DATAGRAM_BYTES // 8  # an oversized fragment may end well past the limit
_WAYS = 8  # places in which one datagram may wait
_DATAGRAM = np.dtype(
    fields(i8="source target name clock n_fragments n_wrong n_units reach length n_captured header_bytes")
)
_PROGRESS = np.dtype(fields(i8="clock latest n_behind"))
_LONGEST_STEP = 4000 * SECOND  # longer than any time-out
_FAR_BEHIND, _N_BEHIND = 60 * SECOND, 100

_HTTP_STARTS = tuple(map(int.from_bytes, (b"GET ", b"POST", b"HEAD", b"PUT ", b"HTTP")))
_SSH_START, _FTP_START = int.from_bytes(b"SSH-"), int.from_bytes(b"USER")
_SMTP_STARTS = tuple(map(int.from_bytes, (b"EHLO", b"HELO", b"ehlo", b"helo")))
_DHCP_COOKIE = 0x63825363


def _icmp_counterparts() -> NDArray[np.int16]:
    """For ICMP and ICMPv6, the type that answers each type or is answered by it, or -1."""
    table = np.full((2, 256), -1, np.int16)
    for version, replies in enumerate((ICMP4_REPLIES, ICMP6_REPLIES)):
        for request, reply in replies.items():
            table[version, [request, reply]] = reply, request
    return table


_COUNTERPARTS = _icmp_counterparts()


class Decoder:
    """Holds the fragments that wait for the rest of their datagram, and the count of each oddity."""

    def __init__(self, n_packets: int) -> None:
        self._packets = np.zeros(n_packets + MAX_LAYERS, on.PACKET)
        self._progress = np.zeros(1, _PROGRESS)
        self._oddities = np.zeros(len(on.ODDITIES), np.int64)
        self._datagrams = np.zeros(MAX_DATAGRAMS, _DATAGRAM)
        self._covered = np.zeros((MAX_DATAGRAMS, _DATAGRAM_UNITS), np.uint8)
        self._store = np.zeros(MAX_DATAGRAMS * _DATAGRAM_BYTES, np.uint8)
        self.joined = self._store.view()  # where the payload of a packet that `is_joined` lies
        self.joined.flags.writeable = False

    @property
    def clock(self) -> int:
        return int(self._progress["clock"][0])

    def decode(self, data: Bytes, frames: Rows) -> tuple[Rows, int]:
        """Give the packets of the first frames, and how many frames that was. They last for one call."""
        n_packets, n_frames = _decode(
            *(data, frames, self._packets, self._progress, self._oddities),
            *(self._datagrams, self._covered, self._store, self.joined),
        )
        return self._packets[:n_packets], n_frames

    def oddities(self) -> dict[str, int]:
        counts = self._oddities.copy()
        counts[-on.UNJOINED] += self._datagrams["n_fragments"].sum()
        return {name: int(count) for name, count in zip(on.ODDITIES, counts, strict=True) if name and count}


@borrowing_step
def _u8(data: Bytes, at: int) -> int:
    return wide(data[np.uint64(at)])


@borrowing_step
def _u16(data: Bytes, at: int) -> int:
    return _u8(data, at) << 8 | _u8(data, at + 1)


@borrowing_step
def _u32(data: Bytes, at: int) -> int:
    return _u16(data, at) << 16 | _u16(data, at + 2)


@borrowing_step
def _ether_type(value: int) -> int:
    return value if value >= 0x600 else on.LLC  # a small value is a length


@borrowing_step
def _link(data: Bytes, layer: int, at: int, end: int) -> tuple[int, int]:
    """Give the next layer and the length of this one's header. The caller checks that it fits."""
    n_left = end - at
    if layer == on.ETHERNET:
        return _ether_type(_u16(data, at + 12)) if n_left >= 14 else TRUNCATED, 14
    if layer in (_ARP, _RARP):
        return on.ARP, 0
    if n_left < 4:
        return TRUNCATED, 0
    word = _u32(data, at)
    if layer in _VLANS:
        return _ether_type(word & 0xFFFF), 4
    if layer == on.RAW_IP:
        return _IPV6 if word >> 28 == 6 else _IPV4, 0
    if layer == on.COOKED:
        return _ether_type(_u16(data, at + 14)) if n_left >= 16 else TRUNCATED, 16
    if layer == on.COOKED_2:
        return _ether_type(word >> 16), 20
    if layer == on.LOOPBACK:
        family = word >> 24 | word & 0xFF  # in either byte order. Systems differ on IPv6's number.
        return on.RAW_IP if family in (2, 10, 23, 24, 28, 30) else NOT_IP, 4
    if layer in (_MPLS, _MPLS_MULTICAST):
        if not word & 0x100:
            return _MPLS, 4
        version = _u8(data, at + 4) >> 4 if n_left > 4 else 4
        if version == 0:  # the control word of a pseudowire
            return on.ETHERNET, 8
        return on.RAW_IP if version in (4, 6) else NOT_IP, 4
    if layer == on.PPPOE:
        return on.PPP, 6
    if layer == on.PPP:
        if word >> 16 in (0x0F00, 0x8F00):  # Cisco's HDLC
            return _ether_type(word & 0xFFFF), 4
        if word >> 16 == 0xFF03:
            return on.PPP, 2
        kind, length = (word >> 24, 1) if word >> 24 & 1 else (word >> 16, 2)
        return on.RAW_IP if kind in (0x21, 0x57) else _MPLS if kind in (0x281, 0x283) else NOT_IP, length
    if layer == on.LLC:
        if word != 0xAAAA0300:
            return NOT_IP, 0
        is_ether_type = n_left >= 8 and _u16(data, at + 4) in (0, 0xF8)
        return _ether_type(_u16(data, at + 6)) if is_ether_type else NOT_IP, 8
    if layer == on.RADIOTAP:
        return on.WIFI, word >> 8 & 0xFF | (word & 0xFF) << 8
    if layer == on.WIFI:
        return _wifi(data, at, end)
    if layer in (on.NFLOG_LITTLE, on.NFLOG_BIG):
        return _nflog(data, at, end, layer == on.NFLOG_BIG)
    return NOT_IP, 0


@borrowing_step
def _wifi(data: Bytes, at: int, end: int) -> tuple[int, int]:
    kind, flags = _u8(data, at), _u8(data, at + 1)
    if kind & 0x4F != 0x08:  # not data, or data without a body
        return NOT_IP, 0
    if flags & 0x40:
        return on.ENCRYPTED, 0
    length = 30 if flags & 3 == 3 else 24
    if end - at < length + 8:
        return TRUNCATED, 0
    if kind & 0x80:  # quality of service
        if _u8(data, at + length) & 0x80:
            return on.AGGREGATED, 0
        length += 6 if flags & 0x80 else 2
    return on.LLC, length if _u16(data, at + length) == 0xAAAA else length + 3 & ~3  # some drivers pad


@borrowing_step
def _nflog(data: Bytes, start: int, end: int, is_big: bool) -> tuple[int, int]:
    if _u8(data, start) not in (2, 10):
        return NOT_IP, 0
    at, low = start + 4, int(is_big)
    while end - at >= 4:
        if _u8(data, at + 2 + low) == 9:  # the attribute that holds the packet
            return on.RAW_IP, at + 4 - start
        length = _u8(data, at + low) | _u8(data, at + 1 - low) << 8
        if length < 4:
            return MALFORMED, 0
        at += length + 3 & ~3
    return TRUNCATED, 0


@borrowing_step
def _skip(packet: Row, n_bytes: int, layer: int) -> int:
    """Move past a header that lies inside IP."""
    if n_bytes > packet.end - packet.start:
        return MALFORMED if n_bytes > packet.length else TRUNCATED
    packet.start += n_bytes
    packet.length -= n_bytes
    return layer


@borrowing_step
def _ip(data: Bytes, packet: Row, is_ipv6: bool, n_missing: int) -> int:
    at, n_left = packet.start, packet.end - packet.start
    if n_left < (40 if is_ipv6 else 20):
        return TRUNCATED
    first, layer = _u8(data, at), _IN_IP
    if is_ipv6:
        header_bytes, length = 40, _u16(data, at + 4)
        packet.proto = _u8(data, at + 6)
        if length or packet.proto == 59:  # which is "nothing follows"
            length += 40
        packet.src_high = _u32(data, at + 8) << 32 | _u32(data, at + 12)
        packet.src_low = _u32(data, at + 16) << 32 | _u32(data, at + 20)
        packet.dst_high = _u32(data, at + 24) << 32 | _u32(data, at + 28)
        packet.dst_low = _u32(data, at + 32) << 32 | _u32(data, at + 36)
    else:
        header_bytes, length = 4 * (first & 15), _u16(data, at + 2)
        packet.proto = _u8(data, at + 9)
        packet.src_high = packet.dst_high = 0
        packet.src_low = on.IPV4_PREFIX | _u32(data, at + 12)
        packet.dst_low = on.IPV4_PREFIX | _u32(data, at + 16)
        if _u16(data, at + 6) & 0x3FFF:
            layer = _FRAGMENT
            packet.seq, packet.ack = _u16(data, at + 4) << 8 | packet.proto, _u16(data, at + 6)
    if first >> 4 != (6 if is_ipv6 else 4) or header_bytes < 20:
        return MALFORMED
    packet.is_ipv6 = is_ipv6
    packet.length = packet.ip_bytes = length or n_left + n_missing  # left at 0 for the network card to cut up
    packet.end = min(packet.end, at + packet.length)
    return _skip(packet, header_bytes, layer)


@borrowing_step
def _extension(data: Bytes, packet: Row) -> int:
    at, kind = packet.start, packet.proto
    if packet.end - at < 8:
        return TRUNCATED
    packet.proto, size = _u8(data, at), _u8(data, at + 1)
    if kind != _FRAGMENT_HEADER:
        return _skip(packet, 4 * size + 8 if kind == _AUTHENTICATION else 8 * size + 8, wide(_IN_IP))
    place = _u16(data, at + 2)
    packet.seq, packet.ack = _u32(data, at + 4) << 8 | packet.proto, place >> 3 | (place & 1) << 13
    packet.ip_bytes -= 8
    return _skip(packet, wide(8), _FRAGMENT if packet.ack else _IN_IP)


@borrowing_step
def _find_datagram(packet: Row, datagrams: Rows, covered: Bytes, oddities: NDArray[np.int64]) -> int:
    """The place of a fragment's datagram. A new one pushes out the oldest of those in its way."""
    source = packet.src_high * 0x2545F4914F6CDD1D + packet.src_low
    target = packet.dst_high * 0x2545F4914F6CDD1D + packet.dst_low
    first = (((source * 31 + target) * 31 + packet.seq) * 0x2545F4914F6CDD1D >> 40) % MAX_DATAGRAMS & -_WAYS
    being_read = (packet.start - 1) // _DATAGRAM_BYTES if packet.is_joined else -1
    chosen, oldest = first, packet.clock + 1
    for place in range(first, first + _WAYS):
        datagram = datagrams[place]
        clock = datagram.clock if datagram.n_fragments else -1
        is_same = datagram.name == packet.seq and datagram.source == source and datagram.target == target
        if is_same and clock >= 0 and packet.clock - clock < FRAGMENT_TIMEOUT:
            return place
        if clock < oldest and place != being_read:
            chosen, oldest = place, clock
    datagram = datagrams[chosen]
    oddities[-on.UNJOINED] += datagram.n_fragments
    for unit in range((datagram.reach + 7) // 8):
        covered[chosen, unit] = 0
    datagram.source, datagram.target, datagram.name, datagram.clock = source, target, packet.seq, packet.clock
    datagram.n_fragments = datagram.n_wrong = datagram.n_units = datagram.reach = 0
    datagram.length, datagram.n_captured = -1, _DATAGRAM_BYTES
    return int(chosen)


@borrowing_step
def _join(data: Bytes, packet: Row, datagram: Row, covered: Bytes, store: Bytes, base: int) -> int:
    """Add a fragment. `packet.seq` names its datagram, and `packet.ack` is IPv4's flags and offset."""
    start, has_more = 8 * (packet.ack & 0x1FFF), packet.ack & 0x2000 != 0
    stop, header_bytes = start + min(packet.length, _DATAGRAM_BYTES), packet.ip_bytes - packet.length
    n_captured = max(min(packet.end - packet.start, _DATAGRAM_BYTES - start), 0)
    n_old = n_new = 0
    differs = False
    for unit in range(start // 8, (stop + 7) // 8):
        is_old = covered[unit]
        covered[unit] = 1
        n_old, n_new = n_old + is_old, n_new + 1 - is_old
        for at in range(8 * unit, min(8 * unit + 8, start + n_captured)):
            byte = _u8(data, packet.start + at - start)
            if is_old:
                differs |= store[np.uint64(base + at)] != byte
            else:
                store[np.uint64(base + at)] = byte
    if n_new and n_captured < packet.length:
        datagram.n_captured = min(datagram.n_captured, start + n_captured)
    if start == 0:
        datagram.header_bytes = header_bytes
    is_wrong = differs or (n_old > 0 and n_new > 0)  # a mere copy, as a mirror port makes, is not wrong
    is_wrong |= stop + header_bytes - 40 * packet.is_ipv6 > 0xFFFF or 0 <= datagram.length < stop
    if has_more:
        is_wrong |= packet.length % 8 != 0 or packet.length == 0
    else:
        is_wrong |= stop < datagram.reach
        datagram.length = max(stop, datagram.length)
    datagram.n_fragments += 1
    datagram.n_wrong += is_wrong
    datagram.n_units += n_new
    datagram.reach = max(datagram.reach, stop)
    if datagram.length < 0 or 8 * datagram.n_units < datagram.reach:
        return on.DONE
    datagram.n_fragments = 0
    packet.wrong_fragments = min(packet.wrong_fragments + datagram.n_wrong, 0xFFFF)
    packet.start, packet.end = base, base + min(datagram.reach, datagram.n_captured)
    packet.length, packet.ip_bytes = datagram.reach, datagram.header_bytes + datagram.reach
    packet.is_joined = True
    return _IN_IP


@borrowing_step
def _gre(data: Bytes, packet: Row) -> int:
    if packet.end - packet.start < 4:
        return TRUNCATED
    flags, layer = _u16(data, packet.start), _u16(data, packet.start + 2)
    if flags & 0x4006:  # source routes, or an unknown version
        return MALFORMED
    length = 4 + 4 * ((flags >> 15) + (flags >> 13 & 1) + (flags >> 12 & 1) + (flags >> 7 & flags & 1))
    if layer == _ERSPAN_2 and flags & 0x1000:  # without a sequence number it is type I, which has no header
        length += 8
    elif layer == _ERSPAN_3:
        length += 12
        if length <= packet.end - packet.start and _u8(data, packet.start + length - 1) & 1:
            length += 8
    if layer in (_BRIDGED, _ERSPAN_2, _ERSPAN_3):
        return _skip(packet, length, wide(on.ETHERNET))
    return _skip(packet, length, on.PPP if layer == _GRE_PPP else layer if layer >= 0x600 else NOT_IP)


@borrowing_step
def _transport(data: Bytes, packet: Row) -> int:
    at, proto = packet.start, packet.proto
    packet.src_port = packet.dst_port = packet.service = packet.is_one_way = packet.is_answer = 0
    length = 20 if proto == on.TCP else 8 if proto in (on.UDP, on.ICMP, on.ICMP6) else 0
    if length == 0:
        packet.length = 0  # Zeek counts no payload for other protocols
    elif packet.end - at < length:
        return MALFORMED if packet.length < length else TRUNCATED
    elif proto in (on.ICMP, on.ICMP6):
        packet.src_port = _u8(data, at)
        counterpart = _COUNTERPARTS[int(proto == on.ICMP6), packet.src_port]
        packet.is_one_way = counterpart < 0
        packet.dst_port = _u8(data, at + 1) if counterpart < 0 else counterpart
    else:
        packet.src_port, packet.dst_port = _u16(data, at), _u16(data, at + 2)
    if proto == on.TCP:
        packet.seq, packet.ack = _u32(data, at + 4), _u32(data, at + 8)
        packet.flags, packet.window = _u8(data, at + 13), _u16(data, at + 14)
        length = 4 * (_u8(data, at + 12) >> 4)
        if not 20 <= length <= packet.length:
            return MALFORMED
    packet.start = min(at + length, packet.end)  # a short snap length may cut TCP's options
    packet.length -= length
    return on.DONE


@borrowing_step
def _tcp_service(data: Bytes, packet: Row) -> int:
    if packet.end - packet.start < 6:
        return 0
    word = _u32(data, packet.start)
    if word >> 16 == 0x1603 and _u8(data, packet.start + 5) in (1, 2):  # a hello
        return on.SSL
    if word in _HTTP_STARTS:
        return on.HTTP
    if word in _SMTP_STARTS:
        return on.SMTP
    return on.SSH if word == _SSH_START else on.FTP if word == _FTP_START and packet.dst_port == 21 else 0


@borrowing_step
def _udp_service(data: Bytes, packet: Row) -> int:
    at, n_left = packet.start, packet.end - packet.start
    if n_left < 12:
        return 0
    first, port = _u8(data, at), wide(packet.dst_port)
    if port == 4789 and first & 8:
        return on.VXLAN
    if port == 6081 and first < 0x40:
        return on.GENEVE
    for port in (wide(packet.dst_port), wide(packet.src_port)):
        if port in (53, 137, 5353, 5355) and _u16(data, at + 4) <= 25 and _u8(data, at + 6) == 0:
            packet.is_answer = _u8(data, at + 2) >> 7
            return on.DNS
        if port == 123 and packet.length >= 48 and 1 <= first >> 3 & 7 <= 4:
            packet.is_answer = first & 7 == 4
            return on.NTP
        if port == 67 and n_left >= 240 and _u32(data, at + 236) == _DHCP_COOKIE:
            return on.DHCP
    return 0


@borrowing_step
def _advance(progress: Row, time: int) -> None:
    """Keep a clock that never goes back, and that one packet with a wrong time cannot stop."""
    step = time - progress.latest
    progress.n_behind = progress.n_behind + 1 if step < -_FAR_BEHIND else 0
    if step > 0 or progress.n_behind == _N_BEHIND:
        progress.clock += min(max(step, 0), _LONGEST_STEP)
        progress.latest = time


@borrowing_kernel
def _decode(
    chunk: Bytes,
    frames: Rows,
    packets: Rows,
    progresses: Rows,
    oddities: NDArray[np.int64],
    datagrams: Rows,
    covered: Bytes,
    store: Bytes,
    joined: Bytes,
) -> tuple[int, int]:
    n_packets, progress = 0, progresses[0]
    for index in range(len(frames)):
        frame, packet, data, n_before = frames[index], packets[n_packets], chunk, n_packets
        layer = frame.layer
        if layer != on.TIMELESS:
            _advance(progress, frame.time)
        packet.time, packet.clock, packet.start, packet.end = (
            frame.time,
            progress.clock,
            frame.start,
            frame.end,
        )
        packet.wrong_fragments = packet.is_joined = 0
        for _ in range(MAX_LAYERS):
            if layer <= 0:
                break
            if layer in (_IPV4, _IPV6):
                layer = _ip(data, packet, layer == _IPV6, frame.n_missing)
            elif layer < _IN_IP:
                layer, length = _link(data, layer, packet.start, packet.end)
                packet.start += length
                if packet.start > packet.end:
                    layer = TRUNCATED
            elif layer == _FRAGMENT:
                place = _find_datagram(packet, datagrams, covered, oddities)
                layer = _join(data, packet, datagrams[place], covered[place], store, place * _DATAGRAM_BYTES)
                data = joined
            elif packet.is_ipv6 and wide(packet.proto) in _EXTENSIONS:
                layer = _extension(data, packet)
            elif packet.proto in (_IPV4_IN_IP, _IPV6_IN_IP):
                layer = on.RAW_IP
            elif packet.proto == _GRE:
                layer = _gre(data, packet)
            else:
                layer = _transport(data, packet)
                if layer != on.DONE:
                    break
                n_packets += 1
                if packet.proto == on.TCP:
                    packet.service = _tcp_service(data, packet)
                elif packet.proto == on.UDP:
                    packet.service = _udp_service(data, packet)
                if packet.service >= on.VXLAN:  # both the tunnel and what it carries are connections
                    packets[n_packets] = packet
                    packet, layer, length = packets[n_packets], on.ETHERNET, 8
                    if packet.service == on.GENEVE:
                        length += 4 * _u8(data, packet.start)
                        kind = _u16(data, packet.start + 2)
                        if kind != _BRIDGED:
                            layer = _ether_type(kind)
                    layer = _skip(packet, length, layer)
        if n_packets == n_before:
            oddities[-layer if layer <= 0 else -on.TOO_DEEP] += 1
        # A joined segment's payload is handed on before the next fragment can overwrite it.
        elif (packet.is_joined and packet.proto == on.TCP) or n_packets + MAX_LAYERS > len(packets):
            return n_packets, index + 1
    return n_packets, len(frames)
