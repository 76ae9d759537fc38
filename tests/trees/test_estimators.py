import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from trees import slow

import tocsin.trees
from tocsin.trees import HellingerForestClassifier, HellingerTreeClassifier

ESTIMATORS = [getattr(tocsin.trees, name) for name in tocsin.trees.__all__]
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "sampling, smoothing and min_samples_leaf count rows, so a weight of 2 is not two rows"
    )
}


@pytest.fixture(params=ESTIMATORS)
def model(request):
    return request.param(random_state=0)


@parametrize_with_checks([make() for make in ESTIMATORS], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def services(n_copies=20):
    columns = {
        "service": ["http", "irc", "dns", None, "telnet", "http"],
        "size": [1, None, 3, 4, 5, 900],
        "local": [True, False, None, True, True, False],
    }
    labels = ["fine", "bad", "fine", "fine", "bad", "bad"]
    return {name: values * n_copies for name, values in columns.items()}, labels * n_copies


CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas category": lambda columns: pd.DataFrame(columns).astype({"service": "category"}),
    "polars": pl.DataFrame,
    "polars category": lambda columns: pl.DataFrame(columns).cast({"service": pl.Categorical}),
    "rows": lambda columns: [list(row) for row in zip(*columns.values(), strict=True)],
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_model(model, container):
    columns, y = services()
    expected = model.fit(pd.DataFrame(columns), y).predict_proba(pl.DataFrame(columns))
    np.testing.assert_array_equal(
        model.fit(container(columns), y).predict_proba(container(columns)), expected
    )
    assert model.categorical_ == [0] and model.predict(container(columns)).tolist() == y


def test_new_text_is_treated_as_missing(model):
    columns, y = services()
    model.fit(pl.DataFrame(columns), y)
    rows = pl.DataFrame({"service": ["gopher", None], "size": 4, "local": True})
    np.testing.assert_array_equal(*model.predict_proba(rows))


def test_columns_that_do_not_fit_are_named(model):
    columns, y = services()
    frame = pd.DataFrame(columns)
    with pytest.raises(ValueError, match="'when' must hold real numbers"):
        model.fit(frame.assign(when=pd.Timestamp(0)), y)
    model.fit(frame, y)
    with pytest.raises(ValueError, match="'size' must hold real numbers"):
        model.predict(frame.assign(size="large"))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("declared", [["port"], [0]])
def test_numbers_can_be_declared_categorical(declared):
    X = pd.DataFrame({"port": [22, 53, 80, 443, 6667] * 4})
    tree = HellingerTreeClassifier(categorical_features=declared, smoothing=0).fit(X, [1, 0, 0, 0, 1] * 4)
    assert sorted(tree.rules()) == [
        "if (port in {443, 53, 80} or unknown) then 0 1.000 [60.00% of training]",
        "if port in {22, 6667} then 1 1.000 [40.00% of training]",
    ]


def test_rules_merge_the_tests_on_a_feature():
    X = pl.DataFrame({"size": [1.0, 1, 1, 3, 3, 5, None]})
    tree = HellingerTreeClassifier(smoothing=0).fit(X, list("aaabbaa"))
    assert [rule.split(" [")[0] for rule in tree.rules()] == [
        "if (size <= 2 or missing) then a 1.000",
        "if 2 < size <= 4 then b 1.000",
        "if size > 4 then a 1.000",
    ]
    assert tree.rules(max_depth=0) == ["always a 0.714, b 0.286 [100.00% of training]"]


def test_rules_name_text_and_missing_values():
    by_text = HellingerTreeClassifier().fit([["tcp"], ["tcp"], ["udp"]], [0, 0, 1])
    assert any(rule.startswith("if x0 in {udp} then 1") for rule in by_text.rules())
    by_gap = HellingerTreeClassifier().fit([[1], [2], [np.nan]], [0, 0, 1])
    assert sorted(rule[:23] for rule in by_gap.rules()) == [
        "if x0 is missing then 1",
        "if x0 is present then 0",
    ]


def test_explanations_point_at_the_features_that_matter(model):
    X, y = slow.skewed_table(0)
    model.fit(X, np.array(["normal", "attack"])[y])
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}
    bias, terms = model.contributions(X, "attack")
    np.testing.assert_allclose(bias + terms.sum(axis=1), model.predict_proba(X)[:, 0], atol=1e-12)
    assert set(np.argsort(terms[y == 1].mean(axis=0))[-2:]) == {0, 1}


def test_the_forest_finds_the_rare_class_with_honest_probabilities():
    (X, y), (new_X, new_y) = slow.skewed_table(0, 10_000), slow.skewed_table(1, 20_000)
    forest = HellingerForestClassifier(oob_score=True, random_state=0).fit(X, y)
    balanced = balanced_accuracy_score(new_y, forest.predict(new_X))
    assert balanced > 0.82 and forest.oob_score_ == pytest.approx(balanced, abs=0.03)
    probabilities = forest.predict_proba(new_X)[:, 1]
    for band in (probabilities < 0.1, (probabilities > 0.1) & (probabilities < 0.4), probabilities > 0.4):
        assert probabilities[band].mean() == pytest.approx(new_y[band].mean(), abs=0.07)
    plain = forest.set_params(priors="training").predict(new_X)
    assert np.mean(plain == new_y) > 0.97 and balanced_accuracy_score(new_y, plain) < balanced - 0.1


@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        ([[1.0, 2.0]], ["only"], [[1]]),
        ([[1], [2], [3]], [7, 7, 7], [[1]] * 3),
        ([[5, 5]] * 4, [0, 0, 0, 1], [[0.75, 0.25]] * 4),
        ([[np.nan]] * 4, [0, 0, 0, 1], [[0.75, 0.25]] * 4),
    ],
    ids=["one row", "one class", "constant", "all missing"],
)
def test_with_nothing_to_learn_the_answer_is_the_base_rate(model, X, y, expected):
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=1e-6)
    assert not model.feature_importances_.any()


def test_one_column_of_extreme_values(model):
    X = np.repeat([-np.inf, -3e38, 0, 1e-45, 3e38, np.inf, np.nan], 20)[:, None]
    y = np.repeat(np.arange(7), 20)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), y)


@pytest.mark.parametrize(
    "bad",
    [
        {"criterion": "luck"},
        {"max_features": "half"},
        {"max_features": 1.5},
        {"max_depth": 0},
        {"min_samples_leaf": 0.5},
        {"smoothing": -1},
        {"split_samples": 0},
        {"n_estimators": 0},
        {"max_samples": 0},
        {"n_jobs": 0},
        {"priors": [1, 2, 3]},
        {"categorical_features": [9]},
        {"bootstrap": False, "oob_score": True},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        HellingerForestClassifier(**bad).fit([[0], [1]], [0, 1])


def test_missing_labels_are_refused(model):
    with pytest.raises(ValueError, match="missing"):
        model.fit([[0], [1]], pl.Series(["a", None]))
