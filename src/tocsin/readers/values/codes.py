"""Protocols, connection states and flags."""

import re

import polars as pl

from tocsin.core.strings import as_strings
from tocsin.readers.values.text import map_distinct, plain_word

# IANA's numbers. Zeek calls ICMPv6 icmp too, and a model should move between formats.
PROTOCOL_NAMES = {
    1: "icmp",
    2: "igmp",
    4: "ipv4",
    6: "tcp",
    17: "udp",
    33: "dccp",
    41: "ipv6",
    46: "rsvp",
    47: "gre",
    50: "esp",
    51: "ah",
    58: "icmp",
    88: "eigrp",
    89: "ospf",
    103: "pim",
    112: "vrrp",
    115: "l2tp",
    132: "sctp",
    136: "udplite",
}
ZEEK_OTHER_PROTOCOL = "unknown_transport"

STATES = {"S0", "S1", "S2", "S3", "SF", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH"}
FLAGS = dict.fromkeys(("t", "true", "1", "1.0", "y", "yes"), True) | dict.fromkeys(
    ("f", "false", "0", "0.0", "n", "no"), False
)


def parse_protocols(column: pl.Series, numbers: pl.Series | None = None) -> pl.Series:
    """`numbers` is Zeek's ip_proto, which names what its proto cannot."""
    text = as_strings(column)
    if numbers is not None and (is_other := text.eq_missing(ZEEK_OTHER_PROTOCOL)).any():
        text = as_strings(numbers).zip_with(is_other & numbers.is_not_null(), text)
    return map_distinct(text, _protocol_name)


def parse_states(column: pl.Series) -> pl.Series:
    """Another tool's states mean other things, so only Zeek's are kept."""
    return map_distinct(
        as_strings(column), lambda value: code if (code := value.strip().upper()) in STATES else None
    )


def parse_flags(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean:
        return column
    text = as_strings(column)
    if ((is_true := text == "T") | (text == "F")).all():
        return is_true
    return (
        text.str.strip_chars().str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)
    )


def _protocol_name(value: str) -> str | None:
    if (name := plain_word(value)) is None:
        return None
    if number := re.fullmatch(r"([0-9]{1,3})(?:\.0+)?", name):
        return PROTOCOL_NAMES.get(int(number[1]), number[1])
    return re.sub(r"^(?:ipv[46]-)?(tcp|udp|icmp)(?:v?6)?$", r"\1", name.lower())
