"""Fifty patterns planted in a million records: what each miner recovers, and what noise yields."""

import argparse
import string
import time

import numpy as np
import polars as pl

from tocsin.patterns import Pattern, mine
from tocsin.patterns.language import NEXT, UNTIL, Event

N_RECORDS, N_PATTERNS, N_COPIES, WITHIN, MIN_SUPPORT = 1_000_000, 50, 200, 4, 50
SYMBOLS = list(string.ascii_uppercase)
MARKS = ["x", "y"]  # `and` needs a second field; a mark is as common as a symbol
PLACE = 20  # records set aside for each copy


def noise(random):
    return {
        "event": random.choice(np.array(SYMBOLS, object), N_RECORDS),
        "mark": random.choice(np.array(MARKS + [None] * 24, object), N_RECORDS),
    }


def as_frame(columns):
    return pl.DataFrame({field: values.tolist() for field, values in columns.items()})


def random_pattern(random):
    symbols = iter(random.permutation(SYMBOLS).tolist())
    steps, links = [(Event("event", next(symbols)),)], []
    for _ in range(random.integers(2, 5)):
        operator = random.integers(3 if len(steps[-1]) > 1 else 4)
        if operator == 3:
            steps[-1] += (Event("mark", str(random.choice(MARKS))),)
        else:
            steps.append((Event("event", next(symbols)),))
            links.append((NEXT, WITHIN, UNTIL)[operator])
    return Pattern(tuple(steps), tuple(links))


def plant(columns, pattern, row, random):
    for step, link in zip(pattern.steps, (*pattern.links, NEXT), strict=True):
        gap = random.integers(1, (3 if link == UNTIL else link) + 1)
        for field, value in step:
            columns[field][row : row + (gap if link == UNTIL else 1)] = value
        row += gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--methods", nargs="+", default=["best-first", "exhaustive"])
    arguments = parser.parse_args()
    for method in arguments.methods:
        mine("ABAB" * 9, method=method)
    for seed in arguments.seeds:
        random = np.random.default_rng(seed)
        columns = noise(random)
        found = mine(as_frame(columns))
        print(f"seed {seed}: pure noise gives {len(found)} findings (limit reached: {found.limit})")

        patterns = [random_pattern(random) for _ in range(N_PATTERNS)]
        for copy, place in enumerate(random.choice(N_RECORDS // PLACE, N_PATTERNS * N_COPIES, replace=False)):
            plant(columns, patterns[copy % N_PATTERNS], place * PLACE, random)
        frame = as_frame(columns)
        everything = {"min_support": MIN_SUPPORT, "top": None, "distinct": False, "max_work": None}
        runs = {method: everything | {"method": method} for method in arguments.methods}
        shortlists = {"top=100": {"top": 100}, "top=100, no limit": {"top": 100, "max_work": None}}
        for name, settings in (runs | shortlists).items():
            start = time.process_time()
            found = mine(frame, **settings)
            seconds = time.process_time() - start
            n_recovered = len({finding.pattern for finding in found} & set(patterns))
            event_sets = {frozenset(finding.pattern.events) for finding in found}
            n_alike = sum(frozenset(pattern.events) in event_sets for pattern in patterns)
            print(
                f"  {name}: recovers {n_recovered} ({n_alike} by their events) "
                f"in {len(found):,} findings, {found.n_candidates:,} "
                f"candidates, {seconds:.1f} s (limit reached: {found.limit})",
                flush=True,
            )


if __name__ == "__main__":
    main()
