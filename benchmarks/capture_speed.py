"""A million packets to records: Tocsin, NFStream and nfpcapd, taking turns. And memory in a flood.

    python benchmarks/capture_speed.py [--runs N] [--only speed|memory] [--without-nfstream]

Needs the extra `bench`, nfdump's `nfpcapd`, and 1 GB of temporary space.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from peers import print_table, spread

import tocsin

N_PACKETS = 1_000_000
N_FLOOD_FLOWS = 10_000_000
N_AT_ONCE = 500  # connections whose packets take turns
FIN, SYN, ACK = 1, 2, 16

READ_ONLY = """
import sys
from tocsin.readers.options import ReadOptions
from tocsin.readers.reading import read_chunks
reports = []
for chunk in read_chunks("-", ReadOptions(), reports):
    pass
print(reports[0].describe(), file=sys.stderr)
"""

FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
HEADERS = np.dtype(
    [
        *((name, "<u4") for name in ("second", "microsecond", "n_captured", "n_sent")),
        *[("macs", "V12"), ("ether_type", ">u2"), ("version", "<u2"), ("length", ">u2"), ("fragment", ">u4")],
        *[("ttl", "u1"), ("proto", "u1"), ("checksum", ">u2"), ("src", ">u4"), ("dst", ">u4")],
        *[("src_port", ">u2"), ("dst_port", ">u2"), ("seq", ">u4"), ("ack", ">u4")],
        *[("offset", "u1"), ("flags", "u1"), ("window", ">u2"), ("rest", ">u4")],
    ]
)

Script = list[tuple[bool, int, int]]  # of one connection: from the client?, flags, bytes of payload


def download(n_rounds: int, n_bytes: int) -> Script:
    opening = [(True, SYN, 0), (False, SYN | ACK, 0), (True, ACK, 0), (True, ACK, 20)]
    rounds = [(False, ACK, n_bytes), (False, ACK, n_bytes), (True, ACK, 0)] * n_rounds
    return [*opening, *rounds, (False, FIN | ACK, 0), (True, FIN | ACK, 0), (False, ACK, 0)]


LOADS = {
    "large packets": download(31, 1460),
    "small packets": download(31, 20),
    "short flows": download(1, 100),
    "one-packet flows": [(True, SYN, 0)],
}


def capture(script: Script, n_packets: int, microseconds_apart: float) -> Iterator[bytes]:
    random = np.random.default_rng(0)
    yield FILE_HEADER
    n_written = 0
    for first in range(0, n_packets // len(script), N_AT_ONCE):
        clients = (
            0x0A000000 + (first + np.arange(N_AT_ONCE)) * 7919 % (1 << 24),
            random.integers(32768, 61000, N_AT_ONCE),
        )
        servers = 0xC6120000 + random.integers(2000, size=N_AT_ONCE), 443
        sent = {True: 1000, False: 5000}
        for from_client, flags, n_bytes in script:
            rows = np.zeros(N_AT_ONCE, [("headers", HEADERS), ("payload", "u1", (n_bytes,))])
            head = rows["headers"]
            times = ((n_written + np.arange(N_AT_ONCE)) * microseconds_apart).astype(np.int64)
            head["second"], head["microsecond"] = 1_700_000_000 + times // 10**6, times % 10**6
            head["n_captured"] = head["n_sent"] = 54 + n_bytes
            head["ether_type"], head["version"], head["length"] = 0x0800, 0x45, 40 + n_bytes
            head["ttl"], head["proto"], head["offset"], head["window"] = 64, 6, 0x50, 65535
            head["src"], head["src_port"] = clients if from_client else servers
            head["dst"], head["dst_port"] = servers if from_client else clients
            head["seq"], head["ack"], head["flags"] = sent[from_client], sent[not from_client], flags
            sent[from_client] += n_bytes + bool(flags & (SYN | FIN))
            n_written += N_AT_ONCE
            yield rows.tobytes()


def by_tocsin(path: Path) -> None:
    records = tocsin.read(path)
    assert records["src_packets"].sum() + records["dst_packets"].sum() == N_PACKETS


def by_nfstream(path: Path) -> None:
    from nfstream import NFStreamer

    flows = NFStreamer(source=str(path), n_dissections=0, statistical_analysis=False)
    assert sum(flow.bidirectional_packets for flow in flows) == N_PACKETS


def by_nfpcapd(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["nfpcapd", "-r", path, "-w", folder], check=True, capture_output=True)
        assert any(Path(folder).glob("nfcapd.2*"))


def timed(tool: Callable[[Path], None], path: Path) -> tuple[float, float]:
    """Seconds by the clock, and on all processors, those of child processes included."""
    wall, used = time.perf_counter(), sum(os.times()[:4])
    tool(path)
    return time.perf_counter() - wall, sum(os.times()[:4]) - used


def measure_speed(tools: dict[str, Callable[[Path], None]], n_runs: int) -> None:
    rows = []
    for load, script in LOADS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "load.pcap")
            with path.open("wb") as file:
                file.writelines(capture(script, N_PACKETS, 100))
            by_tocsin(path)
            runs = np.array([[timed(tool, path) for tool in tools.values()] for _ in range(n_runs)])
            title = f"{load} ({N_PACKETS // len(script):,} connections, {path.stat().st_size / 1e6:,.0f} MB)"
        for clock, seconds in zip(("wall", "CPU"), runs.transpose(2, 1, 0), strict=True):
            cells = [f"{np.median(peer):.2f} ({np.median(peer / seconds[0]):.1f}x)" for peer in seconds[1:]]
            rows.append([title if clock == "wall" else "", clock, spread(seconds[0], ".2f"), *cells])
    print_table(["A million packets", "Seconds", *tools], rows)


def peak_mib(arguments: list[str], microseconds_apart: float) -> float:
    """Of a Python process that is fed the flood through a pipe."""
    with subprocess.Popen(
        [sys.executable, *arguments], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdin.writelines(capture(LOADS["one-packet flows"], N_FLOOD_FLOWS, microseconds_apart))
        process.stdin.close()
        notes = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and f"read {N_FLOOD_FLOWS:,} rows" in notes, notes
    return usage.ru_maxrss / 1024


def measure_memory() -> None:
    rows = []
    for load, microseconds_apart in (("over 1,000 s", 100), ("within 1 s: none times out", 0.1)):
        with tempfile.TemporaryDirectory() as folder:
            convert = ["-m", "tocsin", "convert", "-", "-o", f"{folder}/flood.parquet"]
            peaks = [peak_mib(arguments, microseconds_apart) for arguments in (["-c", READ_ONLY], convert)]
        rows.append([load, *(f"{peak:,.0f}" for peak in peaks)])
    print_table(["Ten million one-packet flows", "Reading, peak MiB", "`convert`, peak MiB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=("speed", "memory"))
    parser.add_argument("--without-nfstream", action="store_true", help="it takes most of the time")
    arguments = parser.parse_args()
    if arguments.only != "speed":  # first, since a child's peak starts at its parent's size
        measure_memory()
    if arguments.only != "memory":
        peers = {"nfpcapd": by_nfpcapd} | ({} if arguments.without_nfstream else {"NFStream": by_nfstream})
        measure_speed({"Tocsin": by_tocsin, **peers}, arguments.runs)
