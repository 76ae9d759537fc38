"""One spelling for each address. Other names of hosts are kept as they are."""

import re
import socket
from functools import lru_cache

import polars as pl

from tocsin.core.strings import as_strings
from tocsin.readers.values.text import map_distinct, plain_word

OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_CANONICAL_IPV4 = rf"^{OCTET}(?:\.{OCTET}){{3}}$"
_IPV4 = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}")
_IPV4_LIKE = re.compile(r"[0-9]+\.[0-9.]*(?::[0-9]+)?")
_IPV4_MAPPED = bytes(10) + b"\xff\xff"
_MANY_HOSTS = 200  # from here on it pays to sift out, in polars, those that are canonical already


def parse_hosts(column: pl.Series) -> pl.Series:
    text = as_strings(column)
    distinct = text.unique()
    if len(distinct) > _MANY_HOSTS:
        distinct = distinct.filter(~distinct.str.contains(_CANONICAL_IPV4))
    return map_distinct(text, canonical_host, among=distinct.to_list())


@lru_cache(maxsize=1 << 16)
def canonical_host(value: str) -> str | None:
    """None for what is unset, or starts as an IPv4 address and is not one."""
    name = plain_word(value)
    if name is None or not name.isprintable():
        return None
    if _IPV4.fullmatch(name):
        octets = [int(octet) for octet in name.split(".")]  # padding with zeros is not octal in logs
        return "{}.{}.{}.{}".format(*octets) if max(octets) <= 255 else None
    if _IPV4_LIKE.fullmatch(name):
        whole, _, fraction = name.partition(".")
        return whole if fraction == "0" else None  # a host's number that went through a float
    try:
        packed = socket.inet_pton(socket.AF_INET6, name.removeprefix("[").removesuffix("]"))
    except OSError:
        return name
    if packed.startswith(_IPV4_MAPPED):
        return socket.inet_ntop(socket.AF_INET, packed[12:])
    return socket.inet_ntop(socket.AF_INET6, packed)
