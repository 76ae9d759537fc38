import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tocsin.mars import MARSClassifier, MARSRegressor

pytestmark = pytest.mark.filterwarnings("error")
LINE = np.linspace(0, 1, 201)
BENT = np.abs(LINE - 0.5)


def test_one_row_gives_its_target():
    assert MARSRegressor().fit([[1.0, 2.0]], [7.0]).predict([[5.0, 5.0]]) == [7]
    with pytest.raises(ValueError, match="one class"):
        MARSClassifier().fit([[1.0, 2.0]], ["a"])


def test_one_column():
    model = MARSRegressor(min_span=1).fit(LINE[:, None], BENT)
    assert sorted(model.get_feature_names_out()) == ["max(0, 0.5 - x0)", "max(0, x0 - 0.5)"]


def test_constant_and_empty_columns_give_the_mean_and_the_class_shares():
    X = np.column_stack([np.full(201, 3.0), np.full(201, np.nan)])
    assert MARSRegressor().fit(X, BENT).predict([[0, 0]]) == pytest.approx([BENT.mean()])
    assert MARSClassifier().fit(X, np.arange(201) < 67).predict_proba([[0, 0]])[0] == pytest.approx(
        [2 / 3, 1 / 3]
    )


def test_a_constant_target_gets_no_terms():
    model = MARSRegressor().fit(LINE[:, None], np.full(201, 0.1))
    assert (model.summary(), model.feature_importances_.tolist()) == ("y = 0.1", [0])


def test_of_collinear_columns_the_first_is_used():
    X = np.column_stack([LINE, LINE, 3 - 2 * LINE])
    model = MARSRegressor(min_span=1, max_degree=2).fit(X, BENT)
    np.testing.assert_allclose(model.predict(X), BENT, atol=1e-12)
    assert model.feature_importances_.tolist() == [1, 0, 0]


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(("scale", "shift", "unit"), [(1e37, 0, 1), (1e-37, 0, 1e100), (200, 1.7e15, 1e-100)])
def test_scale_and_shift_change_nothing(table, scale, shift, unit):
    X = table(LINE[:, None] * scale + shift)
    np.testing.assert_allclose(
        MARSRegressor(min_span=1).fit(X, BENT * unit).predict(X) / unit, BENT, atol=1e-9
    )


@pytest.mark.parametrize("huge", [1e4, 1e6, 1e12, -1e12, 1e30])
def test_one_huge_value_does_not_hide_the_other_rows(huge):
    X, y = np.append(LINE, huge)[:, None], np.append(BENT, 0.3)
    assert MARSRegressor().fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("value", [np.inf, -1e300])
def test_values_that_would_overflow_are_refused(value):
    with pytest.raises(ValueError, match="infinity or a value beyond"):
        MARSRegressor().fit(np.append(LINE[1:], value)[:, None], BENT)


def test_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(130, 500))
    y = 2 * X[:, 77] - X[:, 400]
    np.testing.assert_allclose(MARSRegressor(min_gain=0).fit(X[:30], y[:30]).predict(X), y, atol=1e-6)


def test_separable_classes_give_finite_log_odds():
    model = MARSClassifier().fit(LINE[:, None], LINE > 0.5)
    assert np.isfinite(model.decision_function(LINE[:, None])).all()
    assert model.score(LINE[:, None], LINE > 0.5) > 0.99


def test_no_kernel_leaves_its_arrays(tmp_path):
    fresh_and_checked = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    script = Path(__file__).with_name("odd_tables.py")
    printed = subprocess.check_output([sys.executable, script], env=os.environ | fresh_and_checked, text=True)
    assert printed == "a stray write is caught\n"
