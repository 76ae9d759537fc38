"""Detection on the public test files, beside peers. Run it on a finished design only: never tune on these."""

import argparse
import statistics

import numpy as np
from lightgbm import LGBMClassifier
from peers import DATA, plain_fields, print_table
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score

import tocsin
from tocsin.detect.evaluation import evaluate_scan

WEEK_1, WEEK_4, TEST = (
    [DATA / "darpa98" / f"{day}.tcpdump.list.gz" for day in days]
    for days in (("w1_tue", "w1_fri"), ("w4_tue", "w4_wed"), ("w5_tue", "w7_mon"))
)


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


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


def darpa(seeds: range) -> None:
    rows = []
    for name, training, labels, peer in (
        ("week 1, no labels", WEEK_1, False, "IsolationForest"),
        ("weeks 1 and 4, labels", WEEK_1 + WEEK_4, True, "LightGBM"),
    ):
        results = [tocsin.evaluate(TEST, tocsin.train(training, labels=labels, seed=seed)) for seed in seeds]
        attacks = zip(*(result.attacks for result in results), strict=True)
        found = [f"{runs[0].attack_type} {sum(run.found for run in runs)}" for runs in attacks]
        rows.append(
            [
                name,
                spread([result.average_precision for result in results], ".3f"),
                f"{statistics.median(peer_precision(training, labels, seed) for seed in seeds):.3f} ({peer})",
                spread([result.false_incidents_per_day for result in results], ".1f"),
                ", ".join(sorted(found)),
            ]
        )
    print_table(
        ["Trained on", "AP", "Peer's AP", "False incidents a day", f"Found, of {len(seeds)} seeds"], rows
    )


def no_baseline(seeds: range) -> None:
    rows = []
    for path in sorted([*DATA.glob("iot23/*.gz"), *DATA.glob("stratosphere/*.gz")]):
        scans = [tocsin.scan(path, seed=seed) for seed in seeds]
        tops = [
            {
                (*incident.sources[:1], incident.attack_type, *incident.targets[:1])
                for incident in scan.incidents[:5]
            }
            for scan in scans
        ]
        ranks = []
        if "Malware" in path.name:  # the other logs' labels name no attack
            labelled = scans[0].judged_rows("label").collect().filter("alert").drop_nulls("label")
            order = [incident.id for incident in scans[0]]
            for attack in evaluate_scan(scans[0], ()).attacks:
                holders = labelled.filter(label=attack.attack_type)["incident"]
                ranks.append(
                    f"{attack.attack_type} {order.index(holders.mode()[0]) + 1 if attack.found else 'missed'}"
                )
        rows.append(
            [
                path.name.partition("conn")[0].strip("."),
                str(len(scans[0])),
                str(max(sum(incident.priority == "act" for incident in scan) for scan in scans)),
                ", ".join(ranks),
                f"{', '.join(str(len(tops[0] & top)) for top in tops[1:])} of {len(tops[0])}",
            ]
        )
    print_table(["Log", "Incidents", "Most `act`", "Ranks", "Top five kept by other seeds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    darpa(seeds)
    print()
    no_baseline(seeds)
