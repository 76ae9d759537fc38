"""The tables that the tree benchmarks run on, and the way they print results."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

DATA = Path(os.environ.get("TOCSIN_DATA", Path(__file__).parents[3] / "shared" / "data"))
KDD_TRAIN = "kdd99/kddcup.data_10_percent.gz"


class Table(NamedTuple):
    X: np.ndarray  # float32 (n_rows, n_features); text is coded in alphabetical order, NaN is missing
    y: np.ndarray  # 0 or 1
    categorical: list[int]

    def rows(self, chosen: np.ndarray | slice) -> "Table":
        return Table(self.X[chosen], self.y[chosen], self.categorical)


def _coded(frame: pd.DataFrame, y: pd.Series) -> Table:
    categorical = [index for index, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    for name in frame.columns[categorical]:
        frame[name] = frame[name].astype("category").cat.codes.replace(-1, np.nan)
    return Table(np.ascontiguousarray(frame.to_numpy(np.float32)), y.to_numpy(np.int64), categorical)


def small_sets(names: list[str] | None = None) -> dict[str, list[Table]]:
    """Give the "skewed" and the "balanced" sets, or only those named."""
    groups: dict[str, list[Table]] = {}
    for path in sorted((DATA / "skew").glob("*/*.csv.gz"), reverse=True):
        if not names or path.name.removesuffix(".csv.gz") in names:
            frame = pd.read_csv(path)
            groups.setdefault(path.parent.name, []).append(_coded(frame, frame.pop("label")))
    if not groups:
        raise SystemExit(f"no such sets under {DATA / 'skew'}: check the names and TOCSIN_DATA")
    return groups


def slammer() -> Table:
    frame = pd.read_csv(DATA / "bgp" / "sfu" / "Slammer.csv.gz", header=None)
    return _coded(frame.iloc[:, 4:41].copy(), frame[41] > 0)  # the first four columns are the clock


def connections(*names: str, shuffled: bool = False) -> Table:
    """Read KDD-style files as one table, attack against normal."""
    frame = pd.concat([pd.read_csv(DATA / name, header=None) for name in names])
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame
    return _coded(frame.iloc[:, :41].copy(), ~frame[41].str.startswith("normal"))


def _dense() -> Table:
    """Make 28 continuous columns, of which 12 bear on a noisy class that holds a tenth of the rows."""
    random = np.random.default_rng(0)
    X = random.standard_normal((1_250_000, 28), np.float32)
    signal = X[:, :6] @ np.linspace(1, 0.3, 6) + X[:, 6] * X[:, 7] + np.abs(X[:, 8]) + np.sin(2 * X[:, 9])
    signal += (X[:, 10] > 0) * X[:, 11] + random.logistic(scale=0.5, size=len(X))
    return Table(X, (signal > np.quantile(signal, 0.9)).astype(np.int64), [])


LARGE = {
    "nsl-kdd": lambda: connections("nsl-kdd/KDDTrain+.txt.gz"),
    "kdd99": lambda: connections(KDD_TRAIN),
    "kdd99-shuffled": lambda: connections(KDD_TRAIN, shuffled=True),
    "dense": _dense,
}


def large(name: str) -> tuple[Table, Table]:
    """Give a random four fifths of a large table for training, and the rest for scoring."""
    table = LARGE[name]()
    is_held = np.random.default_rng(0).permutation(len(table.y)) < len(table.y) // 5
    return table.rows(~is_held), table.rows(is_held)


def folds(y: np.ndarray, n_repeats: int = 5) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give the training and scoring rows of repeated stratified halves: 5x2 folds by default."""
    return RepeatedStratifiedKFold(n_splits=2, n_repeats=n_repeats, random_state=0).split(y, y)


def print_table(header: list[str], rows: Iterable[list[object]]) -> None:
    """Print Markdown, a row as soon as it is known."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
