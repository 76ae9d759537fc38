"""What the immune benchmarks share: their tables, the peers' preparation, and the measures."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder

sys.path.append(str(Path(__file__).parents[1] / "trees"))
from tables import DATA, KDD_TRAIN, Table, connections, folds, print_table, small_sets

__all__ = ["DATA", "KDD_TRAIN", "Table", "connections", "folds", "print_table", "small_sets"]

NSL_TRAIN = "nsl-kdd/KDDTrain+.txt.gz"


def attack_types(name: str) -> np.ndarray:
    return pd.read_csv(DATA / name, header=None, usecols=[41])[41].str.rstrip(".").to_numpy(str)


def train_and_test(training: str, test: str) -> tuple[Table, Table]:
    """Read two KDD-style files with the same codes for their text."""
    both, n_training = connections(training, test), len(attack_types(training))
    return both.rows(slice(n_training)), both.rows(slice(n_training, None))


def prepared(table: Table) -> Pipeline:
    """Give the steps that suit a peer to raw columns: logarithms, the unit range, and one-hot categories."""
    logarithm = FunctionTransformer(lambda X: np.sign(X) * np.log1p(np.abs(X)))
    numbers = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), logarithm, MinMaxScaler()
    )
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    return make_pipeline(ColumnTransformer([("text", categories, table.categorical)], remainder=numbers))


def ranking(y: np.ndarray, normality: np.ndarray, false_alarm_rate: float = 0.05) -> list[float]:
    """Give the AUC, and the share of attacks detected at that share of false alarms."""
    limit = np.quantile(normality[y == 0], false_alarm_rate, method="lower")
    return [roc_auc_score(y, -normality), float(np.mean(normality[y == 1] < limit))]


def rates(y: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    """Give the detection and false-alarm rates, in percent."""
    return 100 * np.array([np.mean(verdicts[y == 1] == -1), np.mean(verdicts[y == 0] == -1)])


def timed(function: Callable, *arguments: object) -> tuple[object, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
