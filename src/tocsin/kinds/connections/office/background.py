"""A day without attacks, full of the things that look like them. Times are seconds after midnight."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tocsin.core.schema import NORMAL
from tocsin.kinds.connections.office import network as net
from tocsin.kinds.connections.office.flows import PING, PROBE, USUAL_TCP, USUAL_UDP, App, connections
from tocsin.kinds.connections.office.network import DAY, HOUR, MINUTE, Floats, Ints, Office

HTTPS = App("tcp", 443, "ssl", 2200, 14_000, 4, 1.6, USUAL_TCP)
HTTP = App("tcp", 80, "http", 450, 1800, 0.3, 1.3, USUAL_TCP)
QUIC = App("udp", 443, "quic,ssl", 4000, 20_000, 3, 1.5, USUAL_UDP)
DNS = App("udp", 53, "dns", 40, 110, 0.01, 0.35, USUAL_UDP)
NTP = App("udp", 123, "ntp", 48, 48, 0.02, 0, USUAL_UDP, src_port=123)
MDNS = App("udp", 5353, "dns", 90, 0, 1, 0.5, {"unanswered": 1}, src_port=5353)
SSDP = App("udp", 1900, None, 175, outcomes={"unanswered": 1})
UPDATE_CHECK = App("tcp", 443, "ssl", 1300, 4800, 0.5, 0.05, {"closed": 9, "reset": 1})
DOWNLOAD = App("tcp", 80, "http", 900, 4e7, 30, 1)
HEALTH_CHECK = App("tcp", 80, "http", 130, 420, 0.01)
PORT_CHECK = App("tcp", 22, outcomes={"unused": 1})
SMB = App("tcp", 445, "smb", 20_000, 90_000, 20, 1.8, {"reset": 3, "closed": 1})
IMAP = App("tcp", 993, "ssl", 900, 6000, 1.5, 1, USUAL_TCP)
SUBMISSION = App("tcp", 587, "smtp,ssl", 25_000, 4000, 1, 1.5)
SMTP = App("tcp", 25, "smtp", 30_000, 600, 2, 1.3, USUAL_TCP)
PRINTING = App("tcp", 9100, None, 4e5, 60, 8, 1.3)
SQL = App("tcp", 5432, None, 700, 5000, 0.05, 1)
SSH = App("tcp", 22, "ssh", 15_000, 60_000, 200, 1.3)
CLOUD_SYNC = App("tcp", 443, "ssl", 40_000, 8000, 5, 2.2, USUAL_TCP)
VIDEO_CALL = App("udp", 3478, None, 1.2e8, 2e8, 25 * MINUTE, 0.5, {"answered": 1})
BACKUP = App("tcp", 443, "ssl", 6e8, 90_000, 4 * MINUTE, 0.4)
STALE_CLIENT = App("tcp", 8080, outcomes={"timed_out": 1})

SCANNED_PORTS = np.array([23, 2323, 3389, 445, 8080, 5900, 1433, 3306, 6379, 8443, 5555, 81, 21, 9200])


@dataclass(frozen=True)
class Day:
    office: Office
    number: int
    rng: np.random.Generator  # differs from day to day
    habits: np.random.Generator  # gives the same draws every day

    def at_work(self, per_user: float) -> tuple[Floats, Ints]:
        """Times of things that people do, and the index of who did each."""
        counts = self.rng.poisson(per_user * self.office.activity)
        user = np.repeat(np.arange(len(counts)), counts)
        morning_or_afternoon = self.rng.choice([2.0, 6.7], len(user))
        hours = self.rng.normal(morning_or_afternoon, 1.1)
        hours += (self.rng.random(len(user)) < 0.04) * self.rng.uniform(0, 14, len(user))  # overtime
        return (self.office.arrival[user] + hours * HOUR) % DAY, user

    def every(self, period: float, hosts: ArrayLike) -> tuple[Floats, Ints]:
        """The ticks of a timer on each host, and the host of each. Timers run on over midnight."""
        phase = (self.habits.uniform(0, period, (np.size(hosts), 1)) - self.number * DAY) % period
        ticks = (phase + np.arange(0, DAY, period)).ravel()
        ticks += self.rng.exponential(0.001 * period, len(ticks))
        return ticks, np.repeat(np.asarray(hosts), len(ticks) // np.size(hosts))

    def long_tailed(self, choices: Ints, size: int) -> Ints:
        """Mostly the first few choices, yet every day some that were never drawn before."""
        weights = np.arange(4, len(choices) + 4) ** -1.35
        return self.rng.choice(choices, size, p=weights / weights.sum())


def browsing(day: Day) -> Iterator[pl.DataFrame]:
    """A page is a burst of connections to its site and to third parties, some after a DNS look-up."""
    office, rng = day.office, day.rng
    opened, reader = day.at_work(58)
    site = np.where(
        rng.random(len(reader)) < 0.6,
        office.favourites[reader, rng.integers(office.favourites.shape[1], size=len(reader))],
        day.long_tailed(office.sites, len(reader)),
    )
    page = np.repeat(np.arange(len(reader)), rng.geometric(1 / 8, len(reader)))
    n_rows = len(page)
    time = opened[page] + rng.exponential(1.5, n_rows)
    client = office.workstations[reader[page]]
    server = np.where(rng.random(n_rows) < 0.4, site[page], day.long_tailed(office.sites, n_rows))
    version = net.IPV6 * ((client % 3 == 0) & (server % 3 == 0))  # a third of each side has IPv6
    quic = (server % 4 == 0) & (rng.random(n_rows) < 0.7)
    plain = ~quic & (server % 13 == 0)
    for app, rows in (QUIC, quic), (HTTP, plain), (HTTPS, ~quic & ~plain):
        yield connections(rng, app, time[rows], (client + version)[rows], (server + version)[rows])
    cache = rng.random(n_rows)
    asked, forwarded = cache < 0.4, cache < 0.15
    yield connections(rng, DNS, time[asked] - 0.03, client[asked], net.RESOLVER)
    # The resolver asks each site's own name server, unless it has a forwarder's answer to go by.
    name_server = np.where(server % 2, office.sites[server % 2000], net.UPSTREAM_DNS)
    yield connections(rng, DNS, time[forwarded] - 0.029, net.RESOLVER, name_server[forwarded])


def desk_work(day: Day) -> Iterator[pl.DataFrame]:
    office, rng = day.office, day.rng
    for app, per_user, servers in (
        (SMB, 35, [net.FILE_SERVER]),
        (IMAP, 40, [net.MAIL_SERVER]),
        (SUBMISSION, 6, [net.MAIL_SERVER]),
        (PRINTING, 1, [net.PRINTER]),
        (CLOUD_SYNC, 30, net.CLOUD_STORES),
        (DOWNLOAD, 0.5, net.UPDATE_SERVERS),
        (VIDEO_CALL, 0.4, office.sites[20:24]),
        (MDNS, 25, [net.MDNS_GROUP]),
    ):
        time, user = day.at_work(per_user)
        yield connections(rng, app, time, office.workstations[user], rng.choice(servers, len(time)))
    time = office.arrival[0] + rng.uniform(0, 9 * HOUR, rng.poisson(15))
    yield connections(rng, SSH, time, office.workstations[0], rng.choice(list(net.OPEN_PORTS), len(time)))


def timers(day: Day) -> Iterator[pl.DataFrame]:
    """Traffic as regular as any beacon."""
    workstations, rng = day.office.workstations, day.rng
    for app, period, clients, servers in (
        (NTP, 1024, np.r_[workstations, net.LIVE_SERVERS], [net.TIME_SERVER]),
        (UPDATE_CHECK, HOUR, workstations, net.UPDATE_SERVERS),
        (UPDATE_CHECK, 10 * MINUTE, workstations[::-15], day.office.sites[400:401]),  # a rare program
        (SSDP, 15 * MINUTE, workstations[::4], [net.SSDP_GROUP]),
        (STALE_CLIENT, 5 * MINUTE, workstations[-1], [net.RETIRED_SERVER]),
        (HEALTH_CHECK, 2 * MINUTE, net.MONITOR, [net.WEB_SERVER]),
    ):
        time, client = day.every(period, clients)
        yield connections(rng, app, time, client, rng.choice(servers, len(time)))
    for app, period, watched in (
        (PING, 10 * MINUTE, np.setdiff1d(net.LIVE_SERVERS, net.MONITOR)),
        (PORT_CHECK, 15 * MINUTE, np.array(list(net.OPEN_PORTS))),
    ):
        time, server = day.every(period, watched)
        yield connections(rng, app, time, net.MONITOR, server)
    time = day.habits.uniform(1, 3) * HOUR + np.cumsum(rng.uniform(3, 6, 6)) * MINUTE
    yield connections(rng, BACKUP, time, net.FILE_SERVER, net.BACKUP_STORE)


def public_services(day: Day) -> Iterator[pl.DataFrame]:
    rng, size = day.rng, len(day.office.workstations)
    arrived = rng.normal(14 * HOUR, 5 * HOUR, rng.poisson(10 * size)) % DAY
    visit = np.repeat(np.arange(len(arrived)), rng.geometric(1 / 4, len(arrived)))
    visitor = day.long_tailed(day.office.strangers, len(arrived))
    time = arrived[visit] + rng.exponential(20, len(visit))
    yield connections(rng, HTTPS, time, visitor[visit], net.WEB_SERVER)
    yield connections(rng, HTTP, arrived[::5], visitor[::5], net.WEB_SERVER)
    yield connections(rng, SQL, time[::4] + 0.05, net.WEB_SERVER, net.DATABASE)
    time = rng.normal(13 * HOUR, 4 * HOUR, (2, rng.poisson(6 * size))) % DAY
    peer = day.long_tailed(day.office.strangers[::-1], time.shape[1])
    yield connections(rng, SMTP, time[0], peer, net.MAIL_SERVER)
    yield connections(rng, SMTP, time[1], net.MAIL_SERVER, rng.permutation(peer))


def outside_scanners(day: Day) -> pl.DataFrame:
    """The Internet's noise: most try one port once or twice, and a few try dozens all day."""
    rng = day.rng
    n_probes = rng.zipf(2, rng.poisson(300)).clip(max=60)
    scanner = np.repeat(rng.choice(day.office.strangers, len(n_probes)), n_probes)
    n_rows = len(scanner)
    favourite = SCANNED_PORTS[scanner % len(SCANNED_PORTS)]
    port = np.where(np.repeat(n_probes, n_probes) > 8, rng.integers(1024, 65536, n_rows), favourite)
    return connections(
        rng, PROBE, rng.uniform(0, DAY, n_rows), scanner, rng.choice(net.PUBLIC_HOSTS, n_rows), port=port
    )


def background(day: Day) -> pl.DataFrame:
    normal = pl.concat([*browsing(day), *desk_work(day), *timers(day), *public_services(day)])
    return pl.concat([normal.with_columns(label=pl.lit(NORMAL)), outside_scanners(day)], how="diagonal")
