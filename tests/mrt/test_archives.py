"""Real archives, against bgpdump's answers."""

import gzip
import json
import os
import re
from collections import Counter
from functools import cache
from ipaddress import ip_address, ip_network
from pathlib import Path

import mrt_wire as wire
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tocsin
from tocsin.readers import ReadOptions, read_all, read_chunks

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


@pytest.mark.parametrize("name", ["bird", "bird6"])
def test_unmarked_add_path_gives_the_routes_that_marked_add_path_does(name):
    unmarked, marked = (
        set(tocsin.read(DATA / "mrtparse" / f"{name}{end}").filter(pl.col("as_path") != "")["prefix"])
        for end in ("_bgp", "-mrtdump_bgp")
    )
    assert unmarked == marked
    assert len(marked) == 3


def test_the_short_records_of_november_2000_are_counted():
    records, [report] = read_all(DATA / "ris_archive/rrc01.updates.20001104.0124.gz", ANY_KIND)
    assert dict(records["kind"].value_counts().rows()) == {"announce": 378, "withdraw": 141, "state": 322}
    assert (list(report.skipped), report.n_skipped) == (["that name no known peer"], 63)


def test_a_torn_ris_live_line_is_counted():
    records, [report] = read_all(DATA / "rislive/libbgpstream-ris-live.jsonl", ANY_KIND)
    assert records["kind", "prefix"].rows() == [("announce", "45.161.192.0/23"), ("state", None)]
    assert "1 with broken JSON (at line 7)" in report.describe()


def test_ris_live_equals_the_raw_messages_beside_it(tmp_path):
    # Left out: a session with 2-byte AS numbers, and a path whose AS set RIS Live itself dropped.
    lines, text = tmp_path / "lines", (DATA / "rislive/rislive-1k.jsonl").read_text()
    lines.write_text(re.sub(r'(?m)^.*(?:"peer_asn":"20495"|201\.183\.255\.0/24).*\n', "", text))
    raw = [bytes.fromhex(json.loads(line)["data"]["raw"]) for line in lines.read_text().splitlines()]
    (tmp_path / "raw").write_bytes(b"".join(wire.record(16, 4, wire.session() + one) for one in raw))
    from_json, from_raw = (
        Counter(tocsin.read(path)["kind", "prefix", "as_path", "origin_as"].rows())
        for path in (lines, tmp_path / "raw")
    )
    assert from_json == from_raw
    assert from_json.total() > 3000


def test_the_youtube_hijack():
    records = tocsin.read(DATA / "routeviews_2008-02-24/updates.20080224.18*")
    first = records.filter(prefix="208.65.153.0/24", origin_as=17557)["ts"].min()
    assert f"{first:%T}" == "18:47:57"
