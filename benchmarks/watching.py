"""`tocsin watch` as a process: a steady load, and kills at random moments."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import psutil

import tocsin
from tocsin.kinds.connections.office import ATTACKS, simulate_office, write_zeek_log


def as_lines(rows: pl.DataFrame, folder: Path) -> tuple[bytes, list[bytes]]:
    write_zeek_log(rows, folder / "scratch", labels=False)
    lines = (folder / "scratch").read_bytes().splitlines(keepends=True)
    header = [line for line in lines if line.startswith(b"#") and not line.startswith(b"#close")]
    return b"".join(header), [line for line in lines if not line.startswith(b"#")]


def start(folder: Path, *more: object, **pipes: object) -> subprocess.Popen:
    command = [
        "watch",
        folder / "logs",
        "-m",
        folder / "model",
        "--state",
        folder / "state",
        "--format",
        "jsonl",
    ]
    return subprocess.Popen([sys.executable, "-m", "tocsin", *command, "--no-retrain", *more], **pipes)


def n_scored(folder: Path) -> int:
    if not (folder / "state" / "state.zip").exists():
        return 0
    with zipfile.ZipFile(folder / "state" / "state.zip") as archive:
        return json.loads(archive.read("state.json"))["n_scored"]


def finish(folder: Path, watch: subprocess.Popen, n_rows: int) -> None:
    deadline = time.time() + 60
    while n_scored(folder) < n_rows and time.time() < deadline:
        time.sleep(0.2)
    watch.terminate()
    watch.wait()
    print(f"{n_scored(folder):,} of {n_rows:,} rows scored")


def load(folder: Path, seconds: int, rate: int) -> None:
    """A large office's day, again and again. Every ten seconds a new host scans a server, in one write."""
    office = {"workstations": 500}
    tocsin.train(simulate_office(days=2, **office), folder / "model", labels=False)
    header, lines = as_lines(simulate_office(first_day=2, **office), folder)
    day = pl.Series(lines).cast(pl.String).str.splitn(".", 2).struct.unnest()
    day = day.select(
        second=pl.col("field_0").cast(pl.Int64), rest=pl.col("field_1").str.strip_chars_end("\n")
    )
    probe = next(line for line in lines if b"\tREJ\t" in line).decode().split("\t")
    watch, written, delays, memory = start(folder, stdout=subprocess.PIPE), {}, [], []

    def listen() -> None:
        for report in map(json.loads, watch.stdout):
            if (sent := written.pop(report["sources"][0], None)) is not None:
                delays.append(time.time() - sent)

    threading.Thread(target=listen, daemon=True).start()
    time.sleep(5)
    began, n_rows, n_sent = time.time(), 0, 0
    for tick in range(seconds * 5):
        if tick % 50 == 0:
            for old in sorted((folder / "logs").iterdir())[:-3]:
                old.unlink()
            (path := folder / "logs" / f"conn.{tick:05}.log").write_bytes(header)
            memory.append(psutil.Process(watch.pid).memory_info().rss >> 20)
        n_days, first = divmod(n_sent, len(day))
        part = day.slice(first, rate // 5).with_columns(pl.col("second") + 86_400 * n_days)
        text = part.select(pl.format("{}.{}\n", "second", "rest").str.join("")).item()
        if tick % 50 == 25:
            source, now = f"10.9.{tick // 50}.1", f"{part['second'][-1]}.999999"
            text += "".join(
                "\t".join([now, "C", source, "4000", "10.0.0.11", str(port), *probe[6:]])
                for port in range(1, 201)
            )
            written[source], n_rows = time.time(), n_rows + 200
        with path.open("a") as log:
            log.write(text)
        n_rows, n_sent = n_rows + len(part), n_sent + len(part)
        time.sleep(max(0, began + n_sent / rate - time.time()))
    took = time.time() - began
    finish(folder, watch, n_rows)
    print(f"{n_rows / took:,.0f} rows a second for {took:.0f} s; MB every ten seconds: {memory}")
    print(f"Seconds until a scan's report: {[round(delay, 1) for delay in delays]}; missed: {len(written)}")


def kills(folder: Path, n_kills: int) -> None:
    """A day is written in pieces, with rotations, while the watch is killed and started again."""
    tocsin.train(simulate_office(days=2), folder / "model", labels=False)
    day = simulate_office(first_day=2, attacks=ATTACKS)
    header, lines = as_lines(day, folder)
    expected, reports, chance = tocsin.scan(folder / "scratch", folder / "model"), [], random.Random(0)

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body, is_up = self.rfile.read(int(self.headers["Content-Length"])), chance.random() < 0.8
            reports.extend([json.loads(body)] * is_up)
            self.send_response(200 if is_up else 503)
            self.end_headers()

        def log_message(self, *message: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    hook, text, current = (
        ("--webhook", f"http://127.0.0.1:{server.server_port}"),
        b"".join(lines),
        folder / "logs" / "conn.log",
    )
    current.write_bytes(header)
    size = len(text) // n_kills + 1
    for number in range(n_kills):
        watch, piece = (
            start(folder, *hook, stdout=subprocess.DEVNULL),
            text[number * size : (number + 1) * size],
        )
        with current.open("ab") as log:
            if number % 4 == 3:  # rotate after the next whole line
                end = piece.index(b"\n") + 1
                log.write(piece[:end])
                os.rename(current, current.with_name(f"conn.{number:02}.log"))  # noqa: PTH104
                current.write_bytes(header + piece[end:])
            else:
                log.write(piece)  # its last line is torn
        time.sleep(chance.uniform(0.5, 4))
        watch.kill()
        watch.wait()
    finish(folder, start(folder, *hook, stdout=subprocess.DEVNULL), len(day))
    standing = {
        name for name, one in {report["id"]: report for report in reports}.items() if not one["withdrawn"]
    }
    ids = {incident.id for incident in expected}
    print(f"Delivered {len(ids & standing)} of a scan's {len(ids)} ids; others: {len(standing - ids)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["load", "kills"])
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        Path(name, "logs").mkdir()
        load(Path(name), options.seconds, 100_000) if options.trial == "load" else kills(Path(name), 20)
