import numpy as np
import polars as pl
import pytest

from tocsin.patterns import LinkGraph, count_pattern, mine, parse
from tocsin.patterns.matcher import Matcher

CHANCES = {"event": {"a": 0.5, "b": 0.3, "c": 0.2}, "mark": {"x": 0.6, "y": 0.4}}
SITE = LinkGraph({"a": ["a", "b", "c"], "b": ["a", "d"], "c": ["c", "b"]}, entries=["a", "c"])
TEXTS = ["b", "a next b", "a before b within 3", "a until b", "c until b before a within 4 until c"]
N_LOGS = 30


def assert_agrees_with_simulation(texts, logs, expected):
    patterns, counts = list(map(parse, texts)), []
    for log in logs:
        matcher = Matcher(patterns, counting=True)
        matcher.flags(log, log["key"])
        counts.append(matcher.counts)
    predicted = [
        count_pattern(pattern, logs[0], key="key", expected=expected).expected for pattern in patterns
    ]
    errors = np.std(counts, axis=0) / np.sqrt(len(logs))
    assert (np.abs(np.mean(counts, axis=0) - predicted) < 4 * errors).all()
    assert (errors < 0.03 * np.array(predicted)).all()  # else the test would have no power


def visits(random, n_visits, length):
    pages = np.array(list("abcd"))
    exits = np.array([np.resize(SITE.links.get(page, SITE.entries), 6) for page in pages])
    walk = [random.choice(SITE.entries, n_visits)]
    while len(walk) < length:
        walk.append(exits[pages.searchsorted(walk[-1]), random.integers(6, size=n_visits)])
    return pl.DataFrame({"event": np.concatenate(walk), "key": np.tile(np.arange(n_visits), length)})


def test_the_worked_example_of_the_thesis():
    events, chances = "ABABABAB" + "C" * 12, {"A": 0.25, "B": 0.25, "C": 0.5}
    counted = count_pattern("A next B", events, expected=chances)
    assert (counted.count, counted.expected, round(counted.interestingness, 2)) == (4, 1.1875, 3.37)
    found = mine(events, expected=chances, rank="ratio", threshold=2, min_support=4, max_length=2)
    assert (found[0].pattern, found[0].interestingness) == (counted.pattern, counted.interestingness)


@pytest.mark.parametrize("n_keys", [1, 1500])
def test_independence_agrees_with_simulation(n_keys):
    random = np.random.default_rng(n_keys)
    keys = {"key": random.integers(n_keys, size=8000)}
    logs = [
        pl.DataFrame(keys | {f: random.choice(list(p), 8000, p=list(p.values())) for f, p in CHANCES.items()})
        for _ in range(N_LOGS)
    ]
    assert_agrees_with_simulation(
        [*TEXTS, "a and mark=x until mark=y next b", "mark=x until a"], logs, CHANCES
    )


@pytest.mark.parametrize(("n_visits", "length"), [(1500, 5), (20, 400)])
def test_a_link_graph_agrees_with_simulation(n_visits, length):
    random = np.random.default_rng(length)
    assert_agrees_with_simulation(
        [*TEXTS, "d next c"], [visits(random, n_visits, length) for _ in range(N_LOGS)], SITE
    )


@pytest.mark.parametrize(("n_visits", "length"), [(20_000, 5), (250, 400)])
def test_a_fitted_markov_model_comes_close_to_the_true_one(n_visits, length):
    log = visits(np.random.default_rng(0), n_visits, length)
    for text in TEXTS:
        fitted, true = (
            count_pattern(text, log, key="key", expected=model).expected for model in ("markov", SITE)
        )
        assert fitted == pytest.approx(true, rel=0.05)


def test_a_walk_is_unexpected_only_under_the_wrong_model():
    log = visits(np.random.default_rng(1), 500, 20)
    assert mine(log, key="key")
    assert not mine(log, key="key", expected="markov") and not mine(log, key="key", expected=SITE)


def test_a_step_along_no_link_is_infinitely_interesting():
    found = mine("ad" * 10, expected=SITE, max_length=2, operators=["next"])
    assert (found[0].pattern, found[0].interestingness) == (parse("a next d"), np.inf)


def test_a_normal_log_gives_its_own_rate():
    assert count_pattern("a next b", "abab", against="abcabcaaabbb").expected == pytest.approx(3.5 / 3)


def test_long_runs_are_not_cut_short():
    n = 5000
    assert count_pattern("a until a until a", "a" * n).expected == pytest.approx(n * (n - 1) * (n - 2) / 6)
