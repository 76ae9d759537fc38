"""What each member of the default detector adds, and costs, on development data."""

import time
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from peers import print_table, spread

import tocsin
from detection.darpa import WEEK_1, WEEK_4
from detection.simulated import office
from tocsin.kinds.connections.office import ATTACKS, SMALL_ATTACKS
from tocsin.members import MEMBERS
from tocsin.members.fusion import Seat
from tocsin.members.mars import MarsMember
from tocsin.members.panel import Panel


def variants() -> dict[str, list]:
    """For each variant, the patches that make `auto` into it."""

    def panel(*seats: Seat, **traits: bool) -> list:
        return [patch.dict(MEMBERS, auto=type("Variant", (Panel.of(*seats),), traits))]

    seats = Panel.for_logs
    return {
        "The default": [],
        **{f"Without {left.name}": panel(*(seat for seat in seats if seat != left)) for left in seats[1:]},
        "With patterns too": [patch.object(Panel, "reads_patterns", True)],
        "With MARS too": panel(*seats, Seat("mars", MarsMember), is_quick=False, reads_patterns=True),
        **{f"Only {seat.name}": [patch.dict(MEMBERS, auto=seat.member)] for seat in seats},
        "Only MARS": [patch.dict(MEMBERS, auto=MarsMember)],
    }


def measure(seed: int) -> list[float]:
    model = tocsin.train(WEEK_1, labels=False, seed=seed)
    real = tocsin.evaluate(WEEK_4, model)
    past, start = office(seed, days=2), time.process_time()
    model = tocsin.train(past, labels=False, seed=seed)
    training = time.process_time() - start
    large, *small = (
        tocsin.evaluate(office(seed, first_day=day, attacks=attacks), model)
        for day, attacks in enumerate([ATTACKS, SMALL_ATTACKS, SMALL_ATTACKS], 2)
    )
    busy, start = office(seed, first_day=5, days=10), time.process_time()
    tocsin.scan(busy, model)
    scanning = (time.process_time() - start) * 1e6 / len(busy)
    found = [sum(attack.found for day in days for attack in day.attacks) for days in ([real], [large], small)]
    false = np.mean([day.false_incidents for day in (large, *small)])
    return [
        real.average_precision,
        found[0],
        real.false_incidents_per_day,
        *found[1:],
        false,
        training,
        scanning,
    ]


def members(seeds: range) -> None:
    titles = {
        "Week 4: AP": ".3f",
        "Found, of 11": ".0f",
        "False a day": ".1f",
        "Office: large, of 10": ".0f",
        "Small, of 10": ".0f",
        "False a day ": ".1f",
    }
    rows = []
    for name, patches in variants().items():
        with ExitStack() as stack:
            for change in patches:
                stack.enter_context(change)
            *figures, training, scanning = zip(
                *map(measure, seeds[:1] if "MARS" in name else seeds), strict=True
            )
        rows.append(
            [name, *map(spread, figures, titles.values()), f"{min(training):.1f}", f"{min(scanning):.2f}"]
        )
    print_table(["Detector", *map(str.strip, titles), "Train, CPU s", "Scan, CPU s a million rows"], rows)
