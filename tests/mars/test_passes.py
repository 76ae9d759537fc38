import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mars import slow_mars

from tocsin.mars.fitting import fit_mars
from tocsin.mars.forward import ForwardPass
from tocsin.mars.grid import choose_knots, find_axes, place_rows
from tocsin.mars.settings import Settings
from tocsin.mars.span import Span
from tocsin.mars.terms import AMONG, basis_matrix


def problem(seed, n_rows=90):
    random = np.random.default_rng(seed)
    X = np.column_stack(
        [random.normal(size=n_rows), random.lognormal(size=n_rows), random.poisson(4, n_rows)]
    )
    signals = np.column_stack([np.abs(X[:, 0]) * np.log(X[:, 1]) + np.sin(X[:, 2]), X[:, 0] * X[:, 2]])
    targets = (signals + random.normal(0, 0.3, signals.shape))[:, : 1 + seed % 2]
    return X, targets, random.uniform(0.2, 3, n_rows)


def forward(X, targets, weights, categorical=(), **settings):
    limits = Settings(penalty=0, min_gain=0, **settings).for_table(*X.shape)
    span = Span(targets, weights, limits.max_terms)
    search = ForwardPass(X, span, np.isin(np.arange(X.shape[1]), categorical), limits)
    search.run()
    return search


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("settings", [{"min_span": 1}, {"max_degree": 2}, {"max_degree": 3, "max_knots": 6}])
def test_the_forward_pass_picks_what_least_squares_picks(seed, settings, monkeypatch):
    monkeypatch.setattr(ForwardPass, "_refine", lambda self, parent, axis, choice, column: (axis, choice))
    X, targets, weights = problem(seed)
    fast = forward(X, targets, weights, max_terms=15, end_span=4, **settings)
    slow = slow_mars.forward_pass(X, targets, weights, fast.axes, fast.limits, 10)
    assert fast.terms[: len(slow)] == slow
    error, _ = slow_mars.error_of(basis_matrix(fast.terms, X).T, targets, weights)
    assert fast.span.error * fast.span.target_scale**2 == pytest.approx(error)


@pytest.mark.parametrize("seed", range(6))
def test_a_subset_is_the_one_that_least_squares_grows(seed):
    X, targets, weights = problem(seed, 200)
    fast = forward(X, targets, weights, categorical=[2], max_terms=12, max_degree=2)
    columns, n_checked = basis_matrix(fast.terms, X).T, 0
    for index, (*parent, factor) in enumerate(fast.terms):
        if factor.kind == AMONG:
            under = basis_matrix([parent], X)[:, 0] if parent else 1.0
            _, least = slow_mars.best_subset(X[:, 2], under, columns[:index], targets, weights)
            assert slow_mars.error_of(columns[: index + 1], targets, weights)[0] == pytest.approx(least)
            n_checked += 1
    assert n_checked


@pytest.mark.parametrize("seed", range(4))
def test_pruning_keeps_what_refitting_every_subset_keeps(seed):
    X, targets, weights = problem(seed)
    options = {"max_degree": 2, "penalty": 3, "min_gain": 0}
    whole = fit_mars(X, targets, weights, Settings(prune=False, **options)).expansion
    pruned = fit_mars(X, targets, weights, Settings(**options))
    columns = basis_matrix(whole.terms, X).T
    kept, gcv = slow_mars.backward_pass(columns, targets, weights, 3)
    assert len(kept) < len(whole.terms)
    assert pruned.expansion.terms == tuple(whole.terms[index] for index in kept)
    assert pruned.gcv == pytest.approx(gcv)
    errors = ((pruned.expansion.scores(X) - targets) ** 2).sum(axis=1)
    assert np.average(errors, weights=weights) == pytest.approx(
        slow_mars.error_of(columns[list(kept)], targets, weights)[0]
    )
    covariance = np.cov(columns[list(kept)], aweights=weights, ddof=0)
    np.testing.assert_allclose(pruned.expansion.covariance, covariance, atol=1e-9)


def test_a_binned_knot_is_refined():
    X = np.random.default_rng(0).random((30_000, 1))
    fit = fit_mars(X, np.maximum(0, X - 0.3777), np.ones(len(X)), Settings(max_knots=16, max_terms=3))
    assert fit.expansion.terms[0][0].knot == pytest.approx(0.3777, abs=0.005)  # the bins are 0.06 wide


def test_a_strong_flag_does_not_end_the_search():
    X = np.random.default_rng(0).integers(2, size=(2000, 3)) * 1.0
    targets = (1 - X[:, :1]) * (10 + 2 * X[:, 1:2] + 2 * X[:, 2:]) + X[:, 1:2] * X[:, 2:]
    assert fit_mars(X, targets, np.ones(2000), Settings(max_degree=2)).r_squared > 0.999


def test_small_tables_have_every_knot_and_large_ones_keep_a_thin_tail():
    assert choose_knots(np.arange(50.0), 1, 50)[0].tolist() == list(range(49))
    assert choose_knots(np.arange(50.0), 20, 50)[0].tolist() == [0, 20, 40]
    knots, is_thinned = choose_knots(np.append(np.zeros(100_000), np.arange(1.0, 500)), 1, 64)
    assert is_thinned
    assert np.diff(np.append(knots, 500)).max() < 20


@given(st.integers(0, 10**6), st.sampled_from([0.1, 3, 12]), st.sampled_from([2, 9, 300]))
def test_each_value_is_placed_in_its_cell(seed, tail, max_knots):
    column = np.random.default_rng(seed).lognormal(0, tail, 300).round(2)
    limits = Settings(min_span=1, max_knots=max_knots).for_table(300, 1)
    (axis,) = find_axes(column[:, None], np.zeros(1, bool), limits)
    grid, column = place_rows(column[:, None], [axis]), column * axis.sign
    is_entered = column > column.min()
    cells = np.searchsorted(axis.knots, column, "right") - 1
    np.testing.assert_array_equal(grid.n_entries, is_entered)
    np.testing.assert_array_equal(grid.cells[is_entered, 0], cells[is_entered])
    offsets = (column - axis.knots[cells]) / axis.width
    np.testing.assert_allclose(grid.offsets[is_entered, 0], offsets[is_entered], rtol=1e-6)
