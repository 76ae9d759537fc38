import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tocsin.core.arrays import as_labels, as_table, as_weights
from tocsin.core.binning import (
    MAX_CATEGORIES,
    MAX_EDGES,
    bin_categories,
    bin_numbers,
    find_categories,
    find_edges,
)

columns = arrays(np.float32, st.integers(1, 600), elements=st.floats(width=32), fill=st.nothing())


@given(columns)
def test_bins_agree_with_searchsorted(column):
    edges = find_edges(column, np.array([0, len(column) // 3, len(column)]))
    assert len(edges) <= MAX_EDGES and (edges[:-1] < edges[1:]).all()
    expected = np.where(np.isnan(column), 0, 1 + np.searchsorted(edges, column))
    np.testing.assert_array_equal(bin_numbers(column, edges), expected)


@given(columns)
def test_few_values_get_a_bin_each(column):
    column = column[:255]
    bins = bin_numbers(column, find_edges(column, np.array([0, len(column)])))
    assert len(np.unique(bins)) == len(np.unique(column))


@pytest.mark.parametrize("n_rows", [5_000, 300_000])
def test_a_rare_class_in_a_narrow_band_survives(n_rows):
    random = np.random.default_rng(0)
    column = np.r_[random.uniform(0, 1, n_rows), random.uniform(0.5, 0.5001, 10)].astype(np.float32)
    bins = bin_numbers(column, find_edges(column, np.array([0, n_rows, n_rows + 10])))
    assert np.isin(bins[:n_rows], bins[n_rows + 1 : -1]).mean() < 0.01
    assert len(np.unique(bins[n_rows:])) > 1


@pytest.mark.parametrize("n_rows", [5_000, 300_000])
def test_a_rare_outlying_value_gets_its_own_bin(n_rows):
    column = np.random.default_rng(0).normal(size=n_rows).astype(np.float32)
    column[1234] = 50
    bins = bin_numbers(column, find_edges(column, np.array([0, n_rows])))
    assert np.count_nonzero(bins == bins[1234]) == 1


def test_of_too_many_categories_the_rare_class_keeps_its_own():
    column = np.r_[np.repeat(np.arange(1000), 5), 5000].astype(np.float32)
    categories = find_categories(column, np.array([0, 5000, 5001]))
    assert len(categories) == MAX_CATEGORIES and 5000 in categories


@pytest.mark.parametrize("listed", [[], [3], [-1, 3, np.inf], list(range(255))])
def test_unlisted_categories_count_as_missing(listed):
    column = np.array([np.nan, -1, 0.5, 3, 254, 300, np.inf], np.float32)
    expected = [listed.index(value) + 1 if value in listed else 0 for value in column]
    assert bin_categories(column, np.array(listed, np.float32)).tolist() == expected


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, np.nan], [1, np.inf]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        as_weights(weights, 2)


@pytest.mark.parametrize("labels", [[0], [0, -1], [0, 2], [0.0, 1.0]])
def test_bad_labels_are_refused(labels):
    with pytest.raises(ValueError, match="y must"):
        as_labels(labels, 2, 2)


def test_a_table_is_copied_only_when_it_must_be():
    X = np.zeros((4, 3), np.float32)
    assert as_table(X) is X and as_table(X[::2]).flags.forc
    assert as_table([[1e300]])[0, 0] == np.inf
