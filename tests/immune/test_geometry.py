import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tocsin.immune.covering import choose_greedily, cover
from tocsin.immune.geometry import Detectors, depth_table, distances_to_nearest, nearest, summed_depths

seeds, n_dimensions, n_points = (
    st.integers(0, 999),
    st.integers(1, 9),
    st.sampled_from([0, 1, 511, 513, 1100]),
)


@given(seeds, n_dimensions, n_points)
def test_depth_is_the_greatest_radius_less_distance(seed, n_dimensions, n_points):
    random = np.random.default_rng(seed)
    points, centres = random.random((n_points, n_dimensions)), random.random((7, n_dimensions))
    radii = random.random(7)
    expected = (radii - cdist(points, centres)).max(axis=1)
    np.testing.assert_allclose(Detectors(centres, radii).depths(points.T), expected, atol=1e-6)
    each = (radii - cdist(points, centres)).clip(0)
    np.testing.assert_allclose(depth_table(points.T, Detectors(centres, radii)), each, atol=1e-6)


@given(seeds, n_points)
def test_sets_are_summed_on_their_own_features(seed, n_points):
    random = np.random.default_rng(seed)
    points, centres, radii = random.random((6, n_points)), random.random((9, 2)), random.random(9) / 2
    features, starts = random.integers(6, size=(4, 2)), np.array([0, 3, 3, 8, 9])
    expected = sum(
        (radii[start:stop] - cdist(points[own].T, centres[start:stop])).max(axis=1, initial=0)
        for own, start, stop in zip(features, starts, starts[1:], strict=False)
    )
    found = summed_depths(points, features, starts, Detectors(centres, radii), 0)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@given(seeds, n_dimensions, n_points)
def test_the_nearest_self_row_is_the_one_a_kd_tree_finds(seed, n_dimensions, n_points):
    random = np.random.default_rng(seed)
    points, selves = random.random((n_dimensions, n_points)), random.random((n_dimensions, 30))
    expected, _ = KDTree(selves.T).query(points.T)
    np.testing.assert_allclose(distances_to_nearest(points, selves), expected, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(nearest(points, selves) - points, axis=0), expected, atol=1e-6)


def test_centres_of_another_width_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        Detectors(np.zeros((3, 2)), np.ones(3)).depths(np.zeros((5, 10)))


@given(seeds)
def test_the_greedy_choice_matches_a_slow_one(seed):
    worth = np.random.default_rng(seed).integers(-20, 9, (12, 20)).clip(0).astype(np.float32)
    expected, best = [], np.zeros(12)
    while len(expected) < 6 and (totals := np.maximum(worth, best[:, None]).sum(axis=0)).max() > best.sum():
        expected.append(totals.argmax())
        best = np.maximum(best, worth[:, expected[-1]])
    assert choose_greedily(worth, 6).tolist() == expected


@given(seeds, st.integers(1, 4))
def test_a_covering_spares_self_and_measures_the_distance_to_it(seed, n_dimensions):
    random = np.random.default_rng(seed)
    pool = random.random((n_dimensions, 500), np.float32) ** 3
    selves = pool[:, :8].copy()
    detectors = cover(selves, pool, random)
    depths, distances = detectors.depths(pool).clip(0), distances_to_nearest(pool, selves)
    assert detectors.depths(selves).max() <= 0
    assert (depths <= distances + 1e-5).all()
    assert depths.sum() > 0.5 * distances.sum()
