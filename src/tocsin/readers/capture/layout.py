"""What the stages hand to one another. Times are in microseconds."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Row: TypeAlias = Any  # one element of a structured array: in a kernel, a reference to it
Rows: TypeAlias = NDArray[np.void]
Bytes: TypeAlias = NDArray[np.uint8]

SECOND = 1_000_000

# In a kernel, `int` keeps a narrow or unsigned type, and a constant compiles a callee anew for its value.
wide = cast(Callable[[Any], int], np.int64)


def fields(**names_by_type: str) -> list[tuple[str, Any]]:
    """For a structured dtype: `fields(i8="start end", u1="flags")`."""
    return [(name, kind) for kind, names in names_by_type.items() for name in names.split()]


# Why a frame gave no packet. A step returns one of these, negated, in place of the next layer.
ODDITIES = (
    "",
    "ARP",
    "not IP",
    "truncated",
    "malformed",
    "encrypted Wi-Fi",
    "aggregated Wi-Fi",
    "nested too deeply",
    "of an unknown link type",
    "without a usable time",
    "from incomplete datagrams",
)
DONE, ARP, NOT_IP, TRUNCATED, MALFORMED, ENCRYPTED, AGGREGATED, TOO_DEEP, UNKNOWN_LINK, TIMELESS, UNJOINED = (
    range(0, -len(ODDITIES), -1)
)

# Layers that have no EtherType. The others go by theirs, which is 0x600 or more.
ETHERNET, LLC, PPP, COOKED, COOKED_2, LOOPBACK, RAW_IP, NFLOG_LITTLE, NFLOG_BIG, WIFI, RADIOTAP = range(1, 12)
PPPOE = 0x8864

# By the LINKTYPE numbers of tcpdump.org.
LINK_LAYERS = {
    1: ETHERNET,
    **dict.fromkeys((0, 108), LOOPBACK),
    **dict.fromkeys((9, 50, 104), PPP),
    **dict.fromkeys((12, 14, 101, 228, 229), RAW_IP),
    51: PPPOE,
    105: WIFI,
    113: COOKED,
    127: RADIOTAP,
    239: NFLOG_LITTLE,
    276: COOKED_2,
}

ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
IPV4_PREFIX = 0xFFFF << 32  # an IPv4 address is held as ::ffff:a.b.c.d

SERVICES = (None, "http", "ssl", "ssh", "ftp", "smtp", "dns", "ntp", "dhcp", "vxlan", "geneve")
HTTP, SSL, SSH, FTP, SMTP, DNS, NTP, DHCP, VXLAN, GENEVE = range(1, len(SERVICES))

# `start` and `end` are offsets in the chunk. `n_missing` bytes were left out by the snap length.
FRAME = np.dtype(fields(i8="time start end n_missing layer"))

PACKET = np.dtype(
    fields(
        # `clock` never goes back. `start` to `end` is the captured part of the `length` bytes of payload.
        i8="time clock src_high src_low dst_high dst_low start end length ip_bytes seq ack",
        u2="src_port dst_port window wrong_fragments",
        # `is_one_way`: an ICMP type that has no answer. `is_answer`: by its content, for DNS and NTP.
        u1="proto flags service is_one_way is_answer is_ipv6 is_joined",
    ),
    align=True,
)

# The states of one side of a TCP connection, as Zeek has them.
INACTIVE, SYN_SENT, SYN_ACK_SENT, PARTIAL, ESTABLISHED, CLOSED, RESET = range(7)

SIDE = np.dtype(
    fields(
        # Sequence numbers here do not wrap. All was seen up to `seen_to`, and from `resumes_at` on.
        i8="high low n_packets ip_bytes n_bytes first_seq last_seq acked_to seen_to resumes_at",
        u4="syn_seq fin_seq rst_seq n_repeats n_gaps n_zero_windows",
        u2="port letters",  # a bit for each letter that it has put in the history
        u1="state earlier_state sent_fin has_closed",
    ),
    align=True,
)

MAX_HISTORY = 32

FLOW = np.dtype(
    [
        ("one", SIDE),  # the originator, unless `is_reversed`
        ("other", SIDE),
        *fields(
            i8="serial first_time last_time first_clock deadline",
            i4="bucket next",  # the next flow in its bucket, or the next free one
            u4="wrong_fragments urgent_packets",
            u1="proto service is_reversed is_closing has_session was_used n_history",
        ),
        ("history", "u1", MAX_HISTORY),
    ],
    align=True,
)
