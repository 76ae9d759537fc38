import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from tocsin.drift import DriftAdaptiveClassifier, KLDrift, SubspaceDrift

DETECTORS = [SubspaceDrift, KLDrift]


def window(random, boundary=0, n_rows=500):
    X = random.standard_normal((n_rows, 4))
    return X, (X[:, boundary] > 0).astype(int)


@pytest.mark.parametrize(
    "estimator",
    [SubspaceDrift(), SubspaceDrift(rule="paper"), KLDrift(), DriftAdaptiveClassifier()],
    ids=repr,
)
def test_scikit_learn_conventions(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("has_labels", [True, False])
def test_few_windows_fire_without_drift(detector, has_labels):
    random, watcher = np.random.default_rng(0), detector(alpha=0.05, random_state=0)
    windows = (window(random) for _ in range(200))
    assert 1 <= sum(watcher.update(X, y if has_labels else None) for X, y in windows) <= 18


def test_the_published_rule_fires_on_noise():
    random, watcher = np.random.default_rng(0), SubspaceDrift(rule="paper")
    assert sum(watcher.update(*window(random)) for _ in range(100)) > 30


def test_blocks_keep_bursts_from_firing():
    def count(block_size):
        random, watcher = np.random.default_rng(0), SubspaceDrift(block_size=block_size, random_state=0)
        return sum(watcher.update(window(random, n_rows=100)[0].repeat(5, axis=0)) for _ in range(30))

    assert count(25) <= 2 < 5 < count(1)


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_moved_boundary_fires_once(detector):
    random, watcher = np.random.default_rng(1), detector(random_state=0)
    fired = [watcher.update(*window(random, boundary)) for boundary in (0, 0, 1, 1)]
    assert fired == [False, False, True, False]


@pytest.mark.parametrize("detector", DETECTORS)
def test_identical_rows_of_one_class(detector):
    watcher, y = detector(random_state=0), ["flood"] * 300
    assert [watcher.update(np.full((300, 3), value), y) for value in (0.1, 0.1, 7, 7)] == [0, 0, 1, 0]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_features_that_moved_are_named(frame):
    random = np.random.default_rng(0)

    def flows(spread, services):
        size, wait = random.standard_normal((2, 800))
        wait[::9] = np.nan
        return frame({"size": size * spread, "wait": wait, "service": random.choice(services, 800)})

    watcher = SubspaceDrift(random_state=0).fit(flows(1, ["dns", "web"]))
    assert not watcher.update(flows(1, ["dns", "web"]))
    assert watcher.moved_features_ == []
    assert watcher.update(flows(2, ["dns", "web", "kafka"]))
    assert sorted(watcher.moved_features_) == ["service", "size"]


@pytest.mark.parametrize("detector", DETECTORS)
def test_labels_may_come_and_go_and_windows_be_tiny(detector):
    random = np.random.default_rng(0)
    watcher = detector(random_state=0).fit(*window(random))
    assert not watcher.update(*window(random, n_rows=1))
    assert not watcher.update(window(random)[0])
    X, y = window(random)
    assert pickle.loads(pickle.dumps(watcher)).update(X + 2, y)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SubspaceDrift(alpha=0), "alpha"),
        (SubspaceDrift(rule="other"), "rule"),
        (KLDrift(cell_size=0), "cell_size"),
        (KLDrift(block_size=0), "block_size"),
        (DriftAdaptiveClassifier(memory=-1), "memory"),
        (DriftAdaptiveClassifier(tolerance=2), "tolerance"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*window(np.random.default_rng(0)))


def test_bad_windows_are_refused():
    X, y = window(np.random.default_rng(0))
    watcher = SubspaceDrift().fit(X, y)
    for bad, message in [
        ((X[:, :2], y), "features"),
        ((X, y[1:]), "inconsistent"),
        ((X * np.inf, y), "infinity"),
        ((X, [None, "a"] * 250), "missing labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            watcher.update(*bad)


@pytest.mark.parametrize("subspace", [True, False])
def test_the_classifier_follows_a_boundary_against_its_memory(subspace):
    random, model = np.random.default_rng(0), DriftAdaptiveClassifier(subspace=subspace, random_state=0)
    assert not any(model.update(*window(random)) for _ in range(8))
    assert model.score(*window(random, 1)) < 0.6
    assert model.update(*window(random, 1))
    assert model.score(*window(random, 1)) > 0.85


@pytest.mark.parametrize(("memory", "expected"), [(2000, "rare"), (0, "flood")])
def test_a_rare_class_outlives_windows_that_lack_it(memory, expected):
    random = np.random.default_rng(0)
    X, y = window(random)[0], np.array(["normal"] * 490 + ["rare"] * 10)
    X[490:, 0] += 8
    model = DriftAdaptiveClassifier(KNeighborsClassifier(), memory=memory, random_state=0).fit(X, y)
    assert model.update(window(random)[0] - 9, ["flood"] * 500)
    assert model.predict([[8, 0, 0, 0]]) == [expected]
    assert model.classes_[model.predict_proba([[8, 0, 0, 0]]).argmax()] == expected


def test_a_harmless_drift_waits_for_mistakes():
    random = np.random.default_rng(0)
    model = DriftAdaptiveClassifier(tolerance=0.2, random_state=0).fit(*window(random))
    X, y = window(random)
    X[:, 3] += 1
    assert not model.update(X, y)
    assert model.detector_.moved_features_ == ["x3"]
    assert model.update(X, 1 - y)
    assert model.n_refits_ == 1
