import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier
from trees import slow

from tocsin.trees import bagging
from tocsin.trees.bagging import draw_bag
from tocsin.trees.forest import grow_forest, grow_forest_with_oob
from tocsin.trees.grower import grow_tree
from tocsin.trees.inspection import feature_importances
from tocsin.trees.settings import CRITERIA, TreeSettings
from tocsin.trees.table import bin_table

seeds = st.integers(0, 2**32)


def one_tree(X, y, weights=None, **options):
    exact = {"n_trees": 1, "bootstrap": False, "max_features": None, "split_samples": None, "smoothing": 0}
    return grow_forest(X, y, weights, **exact | options)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(seeds, st.integers(2, 4), st.integers(1, 6))
def test_the_split_is_the_best_of_all(criterion, seed, n_classes, min_leaf):
    X, y, weights = slow.messy_table(seed, 40, n_classes)
    # Sorting categories finds the best subset only for two classes and leaves of any size.
    categorical = [3] if n_classes == 2 and min_leaf == 1 else []
    tree = one_tree(
        X, y, weights, criterion=criterion, max_depth=1, categorical=categorical, min_samples_leaf=min_leaf
    )
    chosen = np.array([slow.path(tree, 0, row)[-1] == 2 for row in X])
    allowed = [
        split for split in slow.every_split(X, categorical) if min_leaf <= split.sum() <= 40 - min_leaf
    ]
    best = max(slow.merit(criterion, y, weights, split) for split in allowed)
    assert slow.merit(criterion, y, weights, chosen) == pytest.approx(best, abs=1e-6)


@given(seeds, st.integers(2, 4), st.sampled_from([0, 1, 7.5]), st.integers(1, 5))
def test_nodes_hold_smoothed_shares_of_their_rows(seed, n_classes, smoothing, min_leaf):
    X, y, weights = slow.messy_table(seed, 50, n_classes)
    tree = one_tree(X, y, weights, categorical=[3], smoothing=smoothing, min_samples_leaf=min_leaf)
    totals, counts, parents = np.zeros(tree.values.shape), np.zeros(len(tree.left)), {}
    for row, label, weight in zip(X, y, weights, strict=True):
        nodes = slow.path(tree, 0, row)
        totals[nodes, label] += weight
        counts[nodes] += 1
        parents |= dict(zip(nodes[1:], nodes, strict=False))
    expected = totals / totals.sum(axis=1, keepdims=True)
    for node, parent in sorted(parents.items()):
        expected[node] = (counts[node] * expected[node] + smoothing * expected[parent]) / (
            counts[node] + smoothing
        )
    np.testing.assert_allclose(tree.values, expected, atol=1e-5)
    np.testing.assert_allclose(tree.share, totals.sum(axis=1) / weights.sum(), atol=1e-5)
    assert counts.min() >= min_leaf


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_tree_agrees_with_scikit_learn(criterion):
    # Few distinct values make binning exact, and large leaves keep clear of ties between splits.
    random = np.random.default_rng(0)
    X = random.integers(100, size=(3000, 5)).astype(np.float32)
    y = np.digitize(X[:, 0] + X[:, 1] - X[:, 2] / 2 + random.normal(0, 30, 3000), [50, 100])
    options = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 20}
    ours, theirs = one_tree(X, y, **options), DecisionTreeClassifier(**options).fit(X, y)
    np.testing.assert_allclose(ours.probabilities(X), theirs.predict_proba(X), atol=1e-6)


def test_two_class_importances_agree_with_scikit_learn():
    X, y = slow.skewed_table(0, rare_share=0.3)
    X, options = X.round(1), {"criterion": "gini", "max_depth": 5, "min_samples_leaf": 30}
    theirs = DecisionTreeClassifier(**options).fit(X, y).feature_importances_
    np.testing.assert_allclose(feature_importances(one_tree(X, y, **options)), theirs, atol=1e-5)


def test_two_gaussians_move_information_gain_but_not_hellinger():
    from scipy.stats import norm

    def threshold(criterion, n_rare):
        common, rare = (norm.ppf((np.arange(n) + 0.5) / n) for n in (10_000, n_rare))
        X, y = np.r_[common, rare + 2][:, None], np.r_[np.zeros(10_000, int), np.ones(n_rare, int)]
        return one_tree(X, y, criterion=criterion, max_depth=1).threshold[0]

    sizes = (10_000, 5_000, 1_000, 100)
    assert [threshold("hellinger", n_rare) for n_rare in sizes] == pytest.approx([1] * 4, abs=0.1)
    moving = [threshold("entropy", n_rare) for n_rare in sizes]
    assert moving[0] == pytest.approx(1, abs=0.05) and moving == sorted(moving) and moving[-1] > 1.5


@pytest.mark.parametrize("split_samples", [None, 32])
def test_an_unpruned_tree_fits_its_rows(split_samples):
    random = np.random.default_rng(1)
    X, y = random.integers(200, size=(3000, 6)), random.integers(3, size=3000)
    tree = one_tree(X, y, random.lognormal(0, 3, 3000), split_samples=split_samples, max_features=1)
    np.testing.assert_array_equal(tree.probabilities(X).argmax(axis=1), y)


def test_a_value_that_no_voter_has_is_still_split_off():
    X, y = np.zeros((20_000, 1)), np.arange(20_000) % 2
    X[1] = 1
    assert one_tree(X, y, split_samples=32).probabilities([[1]])[0, 1] == 1


def test_categories_split_by_subset_and_new_ones_follow_the_larger_side():
    X = np.repeat(np.arange(9), 10)[:, None]
    y = np.isin(X[:, 0], [1, 4, 8]).astype(int)
    tree = one_tree(X, y, categorical=[0], max_depth=1)
    np.testing.assert_array_equal(tree.probabilities(X)[:, 1], y)
    np.testing.assert_array_equal(tree.probabilities([[4.5], [99], [np.nan]])[:, 1], 0)


def test_rows_of_no_weight_change_nothing():
    X, y, weights = slow.messy_table(0, 200)
    weights[100:] = 0
    whole, part = (
        grow_forest(X, y, weights, n_trees=5),
        grow_forest(X[:100], y[:100], weights[:100], n_trees=5),
    )
    np.testing.assert_array_equal(whole.probabilities(X), part.probabilities(X))


def test_the_seed_alone_decides_the_forest():
    X, y = slow.skewed_table(0, 20_000)
    first, second, other = (
        grow_forest(X, y, n_trees=24, seed=seed, n_jobs=n_jobs).probabilities(X, n_jobs)
        for seed, n_jobs in ((1, 1), (1, 3), (2, 1))
    )
    assert np.array_equal(first, second) and not np.array_equal(first, other)


@pytest.mark.parametrize("share", [1, 0.25])
def test_a_bag_agrees_with_counting_the_same_draws(share):
    y = np.repeat([0, 2], [1000, 40])
    table = bin_table(np.zeros((1040, 1)), y, np.linspace(1, 2, 1040))
    bag, random, counts = draw_bag(table, share, np.random.default_rng(0)), np.random.default_rng(0), []
    for size, n_draws in ((1000, int(1000 * share)), (40, 40)):
        noise = random.bit_generator.random_raw(n_draws // 2).view(np.uint32)
        counts.extend(np.bincount((noise / 2**32 * size).astype(int), minlength=size) * size / n_draws)
    np.testing.assert_array_equal(bag.rows, np.flatnonzero(counts))
    np.testing.assert_allclose(bag.row_weights, counts * table.weights, rtol=1e-6)


def test_a_tree_grows_on_the_given_draws_only():
    table, limits = bin_table([[0], [1], [2], [3]], [0, 0, 1, 1]), TreeSettings().limits(1)
    assert grow_tree(table, np.array([3, 0, 0, 1]), limits, 0, 0).base_rates.tolist() == [0.75, 0.25]
    for draws in ([1, 1], [0, 0, 0, 0], [1, np.nan, 1, 1]):
        with pytest.raises(ValueError, match="draws"):
            grow_tree(table, np.array(draws), limits, 0, 0)


def test_out_of_bag_votes_come_from_trees_that_never_saw_the_row():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2000, 4)), random.integers(2, size=2000)
    forest, out_of_bag = grow_forest_with_oob(X, y, n_trees=40)
    assert np.mean(forest.probabilities(X).argmax(axis=1) == y) > 0.99
    assert np.mean(out_of_bag.argmax(axis=1) == y) == pytest.approx(0.5, abs=0.04)
    _, from_one_tree = grow_forest_with_oob(X, y, n_trees=1)
    assert np.isnan(from_one_tree[:, 0]).mean() == pytest.approx(1 - 1 / np.e, abs=0.04)


def test_growing_and_scoring_import_neither_scikit_learn_nor_scipy():
    # numba itself imports the bare scipy package, to check its version.
    code = (
        "import sys, numba; before = set(sys.modules)\n"
        "import tocsin.trees.forest, tocsin.trees.decision, tocsin.trees.inspection, tocsin.trees.chunks\n"
        "print([name for name in set(sys.modules) - before if name.startswith(('sklearn', 'scipy'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_by_default_only_a_large_class_is_thinned(monkeypatch):
    monkeypatch.setattr(bagging, "MOST_DRAWS", 500)
    table = bin_table(np.zeros((10_400, 1)), np.repeat([0, 1], [10_000, 400]))
    weights = draw_bag(table, None, np.random.default_rng(0)).row_weights
    common, rare = weights[:10_000], weights[10_000:]
    assert (common[common > 0].min(), common.sum()) == (20, 10_000)
    assert (rare[rare > 0].min(), rare.sum()) == (1, 400)


def test_the_parts_of_a_forest_average_to_the_whole():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=300), rng.integers(6, size=300)])
    forest = grow_forest(X, (X[:, 0] > X[:, 1] % 2).astype(int), n_trees=6, categorical=[1])
    parts = [forest.part(start, start + 3).probabilities(X) for start in (0, 3)]
    np.testing.assert_allclose(np.mean(parts, axis=0), forest.probabilities(X))
