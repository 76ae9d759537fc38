"""ImmuneEnsemble against IsolationForest and a one-class SVM, each trained on normal rows alone.

python benchmarks/immune/accuracy.py [skew] [development] [test]
"""

import sys

import numpy as np
from shared import (
    NSL_TRAIN,
    Table,
    attack_types,
    connections,
    folds,
    prepared,
    print_table,
    ranking,
    small_sets,
    train_and_test,
)
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

from tocsin.immune import ImmuneEnsemble, NearDeterministicDetector

N_SEEDS = 5
SVM_ROWS = 20_000
METHODS = {
    "`ImmuneEnsemble`": lambda table, seed: ImmuneEnsemble(
        categorical_features=table.categorical, random_state=seed
    ),
    "IsolationForest": lambda table, seed: IsolationForest(random_state=seed),
    "IsolationForest, prepared": lambda table, seed: make_pipeline(
        prepared(table), IsolationForest(random_state=seed)
    ),
    "one-class SVM, prepared": lambda table, seed: make_pipeline(prepared(table), OneClassSVM(nu=0.05)),
    "one near-deterministic set": lambda table, seed: NearDeterministicDetector(
        categorical_features=table.categorical, random_state=seed
    ),
}
VARIANTS = {
    "`ImmuneEnsemble(max_samples=256)`": lambda table, seed: ImmuneEnsemble(
        max_samples=256, categorical_features=table.categorical, random_state=seed
    ),
}


def measure(name: str, training: Table, test: Table, seed: int) -> list[float]:
    rows = np.random.default_rng(seed).permutation(len(training.y))[: SVM_ROWS if "SVM" in name else None]
    model = (METHODS | VARIANTS)[name](training, seed)
    return ranking(test.y, model.fit(training.X[rows]).score_samples(test.X))


def skew() -> None:
    def mean_auc(name: str, table: Table) -> float:
        return np.mean(
            [
                measure(name, table.rows(kept[table.y[kept] == 0]), table.rows(held), seed)[0]
                for seed, (kept, held) in enumerate(folds(table.y, n_repeats=1))
            ]
        )

    groups = small_sets()
    tables = [*groups["skewed"], *groups["balanced"]]
    aucs = np.array([[mean_auc(name, table) for table in tables] for name in METHODS])
    n_skewed = len(groups["skewed"])
    print_table(
        ["mean AUC", f"all {len(tables)}", "skewed", "balanced", "sets where it beats the ensemble"],
        (
            [name, own.mean(), own[:n_skewed].mean(), own[n_skewed:].mean(), np.sum(own > aucs[0])]
            for name, own in zip(METHODS, aucs, strict=True)
        ),
    )


def compare(title: str, training: Table, test: Table, names: list[str]) -> None:
    """Train on the normal rows, and again with attacks making up 3% of them."""
    normal, attacks = np.flatnonzero(training.y == 0), np.flatnonzero(training.y == 1)
    hidden = np.random.default_rng(0).choice(attacks, len(normal) * 3 // 97, replace=False)

    def row(name: str) -> list[object]:
        cells: list[object] = [name]
        for rows in (normal, np.append(normal, hidden)):
            seeds = range(1 if "SVM" in name else N_SEEDS)
            runs = np.array([measure(name, training.rows(rows), test, seed) for seed in seeds])
            cells += [f"{run.mean():.3f} ± {run.std():.3f}" for run in runs.T]
        return cells

    print_table([title, "AUC", "detected at 5%", "3% attacks: AUC", "detected at 5%"], map(row, names))


def development() -> None:
    """Hold out rows of Train+, with each attack type's count cut to six times its square root."""
    table, types = connections(NSL_TRAIN), attack_types(NSL_TRAIN)
    random, is_held = np.random.default_rng(0), np.zeros(len(types), bool)
    for name, count in zip(*np.unique(types, return_counts=True), strict=True):
        n_held = count // 10 if name == "normal" else int(6 * np.sqrt(count))
        is_held[random.permutation(np.flatnonzero(types == name))[:n_held]] = True
    compare("Train+, held out", table.rows(~is_held), table.rows(is_held), [*METHODS, *VARIANTS])


def test() -> None:
    compare("Test+", *train_and_test(NSL_TRAIN, "nsl-kdd/KDDTest+.txt.gz"), list(METHODS))


if __name__ == "__main__":
    for study in sys.argv[1:] or ["skew", "development"]:
        {"skew": skew, "development": development, "test": test}[study]()
