"""The default detector on labelled tables, beside its own members and peers. All run on one thread.

`--development` reads training files only. The rest scores test files: run it on a finished design only.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
from peers import DATA, print_table
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import tocsin
from tocsin.core.defaults import FALSE_ALARM_RATE
from tocsin.core.protocols import Member
from tocsin.members import MEMBERS
from tocsin.members.fusion import Seat
from tocsin.members.mars import MarsMember
from tocsin.members.panel import Panel

NSL_TRAINING, KDD_TRAINING = DATA / "nsl-kdd/KDDTrain+.txt.gz", DATA / "kdd99/kddcup.data_10_percent.gz"
CLASSES = ["normal", "probe", "dos", "u2r", "r2l"]
COSTS = np.array([[0, 1, 2, 2, 2], [1, 0, 2, 2, 2], [2, 1, 0, 2, 2], [3, 2, 2, 0, 2], [4, 2, 2, 2, 0]])
NEW_TYPES = {
    "probe": "mscan saint",
    "dos": "apache2 mailbomb processtable udpstorm",
    "u2r": "httptunnel ps sqlattack xterm",
    "r2l": "named sendmail snmpgetattack snmpguess worm xlock xsnoop",
}
N_PARTS = 4  # the attack types are dealt into so many, and each is left out in turn
FEWEST_ROWS = 10  # for a type's recall to count

FOREST, CONTRAST, IMMUNE = Panel.for_rows
ABLATIONS = {
    "Tocsin": Panel,
    "without the forest": Panel.of(CONTRAST, IMMUNE),
    "without contrast": Panel.of(FOREST, IMMUNE),
    "without immune": Panel.of(FOREST, CONTRAST),
    "with MARS": Panel.of(*Panel.for_rows, Seat("mars", MarsMember, CONTRAST.weights)),
    "forest alone": FOREST.member,
    "contrast alone": CONTRAST.member,
    "immune alone": IMMUNE.member,
}

Judge = Callable[..., np.ndarray]  # from rows to "normal", "novel" or an attack type for each
Figures = dict[str, float]


def train_tocsin(member: type[Member], training: pl.DataFrame, seed: int) -> Judge:
    with patch.dict(MEMBERS, auto=member):
        model = tocsin.train(training, seed=seed, n_jobs=1, progress=False)

    def judge(rows: pl.DataFrame, rate: float = FALSE_ALARM_RATE) -> np.ndarray:
        types = tocsin.scan(rows, model, false_alarm_rate=rate, n_jobs=1, progress=False).scores[
            "attack_type"
        ]
        return types.cast(pl.String).fill_null("normal").replace("unidentified", "novel").to_numpy()

    return judge


def encoder(training: pl.DataFrame) -> Callable[[pl.DataFrame], np.ndarray]:
    """Logarithms of the numbers, and one-hot text."""
    columns = training.drop("label")
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    steps = make_column_transformer(
        (text, columns.select(pl.col(pl.String)).columns), remainder=FunctionTransformer(np.log1p)
    ).fit(columns)
    return lambda rows: np.asarray(steps.transform(rows.drop("label")), np.float32)


def train_random_forest(training: pl.DataFrame, seed: int) -> Judge:
    """With Tocsin's rule for the threshold, on out-of-bag votes."""
    encode, labels = encoder(training), training["label"].to_numpy().astype(str)
    forest = RandomForestClassifier(oob_score=True, random_state=seed).fit(encode(training), labels)
    normal = list(forest.classes_).index("normal")
    least = np.quantile(forest.oob_decision_function_[labels == "normal", normal], FALSE_ALARM_RATE)

    def judge(rows: pl.DataFrame) -> np.ndarray:
        votes = forest.predict_proba(encode(rows))
        votes[:, normal] = np.where(votes[:, normal] < least, 0, 2)
        return forest.classes_[votes.argmax(axis=1)]

    return judge


def train_isolation_forest(training: pl.DataFrame, seed: int) -> Judge:
    normal = training.filter(label="normal")
    encode = encoder(normal)
    forest = IsolationForest(contamination=FALSE_ALARM_RATE, random_state=seed).fit(encode(normal))
    return lambda rows: np.where(forest.predict(encode(rows)) < 0, "novel", "normal")


OURS = {name: partial(train_tocsin, member) for name, member in ABLATIONS.items()}
PEERS = {"scikit-learn's forest": train_random_forest, "IsolationForest": train_isolation_forest}


def read(path: object) -> pl.DataFrame:
    return tocsin.read(path, progress=False).with_columns(pl.col("label").cast(pl.String))


def timed(function: Callable, *arguments: object) -> tuple:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def print_means(runs: dict[str, list[Figures]]) -> None:
    """The first figure comes with its range."""

    def cells(figures: list[Figures]) -> Iterator[str]:
        for index, title in enumerate(figures[0]):
            values = [run[title] for run in figures]
            form = ".4f" if title == "Mean cost" else ".1f" if title.endswith(", s") else ".1%"
            extremes = (
                f" ({min(values):{form}} to {max(values):{form}})" if index == 0 and len(values) > 1 else ""
            )
            yield f"{np.mean(values):{form}}{extremes}"

    titles = ["Detector", *next(iter(runs.values()))[0]]
    print_table(titles, [[name, *cells(figures)] for name, figures in runs.items()])
    print()


def leave_types_out(rows: pl.DataFrame, seed: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Give half of the rows without some types, and the other half with `is_new` marking all of those."""
    rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    types = rows.filter(pl.col("label") != "normal")["label"].unique().sort().shuffle(seed)
    is_first = pl.int_range(pl.len()) % 2 == 0
    for part in range(N_PARTS):
        is_new = pl.col("label").is_in(types[part::N_PARTS].to_list())
        yield rows.filter(is_first & ~is_new), rows.filter(~is_first | is_new).with_columns(is_new=is_new)


def far_out(normal: pl.DataFrame, training: pl.DataFrame) -> pl.DataFrame:
    """Normal rows, each with one number a hundred times the largest that training had."""
    names = normal.select(pl.selectors.numeric()).columns
    return pl.concat(
        [
            normal.slice(20 * index, 20).with_columns(
                pl.lit(100.0 * max(1, training[name].max())).alias(name)
            )
            for index, name in enumerate(names)
        ],
        how="vertical_relaxed",
    )


def development(seeds: range) -> None:
    rows, runs = read(NSL_TRAINING), defaultdict(list)
    for seed in seeds:
        for name, train in OURS.items():
            judged, far, seconds = [], [], []
            for training, held in leave_types_out(rows, seed):
                judge, spent = timed(train, training, seed)
                judged.append(held.select("label", "is_new", said=pl.Series(judge(held), dtype=pl.String)))
                far.append(np.mean(judge(far_out(held.filter(label="normal"), training), 0.001) != "normal"))
                seconds.append(spent)
            said, label = pl.col("said"), pl.col("label")
            types = (
                pl.concat(judged)
                .group_by("label", "is_new")
                .agg(
                    pl.len(),
                    found=(said != "normal").mean(),
                    named=(said == label).mean(),
                    novel=(said == "novel").mean(),
                )
                .filter(pl.col("len") >= FEWEST_ROWS)
            )
            new, known = types.filter("is_new"), types.filter(~pl.col("is_new"), label != "normal")
            runs[name].append(
                {
                    "Left-out types found": new["found"].mean(),
                    "Called `novel`": new["novel"].mean(),
                    "Known types found": known["found"].mean(),
                    "Named rightly": known["named"].mean(),
                    "False alarms": types.filter(label="normal")["found"].item(),
                    "Far values found at 0.1%": np.mean(far),
                    "Training, s": np.mean(seconds),
                }
            )
    print(f"NSL-KDD Train+, leaving attack types out (seeds: {len(seeds)}):\n")
    print_means(runs)


def class_numbers() -> dict[str, int]:
    lines = (DATA / "kdd99/training_attack_types").read_text().splitlines()
    classes = dict(line.split() for line in lines if line.strip()) | {"normal": "normal"}
    classes |= {name: its_class for its_class, names in NEW_TYPES.items() for name in names.split()}
    return {name: CLASSES.index(its_class) for name, its_class in classes.items()}


def class_for_novel(training: pl.DataFrame, classes: dict[str, int]) -> int:
    """The class that costs least for what is called `novel` as types are left out. Each type counts once."""
    most = pl.when(label="normal").then(40_000).otherwise(4000)
    some = training.filter(pl.int_range(pl.len()).shuffle(0).over("label") < most)
    judged = pl.concat(
        held.select("label", "is_new", is_novel=train_tocsin(Panel, part, 0)(held) == "novel")
        for part, held in leave_types_out(some, 0)
    )
    shares = judged.group_by("label", "is_new").agg(pl.mean("is_novel"))
    costs = sum(share * COSTS[classes[label]] for label, _, share in shares.rows())
    return 1 + int(costs[1:].argmin())


def on_tests(
    training: pl.DataFrame, measure: Callable[[Judge], Figures], seeds: range
) -> dict[str, list[Figures]]:
    runs = defaultdict(list)
    for name, train in (OURS | PEERS).items():
        for seed in seeds:
            judge, training_seconds = timed(train, training, seed)
            figures, seconds = timed(measure, judge)
            runs[name].append(figures | {"Training, s": training_seconds, "Scanning, s": seconds})
    return runs


def nsl_kdd(seeds: range) -> None:
    training = read(NSL_TRAINING)
    plus, hard = (read(DATA / f"nsl-kdd/KDDTest{name}.txt.gz") for name in ("+", "-21"))
    is_attack, is_hard_attack = ((rows["label"] != "normal").to_numpy() for rows in (plus, hard))
    is_new = ~plus["label"].is_in(training["label"].unique().to_list()).to_numpy()

    def measure(judge: Judge) -> Figures:
        alerts, hard_alerts = judge(plus) != "normal", judge(hard) != "normal"
        return {
            "Test+ accuracy": np.mean(alerts == is_attack),
            "False alarms": alerts[~is_attack].mean(),
            "Known types": alerts[is_attack & ~is_new].mean(),
            "New types": alerts[is_new].mean(),
            "Test-21 accuracy": np.mean(hard_alerts == is_hard_attack),
            "Its false alarms": hard_alerts[~is_hard_attack].mean(),
        }

    print(f"NSL-KDD (seeds: {len(seeds)}):\n")
    print_means(on_tests(training, measure, seeds))


def kdd_99(seeds: range) -> None:
    training, test, classes = read(KDD_TRAINING), read(DATA / "kdd99/corrected.gz"), class_numbers()
    classes["novel"] = class_for_novel(training, classes)
    actual = test["label"].replace_strict(classes).to_numpy()
    assert np.bincount(actual).tolist() == [60_593, 4166, 229_853, 228, 16_189], "not the contest's classes"
    is_new = ~test["label"].is_in(training["label"].unique().to_list()).to_numpy()

    def measure(judge: Judge) -> Figures:
        said = pl.Series(judge(test), dtype=pl.String).replace_strict(classes).to_numpy()
        return {
            "Mean cost": COSTS[actual, said].mean(),
            "False alarms": np.mean(said[actual == 0] > 0),
            **{
                name: np.mean(said[actual == n] == n)
                for n, name in enumerate(("Probe", "DoS", "U2R", "R2L"), 1)
            },
            "Known types": np.mean(said[(actual > 0) & ~is_new] > 0),
            "New types": np.mean(said[is_new] > 0),
        }

    print(f"KDD'99 `corrected`, where `novel` counts as {CLASSES[classes['novel']]} (seeds: {len(seeds)}):\n")
    print_means(on_tests(training, measure, seeds))


def main(seeds: range, parts: tuple[Callable[[range], None], ...] = (development, nsl_kdd, kdd_99)) -> None:
    for part in parts:
        part(seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    if arguments.development:
        main(range(arguments.seeds), (development,))
    else:
        main(range(arguments.seeds))
