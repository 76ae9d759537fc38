import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.immune.scale import EXCESS_PER_DOUBLING, FAR, Axis
from tocsin.immune.scaling import linear_scale, robust_scale


def column(*values):
    return np.array(values, np.float32)[:, None]


def straight_log2_1p(values):
    return np.interp(1 + values, 2.0 ** np.arange(100), np.arange(100))


@given(st.integers(0, 999))
def test_numbers_are_placed_as_the_axes_say(seed):
    random = np.random.default_rng(seed)
    table = (random.standard_cauchy((200, 3)) * [1, 1e4, 1e-4]).astype(np.float32)
    rows = random.permutation(table) * np.float32(3)
    rows[::7] = np.nan
    for scale in (linear_scale(table, ()), robust_scale(table, table, ())):
        points, excess = scale.place(rows, by_feature=True)
        for feature, axis in enumerate(Axis(*fields) for fields in scale.axes.astype(float)):
            values = np.nan_to_num(rows[:, feature].astype(float), nan=axis.missing_value)
            inside = values.clip(axis.low, axis.high)
            steps = (inside - axis.middle) / axis.unit
            squeezed = np.sign(steps) * straight_log2_1p(np.abs(steps)) if axis.is_log else steps
            beyond = straight_log2_1p(np.abs(values - inside) / (axis.high - axis.low))
            np.testing.assert_allclose(points[feature], axis.offset + axis.gain * squeezed, atol=1e-4)
            np.testing.assert_allclose(excess[feature], EXCESS_PER_DOUBLING * beyond, atol=1e-5)
        np.testing.assert_allclose(scale.place(rows)[1][0], excess.sum(axis=0), rtol=1e-5)


def test_the_trained_range_leaves_a_margin_and_bounds_do_not():
    table = column(10, 20, 30)
    np.testing.assert_allclose(linear_scale(table, ()).place(table)[0], [[0.1, 0.5, 0.9]], rtol=1e-6)
    np.testing.assert_allclose(linear_scale(table, (), (0, 40)).place(table)[0], [[0.25, 0.5, 0.75]])


@pytest.mark.parametrize("bounds", [(0, 25), (40, 0), (0, np.inf), (0, 1, 2), ([0, 0], [50, 50])])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(ValueError, match="bounds must"):
        linear_scale(column(10, 20, 30), (), bounds)


def test_categories_are_placed_by_rarity_whatever_their_codes():
    table = np.repeat(column(7e9, -3, np.nan, 0.5), [60, 25, 10, 5], axis=0)
    points, excess = robust_scale(table, table, [0]).place(column(7e9, -3, np.nan, 0.5, 1))
    assert (np.diff(points[0]) > 0).all()
    assert (excess[0] > 0).tolist() == [False] * 4 + [True]


def test_a_new_identifier_is_no_surprise():
    table = column(*range(100))
    assert robust_scale(table, table, [0]).place(column(500))[1] == 0


@pytest.mark.parametrize("categorical", [(), (0,)])
@pytest.mark.parametrize(("trained", "changed"), [(5, 5.001), (0, -1e-20), (5, np.nan), (np.nan, 0)])
def test_any_change_in_a_constant_column_is_far(trained, changed, categorical):
    table = column(trained, trained)
    _, excess = robust_scale(table, table, categorical).place(column(trained, changed))
    assert excess[0, 0] == 0
    assert excess[0, 1] >= FAR
