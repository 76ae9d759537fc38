"""The paper's studies: the stripe, detector counts and rates on Iris and biomed, and KDD'99.

python benchmarks/immune/paper.py [stripe] [counts] [radius] [kdd-development] [kdd-test]
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from shared import (
    DATA,
    KDD_TRAIN,
    Table,
    attack_types,
    connections,
    prepared,
    print_table,
    rates,
    timed,
    train_and_test,
)
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import minmax_scale
from sklearn.svm import OneClassSVM

from tocsin.immune import CSPRA, CSPRAID, NearDeterministicDetector, NegativeSelection, VDetector

N_RUNS = 20
CUBE = {"bounds": (0, 1)}
STRIPE_WIDTH = 823 / 1500
SVM_ROWS = 20_000


def pair(both: np.ndarray) -> str:
    return f"{both[0]:.1f} / {both[1]:.1f}"


def stripe_rows(random: np.random.Generator, n_rows: int, *, inside: bool) -> np.ndarray:
    """Draw from an upright stripe in the middle of the unit square, or from the rest of the square."""
    low, high = (0, STRIPE_WIDTH / 2) if inside else (STRIPE_WIDTH / 2, 0.5)
    across = 0.5 + random.choice([-1, 1], n_rows) * random.uniform(low, high, n_rows)
    return np.column_stack([across, random.random(n_rows)])


def stripe() -> None:
    def row(radius: float) -> list[object]:
        runs = []
        for seed in range(N_RUNS):
            random = np.random.default_rng(seed)
            training = stripe_rows(random, 500, inside=True)
            X = np.vstack([stripe_rows(random, 823, inside=True), stripe_rows(random, 677, inside=False)])
            plain = NegativeSelection(1000, radius=radius, random_state=seed, **CUBE)
            both = (CSPRA(plain, strategy=way, conserved_features=[0]) for way in ("classical", "selective"))
            y = np.repeat([0, 1], [823, 677])
            runs.append([rates(y, model.fit(training).predict(X)) for model in (plain, *both)])
        return [radius, *map(pair, np.mean(runs, axis=0))]

    radii = (0.015, 0.02, 0.001**0.5, 0.002**0.5)
    print_table(["radius", "negative selection", "classical CSPRA", "selective CSPRA"], map(row, radii))


def small_tables() -> dict[str, list[tuple[np.ndarray, np.ndarray]]]:
    """Give (X, y) in the unit cube. Each kind of iris is self in turn."""
    iris, biomed = load_iris(), pd.read_csv(DATA / "bio" / "biomed.csv").dropna()
    blood = minmax_scale(biomed[["m1", "m2", "m3", "m4"]]).clip(0, 1)
    return {
        "Iris": [(minmax_scale(iris.data).clip(0, 1), iris.target != kind) for kind in range(3)],
        "biomed": [(blood, (biomed["label"] == "carrier").to_numpy())],
    }


def average(model: object, tables: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Train on half of the self rows. Give the mean detector count, detection rate and false-alarm rate."""
    runs = []
    for seed in range(N_RUNS):
        for X, y in tables:
            selves = np.random.default_rng(seed).permutation(np.flatnonzero(~y))
            kept = selves[: len(selves) // 2]
            fitted = clone(model).set_params(random_state=seed, **CUBE).fit(X[kept])
            verdicts = fitted.predict(np.delete(X, kept, axis=0))
            runs.append([fitted.n_detectors_, *rates(np.delete(y, kept), verdicts)])
    return np.mean(runs, axis=0)


def counts() -> None:
    def row(coverage: float, tables: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[str]:
        yield f"{100 * coverage:g}%"
        for model in (NearDeterministicDetector(coverage), VDetector(coverage, self_radius=0.1)):
            means = average(model, tables)
            yield from (f"{means[0]:,.1f}", pair(means[1:]))

    for name, tables in small_tables().items():
        header = [
            f"{name}: coverage",
            "near-deterministic: detectors",
            "rates",
            "V-detector: detectors",
            "rates",
        ]
        print_table(header, (list(row(c, tables)) for c in (0.8, 0.85, 0.9, 0.95, 0.99, 0.995, 0.9999)))


def radius() -> None:
    sets, ways = small_tables(), {"boundary-aware": True, "point-wise": False}

    def row(self_radius: float) -> list[object]:
        models = [VDetector(self_radius=self_radius, boundary_aware=way) for way in ways.values()]
        return [
            f"{self_radius:g}",
            *(pair(average(m, tables)[1:]) for tables in sets.values() for m in models),
        ]

    header = ["self radius", *(f"{name}, {way}" for name in sets for way in ways)]
    print_table(header, map(row, (0, 0.05, 0.1, 0.2)))


def kdd(training: Table, test: Table, is_new: np.ndarray) -> None:
    options = {"categorical_features": training.categorical, "random_state": 0}
    normal = training.X[np.random.default_rng(0).permutation(np.flatnonzero(training.y == 0))[:SVM_ROWS]]
    contenders = {
        "`CSPRAID`": (CSPRAID(**options), training.X, training.y),
        "`CSPRAID`, no known attacks": (CSPRAID(**options), training.X[training.y == 0]),
        "`CSPRAID(subspaces=False)`": (CSPRAID(subspaces=False, **options), training.X, training.y),
        "one-class SVM": (make_pipeline(prepared(training), OneClassSVM(nu=0.01)), normal),
    }
    CSPRAID(**options).fit(normal[:100]).predict(normal[:100])  # loads the kernels

    def row(name: str) -> list[object]:
        model, *examples = contenders[name]
        _, fit_seconds = timed(model.fit, *examples)
        margins, score_seconds = timed(model.decision_function, test.X)
        shares = [margins[rows] < 0 for rows in (test.y == 1, is_new, test.y == 0)]
        percents = [f"{100 * share.mean():.1f}%" for share in shares]
        return [
            name,
            *percents,
            roc_auc_score(test.y, -margins),
            f"{fit_seconds:.2f}",
            f"{score_seconds:.2f}",
        ]

    header = ["KDD'99", "detected", "of new types", "false alarms", "AUC", "fit, s", "score, s"]
    print_table(header, map(row, contenders))


def kdd_development() -> None:
    """Split the training file in two, and keep every third attack type out of the first half."""
    table, types = connections(KDD_TRAIN), attack_types(KDD_TRAIN)
    is_new = np.isin(types, np.unique(types[table.y == 1])[::3])
    is_held = is_new | (np.random.default_rng(0).random(len(types)) < 0.5)
    kdd(table.rows(~is_held), table.rows(is_held), is_new[is_held])


def kdd_test() -> None:
    name = "kdd99/corrected.gz"
    kdd(*train_and_test(KDD_TRAIN, name), ~np.isin(attack_types(name), np.unique(attack_types(KDD_TRAIN))))


if __name__ == "__main__":
    studies = {s.__name__.replace("_", "-"): s for s in (stripe, counts, radius, kdd_development, kdd_test)}
    for study in sys.argv[1:] or ["stripe", "counts", "radius", "kdd-development"]:
        studies[study]()
