"""Attack episodes. They are rows in a table: nothing is ever sent on a network."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tocsin.core.schema import CLEAR_TEXT_PORTS
from tocsin.kinds.connections.content import MOST_COUNTED, PLACES
from tocsin.kinds.connections.encoding import DNS_PORT, ECHO_REQUEST, NO_PORT, Protocol
from tocsin.kinds.connections.rehearsal.stage import Hosts, Rows, Service, Stage, rows

_HOUR = 3600


def _attacker_and_victim(stage: Stage) -> tuple[Hosts, Hosts]:
    from_inside = stage.chance(0.6)
    return stage.host("source", from_inside), stage.host("target", not from_inside or stage.chance(0.65))


def _gang(stage: Stage, leader: Hosts, n_sources: int, n_rows: int) -> Hosts:
    inside = bool(leader["inside"][0])
    together = inside or stage.chance(0.4)
    gang = stage.neighbours(leader, n_sources, real=False) if together else stage.strangers(n_sources, inside)
    return stage.some_of(gang, n_rows)


def _probed_service(stage: Stage) -> Service:
    ping = Service(Protocol.ICMP, ECHO_REQUEST)
    datagram = stage.pick(
        stage.any_port(Protocol.UDP), stage.any_port(Protocol.UDP), Service(Protocol.UDP, DNS_PORT)
    )
    service: Service = stage.pick(
        ping, ping, stage.login(), stage.login(), stage.web(), stage.any_port(), datagram
    )
    return service


def port_scan(stage: Stage) -> Rows:
    source, target = _attacker_and_victim(stage)
    n_ports = stage.count(7, 1500)
    ports = stage.pick(
        np.arange(1, n_ports + 1),
        stage.rng.choice(np.arange(1, 10_000), n_ports, replace=False),
        stage.rng.integers(1, 65_536, n_ports),
    ).repeat(stage.pick(1, 1, 1, 2))
    if n_ports < 200 and stage.chance(0.25):  # the same ports on several hosts
        targets = stage.neighbours(target, stage.count(2, 10))
        target, ports = targets.repeat(len(ports)), np.tile(ports, len(targets))
    elif n_ports > 60 and stage.chance(0.3):
        source = _gang(stage, source, stage.count(3, 40), len(ports))
    protocol = Protocol.TCP if stage.chance(0.8) else Protocol.UDP
    fastest, slowest = stage.pick((0.001, 2), (1, 400))
    offsets = stage.machine_pace(len(ports), fastest, slowest, longest=12 * _HOUR)
    return stage.probe(rows(offsets, source, target, Service(protocol, ports)), stage.between(0.003, 0.15))


def sweep(stage: Stage) -> Rows:
    source, first = _attacker_and_victim(stage)
    n = stage.count(15, 800)
    at_random = not first["inside"][0] and stage.chance(0.6)
    targets = stage.strangers(n, inside=False) if at_random else stage.neighbours(first, n)
    tries = stage.pick(1, 1, 2, 3)
    targets = stage.pick(targets.repeat(tries), np.tile(targets, tries))
    if n > 100 and stage.chance(0.25):
        source = _gang(stage, source, stage.count(3, n // 15), len(targets))
    fastest, slowest = stage.pick((0.002, 2), (1, 300))
    offsets = stage.machine_pace(len(targets), fastest, slowest, longest=12 * _HOUR)
    service = _probed_service(stage)
    if at_random and "outcomes" not in stage.fields and service.port in (80, 443, DNS_PORT):
        service = stage.login()  # only its failures would tell such a sweep from browsing
    return stage.probe(rows(offsets, source, targets, service), stage.between(0.01, 0.4))


def flood(stage: Stage) -> Rows:
    source, target = _attacker_and_victim(stage)
    # ICMP without a type stands for fragments, and type 0 for reflected pings.
    icmp = Service(Protocol.ICMP, stage.pick(ECHO_REQUEST, 0, NO_PORT))
    service = stage.pick(
        stage.web(), stage.any_port(), stage.login(), stage.any_port(Protocol.UDP), icmp, icmp
    )
    if stage.chance(0.15):
        source, target, service = stage.real_channel()
    n = stage.count(100 if service.protocol == Protocol.TCP else 30, 3000)
    slowest = 0.25
    if n > 1000 and stage.chance(0.15):
        service = Service(Protocol.UDP, DNS_PORT)
    if service.port == DNS_PORT:  # honest look-ups come fast too
        n, slowest = max(n, 1000), 0.02
    if stage.chance(0.06):  # a crowd of reflectors or bots, each sending again and again
        n, slowest = stage.count(3000, 12_000), 0.005
        source = _gang(stage, source, stage.count(30, n // 4), n)
    elif stage.chance(0.3):
        source = _gang(stage, source, stage.count(3, 2 * n), n)
    elif n > 200 and stage.chance(0.3):  # one victim after another
        target = stage.neighbours(target, stage.count(2, n // 30))
        target = target[np.arange(n) * len(target) // n]
    elif n > 300 and service.protocol != Protocol.ICMP and stage.chance(0.3):  # one port after another
        service = Service(service.protocol, 1 + np.arange(n) * stage.count(2, n // 50) // n)
    episode = rows(stage.machine_pace(n, 0.0002, slowest, longest=_HOUR), source, target, service)
    episode["is_reply"] = (episode["protocol"] == Protocol.ICMP) & (episode["port"] == 0)
    if service.protocol == Protocol.TCP and n > 500 and stage.chance(0.5):  # whole requests
        # Many sources that each ask for something else are an audience.
        spread = stage.between(0.02, 1 if len(np.unique(episode["source"]["key"])) < 30 else 0.15)
        return stage.talk(episode, stage.between(20, 600), stage.between(1, 20_000), 0.5, spread)
    # A server answers half-open connections until it is overwhelmed.
    answered = stage.pick(0, 0, stage.rng.random() / 2, stage.rng.random() * (n > 500))
    episode = stage.probe(episode, answered)
    if stage.chance(0.2):
        episode["sent"] = stage.between(100, 60_000)
    return episode


def password_guessing(stage: Stage) -> Rows:
    source, target = _attacker_and_victim(stage)
    service, n = stage.login(), stage.count(20, 1500)
    if stage.has_logins and stage.chance(
        0.3
    ):  # a server that is really there, and maybe one of its own users
        user, target, service = stage.real_channel(login=True)
        source, n = stage.pick(user, source), stage.count(100, 1500)
    if n > 100 and stage.chance(0.2):
        target = stage.some_of(stage.neighbours(target, stage.count(2, 8)), n)
    elif n > 200 and stage.chance(0.4):
        source = _gang(stage, source, stage.count(5, n // 4), n)
    episode = rows(stage.machine_pace(n, 0.2, 60, longest=6 * _HOUR), source, target, service)
    if service.port in CLEAR_TEXT_PORTS:  # a sensor may also fail to make out the prompts
        episode["session"] = stage.pick(0, 1, 1, MOST_COUNTED) * PLACES["failed_logins"]
    sizes = stage.between(20, 5000), stage.between(50, 10_000), stage.between(0.1, 20)
    return stage.talk(episode, *sizes, spread=stage.between(0.002, 0.4))


def beacon(stage: Stage) -> Rows:
    source, target = stage.host("source", True), stage.host("target", False)
    service = stage.pick(stage.web(), stage.web(), stage.any_port(), stage.any_port(), stage.any_port())
    if stage.chance(0.08):
        service = Service(Protocol.UDP, int(stage.rng.integers(1024, 65_536)))
    period = stage.between(3, 600)
    n = int(np.clip(stage.between(1, 12) * _HOUR / period, 40, 2500))
    offsets = stage.pace(n, period, jitter=stage.pick(0.01, 0.1, 0.2, 0.5, stage.rng.random()))
    server_is_up = stage.pick(1, 1, 1, 0, stage.rng.random())
    if server_is_up < 1 and stage.chance(0.5):  # each call is retried, with growing waits
        waits = stage.between(1, 8) * (2.0 ** np.arange(stage.count(2, 4)) - 1)
        offsets = np.sort((offsets[:, None] + waits).ravel())[:3000]
    if stage.chance(0.15):  # several servers in turn
        target = np.resize(stage.strangers(stage.count(2, 3), inside=False), len(offsets))
    elif stage.chance(0.25):  # several infected hosts, each on its own clock
        n_hosts = stage.count(2, 8)
        offsets = (offsets[: 2000 // n_hosts, None] + stage.rng.uniform(0, period, n_hosts)).ravel()
        source = np.resize(stage.neighbours(source, n_hosts, real=False), len(offsets))
    episode = stage.probe(rows(offsets, source, target, service), open_share=0)
    spell = stage.count(1, 200)  # the server comes and goes in spells
    is_up = (stage.rng.random(len(episode)) < server_is_up)[np.arange(len(episode)) // spell]
    sizes = stage.between(30, 3000), stage.between(30, 8000), stage.between(0.05, 5)
    episode[is_up] = stage.talk(episode[is_up], *sizes, spread=stage.between(0.002, 0.2))
    # Now and then a call carries a task or its result, or stays open.
    has_task = is_up & (stage.rng.random(len(episode)) < stage.pick(0, stage.between(0.005, 0.1)))
    sent, received, seconds = (size * stage.between(1, 100) for size in sizes)
    episode[has_task] = stage.talk(episode[has_task], sent, received, seconds, spread=1)
    return episode


def upload(stage: Stage) -> Rows:
    source, target = stage.host("source", True), stage.host("target", False)
    service = stage.pick(
        stage.web(), stage.web(), Service(Protocol.TCP, stage.pick(20, 22)), stage.any_port()
    )
    n = stage.count(1, 200)
    sent = max(stage.between(1e8, 2e10) / n, 2e6)
    seconds = sent / stage.between(1e5, 2e7)
    episode = rows(stage.pace(n, min(seconds + 1, 600), jitter=0.3), source, target, service)
    return stage.talk(episode, sent, stage.pick(4000, sent / stage.between(50, 5000)), seconds, spread=0.3)


def worm(stage: Stage) -> Rows:
    infected = [(0.0, stage.host("source", True))]
    service = stage.pick(stage.login(), stage.login(), stage.any_port())
    reach = stage.neighbours(infected[0][1], stage.count(100, 1000))
    n_hosts, n, gap = stage.count(3, 8), stage.count(25, 200), stage.between(0.02, 15)
    sizes = stage.between(500, 500_000), stage.between(100, 5000), stage.between(0.5, 10)
    waves = []
    for start, source in infected:
        wave = rows(start + stage.pace(n, gap), source, stage.some_of(reach, n), service)
        stage.probe(wave, open_share=0.03)
        victims = stage.rng.choice(n, min(2, n_hosts - len(infected)), replace=False)
        wave[victims] = stage.talk(wave[victims], *sizes, spread=0.02)
        infected += [(wave["offset"][i] + stage.between(1, 120), wave["target"][[i]]) for i in victims]
        waves.append(wave)
    return np.concatenate(waves)


class Attack(NamedTuple):
    simulate: Callable[[Stage], Rows]
    share: float  # of the episodes; the attacks with most variety get most
    # Until this many rows have gone by, nothing tells the attack from ordinary traffic.
    n_innocent: int
    needs: frozenset[str] = frozenset()


ATTACKS = {
    "port_scan": Attack(port_scan, 3, 4, frozenset({"ports"})),
    "sweep": Attack(sweep, 3, 6),
    "flood": Attack(flood, 4, 15),
    "password_guessing": Attack(password_guessing, 3, 10, frozenset({"ports"})),
    "beacon": Attack(beacon, 4, 12),
    "upload": Attack(upload, 1.5, 0, frozenset({"byte counts"})),
    "worm": Attack(worm, 1, 6),
}
