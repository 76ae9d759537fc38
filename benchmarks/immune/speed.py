"""Seconds to fit and then score, against IsolationForest, a one-class SVM and aisp's V-detector.

python benchmarks/immune/speed.py [--jobs 2] [forest] [svm] [aisp]
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
from aisp.nsa import RNSA
from joblib import parallel_config
from shared import KDD_TRAIN, NSL_TRAIN, connections, prepared, print_table, timed
from sklearn.ensemble import IsolationForest
from sklearn.svm import OneClassSVM

from tocsin.immune import ImmuneEnsemble, VDetector

Run = tuple[Callable[[], object], Callable[[], object]]  # fit, score
Contest = tuple[str, Run, str, Run]
_PATIENCE = 10  # seconds: a longer run is not repeated


def run(model: object, training: np.ndarray, rows: np.ndarray) -> Run:
    return lambda: model.fit(training), lambda: model.predict(rows)


def forest(n_jobs: int) -> Iterator[Contest]:
    kdd = connections(KDD_TRAIN)
    random = np.random.default_rng(0)
    tables = {
        "KDD'99 resampled, 1,000,000 x 41": (kdd.X[random.integers(len(kdd.X), size=10**6)], kdd.categorical),
        "log-normal, 1,000,000 x 20": (random.lognormal(size=(10**6, 20)).astype(np.float32), []),
    }
    for name, (X, categorical) in tables.items():
        ours = ImmuneEnsemble(categorical_features=categorical, random_state=0, n_jobs=n_jobs)
        yield (
            name,
            run(ours, X, X),
            "IsolationForest",
            run(IsolationForest(random_state=0, n_jobs=n_jobs), X, X),
        )


def svm(n_jobs: int) -> Iterator[Contest]:
    table = connections(NSL_TRAIN)
    normal, rows = table.X[table.y == 0], table.X[:22_544]  # as many as Test+ has
    ours = ImmuneEnsemble(categorical_features=table.categorical, random_state=0, n_jobs=n_jobs)
    steps = prepared(table).fit(normal)  # not timed
    theirs = run(OneClassSVM(nu=0.05, cache_size=1000), steps.transform(normal), steps.transform(rows))
    yield "NSL-KDD, 67,343 + 22,544 rows", run(ours, normal, rows), "one-class SVM", theirs


def aisp(n_jobs: int) -> Iterator[Contest]:
    random = np.random.default_rng(0)
    for n_self, n_features in ((1000, 2), (10_000, 8)):
        selves, rows = random.uniform(0.3, 0.7, (n_self, n_features)), random.random((10_000, n_features))
        options = {"self_radius": 0.01, "boundary_aware": False, "max_detectors": 1000, "bounds": (0, 1)}
        ours = VDetector(0.9999, random_state=0, n_jobs=n_jobs, **options)
        theirs = RNSA(N=ours.fit(selves).n_detectors_, r=1e-9, r_s=0.01, algorithm="V-detector", seed=0)
        steps = (
            lambda model=theirs, X=selves: model.fit(X, np.zeros(len(X), int), verbose=False),
            lambda model=theirs, X=rows: model.predict(X),
        )
        name = f"`VDetector`: {theirs.N:,} detectors, {n_self:,} + 10,000 rows x {n_features}"
        yield name, run(ours, selves, rows), "aisp", steps


def seconds(steps: Run) -> np.ndarray:
    """Give the times of the best of four runs: the first may have to compile."""
    runs: list[list[float]] = []
    while len(runs) < 4 and (not runs or sum(runs[-1]) < _PATIENCE):
        runs.append([timed(step)[1] for step in steps])
    return np.array(min(runs, key=sum))


def row(contest: Contest) -> list[object]:
    name, our_steps, peer, their_steps = contest
    ours, theirs = seconds(our_steps), seconds(their_steps)
    ratio = f"{theirs.sum() / ours.sum():.1f}x"
    return [name, "{:.3f} + {:.3f}".format(*ours), peer, "{:.3f} + {:.3f}".format(*theirs), ratio]


if __name__ == "__main__":
    contests = {"forest": forest, "svm": svm, "aisp": aisp}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(contests))
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    # IsolationForest scores on one thread unless joblib is told otherwise.
    with parallel_config("threading", n_jobs=arguments.jobs):
        rows = (row(contest) for name in arguments.names for contest in contests[name](arguments.jobs))
        print_table(["table", "fit + score, s", "peer", "its fit + score, s", "faster by"], rows)
