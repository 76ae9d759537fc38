import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from tocsin.immune import CSPRAID, ImmuneEnsemble, VDetector


@pytest.fixture(scope="module")
def connections(real_data):
    frame = pd.read_csv(real_data / "nsl-kdd" / "KDDTrain+.txt.gz", header=None, nrows=30_000)
    X, y = frame.iloc[:, :41], (frame[41] != "normal").to_numpy()
    return X[:20_000], y[:20_000], X[20_000:], y[20_000:]


def test_the_ensemble_ranks_raw_connections_better_than_isolation_forest(connections):
    X, y, rows, truth = connections
    ours = ImmuneEnsemble(random_state=0).fit(X[~y]).score_samples(rows)
    forest = IsolationForest(random_state=0).fit(X[~y].select_dtypes("number"))
    theirs = forest.score_samples(rows.select_dtypes("number"))
    assert roc_auc_score(truth, -ours) > max(0.98, roc_auc_score(truth, -theirs))


def test_cspra_id_finds_most_attacks_at_its_false_alarm_rate(connections):
    X, y, rows, truth = connections
    alarms = CSPRAID(random_state=0).fit(X, y).predict(rows) == -1
    assert alarms[truth].mean() > 0.8
    assert alarms[~truth].mean() < 0.02


def test_v_detectors_outline_the_pentagram(real_data):
    selves, rows = (
        np.loadtxt(real_data / "bio" / f"Pentagram-mid_{n}.txt", skiprows=1) for n in ("train", "test")
    )
    alarms = VDetector(bounds=(0, 1), random_state=0).fit(selves).predict(rows[:, :2]) == -1
    assert alarms[rows[:, 2] != 2].mean() > 0.95
    assert alarms[rows[:, 2] == 2].mean() < 0.1
