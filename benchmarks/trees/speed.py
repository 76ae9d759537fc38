"""Time and memory of forests side by side: python benchmarks/trees/speed.py [--table NAME] [--threads N].

Each forest runs alone in a new process, on a bootstrap-sized sample, trying the square root of the features
at each node. Those that can split categories by subset are told of them. LightGBM and XGBoost need a limit on
a tree's size, so each runs with its default and with a generous one.
"""

import argparse
import math
import multiprocessing
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tables
from sklearn.metrics import roc_auc_score
from tables import Table

Scorer = Callable[[np.ndarray], np.ndarray]
BAG_SHARE = 0.632  # the distinct rows of a bootstrap, for those that sample without replacement
RANGER_DENSE_TREES = (1, 3)  # for each thread: a hundred would take ten minutes, so they are extrapolated


def _positive(model) -> Scorer:
    return lambda X: model.predict_proba(X)[:, 1]


def fit_tocsin(train: Table, n_trees: int, threads: int, **options: float) -> Scorer:
    from tocsin.trees import HellingerForestClassifier

    model = HellingerForestClassifier(n_trees, categorical_features=train.categorical, random_state=0)
    return _positive(model.set_params(n_jobs=threads, **options).fit(train.X, train.y))


def fit_scikit_learn(train: Table, n_trees: int, threads: int) -> Scorer:
    from sklearn.ensemble import RandomForestClassifier

    return _positive(RandomForestClassifier(n_trees, n_jobs=threads, random_state=0).fit(train.X, train.y))


def _feature_share(train: Table) -> float:
    return (math.isqrt(train.X.shape[1]) + 0.01) / train.X.shape[1]


def fit_lightgbm(train: Table, n_trees: int, threads: int, n_leaves: int) -> Scorer:
    import lightgbm

    options = {
        "objective": "binary",
        "boosting": "rf",
        "bagging_fraction": BAG_SHARE,
        "bagging_freq": 1,
        "feature_fraction_bynode": _feature_share(train),
        "num_leaves": n_leaves,
        "min_data_in_leaf": 5,
        "num_threads": threads,
        "verbose": -1,
    }
    rows = lightgbm.Dataset(train.X, train.y, categorical_feature=train.categorical)
    model = lightgbm.train(options, rows, n_trees)
    return lambda X: model.predict(X, num_threads=threads)


def fit_xgboost(train: Table, n_trees: int, threads: int, depth: int) -> Scorer:
    import xgboost

    options = {
        "objective": "binary:logistic",
        "num_parallel_tree": n_trees,
        "learning_rate": 1,
        "subsample": BAG_SHARE,
        "colsample_bynode": _feature_share(train),
        "max_depth": depth,
        "lambda": 1e-5,
        "nthread": threads,
    }
    types = ["c" if index in train.categorical else "q" for index in range(train.X.shape[1])]
    rows = xgboost.QuantileDMatrix(
        train.X, train.y, feature_types=types, enable_categorical=True, nthread=threads
    )
    return xgboost.train(options, rows, 1).inplace_predict


def fit_ydf(train: Table, n_trees: int, threads: int) -> Scorer:
    import ydf

    def named(X: np.ndarray) -> dict[str, np.ndarray]:
        columns = enumerate(X.T)
        return {
            f"x{i}": column.astype(np.int32) if i in train.categorical else column for i, column in columns
        }

    ydf.verbose(0)
    learner = ydf.RandomForestLearner(
        label="y",
        num_trees=n_trees,
        features=[(f"x{index}", ydf.Semantic.CATEGORICAL) for index in train.categorical],
        include_all_columns=True,
        discretize_numerical_columns=True,  # its quicker mode; the depth stays at its default of 16
        compute_oob_performances=False,
        winner_take_all=False,
        num_threads=threads,
    )
    model = learner.train(named(train.X) | {"y": train.y})
    return lambda X: model.predict(named(X), num_threads=threads)


FITS = {
    "Tocsin": fit_tocsin,
    "Tocsin-whole": partial(fit_tocsin, max_samples=1.0),
    "LightGBM-31": partial(fit_lightgbm, n_leaves=31),
    "LightGBM-4096": partial(fit_lightgbm, n_leaves=4096),
    "XGBoost-6": partial(fit_xgboost, depth=6),
    "XGBoost-16": partial(fit_xgboost, depth=16),
    "YDF": fit_ydf,
    "scikit-learn": fit_scikit_learn,
}
FORESTS = [*FITS, "ranger"]


class Result(NamedTuple):
    fit: float  # seconds
    batch: float
    single: float
    megabytes: float  # NaN where not measured
    scores: np.ndarray


def _fastest(action: Callable[[], object], patience: float) -> float:
    """Give the least time of as many runs as begin within `patience` seconds."""
    times: list[float] = []
    while sum(times) < patience:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def _megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def measure(forest: str, train: Table, held: np.ndarray, n_trees: int, threads: int) -> Result:
    fit = FITS[forest]
    fit(train.rows(slice(None, None, 50)), 2, threads)(train.X[::50])  # load and compile
    Path("/proc/self/clear_refs").write_text("5")  # start the peak afresh
    before, start = _megabytes("VmRSS"), time.perf_counter()
    score = fit(train, n_trees, threads)
    fitting, megabytes = time.perf_counter() - start, _megabytes("VmHWM") - before
    if fitting < 2:
        fitting = min(fitting, _fastest(lambda: fit(train, n_trees, threads), 2))
    scores = score(held)
    batch, single = _fastest(lambda: score(held), 1), _fastest(lambda: score(held[:1]), 0.2)
    return Result(fitting, batch, single, megabytes, scores)


def measure_ranger(train: Table, held: np.ndarray, n_trees: int, threads: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        for name, array in (("train", train.X), ("y", train.y), ("held", held)):
            array.astype(np.float32).tofile(Path(folder, name))
        numbers = map(str, [threads, n_trees, held.shape[1], *train.categorical])
        subprocess.run(["Rscript", Path(__file__).with_name("ranger.R"), folder, *numbers], check=True)
        result = np.fromfile(Path(folder, "result"))
    return Result(*result[:3], math.nan, result[3:])


def estimate_ranger(train: Table, held: np.ndarray, n_trees: int, threads: int) -> Result:
    """Draw a line through two short runs, so that the cost of starting is counted once."""
    few, more = (threads * count for count in RANGER_DENSE_TREES)
    low, high = (np.array(measure_ranger(train, held, count, threads)[:3]) for count in (few, more))
    return Result(
        *(high + np.maximum(high - low, 0) * (n_trees - more) / (more - few)), math.nan, np.empty(0)
    )


def compare(name: str, forests: list[str], n_trees: int, threads: int) -> Iterator[list[object]]:
    train, held = tables.large(name)
    first = None
    for forest in forests:
        is_estimate = (forest, name) == ("ranger", "dense") and n_trees > threads * max(RANGER_DENSE_TREES)
        if forest == "ranger":
            result = (estimate_ranger if is_estimate else measure_ranger)(train, held.X, n_trees, threads)
        else:
            # Not multiprocessing's own pool: in its daemons scikit-learn predicts on one thread.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                result = pool.submit(measure, forest, train, held.X, n_trees, threads).result()
        first = first or result
        yield [
            name,
            f"{forest}, extrapolated" if is_estimate else forest,
            f"{result.fit:.2f} ({result.fit / first.fit:.1f}x)",
            f"{result.batch * 1e3:.0f} ({result.batch / first.batch:.1f}x)",
            f"{result.single * 1e6:.0f}",
            "-" if math.isnan(result.megabytes) else f"{result.megabytes:.0f}",
            f"{roc_auc_score(held.y, result.scores):.5f}" if not is_estimate else "-",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", nargs="+", choices=tables.LARGE, default=["nsl-kdd", "kdd99", "dense"])
    parser.add_argument("--forest", nargs="+", choices=FORESTS, default=FORESTS)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    tables.print_table(
        ["table", "forest", "fit, s", "predict, ms", "one row, µs", "fit's peak, MB", "AUC"],
        (row for name in given.table for row in compare(name, given.forest, given.trees, given.threads)),
    )


if __name__ == "__main__":
    main()
