import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trees import slow

from tocsin.trees.forest import Forest, grow_forest

seeds = st.integers(0, 2**32)


def forest_and_rows(seed, n_classes=2, categorical=(3,)):
    X, y, weights = slow.messy_table(seed, 80, n_classes)
    forest = grow_forest(X, y, weights, n_trees=3, categorical=categorical, seed=seed)
    rows = slow.messy_table(seed + 1, 300)[0]
    rows[:5, 3], rows[5], rows[6], rows[7] = 1234, np.nan, -0.0, -np.inf
    rows[8:20] = np.resize(forest.threshold, (12, 1))
    return forest, rows


@given(seeds, st.integers(2, 4), st.sampled_from([(), (3,), (2, 3)]), st.sampled_from("CF"))
def test_probabilities_agree_with_a_plain_walk(seed, n_classes, categorical, order):
    forest, rows = forest_and_rows(seed, n_classes, categorical)
    expected = slow.tree_votes(forest, rows).mean(axis=0)
    np.testing.assert_allclose(forest.probabilities(rows.copy(order)), expected, atol=1e-6)
    for n_rows in (1, 3):
        np.testing.assert_array_equal(
            forest.probabilities(rows[:n_rows]), forest.probabilities(rows)[:n_rows]
        )


@given(seeds, st.sampled_from([(), (3,)]), st.integers(0, 3))
def test_bursts_of_like_rows_agree_with_a_plain_walk(seed, categorical, varying):
    forest, rows = forest_and_rows(seed, 2, categorical)
    burst = np.tile(rows[seed % len(rows)], (len(rows), 1))
    burst[:, varying] = rows[:, varying]
    np.testing.assert_allclose(
        forest.probabilities(burst), slow.tree_votes(forest, burst).mean(axis=0), atol=1e-6
    )


@given(seeds)
def test_skipped_trees_do_not_vote(seed):
    forest, rows = forest_and_rows(seed)
    votes = np.random.default_rng(seed).random((3, len(rows))) < 0.5
    with np.errstate(invalid="ignore"):
        expected = (slow.tree_votes(forest, rows) * votes[..., None]).sum(axis=0) / votes.sum(axis=0)[:, None]
    np.testing.assert_allclose(
        forest.probabilities(rows, skipped=np.packbits(~votes, axis=1)), expected, atol=1e-6
    )


@given(seeds)
def test_contributions_follow_the_path_and_sum_to_the_score(seed):
    forest, rows = forest_and_rows(seed, 3)
    expected = np.zeros(rows.shape)
    for tree, index in np.ndindex(3, len(rows)):
        for node, child in pairwise(slow.path(forest, tree, rows[index])):
            expected[index, forest.feature[node]] += (forest.values[child, 2] - forest.values[node, 2]) / 3
    bias, terms = forest.contributions(rows, 2)
    np.testing.assert_allclose(terms, expected, atol=1e-6)
    np.testing.assert_allclose(bias + terms.sum(axis=1), forest.probabilities(rows)[:, 2], atol=1e-12)


def test_a_forest_survives_arrays_and_pickle():
    forest, rows = forest_and_rows(0)
    for copy in (Forest.from_arrays(forest.to_arrays()), pickle.loads(pickle.dumps(forest))):
        np.testing.assert_array_equal(copy.probabilities(rows), forest.probabilities(rows))


def test_no_rows_give_no_probabilities():
    forest, rows = forest_and_rows(0)
    assert forest.probabilities(rows[:0]).shape == (0, 2)
    with pytest.raises(ValueError, match="3 features"):
        forest.probabilities(rows[:, :3])


@pytest.mark.parametrize(
    "name", ["left", "feature", "subset", "tree_starts", "n_categories", "values", "share"]
)
@pytest.mark.parametrize("value", [-2, 10**6])
def test_damaged_arrays_are_refused(name, value):
    arrays = forest_and_rows(0)[0].to_arrays()
    arrays[name].flat[1] = value
    with pytest.raises(ValueError, match="not a valid forest"):
        Forest.from_arrays(arrays)


def test_a_missing_or_short_array_is_refused():
    arrays = forest_and_rows(0)[0].to_arrays()
    for name in arrays:
        with pytest.raises(ValueError, match=name):
            Forest.from_arrays({other: array for other, array in arrays.items() if other != name})
    with pytest.raises(ValueError, match="wrong number of nodes"):
        Forest.from_arrays(arrays | {"left": arrays["left"][:-1]})
