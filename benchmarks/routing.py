"""Fonseca et al.'s five routing events: learn four, and scan the fifth with its peers together."""

import argparse
import logging
import warnings

import numpy as np
from lightgbm import LGBMClassifier
from peers import DATA, print_table
from sklearn.metrics import average_precision_score

import tocsin

EVENTS = ("as-3561", "as9121", "aws-leak", "code-red", "slammer")
BUDGET = 0.5
READING = {"ignore": ["timestamp2"]}


def files(events: object) -> list:
    return [path for event in events for path in sorted(DATA.glob(f"bgp/ufam/{event}*.gz"))]


def peer_precision(past: list, later: list, seed: int) -> float:
    """LightGBM on the raw counts."""
    known, unseen = (tocsin.read(paths, **READING) for paths in (past, later))
    model = LGBMClassifier(random_state=seed, verbose=-1)
    model.fit(known.drop("ts", "label").to_numpy(), known["label"] != "normal")
    scores = model.predict_proba(unseen.drop("ts", "label").to_numpy())[:, 1]
    return average_precision_score(unseen["label"] != "normal", scores)


def measure(event: str, labels: bool, seed: int) -> list[float]:
    """AP, minutes until the first peer is flagged, and false incidents a day."""
    model = tocsin.train(
        files(other for other in EVENTS if other != event), labels=labels, seed=seed, **READING
    )
    result = tocsin.evaluate(files([event]), model, budget=BUDGET, **READING)
    delays = [attack.delay_seconds / 60 for attack in result.attacks if attack.found]
    return [result.average_precision, min(delays, default=np.inf), result.false_incidents_per_day]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    logging.getLogger("tocsin").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", UserWarning)
    figures = np.array(
        [
            [
                *measure(event, True, seed),
                *measure(event, False, seed),
                peer_precision(files(other for other in EVENTS if other != event), files([event]), seed),
            ]
            for event in EVENTS
        ]
    )
    forms = (".2f", ".0f", ".1f", ".2f", ".0f", ".1f", ".2f")
    print_table(
        [
            "Event",
            "AP",
            "Delay, min",
            "False a day",
            "No labels: AP",
            "Delay, min",
            "False a day",
            "LightGBM's AP",
        ],
        [
            [name, *(format(*pair).replace("inf", "missed") for pair in zip(row, forms, strict=True))]
            for name, row in zip([*EVENTS, "Mean"], [*figures, figures.mean(axis=0)], strict=True)
        ],
    )
