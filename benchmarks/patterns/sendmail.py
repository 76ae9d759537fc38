"""What sets the sendmail intrusions apart from normal runs (University of New Mexico traces)."""

import gzip
import os
from pathlib import Path

import polars as pl

from tocsin.patterns import count_pattern, mine

FOLDER = Path(os.environ.get("TOCSIN_DATA", "../shared/data")) / "syscalls" / "sendmail"
KEY = ["file", "process"]


def load(paths):
    names = dict(enumerate((FOLDER / "calls.txt.sun").read_text().splitlines(), start=1))
    rows = [
        (path.name, *map(int, line.split()))
        for path in sorted(paths)
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    calls = pl.DataFrame(rows, [*KEY, "event"], orient="row")
    return calls.with_columns(pl.col("event").replace_strict(names))


def main():
    normal, intrusions = load(FOLDER.glob("normal/*.gz")), load(FOLDER.glob("intrusion/*.gz"))
    for finding in mine(intrusions, key=KEY, against=normal, top=10):
        n_normal = count_pattern(finding.pattern, normal, key=KEY).count
        n_files = sum(
            count_pattern(finding.pattern, trace, key=KEY).count > 0
            for trace in intrusions.partition_by("file")
        )
        print(f"| `{finding.pattern}` | {finding.count} | {n_files} | {n_normal} |")

    print("\nEach file against the other normal files: findings, and the best one's score and normal count")
    for name, trace in sorted(pl.concat([intrusions, normal]).partition_by("file", as_dict=True).items()):
        others = normal.filter(pl.col("file") != name[0])
        found = mine(trace, key=KEY, against=others)
        best = [
            f"{finding.score:.0f}, {count_pattern(finding.pattern, others, key=KEY).count}: {finding.pattern}"
            for finding in found.findings[:1]
        ]
        print(name[0], len(found), *best, f"(limit: {found.limit})")


if __name__ == "__main__":
    main()
