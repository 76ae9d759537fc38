import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score
from trees import slow

from tocsin.trees import BitesClassifier
from tocsin.trees.bites import METHODS, Jury, Stratum, draw_bite, grow_bites
from tocsin.trees.forest import Forest, grow_forest
from tocsin.trees.merging import merge_forests
from tocsin.trees.table import check_examples


def spots(seed, n_rows):
    """Give classes without noise whose border is too fine for a random bite."""
    X = np.random.default_rng(seed).random((n_rows, 2))
    return X, (np.hypot(*(X.T % 0.25 - 0.125)) < 0.06).astype(int)


@pytest.mark.parametrize("weights", [None, np.array([1.0, 1, 2, 0.1, 6, 1, 30, 1])])
def test_draws_stand_for_their_stratum(weights):
    stratum, random, totals = Stratum(np.arange(1, 8), weights), np.random.default_rng(0), np.zeros(8)
    for _ in range(4000):
        bite = stratum.draw(3, random)
        totals[bite.rows] += bite.weights / 4000
    expected = np.ones(7) if weights is None else weights[1:]
    np.testing.assert_allclose(totals, [0, *expected], atol=0.3)
    assert totals.sum() == pytest.approx(expected.sum())


def test_a_rare_class_is_whole_in_every_bite():
    X, y = slow.skewed_table(0, 20_000, rare_share=0.002)
    bite = draw_bite(Jury(check_examples(X, y, None, 2), 0.5).plan(2000), np.random.default_rng(0))
    assert set(np.flatnonzero(y)) <= set(bite.rows) and len(bite.rows) < 2100


def test_ivote_fills_half_a_bite_with_rows_that_are_wrong_out_of_bag():
    X, y = slow.skewed_table(0, 20_000, rare_share=0.5)
    jury, random = Jury(check_examples(X, y, None, 2), 0.5), np.random.default_rng(0)
    first = draw_bite(jury.plan(1000), random)
    tree = grow_forest(X[first.rows], y[first.rows], n_trees=1)
    jury.hear([tree], [first], 1)
    is_wrong = tree.probabilities(X)[np.arange(len(y)), y] < 0.499
    is_wrong[first.rows] = False
    assert jury.error == pytest.approx(is_wrong.mean(), abs=0.002)
    assert is_wrong[draw_bite(jury.plan(1000), random).rows].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("options", "ratio"),
    [({}, 0.95), ({"n_rounds": 24, "confidence": 0.5}, 0.8)],
    ids=["default", "published"],
)
def test_ivote_learns_a_fine_border_better_than_rvote(options, ratio):
    (X, y), (new_X, new_y) = spots(0, 40_000), spots(1, 10_000)
    errors = {}
    for method in METHODS:
        forest = grow_bites(X, y, method=method, n_trees=24, bite_size=1500, **options)
        errors[method] = np.mean(forest.probabilities(new_X).argmax(axis=1) != new_y)
    assert forest.n_trees == 24 and errors["ivote"] < ratio * errors["rvote"]


@pytest.mark.parametrize("method", METHODS)
def test_bites_keep_the_weighted_base_rate_at_any_n_jobs(method):
    X, y = slow.skewed_table(0, 20_000)
    weights = np.random.default_rng(0).integers(3, size=len(y)) * (1 + y)
    first, second = (grow_bites(X, y, weights, method=method, n_jobs=n_jobs) for n_jobs in (1, 3))
    np.testing.assert_array_equal(first.probabilities(X), second.probabilities(X))
    assert first.base_rates[1] == pytest.approx(np.average(y, weights=weights), abs=1e-6)


@given(st.integers(0, 2**32))
def test_merged_trees_vote_as_they_did_apart(seed):
    forests, tables = [], []
    for part in range(3):
        X, y, _ = slow.messy_table(seed + part)
        X[:, 3] += 7 * part
        forests.append(grow_forest(X, y, n_trees=1 + part, categorical=[2, 3]))
        tables.append(X)
    X = np.vstack(tables)
    expected = sum(forest.n_trees * forest.probabilities(X) for forest in forests) / 6
    merged = Forest.from_arrays(merge_forests(forests).to_arrays())
    np.testing.assert_allclose(merged.probabilities(X), expected)


def test_a_merge_of_too_many_categories_keeps_those_that_matter():
    X = np.repeat(np.arange(600), 5)[:, None]
    y = (X[:, 0] % 20 == 0).astype(int)
    parts = np.array_split(np.arange(len(y)), 3)
    forests = [grow_forest(X[part], y[part], categorical=[0], n_trees=3) for part in parts]
    expected = np.mean([forest.probabilities(X) for forest in forests], axis=0)
    np.testing.assert_allclose(merge_forests(forests).probabilities(X), expected)


@pytest.mark.parametrize("by_class", [False, True])
def test_chunks_teach_as_much_as_the_whole_table(by_class):
    (X, y), (new_X, new_y) = slow.skewed_table(0, 40_000), slow.skewed_table(1, 20_000)
    model = BitesClassifier(24, memory_rows=8000, random_state=0)
    whole = average_precision_score(new_y, model.fit(X, y).predict_proba(new_X)[:, 1])
    model = BitesClassifier(24, memory_rows=8000, random_state=0)
    for rows in np.array_split(np.argsort(y) if by_class else np.arange(len(y)), 10):
        model.partial_fit(X[rows], y[rows])
        assert len(model.memory_.labels) < 9000
    assert average_precision_score(new_y, model.predict_proba(new_X)[:, 1]) > whole - 0.03
    assert model.class_shares_[1] == pytest.approx(y.mean(), abs=0.003)


def site(*services):
    return pl.DataFrame({"service": list(services) * 30}), [name.upper() for name in services] * 30


def test_later_chunks_may_bring_new_classes_and_text():
    model = BitesClassifier(random_state=0).partial_fit(*site("ssh", "web")).partial_fit(*site("dns"))
    X, y = site("dns", "ssh", "web")
    assert model.predict(X).tolist() == y


def test_ensembles_from_different_sites_merge_and_go_on_learning():
    first, second = (BitesClassifier(8, random_state=0).fit(*site("web", other)) for other in ("ssh", "dns"))
    merged, (X, _) = first.merge(second), site("dns", "ssh", "web")
    expected = np.zeros((len(X), 3))
    expected[:, [1, 2]] += first.predict_proba(X) / 2
    expected[:, [0, 2]] += second.predict_proba(X) / 2
    np.testing.assert_allclose(merged.predict_proba(X), expected)
    assert first.classes_.tolist() == ["SSH", "WEB"] and "dns" in " ".join(merged.rules(8))
    X, y = site("dns", "irc", "ssh", "web")
    assert merged.partial_fit(*site("irc")).predict(X).tolist() == y


@pytest.mark.parametrize("other", [pl.DataFrame({"port": ["a", "b"]}), pl.DataFrame({"service": [1, 2]})])
def test_ensembles_on_other_columns_do_not_merge(other):
    with pytest.raises(ValueError, match=r"columns|features"):
        BitesClassifier().fit(*site("ssh", "web")).merge(BitesClassifier().fit(other, ["SSH", "WEB"]))


@pytest.mark.parametrize(
    "bad",
    [{"method": "x"}, {"bite_size": 0}, {"n_rounds": 0}, {"confidence": 2}, {"memory_rows": 0}],
    ids=str,
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        BitesClassifier(**bad).fit([[0], [1]], [0, 1])
