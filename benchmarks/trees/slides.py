"""The studies of Kegelmeyer and Cieslak's slides: python benchmarks/trees/slides.py."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
import tables
from scipy.stats import wilcoxon
from sklearn.base import clone
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from tables import Table

from tocsin.trees import BitesClassifier, HellingerForestClassifier, HellingerTreeClassifier
from tocsin.trees.smote import oversample

WORM_SHARES = (0.114, 0.011, 0.002, 0.001)
CRITERIA = {"Information gain": "entropy", "Hellinger": "hellinger"}
RULES = {"training": "majority vote", "balanced": "at the prior"}
Splits = Iterable[tuple[Table, Table]]


def bagging(criterion: str = "hellinger") -> HellingerForestClassifier:
    """Give the slides' ensemble: all features and rows choose each split, and leaves are not smoothed."""
    return HellingerForestClassifier(
        criterion=criterion, max_features=None, split_samples=None, smoothing=0, n_jobs=1
    )


def halves(table: Table) -> Splits:
    return ((table.rows(train), table.rows(held)) for train, held in tables.folds(table.y))


def thinned(table: Table, share: float, n_repeats: int = 5) -> Splits:
    """Drop rare rows from each training half until they are `share` of it."""
    random = np.random.default_rng(0)
    for train, held in tables.folds(table.y, n_repeats):
        common, rare = train[table.y[train] == 0], train[table.y[train] == 1]
        kept = random.choice(rare, round(len(common) * share / (1 - share)), replace=False)
        yield table.rows(np.append(common, kept)), table.rows(held)


def score(estimator, splits: Splits, smote: bool = False) -> dict[str, float]:
    """Give the mean AP, and the mean class-averaged accuracy under each of the RULES."""
    scores = []
    for seed, (train, held) in enumerate(splits):
        X, y = oversample(*train, seed) if smote else train[:2]
        model = (
            clone(estimator).set_params(categorical_features=train.categorical, random_state=seed).fit(X, y)
        )
        by_rule = [
            balanced_accuracy_score(held.y, model.set_params(priors=rule).predict(held.X)) for rule in RULES
        ]
        scores.append([*by_rule, average_precision_score(held.y, model.predict_proba(held.X)[:, 1])])
    return dict(zip([*RULES, "AP"], np.mean(scores, axis=0), strict=True))


def slammer(_: dict[str, list[Table]]) -> None:
    table = tables.slammer()

    def row(name: str, estimator, smote: bool = False, n_repeats: int = 5) -> list[object]:
        scores = (score(estimator, thinned(table, share, n_repeats), smote) for share in WORM_SHARES)
        return [name, *(f"{own['training']:.3f} / {own['balanced']:.3f}" for own in scores)]

    def rows() -> Iterator[list[object]]:
        for (name, criterion), smote in product(CRITERIA.items(), (False, True)):
            yield row(f"{name} bagging{' + SMOTE' * smote}", bagging(criterion), smote)
        yield row("Default forest", HellingerForestClassifier(n_jobs=1))
        yield row("Default forest, 50x2 folds", HellingerForestClassifier(n_jobs=1), n_repeats=50)

    tables.print_table([" / ".join(RULES.values()), *(f"{share:.1%}" for share in WORM_SHARES)], rows())


def criteria(groups: dict[str, list[Table]]) -> None:
    def rows() -> Iterator[list[object]]:
        for (group, sets), smote in product(groups.items(), (False, True)):
            if smote and group == "balanced":
                continue
            scores = [
                [score(bagging(name), halves(table), smote) for table in sets] for name in CRITERIA.values()
            ]
            for measure, words in (RULES | {"AP": "AP"}).items():
                gain, hellinger = (np.array([one[measure] for one in own]) for own in scores)
                wins = f"{np.sum(hellinger > gain)}-{np.sum(hellinger < gain)}"
                p = wilcoxon(hellinger, gain).pvalue if (hellinger != gain).any() else 1.0
                yield [
                    f"{len(sets)} {group}{' + SMOTE' * smote}",
                    words,
                    gain.mean(),
                    hellinger.mean(),
                    wins,
                    p,
                ]

    tables.print_table(["sets", "measure", *CRITERIA, "Hellinger's wins-losses", "Wilcoxon p"], rows())


def ensembles(groups: dict[str, list[Table]]) -> None:
    bozos = {"n_estimators": 300, "bite_size": 0.01, "max_features": None, "n_jobs": 1}
    estimators = {
        "One tree": HellingerTreeClassifier(),
        "Bagging": bagging(),
        "Rvote, 300 bites of 1%": BitesClassifier(method="rvote", **bozos),
        "Ivote, 300 bites of 1%": BitesClassifier(n_rounds=300, confidence=0.5, **bozos),
        "Default bites": BitesClassifier(n_jobs=1),
    }
    large = [table for sets in groups.values() for table in sets if len(table.y) >= 10_000]
    columns = {"Slammer": [tables.slammer()]} | (
        {f"{len(large)} sets of 10,000 rows or more": large} if large else {}
    )

    def cell(estimator, sets: list[Table]) -> str:
        scores = [list(score(estimator, halves(table)).values()) for table in sets]
        return " / ".join(f"{mean:.3f}" for mean in np.mean(scores, axis=0))

    rows = (
        [name, *(cell(estimator, sets) for sets in columns.values())]
        for name, estimator in estimators.items()
    )
    tables.print_table([" / ".join([*RULES.values(), "AP"]), *columns], rows)


def main() -> None:
    studies = {study.__name__: study for study in (slammer, criteria, ensembles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--set", nargs="+", help="only these of the skewed and balanced sets")
    given = parser.parse_args()
    for name in given.study:
        studies[name](tables.small_sets(given.set))


if __name__ == "__main__":
    main()
