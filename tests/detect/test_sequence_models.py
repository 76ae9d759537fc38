import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tocsin
from tocsin.kinds.sequences.features import key_features
from tocsin.kinds.sequences.runs import Habits

ERRANDS = (["open", "read", "close"], ["open", "write", "close"], ["stat"], ["socket", "connect", "close"])


def processes(seed, n_keys=300, label=None):
    rng = np.random.default_rng(seed)
    rows = [
        (str(key), call, label)
        for key in range(n_keys)
        for n in rng.integers(4, size=12)
        for call in ERRANDS[n]
    ]
    return pl.DataFrame(rows, {"key": pl.String, "event": pl.String, "label": pl.String}, orient="row")


def intruder(label=None):
    """Only the order of its calls is new."""
    calls = ["open", "read", "close", "socket", "read", "connect", "write", "open", "stat", "close"] * 2
    return pl.DataFrame({"key": "666", "event": calls}).with_columns(label=pl.lit(label, pl.String))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "calls"
    tocsin.train(processes(0), path)
    return tocsin.load(path)


def test_a_key_with_new_runs_is_an_incident_and_the_rate_holds(trained):
    today = pl.concat([processes(1), intruder()])
    found = tocsin.scan(today, trained, false_alarm_rate=0.05)
    assert (found.incidents[0].sources, found.incidents[0].records) == (["666"], 20)
    assert "pairs of events unseen in normal keys, such as socket > read" in found.incidents[0].reasons[0]
    assert 3 <= len(found) <= 30
    assert found.scores["row"].to_list() == list(range(len(today)))
    assert found.scores["incident"].tail(20).unique().to_list() == [found.incidents[0].id]


def test_evaluation_counts_keys(trained):
    result = tocsin.evaluate([processes(1, label="normal"), intruder("shell")], trained)
    assert (result.rows, result.auc, result.recall_by_type) == (301, pytest.approx(1), {"shell": 1})


def test_without_a_model_a_key_does_not_vouch_for_itself():
    assert tocsin.scan(pl.concat([processes(1), intruder()])).incidents[0].sources == ["666"]


def test_labelled_keys_teach_their_type():
    attacks = [intruder("shell").head(n).with_columns(key=pl.lit(str(n))) for n in range(12, 20)]
    model = tocsin.train([processes(0, label="normal"), pl.concat(attacks)])
    assert tocsin.scan(intruder(), model).incidents[0].attack_type == "shell"


keys = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=30), min_size=1, max_size=5)


def runs(key, length):
    return [tuple(key[start : start + length]) for start in range(max(1, len(key) - length + 1))]


def affinity(one, other, length):
    ours, theirs = runs(one, length), runs(other, length)
    return sum(np.sqrt(ours.count(run) / len(ours) * theirs.count(run) / len(theirs)) for run in set(ours))


def as_frame(lists, first_position):
    return pl.DataFrame({"events": lists, "position": range(first_position, first_position + len(lists))})


@given(keys, keys)
def test_features_equal_the_slow_version(normal, others):
    habits = Habits.learn(as_frame(normal, 0))
    computed = key_features(as_frame(normal + others, 0), habits)
    for position, (key, features) in enumerate(zip(normal + others, computed, strict=True)):
        peers = [peer for index, peer in enumerate(normal) if index != position]
        unseen = [not any(run in runs(peer, 6) for peer in peers) for run in set(runs(key, 6))]
        distances = [
            np.sqrt(max(0, 1 - max((affinity(key, peer, n) for peer in peers), default=0))) for n in (1, 2)
        ]
        expected = [np.mean(unseen), *distances]
        assert features == pytest.approx(expected, abs=4e-3)


def test_sendmail_intrusions(real_data):
    folder = real_data / "syscalls/sendmail"
    found = tocsin.scan(folder / "intrusion", tocsin.train(folder / "normal"))
    assert len({incident.file for incident in found}) == 10


def test_too_few_keys_are_refused_and_like_keys_are_no_incident():
    with pytest.raises(tocsin.InputError, match="3 keys, and it takes 10"):
        tocsin.train(processes(0, 3))
    assert not tocsin.scan(pl.DataFrame({"key": np.arange(100) // 2, "event": ["open", "close"] * 50}))


def test_events_under_other_names_get_a_warning(trained, caplog):
    tocsin.scan(processes(1).with_columns(pl.col("event").str.len_chars()), trained)
    assert "--event-names" in caplog.text
