"""CPU time on one thread: frequent sequences against seq2pat and prefixspan, scaling, and features."""

import argparse
import os
import resource

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import polars as pl

from tocsin.patterns import Pattern, mine
from tocsin.patterns.feature_mining import mine_features
from tocsin.patterns.feature_set import PatternFeature, PatternSet
from tocsin.patterns.language import Event

# Sequences, their length, symbols, skew of the symbols, gap limit, least share of the sequences.
JOBS = {
    "no gap limit": (20_000, 10, 100, 1.0, 10, 0.01),
    "short": (20_000, 10, 100, 1.0, 2, 0.005),
    "uniform": (2000, 50, 26, 0.0, 3, 0.02),
    "long": (500, 200, 500, 1.0, 2, 0.1),
    "million": (50_000, 20, 100, 1.0, 3, 0.02),
}


def cpu_seconds():
    """seq2pat mines in a child process."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def timed(function, *arguments, repeats=3, **settings):
    seconds = []
    while len(seconds) < repeats and sum(seconds) < 5:
        start = cpu_seconds()
        result = function(*arguments, **settings)
        seconds.append(cpu_seconds() - start)
    return result, min(seconds)


def skewed(random, n_symbols, skew, shape):
    chances = np.arange(1, n_symbols + 1) ** -skew
    return 1 + random.choice(n_symbols, shape, p=chances / chances.sum())


def by_tocsin(frame, gap, least):
    settings = {"support": "keys", "operators": ["before"], "max_length": 16, "top": None, "distinct": False}
    return mine(frame, key="key", method="frequent", min_support=least, within=gap, max_work=None, **settings)


def by_seq2pat(sequences, places, gap, least):
    from sequential.seq2pat import Attribute, Seq2Pat

    miner = Seq2Pat(sequences, max_span=None, n_jobs=1)
    if gap < len(sequences[0]):
        miner.add_constraint(1 <= Attribute(places).gap() <= gap)
    return miner.get_patterns(least)


def by_prefixspan(sequences, least):
    from prefixspan import PrefixSpan

    return PrefixSpan(sequences).frequent(least)


def peers(random):
    """Each starts from its own form of input. prefixspan has no gap limit, so it has only the first job."""
    for name, (n_sequences, length, n_symbols, skew, gap, share) in JOBS.items():
        table, least = skewed(random, n_symbols, skew, (n_sequences, length)), int(share * n_sequences)
        frame = pl.DataFrame({"key": np.arange(table.size) // length, "event": table.ravel()})
        found, seconds = timed(by_tocsin, frame, gap, least)
        ours = {tuple(int(event.value) for event in f.pattern.events): f.support for f in found}
        theirs, seq2pat = timed(by_seq2pat, table.tolist(), [list(range(length))] * n_sequences, gap, least)
        assert {tuple(row[:-1]): row[-1] for row in theirs} == {p: n for p, n in ours.items() if len(p) > 1}
        prefixspan = np.inf
        if gap >= length:
            theirs, prefixspan = timed(by_prefixspan, table.tolist(), least)
            assert {tuple(pattern): support for support, pattern in theirs} == ours
        shown = f"{prefixspan:.3f}" if gap >= length else "-"
        times = f"{seconds:.3f} | {seq2pat:.3f} | {shown} | {min(seq2pat, prefixspan) / seconds:.1f}x"
        print(f"| {name} | {table.size:,} | {len(ours):,} | {times} |", flush=True)


def scaling(random):
    for method in ("frequent", "exhaustive", "best-first"):
        seconds = []
        for n_events in (100_000, 1_000_000, 10_000_000):
            frame = pl.DataFrame(
                {"key": np.arange(n_events) // 20, "event": skewed(random, 100, 1.0, n_events)}
            )
            settings = {"min_support": n_events // 200, "max_work": None, "max_memory": None}
            seconds.append(timed(mine, frame, key="key", method=method, **settings)[1])
        print(f"| {method} |", " | ".join(f"{s:.2f}" for s in seconds), "|", flush=True)


def defaults(random, n_rows=1_000_000):
    sizes = {"a": 3, "b": 12, "c": 60, "d": 500, "e": 3000}
    columns = {field: skewed(random, size, 1.0, n_rows) for field, size in sizes.items()}
    independent = pl.DataFrame(columns | {"key": random.integers(2000, size=n_rows)})
    tied = independent.with_columns(b=pl.col("e") % 12, c=pl.col("e") % 60, a=pl.col("key") % 3)
    runs = {"independent": (independent, None), "tied": (tied, None), "against": (tied, independent)}
    for name, (frame, normal) in runs.items():
        found, seconds = timed(mine, frame, key="key", against=normal, repeats=1)
        print(f"{name}: {seconds:.1f} s, {len(found)} findings, limit reached: {found.limit}", flush=True)


def features(random, n_rows=500_000):
    fields, keys = [f"f{i}" for i in range(8)], {"source": 300, "target": 3000, "pair": 100_000}
    columns = {field: skewed(random, 12, 1.5, n_rows).astype(np.uint8) for field in fields}
    columns |= {key: random.integers(size, size=n_rows, dtype=np.uint64) for key, size in keys.items()}
    labels = np.full(n_rows, "normal", object)
    for episode in range(400):
        rows = random.integers(n_rows - 400) + np.arange(0, 400, 4)
        labels[rows], columns["source"][rows] = f"type {episode % 8}", 1000 + episode
        columns[fields[episode % 8]][rows] = 3
    frame, seconds = pl.DataFrame(columns), np.arange(n_rows)
    settings = {"fields": fields, "keys": list(keys), "context": "f0", "periods": seconds // 86_400}
    mined, cost = timed(mine_features, frame, pl.Series(labels.tolist()), seconds=seconds, **settings)
    print(f"mining {len(mined)} features from {n_rows:,} rows: {cost:.2f} s")

    def random_feature(index):
        steps = [
            [Event(f, str(random.integers(1, 3))) for f in random.choice(fields, n, False)] for n in (1, 1, 2)
        ]
        return PatternFeature("S1", Pattern(tuple(map(tuple, steps)), (4, 4)), list(keys)[index % 3], "any")

    patterns = PatternSet([random_feature(index) for index in range(32)], horizon=86_400)
    _, cost = timed(lambda: patterns.stream()(frame, seconds))
    print(f"flags for 32 patterns of three steps on three keys: {cost / n_rows * 1e6:.3f} microseconds a row")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, scaling, defaults, features)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    mine("ABAB" * 9)
    for name in parser.parse_args().parts:
        parts[name](np.random.default_rng(0))
