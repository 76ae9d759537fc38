"""Accuracy beside other ensembles, all at their defaults: python benchmarks/trees/accuracy.py."""

import argparse
from collections.abc import Callable

import numpy as np
import tables
from imblearn.ensemble import BalancedRandomForestClassifier
from lightgbm import LGBMClassifier
from scipy.stats import wilcoxon
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, balanced_accuracy_score, brier_score_loss
from tables import Table

from tocsin.trees import BitesClassifier, HellingerForestClassifier


def _ours(estimator: type) -> Callable[[Table, int], object]:
    return lambda train, seed: estimator(
        categorical_features=train.categorical, random_state=seed, n_jobs=1
    ).fit(train.X, train.y)


def _plain(estimator: type) -> Callable[[Table, int], object]:
    return lambda train, seed: estimator(random_state=seed).fit(train.X, train.y)


def _lightgbm(train: Table, seed: int) -> object:
    model = LGBMClassifier(random_state=seed, n_jobs=1, verbose=-1)
    return model.fit(train.X, train.y, categorical_feature=train.categorical)


FITS = {
    "Tocsin forest": _ours(HellingerForestClassifier),
    "Tocsin bites": _ours(BitesClassifier),
    "scikit-learn forest": _plain(RandomForestClassifier),
    "imbalanced-learn balanced forest": _plain(BalancedRandomForestClassifier),
    "LightGBM": _lightgbm,
}


def score(fit: Callable, table: Table) -> np.ndarray:
    """Give class-averaged accuracy, AP, that accuracy with the threshold at the prior, and Brier score."""
    scores = []
    for seed, (train, held) in enumerate(tables.folds(table.y)):
        model, (X, y, _) = fit(table.rows(train), seed), table.rows(held)
        chances = model.predict_proba(X)[:, 1]
        scores.append(
            [
                balanced_accuracy_score(y, model.predict(X)),
                average_precision_score(y, chances),
                balanced_accuracy_score(y, chances > table.y[train].mean()),
                brier_score_loss(y, chances),
            ]
        )
    return np.mean(scores, axis=0)


def _against(first: np.ndarray, other: np.ndarray) -> str:
    if np.array_equal(first, other):
        return f"{other.mean():.3f}"
    record = f"{np.sum(first > other)}-{np.sum(first < other)}"
    return f"{other.mean():.3f} ({record}, p={wilcoxon(first, other).pvalue:.2g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", nargs="+", help="only these data sets")
    for group, sets in tables.small_sets(parser.parse_args().set).items():
        scores = np.array([[score(fit, table) for table in sets] for fit in FITS.values()]).swapaxes(1, 2)
        tables.print_table(
            [f"{len(sets)} {group} sets", "class-averaged accuracy", "AP", "accuracy at the prior", "Brier"],
            (
                [name, *map(_against, scores[0, :2], own[:2]), own[2].mean(), f"{own[3].mean():.4f}"]
                for name, own in zip(FITS, scores, strict=True)
            ),
        )


if __name__ == "__main__":
    main()
