"""Harmless episodes from the same simulator as the attacks.

They carry every tell that the simulator has, such as a made-up address, so a member gains nothing by
learning one. They also stand for ordinary things that a short or narrow log does not show.
"""

import numpy as np

from tocsin.kinds.connections.encoding import (
    BACK_END_PORTS,
    DNS_PORT,
    ECHO_REQUEST,
    LOGIN_PORTS,
    Outcome,
    Protocol,
)
from tocsin.kinds.connections.rehearsal.attacks import beacon, flood, password_guessing, port_scan, sweep
from tocsin.kinds.connections.rehearsal.stage import Hosts, Rows, Service, Stage, rows

_HOUR = 3600


def _client_and_server(stage: Stage) -> tuple[Hosts, Hosts]:
    from_inside = stage.chance(0.75)
    return stage.host("source", from_inside), stage.host("target", not from_inside or stage.chance(0.35))


def false_start(stage: Stage) -> Rows:
    """The first rows of an attack, and then no more: a mistyped password, a wrong address."""
    episode: Rows = stage.pick(port_scan, sweep, flood, password_guessing, beacon)(stage)
    return episode[: stage.count(1, 4)]


def browsing(stage: Stage) -> Rows:
    """Bursts of connections to a few sites, with pauses."""
    source, first = _client_and_server(stage)
    sites = np.concatenate(
        [first, stage.strangers(0 if first["inside"][0] else stage.count(1, 60) - 1, False)]
    )
    sizes = stage.rng.geometric(1 / stage.between(1, 15), stage.count(1, 40))
    starts = np.cumsum(stage.rng.lognormal(np.log(stage.between(3, 300)), 1.3, len(sizes)))
    offsets = starts.repeat(sizes) + stage.rng.exponential(stage.between(0.1, 3), sizes.sum())
    service = stage.pick(stage.web(), stage.web(), stage.web(), Service(Protocol.UDP, 443))
    episode = stage.talk_as_usual(
        rows(offsets, source, stage.some_of(sites, len(sizes)).repeat(sizes), service)
    )
    lost = stage.rng.random(len(episode)) < stage.pick(0, 0.02, 0.1)
    episode[lost] = stage.probe(episode[lost], open_share=0)
    episode["received"][lost] = 0
    return episode


def errands(stage: Stage) -> Rows:
    """Any service, now and then, with a few servers."""
    source, target = _client_and_server(stage)
    service = stage.pick(stage.real_service(), stage.any_port(), stage.any_port(Protocol.UDP), stage.login())
    n = stage.count(1, 12 if service.port >= 1024 else 40)
    servers = stage.neighbours(target, stage.count(1, 4))
    offsets = np.cumsum(stage.rng.lognormal(np.log(stage.between(20, 1500)), 1.5, n))
    return stage.talk_as_usual(rows(offsets, source, stage.some_of(servers, n), service))


def polling(stage: Stage) -> Rows:
    """Time servers, monitors and update checks are regular too."""
    source = stage.host("source", True)
    datagram = Service(Protocol.UDP, int(stage.rng.integers(1, 1024)))
    inside, service, period = stage.pick(
        (False, datagram, stage.between(15, 2000)),
        (False, datagram, stage.between(15, 2000)),
        (True, datagram, stage.between(5, 2000)),
        (stage.chance(0.7), Service(Protocol.ICMP, ECHO_REQUEST), stage.between(5, 900)),
        (True, stage.pick(stage.web(), stage.any_port()), stage.between(5, 900)),
        (False, stage.web(), stage.between(1200, 2 * _HOUR)),
    )
    first = stage.host("target", inside)
    n_servers = stage.count(1, 6)
    servers = (
        stage.neighbours(first, n_servers)
        if inside
        else np.append(first, stage.strangers(n_servers - 1, False))
    )
    n = int(np.clip(stage.between(2, 12) * _HOUR / period, 4, 600 // n_servers))
    offsets = stage.pace(n, period, jitter=stage.pick(0.01, 0.1, 0.5)).repeat(n_servers)
    episode = rows(offsets, source, np.tile(servers, n), service)
    sent = stage.between(30, 300 if service.protocol != Protocol.TCP else 3000)
    stage.talk(episode, sent, sent * stage.pick(1, stage.between(1, 10)), 0.2, spread=stage.pick(0, 0.1))
    if service.protocol != Protocol.TCP:
        lost = stage.rng.random(len(episode)) < stage.pick(0, 0, stage.rng.random(), 1)
        episode["outcome"][lost], episode["received"][lost] = Outcome.SILENT, 0
        episode["sent"][lost] *= stage.pick(0, 1)
    return episode


def pooling(stage: Stage) -> Rows:
    """A client of a pool, such as time servers, asks a few members at a time and keeps meeting new ones."""
    n_rounds, n_at_once = stage.count(4, 100), stage.count(1, 8)
    rounds = stage.machine_pace(n_rounds, 30, 3000, longest=24 * _HOUR).repeat(n_at_once)
    servers = stage.some_of(stage.strangers(stage.count(6, 100), inside=False), len(rounds))
    service = Service(Protocol.UDP, int(stage.rng.integers(1, 1024)))
    episode = rows(
        rounds + stage.rng.uniform(0, stage.between(1, 60), len(rounds)),
        stage.host("source", True),
        servers,
        service,
    )
    size = stage.between(30, 300)
    stage.talk(episode, size, size, 0.1, spread=stage.pick(0, 0.5))
    lost = stage.rng.random(len(episode)) < stage.pick(0, 0.1, 0.4)
    episode["outcome"][lost], episode["received"][lost] = Outcome.SILENT, 0
    return episode


def batch(stage: Stage) -> Rows:
    """A job that works through a list: a few hundred ordinary connections, where such are usual."""
    source, target, service = stage.real_channel(by_service=True)
    if service.protocol == Protocol.ICMP or service.port in LOGIN_PORTS:
        service = stage.web()
    is_look_up = service.port == DNS_PORT
    offsets = stage.pace(
        stage.count(30, 800 if is_look_up else 300), stage.between(0.05 if is_look_up else 0.3, 2)
    )
    episode = rows(offsets, source, target, service)
    return stage.talk(episode, 40, 150, 0.05, spread=0.4) if is_look_up else stage.talk_as_usual(episode)


def announcing(stage: Stage) -> Rows:
    """Multicast, which no one answers."""
    group = stage.strangers(1, inside=True)
    group["is_group"] = True
    n = stage.count(5, 300)
    offsets = stage.machine_pace(n, 1, 900, longest=12 * _HOUR)
    episode = rows(offsets, stage.host("source", True), group, stage.any_port(Protocol.UDP))
    episode["sent"], episode["seconds"] = stage.between(1, 100_000), stage.between(0.1, 100)
    return episode


def resolving(stage: Stage) -> Rows:
    """Name look-ups come in bursts, and a resolver talks to everyone."""
    n, inside = stage.count(20, 800), stage.chance(0.5)
    servers = (
        stage.host("target", inside) if stage.chance(0.6) else stage.strangers(stage.count(3, 300), False)
    )
    offsets = np.cumsum(stage.rng.lognormal(np.log(stage.between(0.2, 10)), 2, n))
    if stage.chance(0.4):  # a job that looks up a list of names
        offsets = stage.pace(n, stage.between(0.03, 0.5))
    episode = rows(
        offsets, stage.host("source", True), stage.some_of(servers, n), Service(Protocol.UDP, DNS_PORT)
    )
    return stage.talk(episode, 40, 150, 0.05, spread=0.4)


def querying(stage: Stage) -> Rows:
    """A program that calls its database or directory all day."""
    n = stage.count(50, 1500)
    service = Service(Protocol.TCP, stage.pick(*BACK_END_PORTS))
    offsets = stage.pace(n, stage.between(0.5, 12 * _HOUR / n))
    episode = rows(offsets, stage.host("source", True), stage.host("target", True), service)
    sizes = stage.between(300, 5000), stage.between(1000, 100_000), stage.between(0.01, 5)
    return stage.talk(episode, *sizes, spread=stage.between(0.6, 2))


def thronging(stage: Stage) -> Rows:
    """A proxy, resolver or web site with very many clients."""
    n, inside = stage.count(1500, 6000), stage.chance(0.6)
    n_clients = stage.count(100, n // 2)
    first = stage.host("source", inside)
    clients = stage.neighbours(first, n_clients) if inside else stage.strangers(n_clients, inside=False)
    service = stage.pick(stage.web(), stage.web(), stage.any_port(), Service(Protocol.UDP, DNS_PORT))
    # Only their sizes tell the fastest crowds from a flood.
    offsets = stage.pace(n, stage.between(0.003 if "byte counts" in stage.fields else 0.05, 0.3))
    episode = rows(offsets, stage.some_of(clients, n), stage.host("target", True), service)
    if service.protocol == Protocol.UDP:
        return stage.talk(episode, 40, 150, 0.05, spread=0.4)
    sizes = stage.between(300, 3000), stage.between(2000, 100_000), stage.between(0.1, 20)
    return stage.talk(episode, *sizes, spread=stage.between(0.5, 2))


def serving(stage: Stage) -> Rows:
    """A server's replies or data channels, which some sensors log as connections of their own."""
    clients = np.concatenate([stage.host("target", stage.chance(0.5)) for _ in range(stage.count(1, 12))])
    sizes = stage.rng.geometric(1 / stage.between(1, 30), stage.count(1, 20))
    starts = stage.pace(len(sizes), stage.between(30, 1500))
    offsets = starts.repeat(sizes) + stage.rng.uniform(0, stage.between(1, 60), sizes.sum())
    service = Service(stage.pick(Protocol.TCP, Protocol.UDP), int(stage.rng.integers(1, 1024)))
    if stage.chance(0.25):
        service, offsets = Service(Protocol.ICMP, 0), stage.pace(sizes.sum(), stage.between(5, 900), 0.02)
    targets = stage.some_of(clients, len(sizes)).repeat(sizes)
    episode = stage.talk_as_usual(rows(offsets, stage.host("source", stage.chance(0.7)), targets, service))
    episode["is_reply"] = True
    return episode


def transfer(stage: Stage) -> Rows:
    """Large downloads, copies within the network, and modest uploads."""
    n = stage.count(1, 30)
    bulk = stage.between(1e6, 1e10) / n
    inside, sent, received = stage.pick(
        (stage.chance(0.3), stage.between(500, 100_000), bulk),
        (True, bulk, stage.between(500, 100_000)),
        (False, stage.between(1e5, 1e7) / n, stage.between(2000, 50_000)),
    )
    service = stage.pick(stage.web(), stage.login(), stage.any_port())
    offsets = stage.pace(n, stage.between(20, 1000))
    episode = rows(offsets, stage.host("source", True), stage.host("target", inside), service)
    return stage.talk(episode, sent, received, stage.between(2, 2000), spread=0.7)


# Each with its share of the episodes.
DECOYS = {
    false_start: 4,
    browsing: 3,
    errands: 3,
    polling: 4,
    pooling: 1,
    batch: 1.5,
    announcing: 0.5,
    resolving: 1.5,
    querying: 0.7,
    thronging: 0.5,
    serving: 1.5,
    transfer: 1.5,
}
