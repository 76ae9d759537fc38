"""ADFA-LD, trained on normal traces only, beside Forrest's two scores. Its test traces are not for tuning."""

import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from peers import DATA, print_table
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.neighbors import NearestNeighbors

import tocsin

LENGTH = 6


def windows(path: Path) -> np.ndarray:
    return sliding_window_view(np.array(path.read_text().split(), np.int16), LENGTH)


def forrest_scores(training: list[Path], test: list[Path]) -> dict[str, list[float]]:
    known = np.unique(np.concatenate(list(map(windows, training))), axis=0)
    traces = list(map(windows, test))
    distinct, place = np.unique(np.concatenate(traces), axis=0, return_inverse=True)
    nearest = NearestNeighbors(n_neighbors=1, metric="hamming", algorithm="brute", n_jobs=-1).fit(known)
    distances = np.split(
        nearest.kneighbors(distinct)[0][place.ravel(), 0], np.cumsum(list(map(len, traces)))[:-1]
    )
    return {
        "Table of known 6-grams: share unseen": [(each > 0).mean() for each in distances],
        "Hamming distance to the nearest: mean": [each.mean() for each in distances],
        "Hamming distance to the nearest: largest": [each.max() for each in distances],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(DATA / "syscalls/ADFA-LD.zip").extractall(folder)
        training, normal, attacks = (
            sorted(Path(folder, "ADFA-LD", f"{part}_Data_Master").rglob("*.txt"))
            for part in ("Training", "Validation", "Attack")
        )
        test, truth = normal + attacks, np.repeat([0, 1], [len(normal), len(attacks)])
        start = time.perf_counter()
        found = tocsin.scan(test, tocsin.train(training))
        by_file = dict(found.scores.group_by("file").max().select("file", "score").rows())
        print(f"Training and scanning took {time.perf_counter() - start:.0f} s.")
        alerts = np.isin(list(map(str, test)), [incident.file for incident in found])
        detected, false = (alerts[truth == side].mean() for side in (1, 0))
        print(f"At the default 1%: {detected:.1%} detected, {false:.1%} false alarms\n")
        scores = {"Tocsin": [by_file[str(path)] for path in test], **forrest_scores(training, test)}
    rows = []
    for name, score in scores.items():
        false, true, _ = roc_curve(truth, score)
        rows.append(
            [
                name,
                f"{roc_auc_score(truth, score):.3f}",
                *(f"{np.interp(rate, false, true):.0%}" for rate in (0.05, 0.2)),
            ]
        )
    print_table(["Score", "AUC", "Detected at 5% false alarms", "At 20%"], rows)
