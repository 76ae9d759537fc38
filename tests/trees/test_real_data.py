import numpy as np
import polars as pl
import pytest
from sklearn.metrics import balanced_accuracy_score

from tocsin.trees import BitesClassifier, HellingerForestClassifier


def test_six_minutes_of_slammer_are_enough_to_find_the_rest(real_data):
    minutes = np.loadtxt(real_data / "bgp" / "sfu" / "Slammer.csv.gz", delimiter=",")
    X, y, scores = minutes[:, 4:41], minutes[:, 41], []
    for seed in range(20):
        train, held = np.split(np.random.default_rng(seed).permutation(len(y)), 2)
        train = np.append(train[y[train] < 0], train[y[train] > 0][:6])
        forest = HellingerForestClassifier(random_state=seed).fit(X[train], y[train])
        scores.append(balanced_accuracy_score(y[held], forest.predict(X[held])))
    assert np.mean(scores) > 0.88


@pytest.mark.filterwarnings("error")
def test_many_attack_types_are_learnt_from_a_frame_with_text(real_data):
    frame = pl.read_csv(
        real_data / "nsl-kdd" / "KDDTrain+.txt.gz", has_header=False, infer_schema_length=None
    )
    X, y = frame[:, :41], frame[:, 41].to_numpy()
    for model in (HellingerForestClassifier(30, random_state=0), BitesClassifier(random_state=0)):
        model.fit(X[:100_000], y[:100_000])
        predicted, truth = model.predict(X[100_000:]), y[100_000:]
        assert model.categorical_ == [1, 2, 3]
        assert np.mean([np.mean(predicted[truth == name] == name) for name in np.unique(truth)]) > 0.85
        assert model.set_params(priors="training").score(X[100_000:], truth) > 0.995
