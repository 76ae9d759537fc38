import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from tocsin.immune.guard import ALARM, grow_guard
from tocsin.immune.repertoire import grow_repertoire
from tocsin.immune.scale import HIGHEST_THRESHOLD


def counts(n_rows, seed=0):
    """Heavy tails with ties; column 1 follows column 0, 5 is a category, and 6 is constant."""
    random = np.random.default_rng(seed)
    X = np.floor(random.lognormal(2, 1.5, (n_rows, 7)))
    X[:, 1] = X[:, 0] * 10
    X[:, 5], X[:, 6] = random.choice([80, 443, 53], n_rows, p=[0.6, 0.3, 0.1]), 1
    X[random.random(n_rows) < 0.05, 4] = np.nan
    return X.astype(np.float32)


def floods(n_rows):
    X = counts(n_rows, seed=9)
    X[:, 2:4] = 3000
    return X


def repertoire(**options):
    return grow_repertoire(counts(3000), categorical=[5], n_sets=32, **options)


def guard(**options):
    X = np.vstack([counts(3000), floods(300)])
    return grow_guard(X, np.arange(len(X)) >= 3000, categorical=[5], **options)


@pytest.fixture(scope="module", params=[repertoire, guard])
def grown(request):
    return request.param()


def test_foreignness_is_the_mean_depth_plus_the_excess():
    grown, rows = repertoire(), counts(700, seed=1) * np.float32(2)
    points, excess = grown.scale.place(rows)
    (centres, radii), depths = grown.detectors, []
    for features, start, stop in zip(grown.features, grown.starts, grown.starts[1:], strict=False):
        depths.append((radii[start:stop] - cdist(points[features].T, centres[start:stop])).max(1, initial=0))
    np.testing.assert_allclose(grown.foreignness(rows), np.mean(depths, axis=0) + excess[0], atol=1e-5)


def test_a_row_scores_the_same_in_any_layout_batch_or_thread(grown):
    rows = counts(21_000, seed=1)
    scores = grown.foreignness(rows, 1)
    assert scores.dtype == np.float32
    np.testing.assert_array_equal(grown.foreignness(np.asfortranarray(rows), 3), scores)
    np.testing.assert_array_equal([grown.foreignness(row[None])[0] for row in rows[:50]], scores[:50])
    assert (grown.foreignness(rows[:0]).shape, grown.contributions(rows[:0]).shape) == ((0,), (0, 7))
    with pytest.raises(ValueError, match="6 features"):
        grown.foreignness(rows[:, :6])


@pytest.mark.parametrize("grow", [repertoire, guard])
def test_the_seed_alone_decides(grow):
    one, three, other = (grow(seed=seed, n_jobs=jobs).to_arrays() for seed, jobs in ((1, 1), (1, 3), (2, 1)))
    np.testing.assert_equal(one, three)
    assert not np.array_equal(one["radii"], other["radii"])


@pytest.mark.parametrize("feature", [0, 4, 6])
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_value_is_more_foreign_the_farther_outside_it_lies(grown, feature, sign):
    rows = np.repeat(counts(1), 5, axis=0)
    rows[:, feature] = sign * np.array([1e6, 2e6, 1e9, 1e20, 1e30])
    scores = grown.foreignness(rows)
    assert scores[0] > max(HIGHEST_THRESHOLD, ALARM)
    assert (np.diff(scores) > 0).all()
    assert (grown.contributions(rows).argmax(axis=1) == feature).all()


def test_contributions_sum_to_the_foreignness(grown):
    rows = np.vstack([counts(300, seed=1) * np.float32(3), counts(300, seed=2), floods(10)])
    terms = grown.contributions(rows)
    assert terms.dtype == np.float32
    assert terms.min() >= 0
    np.testing.assert_allclose(terms.sum(axis=1), grown.foreignness(rows), atol=1e-5)


def test_ordinary_values_in_a_new_combination_are_found_and_named():
    grown, normal, odd = repertoire(), counts(1000, seed=1), counts(200, seed=2)
    odd[:, :2] = 100, 10
    scores = grown.foreignness(np.vstack([normal, odd]))
    assert roc_auc_score(np.arange(1200) >= 1000, scores) > 0.9
    assert np.mean(grown.contributions(odd).argmax(axis=1) < 2) > 0.9


def test_a_few_percent_of_attacks_among_self_stay_foreign():
    grown = grow_repertoire(np.vstack([counts(2910), floods(90)]), categorical=[5])
    assert np.median(grown.foreignness(floods(200))) > np.quantile(grown.foreignness(counts(1000, 1)), 0.97)


def test_self_is_what_has_weight():
    X = np.vstack([counts(1000), floods(1000)])
    equal, light, none = (
        np.mean(grow_repertoire(X, np.repeat([1, weight], 1000)).foreignness(floods(50)))
        for weight in (1, 1e-3, 0)
    )
    assert 2 * equal < light < none


def test_one_row_and_one_column_are_enough():
    for grown in (grow_repertoire([[3.0]]), grow_guard([[3.0]], [False])):
        same, changed = grown.foreignness([[3.0], [4.0]])
        assert same == 0
        assert changed > ALARM


def test_the_conserved_pattern_takes_known_attacks_and_t_detectors_the_rest():
    grown, novel = guard(), counts(100, seed=3)
    novel[:, :2] = 800, 0
    assert {2, 3} >= set(grown.pattern.features)
    assert grown.by_conserved_pattern(floods(100)).all()
    assert (grown.foreignness(floods(100)) > 2 * ALARM).all()
    assert grown.by_conserved_pattern(novel).mean() < 0.1
    assert np.mean(grown.foreignness(novel) > ALARM) > 0.9
    assert 0.003 < np.mean(grown.foreignness(counts(5000, seed=4)) > ALARM) < 0.02


def test_arrays_give_back_the_same_scores(grown):
    restored, rows = type(grown).from_arrays(grown.to_arrays()), counts(100, seed=1)
    np.testing.assert_array_equal(restored.contributions(rows), grown.contributions(rows))
    assert (restored.n_features, restored.n_detectors) == (7, grown.n_detectors)


def test_damaged_arrays_are_refused(grown):
    arrays = grown.to_arrays()
    for name, array in arrays.items():
        damaged = [array[None], array.astype(np.float64)]
        if name != "conserved" or len(array) > 1:
            damaged.append(array[:-1])
        if array.dtype.kind == "i":
            damaged += [array + 1000, array - 1000]
        elif name != "codes":
            damaged.append(array * np.float32(np.nan))
        for bad in damaged:
            with pytest.raises(ValueError, match=r"must|holds"):
                type(grown).from_arrays(arrays | {name: bad})
        with pytest.raises(KeyError):
            type(grown).from_arrays({other: arrays[other] for other in arrays if other != name})


def test_scoring_needs_neither_scikit_learn_nor_scipys_statistics():
    program = (
        "import sys, tocsin.immune.guard as guard;"
        "guard.grow_repertoire([[1.0], [2.0]]).foreignness([[3.0]]);"
        "print({'sklearn', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
