"""Held-out squared error and CPU time to fit, beside R's earth. Both use their defaults and one thread.

python benchmarks/mars/against_earth.py friedman-small | friedman-large | regression | classes | nsl-kdd
Needs R with earth, MASS and ggplot2; the last two only lend their tables.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from days import DATA
from sklearn import datasets
from sklearn.model_selection import RepeatedKFold
from threadpoolctl import threadpool_limits

from tocsin.mars import MARSClassifier, MARSRegressor

SCRIPT = Path(__file__).with_name("earth.R")
Splits = list[tuple[np.ndarray, np.ndarray]]


class Problem(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    splits: Splits
    categorical: tuple[int, ...] = ()
    is_classes: bool = False


def friedman(n_rows: int, n_draws: int) -> Iterator[Problem]:
    """Friedman's three functions with his noise: a signal-to-noise ratio of 3 for the last two."""
    n_training = n_rows * n_draws
    held = np.arange(n_training, n_training + 20_000)
    splits = [(train, held) for train in np.arange(n_training).reshape(n_draws, n_rows)]
    for number, noise in (1, 1.0), (2, 125.0), (3, 0.1):
        X, y = getattr(datasets, f"make_friedman{number}")(held[-1] + 1, noise=noise, random_state=number)
        yield Problem(f"Friedman {number}", X, y, splits)


def from_frame(name: str, frame: pd.DataFrame, target: str, is_classes: bool = False) -> Problem:
    """Code the text. earth refuses constant text and missing values: both sides get medians for those."""
    y = frame.pop(target).to_numpy(float)
    frame = frame.loc[:, frame.nunique() > 1].copy()
    categorical = tuple(index for index, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf")
    for column in frame.columns[list(categorical)]:
        frame[column] = frame[column].astype("category").cat.codes
    X = frame.fillna(frame.median()).to_numpy(float)
    splits = list(RepeatedKFold(n_splits=5, n_repeats=4 if len(y) < 2000 else 1, random_state=0).split(X))
    return Problem(name, X, y, splits, categorical, is_classes)


def regression() -> Iterator[Problem]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["Rscript", SCRIPT, "export", folder], check=True)
        for name, target in {"ozone": "O3", "boston": "medv", "quakes": "mag", "diamonds": "price"}.items():
            yield from_frame(name, pd.read_csv(Path(folder, f"{name}.csv")), target)
    yield from_frame("diabetes", datasets.load_diabetes(as_frame=True).frame, "target")


def classes() -> Iterator[Problem]:
    for path in sorted((DATA / "skew" / "balanced").glob("*.csv.gz")):
        yield from_frame(path.name.removesuffix(".csv.gz"), pd.read_csv(path), "label", is_classes=True)


def nsl_kdd() -> Iterator[Problem]:
    frame = pd.read_csv(DATA / "nsl-kdd" / "KDDTrain+.txt.gz", header=None).iloc[:, :42]
    frame["attack"] = frame.pop(41) != "normal"
    problem = from_frame("NSL-KDD Train+", frame, "attack", is_classes=True)
    yield problem._replace(splits=problem.splits[:1])


def _n_timings(problem: Problem) -> int:
    """R's clock counts milliseconds, so quick fits are repeated."""
    return 3 if len(problem.splits[0][0]) <= 1000 and not problem.is_classes else 1


def run_earth(problem: Problem, degree: int) -> tuple[float, float]:
    """Give the mean squared error and the median seconds."""
    job = [degree, problem.is_classes, _n_timings(problem), len(problem.splits), problem.X.shape[1]]
    files = {"job": [*job, *problem.categorical], "X": problem.X, "y": problem.y}
    for index, (train, held) in enumerate(problem.splits):
        files |= {f"train{index}": train, f"held{index}": held}
    with tempfile.TemporaryDirectory() as folder:
        for name, numbers in files.items():
            np.asarray(numbers, np.float64).tofile(Path(folder, name))
        subprocess.run(["env", "OPENBLAS_NUM_THREADS=1", "Rscript", SCRIPT, "fit", folder], check=True)
        results = [np.fromfile(Path(folder, f"result{index}")) for index in range(len(problem.splits))]
    pairs = zip(results, problem.splits, strict=True)
    errors = [np.mean((result[1:] - problem.y[held]) ** 2) for result, (_, held) in pairs]
    return np.mean(errors), np.median([result[0] for result in results])


def run_tocsin(problem: Problem, degree: int, **parameters: object) -> tuple[float, float]:
    estimator = MARSClassifier if problem.is_classes else MARSRegressor
    model = estimator(
        max_degree=degree, categorical_features=problem.categorical or None, n_jobs=1, **parameters
    )
    model.fit(problem.X[::7][:3000], problem.y[::7][:3000])  # loads the kernels
    errors, seconds = [], []
    for train, held in problem.splits:
        X, y = problem.X[train], problem.y[train]
        started = time.process_time()
        for _ in range(_n_timings(problem)):
            model.fit(X, y)
        seconds.append((time.process_time() - started) / _n_timings(problem))
        rows = problem.X[held]
        predicted = model.predict_proba(rows)[:, 1] if problem.is_classes else model.predict(rows)
        errors.append(np.mean((predicted - problem.y[held]) ** 2))
    return np.mean(errors), np.median(seconds)


STUDIES = {
    "friedman-small": lambda: friedman(1000, 20),
    "friedman-large": lambda: friedman(100_000, 3),
    "regression": regression,
    "classes": classes,
    "nsl-kdd": nsl_kdd,
}


def main(study: str) -> None:
    print(
        "| table | rows | degree | earth's error | ours over earth's | earth, ms | ours, ms | times faster |"
    )
    print("|" + " --- |" * 8)
    for problem in STUDIES[study]():
        for degree in 1, 2:
            (their_error, theirs), (error, ours) = run_earth(problem, degree), run_tocsin(problem, degree)
            print(
                f"| {problem.name} | {len(problem.splits[0][0]):,} | {degree} | {their_error:.4g} "
                f"| {error / their_error:.3f} | {1000 * theirs:.1f} | {1000 * ours:.1f} "
                f"| {theirs / ours:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1])
