"""What attacks leave in a connection log. Times are seconds from the attack's start."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from tocsin.kinds.connections.office import network as net
from tocsin.kinds.connections.office.flows import OUTCOME, PING, PROBE, App, connections
from tocsin.kinds.connections.office.network import HOUR, MINUTE, Floats, Ints, Office

# Failed logins are alike in size, and the server hangs up after a few.
LOGINS = (
    App("tcp", 22, "ssh", 1400, 2100, 5, 0.04, {"closed": 6, "closed_by_server": 3, "reset_by_server": 1}),
    App("tcp", 3389, "ssl", 1250, 1650, 0.4, 0.02, {"reset": 1}),
    App("tcp", 993, "ssl", 650, 3900, 2.5, 0.02, {"closed_by_server": 1}),
)


@dataclass(frozen=True)
class Plot:
    """The circumstances of one attack."""

    office: Office
    rng: np.random.Generator
    seconds: float

    def between(self, low: float, high: float) -> int:
        """A size, with every order of magnitude as likely."""
        return int(low * (high / low) ** self.rng.random())

    def paced(self, n_rows: int, jitter: float = 0.5) -> Floats:
        """Times that fill the attack's length, with gaps that vary by the fraction `jitter`."""
        gaps = self.rng.uniform(1 - jitter, 1 + jitter, n_rows)
        return np.cumsum(gaps * self.seconds / gaps.sum())

    def insider(self) -> int:
        return int(self.rng.choice(self.office.workstations))

    def unpopular_site(self) -> int:
        return int(self.rng.choice(self.office.sites[5000:]))

    def subnets(self, hosts: Ints) -> Ints:
        """Every address in the /24 of each host, in order."""
        return (np.unique(hosts // 256)[:, None] * 256 + np.arange(1, 255)).ravel()

    def is_live(self, hosts: Ints) -> np.typing.NDArray[np.bool_]:
        return np.isin(hosts, np.r_[self.office.workstations, net.LIVE_SERVERS])


def port_scan(plot: Plot, n_ports: tuple[int, int], spread: bool = False) -> pl.DataFrame:
    rng = plot.rng
    target = rng.choice([net.WEB_SERVER, net.MAIL_SERVER] if spread else list(net.OPEN_PORTS))
    # Scanners try the likeliest ports, in random order.
    weights = 1 / np.arange(100, 65635) ** 2
    likely = rng.choice(np.arange(1, 65536), plot.between(*n_ports), replace=False, p=weights / weights.sum())
    ports = rng.permutation(np.union1d(likely, net.OPEN_PORTS[target]))
    sources = rng.choice(plot.office.strangers, plot.between(20, 120)) if spread else [plot.insider()]
    raw_packets = rng.random() < 0.6  # a SYN scan from one port; otherwise whole connections
    app = replace(PROBE, src_port=plot.between(33000, 65000)) if raw_packets and not spread else PROBE
    if_open = OUTCOME["half_open" if raw_packets else "unused"]
    if_closed = OUTCOME["ignored" if spread or rng.random() < 0.3 else "refused"]
    outcome = np.where(np.isin(ports, net.OPEN_PORTS[target]), if_open, if_closed)
    time = plot.paced(len(ports))
    return connections(rng, app, time, rng.choice(sources, len(ports)), target, port=ports, outcome=outcome)


def sweep(plot: Plot) -> pl.DataFrame:
    rng, source = plot.rng, plot.insider()
    targets = np.setdiff1d(plot.subnets(np.r_[source, net.LIVE_SERVERS][: rng.choice([1, 2, 10])]), source)
    if rng.random() < 0.4:
        app, outcome = PING, np.where(plot.is_live(targets), OUTCOME["echoed"], OUTCOME["unechoed"])
    else:
        app = replace(PROBE, port=rng.choice([22, 445, 3389]))
        listening = np.isin(targets, [host for host, ports in net.OPEN_PORTS.items() if app.port in ports])
        if_live = np.where(listening, OUTCOME["half_open"], OUTCOME["refused"])
        outcome = np.where(plot.is_live(targets), if_live, OUTCOME["ignored"])
    return connections(rng, app, plot.paced(len(targets)), source, targets, outcome=outcome)


def flood(plot: Plot) -> pl.DataFrame:
    """A workstation joins an attack on someone else, or an outsider swamps the web server."""
    outsider = plot.unpopular_site()
    app, source, target = (
        (replace(PROBE, port=80), plot.insider(), outsider),
        (App("udp", 80, None, 1024, outcomes={"unanswered": 1}), plot.insider(), outsider),
        (
            App("tcp", 80, "http", 320, 600, 2, 0.2, {"closed": 3, "reset_by_server": 1, "timed_out": 1}),
            outsider,
            net.WEB_SERVER,
        ),
    )[plot.rng.integers(3)]
    return connections(plot.rng, app, plot.paced(plot.between(3000, 15_000)), source, target)


def spoofed_flood(plot: Plot) -> pl.DataFrame:
    app = App("tcp", plot.rng.choice([80, 443]), outcomes={"ignored": 4, "backlogged": 1})
    time = plot.paced(plot.between(3000, 15_000))
    return connections(plot.rng, app, time, plot.rng.choice(net.INTERNET, len(time)), net.WEB_SERVER)


def password_guessing(plot: Plot) -> pl.DataFrame:
    rng = plot.rng
    app = LOGINS[rng.integers(len(LOGINS))]
    target = rng.choice([host for host, ports in net.OPEN_PORTS.items() if app.port in ports])
    source = rng.choice(plot.office.strangers) if target in net.PUBLIC_HOSTS else plot.insider()
    return connections(rng, app, plot.paced(plot.between(150, 2000)), source, target)


def beacon(plot: Plot) -> pl.DataFrame:
    rng = plot.rng
    check_in = App("tcp", 443, "ssl", plot.between(600, 2000), plot.between(1500, 6000), 0.4, 0.05)
    task = replace(check_in, sent=8000, received=20_000, seconds=2, spread=1.2)
    time = plot.paced(2 + int(plot.seconds / plot.between(30, 300)), jitter=rng.uniform(0.05, 0.4))
    has_task = rng.random(len(time)) < 0.03
    pair = plot.insider(), plot.unpopular_site()
    return pl.concat(
        [connections(rng, check_in, time[~has_task], *pair), connections(rng, task, time[has_task], *pair)]
    )


def upload(plot: Plot) -> pl.DataFrame:
    n_parts = plot.between(1, 40)
    port, service = (443, "ssl") if plot.rng.random() < 0.7 else (22, "ssh")
    app = App("tcp", port, service, plot.between(4e8, 6e9) / n_parts, 9000, 0.8 * plot.seconds / n_parts, 0.1)
    time = plot.paced(n_parts, jitter=0.1)
    return connections(plot.rng, app, time - time[0], plot.insider(), plot.unpopular_site())


def worm(plot: Plot) -> pl.DataFrame:
    """Each infected host probes the subnet's file sharing, and some that answer are infected in turn."""
    rng, first = plot.rng, plot.insider()
    subnet = plot.subnets(np.array([first]))
    neighbours = np.setdiff1d(subnet[plot.is_live(subnet)], first)
    vulnerable = set(rng.permutation(neighbours)[: plot.between(4, 12)])
    infection = App("tcp", 445, "smb", plot.between(60_000, 400_000), 1500, 3, 0.02)
    next_to_scan, parts = [(0.0, first)], []
    while next_to_scan:
        start, host = next_to_scan.pop(0)
        targets = rng.permutation(np.setdiff1d(subnet, host))
        time = start + plot.paced(len(targets)) / 3
        outcome = np.where(plot.is_live(targets), OUTCOME["unused"], OUTCOME["timed_out"])
        parts.append(connections(rng, infection, time, host, targets, outcome=outcome))
        falls = np.flatnonzero(np.isin(targets, list(vulnerable)))[:2]
        parts.append(connections(rng, infection, time[falls] + 0.5, host, targets[falls]))
        vulnerable -= set(targets[falls])
        next_to_scan += zip(time[falls] + 10, targets[falls], strict=True)
    return pl.concat(parts)


# Each attack's rows, and its shortest and longest length in seconds.
Script = tuple[Callable[[Plot], pl.DataFrame], float, float]
SCRIPTS: dict[str, Script] = {
    "port_scan": (partial(port_scan, n_ports=(500, 4000)), 2, 2 * MINUTE),
    "slow_port_scan": (partial(port_scan, n_ports=(100, 600)), 3 * HOUR, 10 * HOUR),
    "spread_port_scan": (partial(port_scan, n_ports=(500, 2000), spread=True), 5 * MINUTE, HOUR),
    "sweep": (sweep, 5, 10 * MINUTE),
    "flood": (flood, 20, 5 * MINUTE),
    "spoofed_flood": (spoofed_flood, 20, 5 * MINUTE),
    "password_guessing": (password_guessing, 5 * MINUTE, HOUR),
    "beacon": (beacon, 6 * HOUR, 18 * HOUR),
    "upload": (upload, 10 * MINUTE, 1.5 * HOUR),
    "worm": (worm, 10 * MINUTE, HOUR),
}
ATTACKS = tuple(SCRIPTS)


def attack(script: Script, office: Office, span: float, rng: np.random.Generator) -> pl.DataFrame:
    """One attack, at a random time in the `span` seconds and hurried if it would not fit."""
    play, shortest, longest = script
    rows = play(Plot(office, rng, rng.uniform(shortest, longest)))
    length = max(rows["time"].to_numpy().max(), 1.0)
    fitted = min(length, 0.9 * span)
    start = rng.uniform(0, span - fitted)
    return rows.with_columns(time=start + pl.col.time * (fitted / length))
