import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from tocsin.immune import (
    CSPRA,
    CSPRAID,
    ImmuneEnsemble,
    NearDeterministicDetector,
    NegativeSelection,
    VDetector,
)

ROOT = Path(__file__).parents[2]
T_DETECTORS = [NegativeSelection(100), VDetector(0.9), NearDeterministicDetector(max_detectors=30)]
ESTIMATORS = [
    *T_DETECTORS,
    CSPRA(NegativeSelection(100)),
    CSPRA(VDetector(0.9), strategy="selective"),
    CSPRAID(subspaces=False),
    ImmuneEnsemble(5),
]


def expected_failures(estimator):
    if isinstance(estimator, ImmuneEnsemble):
        reason = "self rows are drawn at random, and folds count rows"
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    if isinstance(estimator, CSPRAID):
        return {}
    reason = "it wants outliers among the training rows, and no training row lies inside a detector"
    return {"check_outliers_train": reason, "check_outliers_fit_predict": reason}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_frames_with_text_and_gaps_score_alike(estimator):
    columns = {"service": ["http", "dns", None, "http"] * 30, "bytes": [900, 70, 12, None] * 30}
    rows = {"service": ["http", "irc", "dns"], "bytes": [900, 900, 10**9]}
    model = clone(estimator).set_params(random_state=0)
    scores = [
        model.fit(frame(columns)).decision_function(frame(rows)) for frame in (pd.DataFrame, pl.DataFrame)
    ]
    np.testing.assert_array_equal(*scores)
    assert (scores[0] < 0).tolist() == [False, True, True]


@pytest.mark.parametrize(
    "estimator",
    [
        ImmuneEnsemble(0),
        ImmuneEnsemble(false_alarm_rate=0),
        ImmuneEnsemble(attack_share=0.6),
        NegativeSelection(radius=np.nan),
        VDetector(1.0),
        NearDeterministicDetector(min_detectors=5, max_detectors=4),
        CSPRA(strategy="modern"),
        CSPRA(ImmuneEnsemble()),
        CSPRA(conserved_features=[2]),
        CSPRA(conserved_features=[]),
        CSPRAID(false_alarm_rate="low"),
    ],
)
def test_bad_parameters_are_refused(estimator):
    with pytest.raises(ValueError, match="must"):
        estimator.fit(np.eye(2))


@pytest.mark.parametrize("n_rows", [400, 20_000])
def test_the_false_alarm_rate_holds_on_new_rows(n_rows):
    X = np.random.default_rng(0).lognormal(size=(n_rows + 10_000, 8))
    model = ImmuneEnsemble(30, false_alarm_rate=0.05, random_state=0).fit(X[:n_rows])
    assert np.mean(model.predict(X[n_rows:]) == -1) == pytest.approx(0.05, abs=0.4 / np.sqrt(n_rows) + 0.005)


def test_attacks_among_self_need_not_raise_the_threshold():
    X = np.random.default_rng(0).normal(size=(6000, 6))
    X[:180, :3] += 8
    verdicts = ImmuneEnsemble(attack_share=0.03, random_state=0).fit_predict(X)
    assert np.mean(verdicts[:180] == -1) > 0.98
    assert np.mean(verdicts[180:] == -1) < 0.015


def test_a_far_row_is_foreign_however_wild_the_training_rows():
    X = pd.DataFrame({"bytes": 100.0 ** np.arange(8), "port": 80})
    model = ImmuneEnsemble(random_state=0).fit(X)
    rows = pd.DataFrame({"bytes": [20 * X["bytes"].max(), 1], "port": [80, 81]})
    assert model.predict(rows).tolist() == [-1, -1]
    assert model.foreign_features(rows, 1) == [["bytes"], ["port"]]


@pytest.mark.parametrize(
    "t_detector", [NegativeSelection(radius=0.02), VDetector(self_radius=0.01), T_DETECTORS[2]]
)
def test_the_conserved_pattern_orders_the_methods_as_table_5_9_does(t_detector):
    random = np.random.default_rng(0)
    stripe, rows = random.uniform([0.25, 0], [0.75, 1], (500, 2)), random.random((3000, 2))
    is_self = np.abs(rows[:, 0] - 0.5) < 0.25
    plain = clone(t_detector).set_params(bounds=(0, 1), random_state=0)
    models = (plain, CSPRA(plain), CSPRA(plain, strategy="selective"))
    alarms = np.array([model.fit(stripe).predict(rows) == -1 for model in models])
    detected, false_alarms = alarms[:, ~is_self].mean(axis=1), alarms[:, is_self].mean(axis=1)
    assert models[1].pattern_.features.tolist() == [0]
    assert max(false_alarms[1:]) < false_alarms[0]
    assert detected[1] == pytest.approx(detected[0], abs=0.01)
    assert detected[2] > min(detected[0], 0.95)  # V-detectors leave it nothing to add


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (1, -1), ("normal", "flood")])
def test_cspra_id_reads_the_usual_labels(labels):
    X = np.random.default_rng(0).normal(size=(400, 5))
    X[300:, 3] += 20
    model = CSPRAID(random_state=0)
    assert (model.fit_predict(X, np.repeat(labels, [300, 100]))[300:] == -1).all()
    assert model.conserved_features_.tolist() == [3]
    assert model.by_conserved_pattern(X)[300:].all()
    assert model.foreign_features(X[-1:], 1) == [["x3"]]


@pytest.mark.parametrize(("y", "message"), [(["benign", "flood"], "normal_label"), ([0, np.nan], "missing")])
def test_cspra_id_does_not_guess_what_is_normal(y, message):
    with pytest.raises(ValueError, match=message):
        CSPRAID().fit(np.eye(2), y)


def test_the_documented_example_names_the_odd_feature(capsys):
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "immune.md").read_text(), re.DOTALL):
        exec(example, {})
    assert "['bytes']" in capsys.readouterr().out


def test_the_picture_is_drawn(tmp_path):
    pytest.importorskip("matplotlib")
    runpy.run_path(str(ROOT / "examples" / "immune_detectors.py"))["draw"](tmp_path / "immune.png")
    assert (tmp_path / "immune.png").read_bytes().startswith(b"\x89PNG")
