"""Who is on the network. An address is an integer until the table is finished."""

from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

MINUTE, HOUR, DAY = 60, 3600, 86400


def address(text: str) -> int:
    return int(IPv4Address(text))


SERVERS = address("10.0.0.10") + np.arange(6)
RESOLVER, FILE_SERVER, DATABASE, PRINTER, MONITOR, RETIRED_SERVER = SERVERS
# The sensor sits behind the address translation, so it sees the public hosts by their private addresses.
PUBLIC_HOSTS = address("10.0.1.10") + np.arange(3)
WEB_SERVER, MAIL_SERVER, GATEWAY = PUBLIC_HOSTS
LIVE_SERVERS = np.setdiff1d(np.r_[SERVERS, PUBLIC_HOSTS], RETIRED_SERVER)
OPEN_PORTS = {
    RESOLVER: (22, 53),
    FILE_SERVER: (22, 135, 139, 445, 3389),
    DATABASE: (22, 5432),
    WEB_SERVER: (22, 80, 443),
    MAIL_SERVER: (22, 25, 587, 993),
}

# Outside hosts come from the ranges reserved for documentation and benchmarking.
UPSTREAM_DNS, TIME_SERVER, BACKUP_STORE = (
    address("192.0.2.53"),
    address("192.0.2.123"),
    address("192.0.2.200"),
)
UPDATE_SERVERS = address("198.51.100.20") + np.arange(4)
CLOUD_STORES = address("203.0.113.40") + np.arange(6)
INTERNET = address("198.18.0.1") + np.arange(2**17 - 2)
MDNS_GROUP, SSDP_GROUP = address("224.0.0.251"), address("239.255.255.250")

IPV6 = 1 << 32  # added to an address: the same host, by its IPv6 address
HOSTS_PER_SUBNET = 200
MAX_WORKSTATIONS = 250 * HOSTS_PER_SUBNET


@dataclass(frozen=True)
class Office:
    """What stays the same from day to day."""

    workstations: Ints  # the first is the admin's
    arrival: Floats  # when each user starts work, in seconds after midnight
    activity: Floats  # how busy each user is; the mean is 1
    sites: Ints  # most popular first
    favourites: Ints  # (workstations, 12)
    strangers: Ints  # outside hosts that call on the office, most frequent first

    @classmethod
    def draw(cls, size: int, rng: np.random.Generator) -> Self:
        subnet, host = np.divmod(np.arange(size), HOSTS_PER_SUBNET)
        activity = rng.lognormal(0, 0.5, size)
        sites, strangers = np.split(rng.permutation(INTERNET), 2)
        return cls(
            workstations=address("10.1.1.20") + 256 * subnet + host,
            arrival=rng.normal(8.5 * HOUR, 0.8 * HOUR, size),
            activity=activity / activity.mean(),
            sites=sites,
            favourites=rng.choice(sites[:3000], (size, 12)),
            strangers=strangers,
        )


def is_inside(host: pl.Expr) -> pl.Expr:
    return host % IPV6 // 2**24 == 10


def address_text(host: pl.Expr) -> pl.Expr:
    """The canonical form of each address."""
    ipv4 = pl.concat_str([host // 2**shift % 256 for shift in (24, 16, 8, 0)], separator=".")
    # The decimal digits serve as hexadecimal groups, so a host's two addresses look alike.
    prefix = pl.when(is_inside(host)).then(pl.lit("fd00:10")).otherwise(pl.lit("2001:db8"))
    ipv6 = pl.format("{}:{}:{}::{}", prefix, host // 2**16 % 256, host // 2**8 % 256 + 1, host % 256 + 1)
    return pl.when(host >= IPV6).then(ipv6).otherwise(ipv4)
