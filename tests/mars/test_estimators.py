import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier, BaggingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from tocsin.mars import MARSClassifier, MARSRegressor, SteinMARSClassifier
from tocsin.mars.link import class_probabilities, class_targets, fit_link

EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data": "spans and GCV count rows, not weight"}


@parametrize_with_checks(
    [MARSRegressor(), MARSClassifier(), SteinMARSClassifier()],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def friedman(seed, n_rows=600):
    return make_friedman1(n_rows, noise=1, random_state=seed)


def test_friedmans_function_is_fitted_nearly_to_its_noise():
    model = MARSRegressor(max_degree=2).fit(*friedman(0, 1000))
    X, y = friedman(1, 3000)
    assert np.mean((model.predict(X) - y) ** 2) < 1.25
    assert model.feature_importances_[:5].min() > 0.05 > model.feature_importances_[5:].sum()


def test_the_summary_is_the_model():
    X, y = friedman(0)
    model = MARSRegressor(max_degree=2).fit(X - 0.5, y)
    equation = model.summary().removeprefix("y = ").replace("\n", "")
    values = eval(equation, {"max": np.maximum} | {f"x{index}": X[:, index] - 0.5 for index in range(10)})
    np.testing.assert_allclose(values, model.predict(X - 0.5), atol=1e-3)


def test_contributions_and_the_basis_add_up():
    X, y = friedman(0)
    model = MARSRegressor(max_degree=2).fit(X, y)
    np.testing.assert_allclose(model.contributions(X).sum(axis=1) + model.intercept_, model.predict(X))
    np.testing.assert_allclose(model.transform(X) @ model.coef_ + model.intercept_, model.predict(X))
    assert len(model.get_feature_names_out()) == len(model.coef_)
    X, y = load_iris(return_X_y=True)
    model = MARSClassifier().fit(X, y)
    np.testing.assert_allclose(
        model.contributions(X).sum(axis=1) + model.intercept_, model.decision_function(X)
    )


def test_a_straight_line_gets_no_knot():
    X = np.random.default_rng(0).random((200, 2))
    model = MARSRegressor().fit(X, 3 * X[:, 1] + 1)
    assert model.coef_ == pytest.approx([3])
    assert model.predict([[0, -10]]) == pytest.approx([-29])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_text_and_missing_values(frame):
    random = np.random.default_rng(0)
    service = random.choice(np.array(["dns", "http", "irc", "ssh", None]), 400).tolist()
    size = np.where(random.random(400) < 0.2, np.nan, random.random(400))
    y = 5.0 * np.array([name in ("irc", None) for name in service]) + np.where(np.isnan(size), -2, size)
    model = MARSRegressor().fit(frame({"service": service, "size": size}), y)
    assert "[service in {irc, missing}]" in model.summary()
    assert "[size is missing]" in model.summary()
    new = frame({"service": ["irc", "never seen", None], "size": [0.5, np.nan, 0.0]})
    np.testing.assert_allclose(model.predict(new), [5.5, -2, 5], atol=1e-9)


def test_weights_count_only_by_their_ratios_and_zero_drops_a_row():
    X, y = friedman(0)
    weights = np.random.default_rng(0).integers(3, size=len(y))
    weighted = MARSRegressor().fit(X, np.where(weights, y, 1e9), weights * 1e-9)
    dropped = MARSRegressor().fit(X[weights > 0], y[weights > 0], weights[weights > 0])
    np.testing.assert_allclose(weighted.predict(X), dropped.predict(X))


def test_threads_change_nothing():
    X, y = friedman(0, 20_000)
    one, three = (MARSRegressor(max_degree=2, n_jobs=n_jobs).fit(X, y).predict(X) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_near_the_true_ones(n_classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 3))
    truth = class_probabilities(np.column_stack([2 * np.abs(X[:, 0]) - 1, X[:, 1], -X[:, 1]])[:, :n_classes])
    y = (random.random((6000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    assert np.abs(MARSClassifier().fit(X, y).predict_proba(X) - truth).mean() < 0.025


@pytest.mark.parametrize("alpha", [0.01, 10])
def test_the_link_is_scikit_learns_logistic_regression(alpha):
    random = np.random.default_rng(0)
    columns, weights = random.normal(size=(300, 3)), random.random(300)
    y, weights = (columns.sum(axis=1) > random.logistic(size=300)) * 1, weights / weights.mean()
    columns -= np.average(columns, axis=0, weights=weights)
    columns /= np.sqrt(np.average(columns**2, axis=0, weights=weights))
    expected = LogisticRegression(C=1 / alpha, tol=1e-10).fit(columns, y, weights)
    slopes, intercept = fit_link(columns, class_targets(y, 2), weights, alpha)
    np.testing.assert_allclose(
        [*slopes[:, 0], *intercept], [*expected.coef_[0], *expected.intercept_], atol=1e-5
    )


def test_bagging_and_boosting_improve_on_one_model():
    (X, y), (held, truth) = friedman(0, 150), friedman(1, 2000)
    for ensemble, model, cut in [
        (BaggingRegressor, MARSRegressor(max_degree=2), None),
        (AdaBoostRegressor, MARSRegressor(max_terms=5), None),
        (BaggingClassifier, MARSClassifier(max_degree=2), 14),
        (AdaBoostClassifier, MARSClassifier(max_terms=3), 14),
    ]:
        fitted_on, scored_on = (y, truth) if cut is None else (y > cut, truth > cut)
        many = ensemble(model, n_estimators=25, random_state=0).fit(X, fitted_on)
        assert many.score(held, scored_on) > model.fit(X, fitted_on).score(held, scored_on), ensemble


@pytest.mark.parametrize(
    "parameters",
    [{"max_terms": 0}, {"max_degree": None}, {"min_span": 1.5}, {"penalty": -1}, {"shrinkage": "stein"}],
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        SteinMARSClassifier(**parameters).fit(*load_iris(return_X_y=True))


def test_the_documented_examples_run(capsys):
    page, names = (Path(__file__).parents[2] / "docs" / "mars.md").read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert capsys.readouterr().out.strip() in page
