import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from tocsin.immune import NearDeterministicDetector, NegativeSelection, VDetector
from tocsin.immune.generation import sample_size

SQUARE = {"bounds": (0, 1), "random_state": 0}
SELVES = np.random.default_rng(0).uniform(0.3, 0.7, (300, 2))
ANYWHERE = np.random.default_rng(1).random((20_000, 2))
KINDS = [
    lambda **options: NegativeSelection(50, radius=0.02, **options),
    lambda **options: VDetector(0.9, self_radius=0, **options),
    lambda **options: VDetector(0.9, self_radius=0.01, boundary_aware=False, **options),
    lambda **options: NearDeterministicDetector(max_detectors=50, **options),
]


def clearances(model):
    return cdist(model.centres_, SELVES).min(axis=1) - model.radii_


@pytest.mark.parametrize("kind", KINDS)
@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 40))
def test_no_training_row_is_foreign_and_a_far_row_always_is(kind, seed, n_features, n_rows):
    random = np.random.default_rng(seed)
    X = random.lognormal(0, 3, (n_rows, n_features)).round(seed % 3)
    far = X[:1].copy()
    far[0, seed % n_features] = (-1) ** seed * 20 * (X.max() + 1)
    X[1:][random.random(X[1:].shape) < 0.05] = np.nan
    model = kind(random_state=seed).fit(X)
    assert (model.predict(X) == 1).all()
    assert model.predict(far) == -1


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_is_foreign_just_when_it_is_inside_a_reported_detector(kind):
    model = kind(**SQUARE).fit(SELVES)
    depths = (model.radii_ - cdist(ANYWHERE, model.centres_)).max(axis=1)
    is_clear = np.abs(depths) > 1e-6
    np.testing.assert_allclose(-model.score_samples(ANYWHERE), depths, atol=1e-6)
    assert ((model.predict(ANYWHERE) == -1) == (depths > 0))[is_clear].all()
    is_non_self = cdist(ANYWHERE, SELVES).min(axis=1) > getattr(model, "self_radius", 0)
    assert model.coverage_ == pytest.approx(np.mean(depths[is_non_self] > 0), abs=0.03)


def test_constant_detectors_keep_the_self_radius_clear():
    model = NegativeSelection(200, radius=0.07, self_radius=0.05, **SQUARE).fit(SELVES)
    assert model.n_detectors_ == 200
    assert (model.radii_ == np.float32(0.07)).all()
    assert 0.05 - 1e-6 < clearances(model).min() < 0.06


def test_no_room_for_a_detector_is_said():
    with pytest.warns(ConvergenceWarning, match="no room"):
        model = NegativeSelection(5, radius=2, **SQUARE).fit(SELVES)
    assert model.predict([[0.0, 0.0], [3.0, 0.0]]).tolist() == [1, -1]


@pytest.mark.parametrize(("boundary_aware", "gap"), [(True, 0), (False, 0.04)])
def test_v_detectors_reach_self_or_stop_short(boundary_aware, gap):
    model = VDetector(self_radius=0.04, boundary_aware=boundary_aware, **SQUARE).fit(SELVES)
    np.testing.assert_allclose(clearances(model), gap, atol=1e-6)
    assert model.coverage_ > 0.985


@pytest.mark.parametrize(("coverage", "n_points"), [(0.9, 50), (0.95, 100), (0.99, 500)])
def test_the_hypothesis_test_gives_table_6_2_on_an_easy_shape(coverage, n_points):
    assert VDetector(coverage, self_radius=0.1, **SQUARE).fit(SELVES).n_detectors_ == n_points


def test_the_hypothesis_test_goes_on_while_coverage_is_short():
    scattered = ANYWHERE[:200]
    model = VDetector(0.9, self_radius=0.02, **SQUARE).fit(scattered)
    assert model.n_detectors_ > 100
    assert model.coverage_ > 0.9
    assert VDetector(0.9, self_radius=0.02, max_detectors=60, **SQUARE).fit(scattered).n_detectors_ == 60


def test_the_papers_sample_size():
    assert sample_size(error=0.05, confidence=0.95) == 2000


def test_each_near_deterministic_detector_fills_the_widest_gap():
    model = NearDeterministicDetector(0.95, **SQUARE).fit(SELVES)
    np.testing.assert_allclose(clearances(model), 0, atol=1e-6)
    for count in range(1, 10):
        centres, radii = model.centres_[:count], model.radii_[:count]
        gaps = (cdist(np.vstack([model.centres_[count], ANYWHERE]), centres) - radii).min(axis=1)
        assert gaps[0] > gaps.max() - 0.04  # the spacing of its sample


def test_detector_counts_are_kept_between_their_limits():
    assert NearDeterministicDetector(0.5, **SQUARE).fit(SELVES).n_detectors_ < 10
    assert NearDeterministicDetector(0.5, min_detectors=30, **SQUARE).fit(SELVES).n_detectors_ == 30
    assert NearDeterministicDetector(max_detectors=3, **SQUARE).fit(SELVES).n_detectors_ == 3
    wide = np.full((1, 30), 0.01)  # the first detectors cover the whole sample, and the rest go anywhere
    assert NearDeterministicDetector(min_detectors=40, **SQUARE).fit(wide).n_detectors_ == 40


def test_a_high_coverage_is_really_reached():
    selves = np.random.default_rng(0).uniform(0, 0.4, (50, 4))
    model = NearDeterministicDetector(0.9999, **SQUARE).fit(selves)
    assert np.mean(model.predict(np.random.default_rng(2).random((300_000, 4))) == 1) < 3e-4
