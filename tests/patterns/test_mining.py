import gzip
import string

import numpy as np
import polars as pl
import pytest
from patterns import slow

from tocsin.core.errors import TocsinError
from tocsin.patterns import LinkGraph, count_pattern, mine, parse
from tocsin.patterns.language import NEXT, UNTIL

EVERYTHING = {"rank": "count", "top": None, "distinct": False}


def noise(seed, n_events=30_000, n_symbols=12):
    return np.random.default_rng(seed).choice(list(string.ascii_lowercase[:n_symbols]), n_events)


@pytest.mark.parametrize(("seed", "unit", "least"), [(0, "records", 1), (1, "records", 5), (2, "keys", 3)])
def test_every_miner_equals_brute_force(seed, unit, least):
    frame = slow.random_frame(np.random.default_rng(seed), 45, n_keys=2 + seed)
    sequences, wanted = slow.sequences_of(frame, frame["key"]), {}
    for pattern in slow.all_patterns(4 if seed == 1 else 3, (NEXT, 3, UNTIL)):
        found = [] if slow.repeats_itself(pattern) else slow.occurrences(pattern, sequences)
        if slow.support_of(found, unit) >= least:
            wanted[pattern] = (len(found), slow.support_of(found, unit))
    settings = {"min_support": least, "support": unit, "within": 3, "max_length": 4 if seed == 1 else 3}
    for method in ("exhaustive", "frequent", "best-first"):
        found = mine(frame, key="key", method=method, **settings, **EVERYTHING)
        assert {f.pattern: (f.count, f.support) for f in found} == wanted
        assert [f.support for f in found] == sorted((support for _, support in wanted.values()), reverse=True)


@pytest.mark.parametrize("model", ["independent", "markov", "against"])
def test_mined_expected_counts_are_those_of_the_pattern_alone(model):
    random = np.random.default_rng(3)
    frame = slow.random_frame(random, 200)
    settings = {"against": slow.random_frame(random, 300)} if model == "against" else {"expected": model}
    found = mine(
        frame, fields="size" if model == "markov" else None, key="key", max_length=3, **settings, **EVERYTHING
    )
    for finding in found.findings[::7]:
        alone = count_pattern(finding.pattern, frame, key="key", **settings)
        assert (finding.count, finding.expected) == (alone.count, pytest.approx(alone.expected))
    assert len(found) > 100


def test_frequent_sequences_equal_prefixspan():
    prefixspan = pytest.importorskip("prefixspan")
    sequences = noise(0, 400, 6).reshape(50, 8)
    frame = pl.DataFrame({"key": np.arange(400) // 8, "event": sequences.ravel()})
    settings = {"support": "keys", "min_support": 5, "operators": ["before"], "within": 8, "max_length": 8}
    found = mine(frame, key="key", method="frequent", **settings, **EVERYTHING)
    ours = sorted((f.support, [event.value for event in f.pattern.events]) for f in found)
    assert ours == sorted(prefixspan.PrefixSpan(sequences.tolist()).frequent(5))


def test_planted_patterns_come_first_and_once_each():
    events, random = noise(0), np.random.default_rng(0)
    for start in range(0, len(events), 200):
        events[start + np.array([0, 1, 1 + random.integers(1, 5)])] = list("abc")
        run = list("d" + "e" * random.integers(1, 4) + "fg")
        events[start + 50 : start + 50 + len(run)] = run
    found = mine(events, max_length=4)
    assert {f.pattern for f in found} == {
        parse("a next b before c within 4"),
        parse("d next e until f next g"),
    }
    assert found.limit is None


@pytest.mark.parametrize("seed", range(3))
def test_noise_yields_nothing(seed):
    assert not mine(noise(seed, n_symbols=2 + 4 * seed))


@pytest.mark.parametrize("method", ["exhaustive", "frequent", "best-first"])
def test_a_very_common_pattern_does_not_bury_a_rarer_one(method):
    events = noise(0, 20_000, 8)
    events[:6000] = "z"
    for start in range(6000, 20_000, 100):
        events[start : start + 3] = list("abc")
    found = mine(events, method=method, rank="evidence", max_length=3)
    assert set(found[0].pattern.events) == set(parse("z").events)
    assert parse("a next b next c") in [finding.pattern for finding in found.findings[:3]]


def test_one_coincidence_does_not_outrank_a_habit():
    events = [*noise(0, 3000, 6), "rare", "odd", *["x", "y", "a"] * 40]
    settings = {"min_support": 1, "max_length": 2}
    assert mine(events, rank="ratio", **settings)[0].pattern == parse("rare next odd")
    assert mine(events, **settings)[0].pattern == parse("x next y")


@pytest.mark.parametrize("method", ["exhaustive", "frequent", "best-first"])
@pytest.mark.parametrize("limit", ["work", "memory"])
def test_a_limit_is_reported(method, limit):
    events, settings = "abcabd" * 50, {"method": method, "max_length": 3}
    assert mine(events, **settings).limit is None
    found = mine(events, **settings, **{f"max_{limit}": {"work": 3e5, "memory": 2e4}[limit]})
    assert found.limit == limit and len(found)


@pytest.mark.parametrize("events", [[], [None] * 9, ["a"], ["a"] * 50, np.array([], int)])
@pytest.mark.parametrize("expected", [None, "markov"])
def test_bare_logs_hold_nothing_unexpected(events, expected):
    assert not mine(events, expected=expected)
    assert count_pattern("a next b", events, expected=expected).count == 0


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"fields": "c"}, "no column 'c'"),
        ({"key": ["a", "b"]}, "no fields"),
        ({"expected": "markov"}, "needs one field"),
        ({"expected": "uniform"}, "one of"),
        ({"expected": {"x": 1}}, "several fields"),
        ({"fields": "a", "expected": {"x": 0.5}}, "no probability is given for a=y"),
        ({"fields": "a", "expected": {"x": 0.7, "y": 0.7}}, "over 1"),
        ({"against": pl.DataFrame()}, "empty"),
        ({"against": "ab", "expected": LinkGraph({}, ["a"])}, "not both"),
        ({"within": 65}, "from 1 to 64"),
        ({"min_support": 0}, "at least 1"),
        ({"operators": ["or"]}, "one of"),
        ({"max_work": 0}, "positive"),
    ],
)
def test_bad_calls_are_refused(settings, problem):
    with pytest.raises(TocsinError, match=problem):
        mine(pl.DataFrame({"a": ["x", "y"], "b": [1, 2]}), **settings)


def test_sendmail_intrusions_lead_with_what_normal_runs_seldom_do(real_data):
    def load(folder):
        paths = sorted((real_data / "syscalls" / "sendmail" / folder).glob("*.gz"))
        lines = [
            (p.name, *line.split())
            for p in paths
            for line in gzip.decompress(p.read_bytes()).decode().splitlines()
        ]
        return pl.DataFrame(lines, ["file", "process", "event"], orient="row")

    normal, key = load("normal"), ["file", "process"]
    found = mine(load("intrusion"), key=key, against=normal, top=3)
    assert len(found) == 3 and min(finding.interestingness for finding in found) > 100
