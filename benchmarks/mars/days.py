"""One pooled model, plain averaging and shrinkage, trained on early days and scored on later ones.

python benchmarks/mars/days.py darpa-development | darpa-test | luflow-hours | luflow-days
"""

import os
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, brier_score_loss

import tocsin
from tocsin.kinds.connections.kind import Connections
from tocsin.mars.shrunk import fit_shrunk

DATA = Path(os.environ.get("TOCSIN_DATA", Path(__file__).parents[3] / "shared" / "data"))
Day = tuple[np.ndarray, np.ndarray, np.ndarray]  # features, is_attack, and the periods of a lone training day


def darpa_day(name: str) -> Day:
    records = tocsin.read(DATA / "darpa98" / f"{name}.tcpdump.list.gz").sort("ts", maintain_order=True)
    kind = Connections()
    X = kind.context()(kind.prepare(kind.encode(records)))
    return X, (records["label"] != "normal").to_numpy(), np.zeros(len(X), int)


def luflow_day(name: str) -> Day:
    """Read the flows' own measurements. Ports and AS numbers, which give the label away, are left out."""
    with zipfile.ZipFile(DATA / "luflow" / f"{name}.zip") as archive:
        flows = pl.read_csv(archive.read(archive.namelist()[0]), infer_schema_length=None)
    flows = flows.filter(pl.col("label") != "outlier")
    hours = flows["time_start"].cast(pl.String).str.head(10).cast(pl.Int64).to_numpy() // 3600
    X = flows.drop("label", "^time_.*$", "^.*_ip$", "^.*_port$").to_numpy().astype(np.float32)
    return X, (flows["label"] == "malicious").to_numpy(), hours % 24 // 4


STUDIES = {
    "darpa-development": (darpa_day, ["w1_tue", "w1_fri", "w4_tue"], ["w4_wed"]),
    "darpa-test": (darpa_day, ["w1_tue", "w1_fri", "w4_tue", "w4_wed"], ["w5_tue", "w7_mon"]),
    "luflow-days": (luflow_day, ["2020.07.08", "2020.09.09", "2020.12.16"], ["2020.12.21"]),
    "luflow-hours": (luflow_day, ["2020.07.08"], ["2020.09.09", "2020.12.16", "2020.12.21"]),
}


def main(study: str) -> None:
    read, early, late = STUDIES[study]
    days, scored = [read(name) for name in early], [read(name) for name in late]
    X, is_attack = (np.concatenate([day[part] for day in days]) for part in (0, 1))
    periods = np.arange(len(days)).repeat([len(day[0]) for day in days]) if len(days) > 1 else days[0][2]
    print(f"{X.shape[0]} rows, {X.shape[1]} columns, {len(np.unique(periods))} periods\n")
    print("| model | terms | fit, s |", *(f"{name}: AP, Brier |" for name in late))
    print("|" + " --- |" * (3 + len(late)))
    fit_shrunk(X[::100], is_attack[::100], None, periods[::100])  # loads the kernels
    for name, groups, shrinkage in [
        ("pooled", np.zeros_like(periods), "none"),
        ("averaged", periods, "none"),
        ("James-Stein", periods, "james-stein"),
        ("truncated Stein", periods, "truncated"),
    ]:
        started = time.process_time()
        model = fit_shrunk(X, is_attack, None, groups, shrinkage=shrinkage, n_jobs=1)
        cells = [name, model.n_terms, f"{time.process_time() - started:.1f}"]
        for rows, truth, _ in scored:
            scores = model.probabilities(rows)
            cells.append(
                f"{average_precision_score(truth, scores):.3f}, {brier_score_loss(truth, scores):.4f}"
            )
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
