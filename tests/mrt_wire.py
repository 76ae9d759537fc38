"""MRT records, built from the RFCs' layouts."""

from ipaddress import ip_address, ip_network
from struct import pack

TIME = 1_700_000_000
PEER, PEER_6, PEER_AS = "192.0.2.1", "2001:db8::1", 64500
SET, SEQUENCE, CONFED_SEQUENCE, CONFED_SET = 1, 2, 3, 4


def record(mrt_type, subtype, body, time=TIME):
    return pack(">IHHI", time, mrt_type, subtype, len(body)) + body


def sized(data):
    return pack(">H", len(data)) + data


def nlri(prefixes, path_id=None):
    start = b"" if path_id is None else pack(">I", path_id)
    return b"".join(
        start + bytes([network.prefixlen]) + network.network_address.packed[: (network.prefixlen + 7) // 8]
        for network in map(ip_network, prefixes)
    )


def attribute(code, value):
    return bytes([0x50, code]) + sized(value) if len(value) > 255 else bytes([0x40, code, len(value)]) + value


def path(*segments, as_size=4, code=2):
    """A segment is its type, then its numbers."""
    parts = (
        bytes([kind, len(hops)]) + b"".join(hop.to_bytes(as_size) for hop in hops) for kind, *hops in segments
    )
    return attribute(code, b"".join(parts))


def reach(packed, afi=2, safi=1):
    return attribute(14, pack(">HBB", afi, safi, 16) + bytes(17) + packed)


def unreach(packed):
    return attribute(15, pack(">HB", 2, 1) + packed)


def update(withdrawn=b"", attributes=b"", announced=b""):
    return sized(withdrawn) + sized(attributes) + announced


def session(as_size=4, peer=PEER):
    address = ip_address(peer).packed
    return PEER_AS.to_bytes(as_size) + bytes(as_size) + pack(">HH", 0, 1 + (len(address) > 4)) + address * 2


def message(body, subtype=4, peer=PEER, message_type=2, microseconds=None, time=TIME):
    start = session(4 if subtype in (4, 7, 9) else 2, peer) + b"\xff" * 16
    whole = start + pack(">HB", 19 + len(body), message_type) + body
    if microseconds is None:
        return record(16, subtype, whole, time)
    return record(17, subtype, pack(">I", microseconds) + whole, time)


def announcement(*prefixes, **options):
    return message(update(b"", PATH, nlri(prefixes)), **options)


def peer_index(*peers):
    entries = (bytes([2 + (":" in peer)]) + bytes(4) + ip_address(peer).packed for peer in peers)
    listed = b"".join(entry + pack(">I", PEER_AS) for entry in entries)
    return record(13, 1, bytes(4) + sized(b"view") + pack(">H", len(peers)) + listed)


def rib(prefix, *peers, has_ids=False):
    entries = b"".join(pack(">HI", peer, 1) + bytes(4 * has_ids) + sized(PATH) for peer in peers)
    subtype = (4 if ":" in prefix else 2) + 6 * has_ids
    return record(13, subtype, bytes(4) + nlri([prefix]) + pack(">H", len(peers)) + entries)


PATH = path((SEQUENCE, 64500, 4200000000))
_OLD_PATH = path((SEQUENCE, 64500, 23456), as_size=2)
_OLD_PEER = pack(">H", PEER_AS) + ip_address(PEER).packed
_V4, _V6, _TEXT, _OLD_TEXT = "198.51.100.0/24", "2001:db8:1::/48", "64500 4200000000", "64500 23456"
_AS4_PATH = path((SEQUENCE, 4200000000), code=17)
_OLD_ENTRY = bytes([0, 0, 0, 0, 198, 51, 100, 0, 24, 1, 0, 0, 0, 0]) + _OLD_PEER[2:] + _OLD_PEER[:2]

# Each kind of record, and its rows: peer, kind, prefix and path.
SAMPLES = [
    (
        announcement(_V4, "0.0.0.0/0"),
        [(PEER, "announce", _V4, _TEXT), (PEER, "announce", "0.0.0.0/0", _TEXT)],
    ),
    (message(b"", message_type=4), []),
    (message(update(nlri([_V4])), microseconds=5), [(PEER, "withdraw", _V4, None)]),
    (
        message(update(b"", reach(nlri([_V6])) + unreach(nlri(["::/0"])) + PATH), peer=PEER_6),
        [(PEER_6, "withdraw", "::/0", None), (PEER_6, "announce", _V6, _TEXT)],
    ),
    (message(update(b"", _OLD_PATH + _AS4_PATH, nlri([_V4])), 1), [(PEER, "announce", _V4, _TEXT)]),
    (message(update(b"", _OLD_PATH, nlri([_V4], 2**31)), 8), [(PEER, "announce", _V4, _OLD_TEXT)]),
    (message(update(b"", path(), nlri([_V4], 2)), 4), [(PEER, "announce", _V4, "")]),  # unmarked add-path
    (record(16, 5, session() + pack(">HH", 6, 1)), [(PEER, "state", None, None)]),
    (record(5, 3, _OLD_PEER + pack(">HH", 6, 1)), [(PEER, "state", None, None)]),
    (record(5, 1, _OLD_PEER * 2 + update(b"", _OLD_PATH, nlri([_V4]))), [(PEER, "announce", _V4, _OLD_TEXT)]),
    (record(12, 1, _OLD_ENTRY + sized(_OLD_PATH)), [(PEER, "table", _V4, _OLD_TEXT)]),
    (peer_index(PEER, PEER_6), []),
    (rib(_V4, 1, 0), [(PEER_6, "table", _V4, _TEXT), (PEER, "table", _V4, _TEXT)]),
    (rib(_V6, 1, has_ids=True), [(PEER_6, "table", _V6, _TEXT)]),
]
ARCHIVE = b"".join(sample for sample, _ in SAMPLES)
