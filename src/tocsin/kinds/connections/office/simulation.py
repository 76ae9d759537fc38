"""Days of background and the attacks in them, put together as records."""

import math
import string
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.core.schema import CONNECTIONS
from tocsin.kinds.connections.office.attacks import SCRIPTS, attack
from tocsin.kinds.connections.office.background import Day, background
from tocsin.kinds.connections.office.network import DAY, MAX_WORKSTATIONS, Office, address_text, is_inside
from tocsin.kinds.connections.office.small_attacks import SMALL_SCRIPTS
from tocsin.kinds.connections.office.trends import new_service, ramp

ALL_SCRIPTS = SCRIPTS | SMALL_SCRIPTS
DAY_ZERO = datetime(2025, 3, 3, tzinfo=UTC)
UID_ALPHABET = np.frombuffer((string.digits + string.ascii_letters).encode(), np.uint8)

# Separate random streams, so that asking for another day or attack changes nothing else.
NETWORK, HABITS, TRAFFIC, ATTACK, UIDS, SERVICE, RAMP = range(7)


def simulate_office(
    *,
    days: float = 1,
    first_day: int = 0,
    workstations: int = 30,
    attacks: Sequence[str] = (),
    seed: int = 0,
    new_service_from: int | None = None,
    ramp_from: int | None = None,
) -> pl.DataFrame:
    """Labelled connection records in time order, about 1,100 a day for each workstation.

    `seed` and `workstations` fix the network and its habits, and `first_day` picks the stretch of its life.
    Every day is a working day, from midnight UTC. Each name in `attacks` (see `ALL_SCRIPTS`) happens once.
    Outside scanners that get no answer have a null label.
    From the days given, most users work with a new server, and one workstation leaks ever more.
    """
    if unknown := sorted(set(attacks) - set(ALL_SCRIPTS)):
        raise TocsinError(f"unknown attack {', '.join(unknown)}: choose from {', '.join(ALL_SCRIPTS)}")
    if not 0 < days < math.inf or first_day < 0 or seed < 0:
        raise TocsinError("days must be positive, and first_day and seed must not be negative")
    if not 1 <= workstations <= MAX_WORKSTATIONS:
        raise TocsinError(f"workstations must be between 1 and {MAX_WORKSTATIONS:,}")

    def stream(*key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))

    def on_day(number: int, rows: pl.DataFrame) -> pl.DataFrame:
        is_within = pl.col.time.is_between(0, min(1, first_day + days - number) * DAY, closed="left")
        return rows.filter(is_within).with_columns(ts=timestamp(number))

    office = Office.draw(workstations, stream(NETWORK))
    parts = [
        on_day(number, background(Day(office, number, stream(TRAFFIC, number), stream(HABITS))))
        for number in range(first_day, first_day + math.ceil(days))
    ]
    parts += [
        attack(script, office, days * DAY, stream(ATTACK, first_day, index)).with_columns(
            label=pl.lit(name), ts=timestamp(first_day)
        )
        for index, (name, script) in enumerate(ALL_SCRIPTS.items())
        if name in attacks
    ]
    for number in range(first_day, first_day + math.ceil(days)):
        trends = []
        if new_service_from is not None and number >= new_service_from:
            trends.append(new_service(office, stream(SERVICE, number)))
        if ramp_from is not None and number >= ramp_from:
            trends.append(ramp(office, number - ramp_from, stream(RAMP, number)))
        parts += [on_day(number, rows) for rows in trends]
    rows = pl.concat(parts).sort("ts", maintain_order=True)
    return (
        rows.with_columns(
            address_text(pl.col.src).alias("src"),
            address_text(pl.col.dst).alias("dst"),
            src_local=is_inside(pl.col.src),
            dst_local=is_inside(pl.col.dst),
            uid=uids(len(rows), stream(UIDS, first_day)),
        )
        .select(CONNECTIONS.names())
        .cast(CONNECTIONS)
    )


def timestamp(day: int) -> pl.Expr:
    return pl.lit(DAY_ZERO) + pl.duration(days=day, microseconds=(pl.col.time * 1e6).cast(pl.Int64))


def uids(n_rows: int, rng: np.random.Generator) -> pl.Series:
    letters = rng.choice(UID_ALPHABET, (n_rows, 17))
    return "C" + pl.Series(letters.view("S17").ravel(), dtype=pl.Binary).cast(pl.String)
