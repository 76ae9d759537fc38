"""The tables that the tree benchmarks run on, and the way they print results."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("TOCSIN_DATA", Path(__file__).parents[3] / "shared" / "data"))


class Table(NamedTuple):
    X: np.ndarray  # float32 (n_rows, n_features); text is coded in alphabetical order, NaN is missing
    y: np.ndarray  # 0 or 1
    categorical: list[int]


def _coded(frame: pd.DataFrame, y: pd.Series) -> Table:
    categorical = [index for index, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    for name in frame.columns[categorical]:
        frame[name] = frame[name].astype("category").cat.codes.replace(-1, np.nan)
    return Table(np.ascontiguousarray(frame.to_numpy(np.float32)), y.to_numpy(np.int64), categorical)


def small_names(group: str) -> list[str]:
    """Name the sets in the group "skewed" or "balanced"."""
    return sorted(path.name.removesuffix(".csv.gz") for path in (DATA / "skew" / group).glob("*.csv.gz"))


def small(group: str, name: str) -> Table:
    frame = pd.read_csv(DATA / "skew" / group / f"{name}.csv.gz")
    return _coded(frame, frame.pop("label"))


def slammer() -> Table:
    frame = pd.read_csv(DATA / "bgp" / "sfu" / "Slammer.csv.gz", header=None)
    return _coded(frame.iloc[:, 4:41].copy(), frame[41] > 0)  # the first four columns are the clock


def _connections(path: Path) -> Table:
    frame = pd.read_csv(path, header=None)
    return _coded(frame.iloc[:, :41].copy(), ~frame[41].str.startswith("normal"))


def _dense() -> Table:
    """Make 28 continuous columns, of which 12 bear on a noisy class that holds a tenth of the rows."""
    random = np.random.default_rng(0)
    X = random.standard_normal((1_250_000, 28), np.float32)
    signal = X[:, :6] @ np.linspace(1, 0.3, 6) + X[:, 6] * X[:, 7] + np.abs(X[:, 8]) + np.sin(2 * X[:, 9])
    signal += (X[:, 10] > 0) * X[:, 11] + random.logistic(scale=0.5, size=len(X))
    return Table(X, (signal > np.quantile(signal, 0.9)).astype(np.int64), [])


LARGE = {
    "nsl-kdd": lambda: _connections(DATA / "nsl-kdd" / "KDDTrain+.txt.gz"),
    "kdd99": lambda: _connections(DATA / "kdd99" / "kddcup.data_10_percent.gz"),
    "dense": _dense,
}


def large(name: str) -> tuple[Table, Table]:
    """Give a random four fifths of a large table for training, and the rest for scoring."""
    X, y, categorical = LARGE[name]()
    is_held = np.random.default_rng(0).permutation(len(y)) < len(y) // 5
    return Table(X[~is_held], y[~is_held], categorical), Table(X[is_held], y[is_held], categorical)


def print_table(header: list[str], rows: Iterable[list[object]]) -> None:
    """Print Markdown, a row as soon as it is known."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
