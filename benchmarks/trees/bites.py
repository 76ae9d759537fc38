"""Bites against the forest on KDD'99, on one thread: python benchmarks/trees/bites.py [--test-file]."""

import argparse
import time

import numpy as np
import tables
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from tables import Table

from tocsin.trees import BitesClassifier, HellingerForestClassifier

N_SEEDS, N_CHUNKS, N_TRAINING_ROWS = 5, 20, 494_021


def _chunks(train: Table) -> list[Table]:
    return [train.rows(rows) for rows in np.array_split(np.arange(len(train.y)), N_CHUNKS)]


def in_chunks(train: Table, **options) -> BitesClassifier:
    model = BitesClassifier(**options)
    for chunk in _chunks(train):
        model.partial_fit(chunk.X, chunk.y)
    return model


def apart(train: Table, **options) -> BitesClassifier:
    first, *others = (BitesClassifier(**options).fit(chunk.X, chunk.y) for chunk in _chunks(train))
    return first.merge(*others)


FITS = {
    "Forest": lambda train, **options: HellingerForestClassifier(**options).fit(train.X, train.y),
    "Ivote (default)": lambda train, **options: BitesClassifier(**options).fit(train.X, train.y),
    "Rvote": lambda train, **options: BitesClassifier(method="rvote", **options).fit(train.X, train.y),
    f"Ivote, {N_CHUNKS} chunks in file order": in_chunks,
    f"Ivote, those {N_CHUNKS} apart and merged": apart,
}


def row(name: str, train: Table, held: Table) -> list[object]:
    seconds, scores = [], []
    for seed in range(N_SEEDS):
        start = time.process_time()
        model = FITS[name](train, categorical_features=train.categorical, random_state=seed, n_jobs=1)
        seconds.append(time.process_time() - start)
        precision = average_precision_score(held.y, model.predict_proba(held.X)[:, 1])
        scores.append([precision, balanced_accuracy_score(held.y, model.predict(held.X))])
    precision, accuracy = np.mean(scores, axis=0)
    return [name, float(np.median(seconds)), f"{precision:.7f}", f"{accuracy:.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--test-file", action="store_true", help="score on `corrected`, not on a held-out fifth"
    )
    if parser.parse_args().test_file:
        both = tables.connections(tables.KDD_TRAIN, "kdd99/corrected.gz")
        train, held = both.rows(slice(N_TRAINING_ROWS)), both.rows(slice(N_TRAINING_ROWS, None))
    else:
        train, held = tables.large("kdd99")
    header = ["", "fit, CPU s", "AP", "class-averaged accuracy"]
    tables.print_table(header, (row(name, train, held) for name in FITS))


if __name__ == "__main__":
    main()
