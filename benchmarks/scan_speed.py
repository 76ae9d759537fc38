"""Whole processes on a simulated office's Zeek log: Tocsin beside ZAT with an IsolationForest."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers import print_table

TOCSIN = [sys.executable, "-m", "tocsin"]
PEER = [sys.executable, Path(__file__).with_name("zat_forest.py")]
SIMULATE = """
import sys
from tocsin.kinds.connections.office import ATTACKS, simulate_office, write_zeek_log
size, days = int(sys.argv[1]), int(sys.argv[2])
write_zeek_log(simulate_office(workstations=size, seed=11), sys.argv[3], labels=False)
today = simulate_office(days=days, first_day=1, workstations=size, attacks=list(ATTACKS), seed=11)
write_zeek_log(today, sys.argv[4], labels=False)
print(f"{len(today):,}")
"""


def measure(command: list, **environment: str) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(folder: Path, workstations: int, days: int, repeats: int) -> list[str]:
    past, today, ours, theirs = (folder / name for name in ("past.log", "today.log", "ours", "theirs"))
    # In a process of its own: a child's peak memory starts from its parent's.
    simulate = [sys.executable, "-c", SIMULATE, str(workstations), str(days), past, today]
    n_rows = subprocess.check_output(simulate, text=True).strip()
    training, _ = measure([*TOCSIN, "train", past, "-o", ours])
    measure([*PEER, "train", past, theirs])
    commands = [*TOCSIN, "scan", today, "-m", ours], [*PEER, "scan", today, theirs]
    runs = [[measure(command) for command in commands] for _ in range(repeats)]
    (seconds, memory), (peer_seconds, peer_memory) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*runs, strict=True)
    )
    return [
        n_rows,
        f"{seconds:.1f} s, {memory:,.0f} MB",
        f"{peer_seconds:.1f} s, {peer_memory:,.0f} MB",
        f"{peer_seconds / seconds:.2f}x",
        f"{training:.0f} s",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--most-days", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        demo, cache = [*TOCSIN, "demo", "--out", name], str(Path(name, "cache"))
        cold, warm = (measure(demo, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
        print(f"tocsin demo: {cold:.0f} s with the first compile, then {warm:.0f} s")
        print(f"tocsin --help: {measure([*TOCSIN, '--help'])[0]:.2f} s\n")
        measure(demo)
        sizes = ((30, 1, arguments.repeats), (950, 1, arguments.repeats), (950, arguments.most_days, 1))
        rows = [compare(Path(name), *size) for size in sizes]
    print_table(["Rows", "`scan -m`", "ZAT and IsolationForest", "Speed", "`train` on one day"], rows)
