import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from tocsin.mars.shrunk import ShrunkModel, fit_shrunk


def traffic(seed, n_rows=12_000):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.pareto(0.7, (n_rows, 3)).round(), random.integers(6, size=(n_rows, 2))])
    is_attack = ((X[:, 0] > 30) & (X[:, 1] < 2)) | ((X[:, 3] == 4) & (X[:, 2] > 50))
    X[random.random(n_rows) < 0.1, 4] = np.nan
    return X.astype(np.float32), is_attack


@pytest.fixture(scope="module")
def shrunk():
    return fit_shrunk(*traffic(0), None, np.arange(12_000) % 4, categorical=[3], n_jobs=1)


def test_it_finds_attacks_in_heavy_tailed_counts(shrunk):
    X, is_attack = traffic(1)
    probabilities = shrunk.probabilities(X)
    assert probabilities.dtype == np.float32
    assert average_precision_score(is_attack, probabilities) > 0.95


def test_threads_and_neighbouring_rows_change_nothing(shrunk):
    X, is_attack = traffic(0)
    other = fit_shrunk(X, is_attack, None, np.arange(12_000) % 4, categorical=[3], n_jobs=3)
    pieces = [other.probabilities(piece, 2) for piece in np.split(X, [0, 1, 778])]
    np.testing.assert_array_equal(np.concatenate(pieces), shrunk.probabilities(X, 1))


def test_it_is_flat_far_outside_the_trained_range(shrunk):
    signs = np.random.default_rng(0).choice([-1, 1, np.nan], (200, 5))
    far = shrunk.probabilities(signs * 1e12)
    assert np.isfinite(far).all()
    np.testing.assert_array_equal(shrunk.probabilities(signs * np.inf), far)


def test_contributions_add_up_and_follow_their_features(shrunk):
    X = traffic(1, 500)[0]
    contributions = shrunk.term_contributions(X)
    log_odds = contributions.sum(axis=1) + shrunk.log_odds.intercept
    np.testing.assert_allclose(1 / (1 + np.exp(-log_odds)), shrunk.probabilities(X), atol=1e-6)
    X[:, 0] = 1000 - X[:, 0].clip(0, 1000)
    is_changed = (shrunk.term_contributions(X) != contributions).any(axis=0)
    assert is_changed.any()
    assert not is_changed[~shrunk.term_features[:, 0]].any()
    assert shrunk.term_contributions(X[:0]).shape == (0, shrunk.n_terms)


def test_the_description_has_a_line_a_term(shrunk):
    lines = shrunk.describe(["rows", "peers", "bytes", "service", "noise"])
    assert len(lines) == 1 + shrunk.n_terms
    assert "log1p(" in lines[1]
    assert any("[service in {4}]" in line or "[service not in" in line for line in lines)


def test_rows_of_one_class_give_a_model_without_terms():
    X = traffic(0, 100)[0]
    model = ShrunkModel.from_arrays(fit_shrunk(X, np.zeros(100, bool), None, np.arange(100) % 3).to_arrays())
    assert model.n_terms == 0
    assert (model.probabilities(X) < 0.01).all()


def test_a_saved_model_scores_the_same_without_scikit_learn(shrunk, tmp_path):
    X = traffic(1, 100)[0]
    np.savez(tmp_path / "model.npz", X=X, expected=shrunk.probabilities(X), **shrunk.to_arrays())
    script = (
        "import sys, numpy as np; from tocsin.mars.shrunk import ShrunkModel; saved = np.load(sys.argv[1]);"
        "print((ShrunkModel.from_arrays(saved).probabilities(saved['X']) == saved['expected']).all(),"
        "'sklearn' in sys.modules, 'scipy' in sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "model.npz"], capture_output=True, text=True
    )
    assert run.stdout == "True False False\n", run.stderr


def test_damaged_arrays_are_refused_or_harmless(shrunk):
    random, X, n_refused = np.random.default_rng(0), traffic(1, 20)[0], 0
    for name, array in shrunk.to_arrays().items():
        with pytest.raises(KeyError):
            ShrunkModel.from_arrays({key: value for key, value in shrunk.to_arrays().items() if key != name})
        damaged = [array[1:], array[None], array.astype(np.int8), array.ravel()[0]]
        for odd in (-1, 0, 7, 2**31 - 1) if array.dtype.kind != "f" else (np.nan, np.inf, -1, 1e38):
            damaged.append(array.copy())
            damaged[-1].flat[random.integers(array.size)] = odd
        for replacement in damaged:
            try:
                model = ShrunkModel.from_arrays(shrunk.to_arrays() | {name: replacement})
            except ValueError:
                n_refused += 1
            else:
                assert np.isfinite(model.probabilities(X[:, : model.n_features])).all()
    assert n_refused > 60
