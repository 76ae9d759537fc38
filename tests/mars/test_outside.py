"""Checks against R's earth and on public data, each skipped where it is absent."""

import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from tocsin.mars import MARSRegressor


def test_earth_finds_the_same_first_knots(tmp_path):
    """Later knots may differ: earth counts spans within each parent, and refuses nearly collinear terms."""
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(earth)"]).returncode:
        pytest.skip("R's earth is not installed")
    X, y = make_friedman1(300, 5, noise=0.5, random_state=0)
    np.savetxt(tmp_path / "table", np.column_stack([X, y]))
    script = (
        "t <- as.matrix(read.table('table'));"
        "cat(earth::earth(t[, 1:3], t[, 6], nk=7, minspan=1, endspan=1, pmethod='none')$fitted.values)"
    )
    theirs = np.array(subprocess.check_output(["Rscript", "-e", script], cwd=tmp_path).split(), float)
    model = MARSRegressor(max_terms=7, min_span=1, end_span=1, penalty=0, prune=False).fit(X[:, :3], y)
    np.testing.assert_allclose(model.predict(X[:, :3]), theirs, atol=1e-4)


def test_the_leukaemia_example_on_the_training_patients(real_data):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "leukaemia.py"))
    levels, labels, genes = example["read_patients"](real_data / "bio" / "golub_train.csv.gz")
    assert example["cross_validate"](levels, labels, genes, n_repeats=1) > 0.9
