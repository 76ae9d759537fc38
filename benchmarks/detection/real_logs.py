"""The Stratosphere Laboratory's Zeek logs with no model, and Westermo's industrial network."""

import polars as pl
from peers import DATA, print_table, spread

import tocsin

LOGS = {
    "IoT-23 34-1": "iot23/*34-1*",
    "IoT-23 8-1": "iot23/*8-1*",
    "IoT-23 20-1": "iot23/*20-1*",
    "IoT-23 4-1, benign": "iot23/*Honeypot*",
    "Open host, day 008": "stratosphere/008*",
    "Open host, day 010": "stratosphere/010*",
}
SOUGHT = ("IoT-23 34-1 DDoS", "IoT-23 34-1 C&C", "IoT-23 8-1 C&C", "IoT-23 20-1 C&C")


def read_log(name: str) -> pl.DataFrame:
    """With the log's name in each attack's label. The open hosts' labels name no attack."""
    is_attack = (pl.col("label") != "normal") & name.startswith("IoT")
    label = pl.when(is_attack).then(f"{name} " + pl.col("label").str.replace("-Torii", ""))
    return tocsin.read(DATA / LOGS[name]).with_columns(label=label)


def ranks(labels: pl.Series, places: pl.Series) -> dict[str, int]:
    """For each attack, the best place of a group whose rows are mostly its own."""
    rows = pl.DataFrame({"label": labels, "place": places}).drop_nulls("place")
    own = rows.filter(2 * pl.len().over("place", "label") > pl.len().over("place")).drop_nulls()
    return dict(own.group_by("label").agg(pl.min("place")).rows())


def places(found: "tocsin.Scan") -> pl.Series:
    order = {incident.id: place for place, incident in enumerate(found, 1)}
    return found.scores["incident"].replace_strict(order, default=None, return_dtype=pl.Int64)


def told(runs: list[dict[str, int]], attack: str) -> str:
    listed = [run[attack] for run in runs if attack in run]
    missed = f", unlisted for {len(runs) - len(listed)}" if len(listed) < len(runs) else ""
    return spread(listed, ".0f") + missed if listed else "unlisted"


def each_alone(seeds: range) -> None:
    logs = {name: read_log(name) for name in LOGS}
    benign = logs["IoT-23 4-1, benign"]
    https = {
        "dst": "198.51.100.7",
        "dst_port": 443,
        "proto": "tcp",
        "service": "ssl",
        "state": "SF",
        "duration": 1.5,
    }
    https |= {
        "src_port": 50_000,
        "src_bytes": 1500,
        "dst_bytes": 6000,
        "src_ip_bytes": 2100,
        "dst_ip_bytes": 6500,
    }
    one = (
        benign.filter(dst_port=123)
        .tail(1)
        .with_columns(pl.lit(value, benign[name].dtype).alias(name) for name, value in https.items())
    )
    logs["4-1 and one HTTPS connection"] = pl.concat([benign, one])
    rows = []
    for name, records in logs.items():
        scans = [tocsin.scan(records, seed=seed) for seed in seeds]
        runs = [ranks(records["label"], places(scan)) for scan in scans]
        rows.append(
            [
                name,
                spread([len(scan) for scan in scans], ".0f"),
                spread([sum(incident.priority == "act" for incident in scan) for scan in scans], ".0f"),
                "; ".join(
                    f"{attack.split()[-1]} {told(runs, attack)}"
                    for attack in SOUGHT
                    if attack.startswith(name)
                ),
            ]
        )
    print_table(["Log", "Incidents", "`act`", "Ranks"], rows)


def overlaid(seeds: range) -> None:
    from_midnight = pl.col("ts") - pl.min("ts") + pl.datetime(2025, 1, 1, time_zone="UTC")
    records = pl.concat(read_log(name).with_columns(ts=from_midnight) for name in LOGS)
    runs = [ranks(records["label"], places(tocsin.scan(records, seed=seed))) for seed in seeds]
    group = ["src", "dst", "proto", "dst_port"]
    unanswered = records.group_by(group, maintain_order=True).agg(
        n=((pl.col("dst_packets") == 0) | (pl.col("state") == "REJ")).sum()
    )
    unanswered = unanswered.select(*group, place=pl.col("n").rank("ordinal", descending=True))
    peer = ranks(
        records["label"], records.join(unanswered, on=group, how="left", maintain_order="left")["place"]
    )
    print_table(
        ["Attack", "Tocsin's rank", "Rank by unanswered rows"],
        [[attack, told(runs, attack), told([peer], attack)] for attack in SOUGHT],
    )


def westermo(seeds: range) -> None:
    columns = {
        "ts": "startDate",
        "src": "sAddress",
        "dst": "rAddress",
        "proto": "protocol",
        "label": "NST_M_Label",
    }
    records = tocsin.read(DATA / "westermo" / "output_left.zip", columns=columns, normal=["GOOD-SSH"])
    is_early = pl.col("ts") < pl.min("ts") + pl.duration(minutes=45)
    past, later = records.filter(is_early), records.filter(~is_early)
    types = sorted(set(later["label"]) - {"normal"})
    cells = [[*(f"{name}: recall" for name in types), "AP", "False incidents"]]
    for training, labels in ((past, False), (past.filter(label="normal"), False), (past, True)):
        results = [tocsin.evaluate(later, tocsin.train(training, labels=labels, seed=seed)) for seed in seeds]
        cells.append(
            [
                *(spread([result.recall_by_type[name] for result in results], ".2f") for name in types),
                spread([result.average_precision for result in results], ".2f"),
                spread([result.false_incidents for result in results], ".0f"),
            ]
        )
    print_table(["", "No labels", "Normal rows only", "Labels"], list(map(list, zip(*cells, strict=True))))
