import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from tocsin.mars import MARSRegressor, SteinMARSClassifier
from tocsin.mars.stein import james_stein, shrink, truncated_stein
from tocsin.mars.terms import basis_matrix


def test_the_truncated_estimator_worked_by_hand():
    # N = 5, so L = [3 + 1.4] = 4 and the fourth size is 3. The sum is 1 + 4 + 4 + 9 + 9 = 27, and L - 2 = 2.
    expected = [25 / 27, -50 / 27, 50 / 27, 75 / 27, 10 * (1 - 2 * 0.3 / 27)]
    np.testing.assert_allclose(truncated_stein(np.array([1.0, -2, 2, 3, 10])), expected)


def test_james_stein_worked_by_hand():
    np.testing.assert_allclose(james_stein(np.array([1.0, -2, 2, 3])), np.array([1, -2, 2, 3]) * (1 - 2 / 18))
    assert not james_stein(np.array([0.1, -0.2, 0.1, 0.3])).any()  # the positive part


def test_shrinking_over_periods_worked_by_hand():
    # Each of the first five coefficients has mean 10 and spread 2, and the period's own is one spread away.
    own = np.array([12.0, 8, 12, 12, 8, 7])
    estimates = np.array([own, [10, 10, 10, 10, 10, 7], [8, 12, 8, 8, 12, 7]])
    expected = [11.2, 8.8, 11.2, 11.2, 8.8, 7]  # 1 - 2/5 of the distance is left; the last has no spread
    np.testing.assert_allclose(shrink(own, estimates, "truncated"), expected)
    np.testing.assert_allclose(shrink(own, estimates, "james-stein")[:2], [10.8, 9.2])
    np.testing.assert_array_equal(shrink(own, estimates, "none"), own)


@given(st.lists(st.floats(-1e6, 1e6), max_size=12), st.sampled_from([james_stein, truncated_stein]))
def test_shrinking_never_passes_zero_or_moves_away(deviations, rule):
    deviations = np.array(deviations)
    shrunk = rule(deviations)
    assert (np.abs(shrunk) <= np.abs(deviations)).all()
    assert (shrunk * deviations >= 0).all()


def risk(rule, truth):
    estimates = truth + np.random.default_rng(0).normal(size=(1500, len(truth)))
    return np.mean([(rule(estimate) - truth) ** 2 for estimate in estimates])


@pytest.mark.parametrize("spread", [0, 1, 3])
def test_shrinking_lowers_the_risk(spread):
    truth = np.random.default_rng(1).normal(0, spread, 20)
    assert max(risk(james_stein, truth), risk(truncated_stein, truth)) < 0.98 * risk(np.copy, truth)


def test_truncating_keeps_the_gain_when_one_coefficient_is_far_out():
    truth = np.append(np.zeros(19), 30)
    assert risk(truncated_stein, truth) < 0.5 < 0.9 < risk(james_stein, truth)


def test_shrinking_over_periods_lowers_the_risk_of_a_periods_own_estimate():
    random = np.random.default_rng(0)
    truths = random.normal(0, 5, (300, 1, 15)) + random.normal(0, 0.5, (300, 8, 15))
    estimates = truths + random.normal(size=truths.shape)
    shrunk = np.array([shrink(trial[0], trial, "truncated") for trial in estimates])
    assert np.mean((shrunk - truths[:, 0]) ** 2) < 0.6 * np.mean((estimates[:, 0] - truths[:, 0]) ** 2)


def days(n_days, seed=0, n_rows=300):
    random = np.random.default_rng(seed)
    X, groups = random.normal(size=(n_days * n_rows, 4)), np.arange(n_days).repeat(n_rows)
    log_odds = 3 * np.abs(X[:, 0]) + 2 * X[:, 1] * (X[:, 2] > 0) - 3 + random.normal(0, 0.5, n_days)[groups]
    return X, log_odds > random.logistic(size=len(X)), groups


LATER = days(10, seed=1)[:2]  # always guessing the commoner class scores 0.62


def fitted(X, y, groups, **parameters):
    return SteinMARSClassifier(**parameters).fit(X, y, groups=groups)


def test_no_shrinkage_is_the_plain_average_and_shrinkage_is_not():
    X, y, groups = days(6)
    own = [MARSRegressor(max_degree=2).fit(X[groups == day], y[groups == day]) for day in range(6)]
    inside = X[
        (np.abs(X) < 2).all(axis=1)
    ]  # beyond a day's range its model is flat, and a regressor's is not
    average = np.mean([model.predict(inside) for model in own], axis=0)
    plain, shrunk = (fitted(X, y, groups, shrinkage=name).periods_.average for name in ("none", "truncated"))
    np.testing.assert_allclose(plain.scores(inside)[:, 0], average, atol=1e-9)
    assert np.abs(shrunk.scores(inside)[:, 0] - average).max() > 0.05


def test_a_refit_is_least_squares_on_that_period(monkeypatch):
    monkeypatch.setattr("tocsin.mars.periods._ANCHOR", 1e-12)
    X, y, groups = days(3, n_rows=1000)
    models = fitted(X, y, groups, max_degree=1).periods_
    design = np.column_stack([np.ones(1000), basis_matrix(models.average.terms, X[groups == 2])])
    expected = np.linalg.lstsq(design[:, models.bases[0]], y[groups == 2] * 1.0)[0]
    np.testing.assert_allclose(models.estimates[2][0][:, 0], expected, atol=1e-4)


def test_what_only_one_period_has_seen_survives():
    X, y, groups = days(3)
    X[:, 3] = (groups == 0) & (X[:, 3] > 0)
    y = np.where(groups == 0, X[:, 3] > 0, False)
    scores = fitted(X, y, groups).periods_.average.scores(X)[:, 0]
    np.testing.assert_allclose(scores, y, atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_a_shrunk_model_is_no_farther_from_its_own_than_the_mean_of_its_refits(seed):
    X, y, groups = days(4, seed)
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1] * (groups == 0)  # the terms cancel, and only one period can tell how
    y = (groups == 0) & (y ^ (X[:, 1] > X[:, 0]))
    models = fitted(X, y, groups).periods_
    design = np.column_stack([np.ones(len(X)), basis_matrix(models.average.terms, X)])
    own, mean = design @ models.own[0], design @ np.mean(models.estimates, axis=0)[0]
    assert 0 < np.linalg.norm(models.average.scores(X) - own) <= np.linalg.norm(mean - own) * (1 + 1e-6)


@pytest.mark.parametrize("n_days", [1, 2])
def test_fewer_than_three_periods_are_only_averaged(n_days):
    X, y, groups = days(n_days)
    model = fitted(X, y, groups)
    np.testing.assert_array_equal(model.coef_, fitted(X, y, groups, shrinkage="none").coef_)
    assert model.score(*LATER) > 0.7


def test_a_period_without_attacks_has_no_basis_but_refits_the_others():
    X, y, groups = days(4)
    kept = (groups < 3) | ~y
    model = fitted(X[kept], y[kept], groups[kept].astype(str))
    assert (len(model.periods_.bases), len(model.periods_.estimates)) == (3, 4)
    assert model.score(*LATER) > 0.7


def test_periods_of_one_class_each_share_a_basis():
    X, y, _ = days(2)
    assert fitted(X, y, y).score(X, y) > 0.75


def test_coefficients_from_elsewhere_join_as_periods():
    X, y, groups = days(5)
    here = fitted(X[groups < 2], y[groups < 2], groups[groups < 2])
    before = here.coef_
    own_day = here.period_coefficients(X[groups == 0], y[groups == 0])
    np.testing.assert_allclose(own_day[0], here.periods_.own[0], atol=1e-8)
    here.add_periods([here.period_coefficients(X[groups == day], y[groups == day]) for day in (2, 3, 4)])
    assert len(here.periods_.estimates) == 5
    assert not np.allclose(here.coef_, before)
    assert here.score(*LATER) > 0.7
    with pytest.raises(ValueError, match="this model's bases"):
        clone(here).fit(X, y).add_periods([own_day])


def test_many_classes():
    X, _, groups = days(4)
    y = np.digitize(X[:, 0] + X[:, 1], [-1, 1])
    assert fitted(X, y, groups).score(X, y) > 0.9
