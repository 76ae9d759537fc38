"""Attacks of a few connections, which no rehearsed episode resembles."""

import numpy as np
import polars as pl

from tocsin.kinds.connections.office import network as net
from tocsin.kinds.connections.office.attacks import Plot, Script
from tocsin.kinds.connections.office.flows import OUTCOME, PROBE, App, connections
from tocsin.kinds.connections.office.network import HOUR, MINUTE


def small_probe(plot: Plot) -> pl.DataFrame:
    target = plot.rng.choice(list(net.OPEN_PORTS))
    ports = plot.rng.choice(
        [21, 22, 23, 25, 80, 111, 135, 443, 445, 1433, 3306, 3389, 5900], plot.between(5, 10), False
    )
    outcome = np.where(np.isin(ports, net.OPEN_PORTS[target]), OUTCOME["unused"], OUTCOME["refused"])
    return connections(
        plot.rng, PROBE, plot.paced(len(ports)), plot.insider(), target, port=ports, outcome=outcome
    )


def lateral_logins(plot: Plot) -> pl.DataFrame:
    source, *targets = plot.rng.choice(plot.office.workstations, 6)
    app = App("tcp", plot.rng.choice([3389, 5985, 22]), None, 60_000, 300_000, 90, 0.8)
    return connections(plot.rng, app, plot.paced(len(targets)), source, targets)


def reverse_shell(plot: Plot) -> pl.DataFrame:
    app = App("tcp", plot.between(1100, 30_000), None, 200_000, 9000, plot.seconds, 0.5)
    return connections(
        plot.rng, app, [0], plot.rng.choice([net.WEB_SERVER, net.DATABASE]), plot.unpopular_site()
    )


def back_door(plot: Plot) -> pl.DataFrame:
    app = App("tcp", plot.between(1100, 60_000), None, 4000, 80_000, 5 * MINUTE, 0.8)
    return connections(plot.rng, app, plot.paced(2), plot.rng.choice(plot.office.strangers), net.WEB_SERVER)


def tunnel(plot: Plot) -> pl.DataFrame:
    app = App("udp", 53, "dns", 400_000, 150_000, 20 * MINUTE, 0.5, {"answered": 1})
    return connections(plot.rng, app, plot.paced(4), plot.insider(), plot.unpopular_site())


SMALL_SCRIPTS: dict[str, Script] = {
    "small_probe": (small_probe, 1, MINUTE),
    "lateral_logins": (lateral_logins, 5 * MINUTE, HOUR),
    "reverse_shell": (reverse_shell, 10 * MINUTE, HOUR),
    "back_door": (back_door, 10 * MINUTE, 2 * HOUR),
    "tunnel": (tunnel, HOUR, 4 * HOUR),
}
SMALL_ATTACKS = tuple(SMALL_SCRIPTS)
