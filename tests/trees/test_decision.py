import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from tocsin.trees.decision import class_averaged_accuracy, class_shares, decide

RISING = np.array([[0.95, 0.05], [0.85, 0.15], [0.7, 0.3], [0.4, 0.6]])
SHARES = np.array([0.9, 0.1])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, [0, 1, 1, 1]),
        ({"priors": "training"}, [0, 0, 0, 1]),
        ({"priors": [3, 1]}, [0, 0, 1, 1]),
        ({"costs": [[0, 1], [3, 0]]}, [0, 0, 1, 1]),
        ({"costs": [[0, 1], [3, 0]], "priors": "balanced"}, [1, 1, 1, 1]),
    ],
)
def test_priors_and_costs_move_the_threshold(rule, expected):
    assert decide(RISING, SHARES, **rule).tolist() == expected


@pytest.mark.parametrize(
    "rule",
    [{"priors": "even"}, {"priors": [1]}, {"priors": [1, -1]}, {"priors": [1, np.nan]}, {"costs": [1, 2]}],
)
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(ValueError, match=next(iter(rule))):
        decide(RISING, SHARES, **rule)


def test_a_class_without_rows_is_never_chosen():
    shares = class_shares([0, 0, 2], [1, 2, 1], n_classes=4)
    assert shares.tolist() == [0.75, 0, 0.25, 0]
    assert decide(np.array([[0.7, 0, 0.3, 0]]), shares).tolist() == [2]


def test_class_averaged_accuracy_matches_the_slides_and_scikit_learn():
    y, predicted = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    assert class_averaged_accuracy(y, predicted, [800, 200, 10, 90]) == pytest.approx(0.85)
    assert class_averaged_accuracy(y, predicted, [800, 200, 100, 0]) == pytest.approx(0.40)
    y, predicted = np.random.default_rng(0).integers(4, size=(2, 99))
    assert class_averaged_accuracy(y, predicted) == pytest.approx(balanced_accuracy_score(y, predicted))
