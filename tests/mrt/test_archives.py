"""Real archives, against bgpdump's answers."""

import gzip
import os
from functools import cache
from ipaddress import ip_address, ip_network
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tocsin
from tocsin.readers import ReadOptions, read_chunks

DATA = Path(os.environ.get("TOCSIN_DATA", "../shared/data"), "mrt")
ANY_KIND = ReadOptions(kind=None)
KINDS = ("announce", "withdraw", "state")

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the public MRT files")


@cache
def respelt(text):
    """bgpdump shortens a lone zero group of IPv6, which RFC 5952 rules out."""
    return str((ip_network if "/" in text else ip_address)(text)) if ":" in text else text


def printed_rows(text):
    kinds = {"A": "announce", "W": "withdraw", "B": "table", "STATE": "state"}
    for line in text.splitlines():
        source, time, kind, peer, peer_as, prefix, *rest = line.split("|")
        seconds, _, fraction = time.partition(".")
        path = rest[source.endswith("_AP")] if kind in "AB" else None
        ts = int(seconds) * 10**6 + int(fraction or 0)
        prefix = None if kind == "STATE" else respelt(prefix)
        yield ts, respelt(peer), int(peer_as), kinds[kind], prefix, path


@pytest.mark.parametrize("archive", sorted(DATA.glob("bgpdump/*.gz")), ids=lambda path: path.name)
def test_every_row_equals_bgpdumps(archive):
    answer = archive.parent / "expected" / f"{archive.name}.bgp.gz"
    records = tocsin.read(archive)
    rows = records.with_columns(pl.col("ts").dt.epoch("us")).drop("origin_as").rows()
    assert rows == list(printed_rows(gzip.decompress(answer.read_bytes()).decode()))
    assert_frame_equal(tocsin.read(answer), records)


@pytest.mark.parametrize("folder", ["ris_2022-02-06", "routeviews_2008-02-24"])
def test_counts_equal_bgpdumps(folder):
    expected = pl.read_csv(DATA / folder / "expected_counts.csv").sort("file")
    reports = []
    counts = pl.concat(
        chunk.group_by("file").agg((pl.col("kind") == kind).sum().alias(kind) for kind in KINDS)
        for chunk in read_chunks(DATA / folder, ANY_KIND, reports)
    )
    found = counts.group_by("file").sum().sort("file").drop("file")
    assert found.rows() == expected.select("announced", "withdrawn", "state_changes").rows()
    n_records = [report.notes[0].split()[0] for report in reports if not report.passed_over]
    assert n_records == [f"{count:,}" for count in expected["mrt_records"]]
