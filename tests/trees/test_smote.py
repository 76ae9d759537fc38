import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.model_selection import cross_val_score
from trees import slow

from tocsin.trees import BitesClassifier, HellingerForestClassifier
from tocsin.trees.smote import oversample


@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from([[3], [0, 1, 2, 3]]))
def test_invented_rows_stay_within_their_class(seed, n_rare, categorical):
    X, _, _ = slow.messy_table(seed)
    y = np.where(np.arange(len(X)) < n_rare, "rare", "common")
    new_X, new_y = oversample(X, y, categorical, seed)
    np.testing.assert_array_equal(new_X[: len(X)], X)
    assert new_y.tolist() == y.tolist() + ["rare"] * min(60 - 2 * n_rare, 9 * n_rare)
    for feature, (invented, own) in enumerate(zip(new_X[len(X) :].T, X[:n_rare].T, strict=True)):
        is_copied = np.isin(invented, own) | (np.isnan(invented) & np.isnan(own).any())
        assert feature not in categorical or is_copied.all()
        finite = own[np.isfinite(own)]
        assert all(finite.min() <= value <= finite.max() for value in invented[~is_copied])


def test_invented_rows_are_new_and_lie_between_neighbours():
    line = np.r_[np.arange(6), 100 + np.arange(6)]
    X = np.r_[np.c_[line, 1000 * line], np.zeros((200, 2))]
    y = np.r_[np.ones(12, int), np.zeros(200, int)]
    new_X, new_y = oversample(X, y, max_growth=None)
    invented = new_X[len(X) :]
    assert np.bincount(new_y).tolist() == [200, 200] and len(np.unique(invented[:, 0])) > 150
    np.testing.assert_allclose(invented[:, 1], 1000 * invented[:, 0], rtol=1e-5)
    assert (invented[:, 0] % 100 <= 5).all()
    np.testing.assert_array_equal(oversample(X, y, max_growth=None)[0], new_X)


@pytest.mark.parametrize("n_common", [2501, 4003])
def test_a_class_of_several_batches_grows_to_the_largest(n_common):
    y = np.repeat([0, 1], [n_common, 2500])
    new_X, new_y = oversample(np.random.default_rng(0).random((len(y), 2)) + y[:, None], y)
    assert np.bincount(new_y).tolist() == [n_common] * 2
    np.testing.assert_array_equal(new_X[:, 0].astype(int), new_y)


def test_one_class_is_left_alone_and_a_mismatch_is_refused():
    assert oversample([[1], [2]], [0, 0])[0].tolist() == [[1], [2]]
    with pytest.raises(ValueError, match="y must label"):
        oversample([[1], [2]], [0])


@pytest.mark.parametrize("estimator", [HellingerForestClassifier, BitesClassifier])
@pytest.mark.parametrize("sampler", [SMOTE(random_state=0), FunctionSampler(func=oversample, validate=False)])
def test_in_a_pipeline(sampler, estimator):
    pipeline = make_pipeline(sampler, estimator(30, random_state=0))
    assert cross_val_score(pipeline, *slow.skewed_table(0), cv=2, scoring="balanced_accuracy").mean() > 0.72
