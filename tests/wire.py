"""Packets and capture files, built by hand. A timed frame is a pair of seconds and bytes."""

import struct
from ipaddress import ip_address

import polars as pl

from tocsin.readers.capture.reader import CaptureReader

CLIENT, SERVER = "10.0.0.1", "192.0.2.7"
CLIENT_6, SERVER_6 = "2001:db8::1", "2001:db8:0:1::7"
START = 1_700_000_000
FLAGS = {"F": 1, "S": 2, "R": 4, "A": 16, "U": 32}
MACS = bytes(range(2, 14))
SNAP = b"\xaa\xaa\x03\0\0\0"


def tcp(src_port, dst_port, flags, seq=0, ack=0, payload=b"", window=1000):
    bits = sum(FLAGS[letter] for letter in flags)
    return (
        struct.pack(">HHIIBBH4x", src_port, dst_port, seq % 2**32, ack % 2**32, 0x50, bits, window) + payload
    )


def udp(src_port, dst_port, payload=b""):
    return struct.pack(">HHH2x", src_port, dst_port, 8 + len(payload)) + payload


def icmp(kind, code=0, payload=b""):
    return struct.pack(">BB6x", kind, code) + payload


def ip(proto, body, src=CLIENT, dst=SERVER, *, name=0, place=0):
    ends = ip_address(src).packed + ip_address(dst).packed
    if len(ends) == 32:
        return struct.pack(">IHBB", 6 << 28, len(body), proto, 64) + ends + body
    return struct.pack(">BxHHHBB2x", 0x45, 20 + len(body), name, place, 64, proto) + ends + body


def fragment(proto, part, offset, has_more, src=CLIENT, dst=SERVER, name=7):
    if ":" in src:
        return ip(44, struct.pack(">BxHI", proto, offset | has_more, name) + part, src, dst)
    return ip(proto, part, src, dst, name=name, place=offset // 8 | has_more << 13)


def fragments(proto, body, size, src=CLIENT, dst=SERVER, name=7):
    starts = range(0, len(body), size)
    return [fragment(proto, body[at : at + size], at, at != starts[-1], src, dst, name) for at in starts]


def ether_type(packet):
    return b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"


def ethernet(packet):
    return MACS + ether_type(packet) + packet


def _ppp(packet):
    return (b"\0\x57" if packet[0] >> 4 == 6 else b"\0\x21") + packet


def _pppoe(packet):
    return struct.pack(">BBHH", 0x11, 0, 1, len(packet) + 2) + _ppp(packet)


def _wifi(packet, control=b"\x08\x01", more=b""):
    return control + bytes(22) + more + SNAP + ether_type(packet) + packet


def _nflog(packet):
    return b"\x02\0\0\0" + struct.pack("<HH4sHH", 5, 10, b"", 4 + len(packet), 9) + packet


def _tunnel(proto, body):
    return ethernet(ip(proto, body, "198.51.100.1", "198.51.100.2"))


# By name: the link type, and what makes a frame of an IP packet.
WRAPPINGS = {
    "ethernet": (1, ethernet),
    "padded": (1, lambda packet: ethernet(packet) + bytes(18)),
    "snap": (
        1,
        lambda packet: MACS + struct.pack(">H", len(packet) + 8) + SNAP + ether_type(packet) + packet,
    ),
    "two vlans": (1, lambda packet: MACS + b"\x88\xa8\0\x05\x81\0\0\x06" + ether_type(packet) + packet),
    "mpls": (1, lambda packet: MACS + b"\x88\x47\0\x01\0\x40\0\x02\x01\x40" + packet),
    "pseudowire": (1, lambda packet: MACS + b"\x88\x47\0\x02\x01\x40" + bytes(4) + ethernet(packet)),
    "pppoe": (1, lambda packet: MACS + b"\x88\x64" + _pppoe(packet)),
    "bare pppoe": (51, _pppoe),
    "ppp": (9, lambda packet: b"\xff\x03" + _ppp(packet)),
    "short ppp": (9, lambda packet: _ppp(packet)[1:]),
    "cisco": (104, lambda packet: b"\x0f\0" + ether_type(packet) + packet),
    "cooked": (113, lambda packet: b"\0\0\0\x01" + bytes(10) + ether_type(packet) + packet),
    "cooked 2": (276, lambda packet: ether_type(packet) + bytes(18) + packet),
    "loopback": (0, lambda packet: struct.pack("<I", 30 if packet[0] >> 4 == 6 else 2) + packet),
    "openbsd loopback": (108, lambda packet: struct.pack(">I", 24 if packet[0] >> 4 == 6 else 2) + packet),
    "raw": (101, bytes),
    "nflog": (239, _nflog),
    "wifi": (105, _wifi),
    "wifi between stations": (105, lambda packet: _wifi(packet, b"\x88\x03", bytes(8))),
    "radiotap, padded": (127, lambda packet: b"\0\0\x08\0\0\0\0\0" + _wifi(packet, b"\x88\x01", bytes(4))),
    "ip in ip": (1, lambda packet: _tunnel(41 if packet[0] >> 4 == 6 else 4, packet)),
    "gre": (1, lambda packet: _tunnel(47, b"\xb0\0" + ether_type(packet) + bytes(12) + packet)),
    "gre bridge": (1, lambda packet: _tunnel(47, b"\0\0\x65\x58" + ethernet(packet))),
    "pptp": (1, lambda packet: _tunnel(47, b"\x30\x81\x88\x0b" + bytes(12) + _ppp(packet))),
    "erspan 1": (1, lambda packet: _tunnel(47, b"\0\0\x88\xbe" + ethernet(packet))),
    "erspan 2": (1, lambda packet: _tunnel(47, b"\x10\0\x88\xbe" + bytes(12) + ethernet(packet))),
    "erspan 3": (1, lambda packet: _tunnel(47, b"\0\0\x22\xeb" + bytes(11) + b"\x01" * 9 + ethernet(packet))),
    "vxlan": (1, lambda packet: _tunnel(17, udp(50000, 4789, b"\x08" + bytes(7) + ethernet(packet)))),
    "geneve": (
        1,
        lambda packet: _tunnel(17, udp(50000, 6081, b"\x01\0\x65\x58" + bytes(8) + ethernet(packet))),
    ),
}


def talk(script, port=80, src=CLIENT, dst=SERVER, src_port=40000, first_seq=1000):
    """TCP packets from words such as `S sa A A:5`. The server's are in lower case, and :5 is payload.

    A step may also be a pair of flags and payload. `A:5!` is sent but not captured, and `A:5<` repeats.
    """
    packets, seqs = [], {True: first_seq, False: 5000}
    for step in script.split() if isinstance(script, str) else script:
        word, payload = (step, None) if isinstance(step, str) else step
        flags, _, size = word.rstrip("!<").partition(":")
        payload, is_client = payload or bytes(int(size or 0)), flags.isupper()
        span = len(payload) + sum(letter in "SF" for letter in flags.upper())
        seqs[is_client] -= span * word.endswith("<")
        ports, hosts = ((src_port, port), (src, dst)) if is_client else ((port, src_port), (dst, src))
        if not word.endswith("!"):
            packets.append(
                ip(6, tcp(*ports, flags.upper(), seqs[is_client], seqs[not is_client], payload), *hosts)
            )
        seqs[is_client] += span
    return packets


def timed(frames, start=0.0, step=0.01):
    return [(start + step * index, frame) for index, frame in enumerate(frames)]


def pcap(timed_frames, link=101, order="<", per_second=10**6, snap=1 << 18):
    magic = 0xA1B2C3D4 if per_second == 10**6 else 0xA1B23C4D
    parts = [struct.pack(f"{order}IHH8xII", magic, 2, 4, snap, link)]
    for seconds, frame in timed_frames:
        time = divmod(START * per_second + round(seconds * per_second), per_second)
        parts += [struct.pack(f"{order}4I", *time, len(frame[:snap]), len(frame)), frame[:snap]]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + length + body + length


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link, order="<", resolution=6, offset=0):
    return block(1, struct.pack(f"{order}H6xHHB3xHHq4x", link, 9, 1, resolution, 14, 8, offset), order)


def packet_block(ticks, frame, index=0, order="<"):
    return block(
        6, struct.pack(f"{order}5I", index, *divmod(ticks, 2**32), len(frame), len(frame)) + frame, order
    )


def pcapng(timed_frames, link=101, order="<"):
    blocks = [packet_block(START * 10**6 + round(at * 1e6), frame, 0, order) for at, frame in timed_frames]
    return b"".join([section(order), interface(link, order), *blocks])


def medley():
    """IP packets of every kind that is read."""
    login = ["S", "sa", ("a", b"220 hello\r\n"), ("A", b"USER joe\r\n"), ("a", b"530 no\r\n"), "FA", "fa"]
    options = ip(0, b"\x33\0" + bytes(6) + b"\x11\x01" + bytes(10) + udp(999, 998, b"x"), CLIENT_6, SERVER_6)
    return [
        *talk("S sa A A:20 a:30! a:30 A A:20< FA fa A"),
        *talk("S sa A A:9 r", 443, CLIENT_6, SERVER_6),
        *talk(login, 21),
        *fragments(6, tcp(40001, 23, "A", payload=b"a command\r\n" * 4), 24),
        *fragments(17, udp(5000, 53, bytes(90)), 48, CLIENT_6, SERVER_6),
        *(options, ip(1, icmp(8)), ip(1, icmp(0), SERVER, CLIENT), ip(50, bytes(16))),
        *(ip(17, udp(123, 123, b"\x24" + bytes(47))), ip(17, udp(68, 67, bytes(236) + b"c\x82Sc"))),
    ]


def records_of(data, **settings):
    """All the records of a capture in the order in which they began, and the reader."""
    reader = CaptureReader(**settings)
    return pl.concat([reader.feed(data), reader.finish()]).sort("ts", maintain_order=True), reader
