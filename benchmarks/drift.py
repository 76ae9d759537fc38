"""The drift detectors: false alarms and power beside river's, Wu, Lin and Feng's Table I, and LUFlow."""

import argparse
import time
import zipfile
from itertools import product

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from peers import DATA, print_table
from river.drift import ADWIN, KSWIN
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

import tocsin
from tocsin.drift import DriftAdaptiveClassifier, KLDrift, SubspaceDrift
from tocsin.trees import HellingerForestClassifier

WINDOW = 1000
HOUR = 3600
RECALLS = (0.99, 0.995, 0.999)


class Never(BaseEstimator):
    def fit(self, X, y=None):
        return self

    def update(self, X, y=None):
        return False


class OnErrors:
    """River's detectors follow a model's errors: here those of a line fitted to the first window."""

    def __init__(self, detector):
        self.detector, self.line = detector, None

    def update(self, X, y):
        X = np.column_stack([X, np.ones(len(X))])
        self.line = np.linalg.lstsq(X, y)[0] if self.line is None else self.line
        fired = False
        for error in np.abs(X @ self.line - y).tolist():
            self.detector.update(error)
            fired |= self.detector.drift_detected
        return fired


def kdd(path: str) -> tuple[np.ndarray, np.ndarray]:
    rows = tocsin.read(DATA / path)
    lines = (DATA / "kdd99/training_attack_types").read_text().splitlines()
    classes = rows["label"].replace(dict(line.split() for line in lines if line.strip()))
    X = rows.drop("label").with_columns(pl.selectors.numeric().log1p()).to_dummies(pl.selectors.string())
    return X.to_numpy().astype(np.float32), classes.to_numpy().astype(str)


def windows(X: np.ndarray, y: np.ndarray) -> list:
    return [(X[at : at + WINDOW], y[at : at + WINDOW]) for at in range(0, len(X), WINDOW)]


def power() -> None:
    def window(rng: np.random.Generator, change: str = "") -> tuple[np.ndarray, np.ndarray]:
        X = rng.normal(size=(WINDOW, 10))
        X[:, 0] = X[:, 0] * (1.5 if change == "spread" else 1) + 0.5 * (change == "mean")
        turn = np.radians(30 * (change == "boundary"))
        return X, (X[:, 0] * np.cos(turn) + X[:, 1] * np.sin(turn) > 0).astype(int)

    makers = {
        "SubspaceDrift": lambda: SubspaceDrift(random_state=0),
        "The paper's rule": lambda: SubspaceDrift(rule="paper"),
        "KLDrift": lambda: KLDrift(random_state=0),
        "river's ADWIN": lambda: OnErrors(ADWIN()),
        "river's KSWIN": lambda: OnErrors(KSWIN(seed=0)),
    }
    X, y = kdd("nsl-kdd/KDDTrain+.txt.gz")
    rows = []
    for name, make in makers.items():
        is_slow, detector = "KSWIN" in name, make()
        shuffled = windows(X, (y != "normal").astype(int))[: 6 if is_slow else None]
        cells = [f"{np.mean([detector.update(*one) for one in shuffled][1:]):.1%}"]
        for change in ("mean", "spread", "boundary"):
            caught = []
            for rng in map(np.random.default_rng, range(1 if is_slow else 40)):
                detector = make()
                caught.append(any([detector.update(*window(rng, change * (n >= 4))) for n in range(6)][4:]))
            cells.append(f"{sum(caught)} of {len(caught)}")
        rows.append([name, *cells])
    print_table(["Detector", "Shuffled windows that fire", "Mean", "Spread", "Boundary"], rows)


def table_one() -> None:
    X, y = kdd("kdd99/kddcup.data_10_percent.gz")
    forest = ExtraTreesClassifier(30)
    settings = {
        "SVM, no detection": {"detector": Never()},
        "SVM, subspace": {},
        "SVM, KL": {"detector": KLDrift()},
        "Extra trees on all features, `tolerance=0.03`": {
            "estimator": forest,
            "subspace": False,
            "tolerance": 0.03,
        },
    }
    rows = []
    for order, places in (
        ("File", np.arange(len(y))),
        ("Shuffled", np.random.default_rng(0).permutation(len(y))),
    ):
        for name, parameters in settings.items():
            first, *rest = windows(X[places], y[places])
            began, n_right = time.process_time(), 0
            model = DriftAdaptiveClassifier(**parameters, random_state=0).fit(*first)
            for window, labels in rest:
                n_right += (model.predict(window) == labels).sum()
                model.update(window, labels)
            rows.append(
                [
                    order,
                    name,
                    f"{n_right / (len(y) - WINDOW):.2%}",
                    str(model.n_refits_),
                    f"{time.process_time() - began:.0f}",
                ]
            )
    print_table(["Order", "Classifier", "Accuracy", "Refits, of 494", "CPU s"], rows)


def luflow_day(name: str) -> pl.DataFrame:
    with zipfile.ZipFile(DATA / "luflow" / f"{name}.zip") as archive:
        rows = pl.read_csv(
            archive.read(next(one for one in archive.namelist() if one.endswith(".csv"))),
            infer_schema_length=None,
        )
    second = pl.col("time_start").cast(pl.String).str.head(10).cast(pl.Int64)  # the microseconds are unpadded
    rows = rows.filter(pl.col("label") != "outlier").with_columns(second=second).sort("second")
    return rows.drop("src_ip", "dest_ip", "time_start", "time_end").gather_every(4)


def luflow() -> None:
    def parts(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return np.log1p(
            rows.drop("label", "second").cast(pl.Float64, strict=False).fill_null(0).to_numpy().clip(0)
        ), (rows["label"] == "malicious").to_numpy()

    forest = HellingerForestClassifier(n_estimators=20, n_jobs=1)
    july, december = (
        parts(luflow_day("2020.07.08")),
        pl.concat(map(luflow_day, ("2020.12.16", "2020.12.21")), how="vertical_relaxed"),
    )
    hours, rows = december.with_columns(pl.col("second") // HOUR).partition_by("second"), []
    learners = {
        "Forest": forest,
        "LightGBM": LGBMClassifier(verbose=-1, n_jobs=1),
        "Logistic": LogisticRegression(),
    }
    for (learner, estimator), adapts in product(learners.items(), (False, True)):
        name = f"{learner}, {'adapting' if adapts else 'frozen in July'}"
        model, scores = DriftAdaptiveClassifier(estimator, subspace=False, random_state=0).fit(*july), []
        for number, hour in enumerate(hours):
            if adapts and number >= 2:  # the labels of every row in it are an hour old by now
                model.update(*parts(hours[number - 2]))
            scores.append(model.predict_proba(parts(hour)[0])[:, 1])
        score, is_attack = np.concatenate(scores), parts(december)[1]
        least = np.quantile(score[is_attack], [1 - recall for recall in RECALLS])
        rows.append(
            [name, *(f"{np.mean(score[~is_attack] >= one):.2%}" for one in least), str(model.n_refits_)]
        )
    print_table(["False alarms at a recall of", *(f"{recall:.1%}" for recall in RECALLS), "Refits"], rows)


if __name__ == "__main__":
    parts = {"power": power, "table": table_one, "luflow": luflow}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
