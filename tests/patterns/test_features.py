import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from patterns import slow
from sklearn.utils.estimator_checks import parametrize_with_checks

from tocsin.core.errors import ModelError
from tocsin.patterns import PatternFeatures, parse
from tocsin.patterns.contrast import Contrast
from tocsin.patterns.deviations import Deviations
from tocsin.patterns.feature_mining import _history, _previous_rows, mine_features
from tocsin.patterns.feature_set import PatternFeature, PatternSet

ROLES = {"fields": ["service", "state"], "keys": ["src", "dst"], "context": "service"}


def traffic(seed, n_rows=6000):
    """Any one record of the guessing could be normal, and its sources are new on every day."""
    random = np.random.default_rng(seed)
    service = random.choice(["web", "ssh", "dns"], n_rows)
    state = np.where(service == "dns", "udp", random.choice(["ok", "no"], n_rows, p=[0.8, 0.2]))
    src, label = random.integers(40, size=n_rows), np.full(n_rows, "normal", "U9")
    size = random.normal(np.where(service == "web", 5000, 100), 10)
    for start in range(0, n_rows, 600):
        rows = start + np.arange(0, 150, 5)
        src[rows], service[rows], state[rows], label[rows] = (
            1000 * (seed + 1) + start,
            "ssh",
            "no",
            "guessing",
        )
        size[rows] = random.normal(100, 10, len(rows))
        service[start + 301], size[start + 301], label[start + 301] = "ssh", 5000, "upload"
    columns = {"src": src, "dst": random.integers(9, size=n_rows), "service": service, "state": state}
    return pl.DataFrame(columns | {"size": size, "day": np.arange(n_rows) // 2000}), label


@pytest.fixture(scope="module")
def mined():
    frame, labels = traffic(0)
    return mine_features(frame, labels, periods=frame["day"], **ROLES)


def test_an_attack_pattern_carries_over_to_new_addresses(mined):
    frame, labels = traffic(1)
    column, feature = next((i, f) for i, f in enumerate(mined.features) if f.label == "guessing")
    flags = mined.stream()(frame)[:, column]
    assert (feature.set, feature.key) == ("S1", "src") and feature.pattern.links
    assert flags[labels == "guessing"].mean() > 0.85 and flags[labels == "normal"].mean() < 0.01
    assert mined.names({"src": "source"})[column].startswith("typical of guessing (S1), for one source: ")


def test_a_departure_flags_what_no_attack_showed(mined):
    column = [(f.set, f.label) for f in mined.features].index(("S3", "dns"))
    chunk = pl.DataFrame(
        {"service": ["dns", "dns", "web"], "state": ["udp", "odd", "odd"], "src": 1, "dst": 1}
    )
    assert mined.stream()(chunk)[:, column].tolist() == [False, True, False]


def test_figures_are_recounted_over_all_periods(mined):
    frame, labels = traffic(0)
    for feature, flags in zip(mined.features, mined.stream()(frame).T, strict=True):
        if feature.set == "S1":
            assert feature.support == flags[labels == feature.label].sum()
            assert feature.interestingness > 3


def test_variants_of_one_pattern_are_kept_once(mined):
    assert [feature.label for feature in mined.features].count("guessing") == 1


def test_rows_without_a_label_or_a_weight_only_give_context():
    frame, labels = traffic(0)
    is_hidden = labels == "guessing"
    unlabelled = mine_features(frame, pl.Series(labels).replace("guessing", None), **ROLES)
    assert unlabelled == mine_features(frame, labels, weights=~is_hidden, **ROLES)
    assert len(unlabelled) and "guessing" not in [feature.label for feature in unlabelled.features]


def test_the_cap_holds_and_attacks_come_first():
    assert [f.label for f in mine_features(*traffic(0), max_patterns=1, **ROLES).features] == ["guessing"]


def test_a_set_survives_json(mined):
    saved = json.loads(json.dumps(mined.to_json(), allow_nan=False))
    assert PatternSet.from_json(saved) == mined
    for damage in ({"horizon": -1}, {"features": [{"pattern": "a next"}]}, {"context": 3}, {"features": 3}):
        with pytest.raises(ModelError):
            PatternSet.from_json(saved | damage)


def test_a_stream_is_the_same_for_any_chunking(mined):
    frame, _ = traffic(2, n_rows=36_000)  # more than one block
    extra = PatternFeature("S3", parse("state=ok before service=web within 2"), "dst", "web")
    patterns, seconds = replace(mined, features=[*mined.features, extra], horizon=20), np.arange(frame.height)
    whole, stream = patterns.stream()(frame, seconds), patterns.stream()
    parts = np.split(seconds, [0, 1, 2, 700, 700, 35_000])
    assert (np.vstack([stream(frame[rows], rows) for rows in parts]) == whole).all()
    assert (whole != replace(patterns, horizon=None).stream()(frame, seconds)).any()


@pytest.mark.parametrize("seed", range(4))
def test_the_beam_search_counts_as_brute_force_does(seed):
    frame, rows = slow.random_frame(np.random.default_rng(seed), 90), np.arange(90)
    previous = _previous_rows(frame["key"].to_numpy().astype(np.uint64), rows, None)
    history, vocabulary = _history(frame, list(slow.VALUES), rows, previous, depth=7)
    found = Contrast(history, vocabulary.field_of, 3, 4).search(rows[:20], rows[20:], 0.01, None)
    for gain, chain in found:
        listed = slow.occurrences(vocabulary.pattern(chain), slow.sequences_of(frame, frame["key"]))
        flags = np.isin(rows, [places[-1] for _, places in listed])
        rate, other = flags[:20].mean(), flags[20:].mean()
        assert gain == pytest.approx(rate * np.log((rate + 0.01) / (other + 0.01)), rel=0.021)
    assert any(chain.links for _, chain in found)


def test_numbers_are_coded_within_their_context():
    normal = pl.DataFrame({"service": ["a", "a", "b", "b", "c"], "size": [9.0, 11, 900, 1100, 0.1]})
    later = pl.DataFrame({"service": list("aaabbccz"), "size": [10.9, 12.5, None, 10, 899, 0.1, 0.2, 1000]})
    coded = Deviations.fit(normal, ["size"], "service", np.ones(5)).code(later)
    assert coded["size"].to_list() == [0, 2, None, -3, -1, 0, 3, 1]


def test_the_transformer_takes_polars_pandas_and_numpy():
    frame, labels = traffic(0)
    model = PatternFeatures(keys=["src", ("src", "dst")], context="service", period="day")
    flags = model.fit_transform(frame, labels)
    upload = next(i for i, name in enumerate(model.get_feature_names_out()) if "upload" in name)
    assert "size is extremely high" in model.get_feature_names_out()[upload]
    assert flags[labels == "upload", upload].all() and flags[labels == "normal", upload].mean() < 0.005
    assert (model.fit_transform(frame.to_pandas(), labels) == flags).all()
    by_position = PatternFeatures(keys=[0, (0, 1)], context=2, period=5).fit(frame.to_numpy(), labels)
    assert by_position.transform(frame.to_numpy())[labels == "upload"].all(axis=0).any()


ORDER = "a pattern depends on the rows before"


@parametrize_with_checks(
    [PatternFeatures(min_support=2, threshold=1.5)],
    expected_failed_checks=lambda _: {
        "check_methods_sample_order_invariance": ORDER,
        "check_methods_subset_invariance": ORDER,
        "check_sample_weight_equivalence_on_dense_data": "a repeated row is a new event in the sequence",
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_features_load_without_scikit_learn():
    code = "import sys, tocsin.patterns.feature_mining; print({'sklearn', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
