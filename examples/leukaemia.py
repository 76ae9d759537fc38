"""Tell two kinds of leukaemia apart by gene expression, in the three stages of Berger's thesis (8.1).

    python examples/leukaemia.py FOLDER [--test]

FOLDER holds Golub et al.'s golub_train.csv.gz and golub_test.csv.gz: a row a patient, with `patient`, a
column for each gene, and `label`. All is chosen on the training patients. Only --test opens the other file.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit

from tocsin.mars import SteinMARSClassifier

N_GENES = 100
N_RESAMPLES = 50
RESAMPLE_SHARE = 0.2  # small resamples choose different patterns, and the average gains by that
MAX_TERMS = 2


def read_patients(path: Path) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Give clipped log expression, standardised for each patient, then the labels and the genes."""
    frame = pl.read_csv(path, infer_schema_length=None)
    genes = frame.drop("patient", "label")
    levels = np.log10(genes.to_numpy().clip(100, 16_000))
    levels = (levels - levels.mean(axis=1, keepdims=True)) / levels.std(axis=1, keepdims=True)
    return levels, frame["label"].to_numpy(), genes.columns


class Conjunctions:
    """Stage 1: pairs such as "this gene is high and that one is low" that mark one class.

    A pair's value is the smaller of its two margins, so it is positive just where both conditions hold.
    """

    def __init__(self, levels: np.ndarray, labels: np.ndarray, genes: list[str]) -> None:
        first, second = (levels[labels == label] for label in np.unique(labels))
        self.middle = (first.mean(axis=0) + second.mean(axis=0)) / 2
        self.spread = first.std(axis=0) + second.std(axis=0) + 0.1 * levels.std(axis=0).mean()
        contrast = (second.mean(axis=0) - first.mean(axis=0)) / self.spread
        telling = np.argsort(-np.abs(contrast), kind="stable")[:N_GENES]
        self.patterns: list[list[tuple[int, float]]] = []
        for side, own, other in (1, second, first), (-1, first, second):
            conditions = [(gene, side * np.sign(contrast[gene])) for gene in telling]
            own_holds, other_holds = (self._margins(rows, conditions) > 0 for rows in (own, other))
            # Interestingness: the smoothed ratio of a pair's rate in its class to its rate in the other.
            ratio = (own_holds.T @ (own_holds * 1.0) + 1) / (other_holds.T @ (other_holds * 1.0) + 1)
            used: set[int] = set()
            for pair in sorted(combinations(range(len(telling)), 2), key=lambda pair: -ratio[pair]):
                if used.isdisjoint(pair):  # or the best gene would be in every pattern
                    used.update(pair)
                    self.patterns.append([conditions[index] for index in pair])
        self.names = [
            "["
            + " and ".join(f"{genes[gene]} {'high' if sign > 0 else 'low'}" for gene, sign in pattern)
            + "]"
            for pattern in self.patterns
        ]

    def _margins(self, levels: np.ndarray, conditions: list[tuple[int, float]]) -> np.ndarray:
        genes, signs = map(list, zip(*conditions, strict=True))
        return (levels[:, genes] - self.middle[genes]) / self.spread[genes] * signs

    def __call__(self, levels: np.ndarray) -> pl.DataFrame:
        values = [self._margins(levels, pattern).min(axis=1) for pattern in self.patterns]
        return pl.DataFrame(dict(zip(self.names, values, strict=True)))


def fit(levels: np.ndarray, labels: np.ndarray, genes: list[str]) -> tuple[Conjunctions, SteinMARSClassifier]:
    """Stages 2 and 3: a MARS model for each resample of the patients, shrunk and averaged."""
    conjunctions = Conjunctions(levels, labels, genes)
    splitter = StratifiedShuffleSplit(N_RESAMPLES, train_size=RESAMPLE_SHARE, random_state=0)
    resamples = np.array([rows for rows, _ in splitter.split(levels, labels)])
    rows, groups = resamples.ravel(), np.arange(N_RESAMPLES).repeat(resamples.shape[1])
    model = SteinMARSClassifier(max_terms=MAX_TERMS, max_degree=1, n_jobs=1)
    return conjunctions, model.fit(conjunctions(levels)[rows], labels[rows], groups=groups)


def cross_validate(levels: np.ndarray, labels: np.ndarray, genes: list[str], n_repeats: int = 3) -> float:
    """Give the share of held-out patients classed rightly, with the genes chosen anew in each fold."""
    n_right = 0
    for train, held in RepeatedStratifiedKFold(n_splits=5, n_repeats=n_repeats, random_state=0).split(
        levels, labels
    ):
        conjunctions, model = fit(levels[train], labels[train], genes)
        n_right += np.sum(model.predict(conjunctions(levels[held])) == labels[held])
    return n_right / (n_repeats * len(labels))


def discover_classes(levels: np.ndarray) -> np.ndarray:
    """Cluster the patients on the tenth of the genes that vary most, without their labels."""
    varied = np.argsort(-levels.std(axis=0))[: levels.shape[1] // 10]
    return KMeans(2, n_init=100, random_state=0).fit_predict(levels[:, varied])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--test", action="store_true", help="score the test patients")
    arguments = parser.parse_args()

    levels, labels, genes = read_patients(arguments.folder / "golub_train.csv.gz")
    conjunctions, model = fit(levels, labels, genes)
    print("The patterns that the model leans on most:")
    importances = model.feature_importances_
    for index in np.argsort(-importances)[: min(10, np.count_nonzero(importances))]:
        print(f"  {importances[index]:4.0%}  {conjunctions.names[index]}")
    print(f"Cross-validated accuracy: {cross_validate(levels, labels, genes):.1%}")

    clusters = discover_classes(levels)
    print(f"Clusters found without labels (adjusted Rand index {adjusted_rand_score(labels, clusters):.2f}):")
    for cluster in np.unique(clusters):
        print(
            " ", ", ".join(f"{np.sum(labels[clusters == cluster] == name)} {name}" for name in model.classes_)
        )

    if arguments.test:
        levels, labels, _ = read_patients(arguments.folder / "golub_test.csv.gz")
        print(
            f"Test patients right: {np.sum(model.predict(conjunctions(levels)) == labels)} of {len(labels)}"
        )


if __name__ == "__main__":
    main()
