"""DARPA 1998: the test days' session lists, and seven weeks of bare edges."""

from collections import Counter

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from peers import DATA, plain_fields, print_table, spread
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score

import tocsin

WEEK_1, WEEK_4, TEST = (
    [DATA / "darpa98" / f"{day}.tcpdump.list.gz" for day in days]
    for days in (("w1_tue", "w1_fri"), ("w4_tue", "w4_wed"), ("w5_tue", "w7_mon"))
)
TRACELESS = {"eject", "perlmagic", "phf"}


def peer_precision(training: list, labels: bool, seed: int) -> float:
    past, test = tocsin.read(training), tocsin.read(TEST)
    X, X_test = plain_fields(past, past), plain_fields(test, past)
    if labels:
        model = LGBMClassifier(random_state=seed, verbose=-1).fit(X, past["label"] != "normal")
        scores = model.predict_proba(X_test)[:, 1]
    else:
        # Log-scaled and without the source port: the best of four variants on week 4.
        X, X_test = (np.log(np.delete(table, 1, axis=1) + 2) for table in (X, X_test))
        scores = -IsolationForest(random_state=seed).fit(X).score_samples(X_test)
    return average_precision_score(test["label"] != "normal", scores)


def test_days(seeds: range) -> None:
    clean = [tocsin.read(day).filter(label="normal") for day in TEST]
    precision, budgets = [], []
    for name, training, labels, peer in (
        ("Week 1, no labels", WEEK_1, False, "IsolationForest"),
        ("Weeks 1 and 4, labels", WEEK_1 + WEEK_4, True, "LightGBM"),
    ):
        models = [tocsin.train(training, labels=labels, seed=seed) for seed in seeds]
        for budget in (10, 100):
            results = [tocsin.evaluate(TEST, model, budget=budget) for model in models]
            found = [[one.attack_type for one in result.attacks if one.found] for result in results]
            n_seeds = Counter(attack for attacks in found for attack in attacks)
            quiet = [tocsin.evaluate(clean, model, budget=budget) for model in models]
            budgets.append(
                [
                    name,
                    str(budget),
                    spread([len(set(attacks) - TRACELESS) for attacks in found], ".0f"),
                    *(
                        spread([one.false_incidents_per_day for one in runs], ".1f")
                        for runs in (results, quiet)
                    ),
                    ", ".join(f"{attack} {n}" for attack, n in sorted(n_seeds.items())),
                ]
            )
        peers = np.median([peer_precision(training, labels, seed) for seed in seeds])
        precision.append(
            [name, spread([one.average_precision for one in results], ".3f"), f"{peers:.3f} ({peer})"]
        )
    print_table(
        ["Trained on", "Budget", "Found, of 6", "False a day", "Without attack rows", "Seeds that find each"],
        budgets,
    )
    print()
    print_table(["Trained on", "AP", "Peer's AP"], precision)


def edges(seeds: range) -> None:
    records = tocsin.read(
        DATA / "darpa98-edges" / "weeks1-7.csv.xz", normal=["-"], time_format="%m/%d/%Y-%H:%M"
    )
    scores = [tocsin.scan(records, seed=seed).scores["score"] for seed in seeds]
    is_attack, is_small = records["label"] != "normal", ~records["label"].is_in(["neptune", "smurf"])
    is_late = records["ts"] >= pl.select(pl.datetime(1998, 6, 29, time_zone="UTC")).item()
    rows = [
        [
            name,
            *(
                spread([roc_auc_score(is_attack.filter(kept), score.filter(kept)) for score in scores], ".3f")
                for kept in (weeks, weeks & is_small)
            ),
        ]
        for name, weeks in (("1 to 7", is_late | True), ("5 to 7", is_late))
    ]
    print_table(["Weeks", "AUC", "Without neptune and smurf"], rows)
