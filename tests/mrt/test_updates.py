"""Routing updates from files that the tests build."""

import bz2
import gzip
import json
from ipaddress import ip_network
from random import Random

import mrt_wire as wire
import polars as pl
import pytest
from mrt_wire import CONFED_SEQUENCE, CONFED_SET, PATH, SEQUENCE, SET, announcement, message, nlri, update
from polars.testing import assert_frame_equal
from wire import pcap

import tocsin
from tocsin.core.errors import InputError
from tocsin.core.schema import CONNECTION_KIND, ROUTING_KIND, SEQUENCE_KIND, TABLE_KIND, UPDATES
from tocsin.readers import FileReport, ReadOptions, ahead, read_all
from tocsin.readers.mrt.reader import MrtReader

GOOD = announcement("10.0.0.0/8")


@pytest.fixture
def read(tmp_path):
    def read_bytes(data, kind=None):
        (tmp_path / "input").write_bytes(data)
        records, [report] = read_all(tmp_path / "input", ReadOptions(kind=kind))
        assert report.kind == ROUTING_KIND
        return records.drop("file", "row"), report

    return read_bytes


def skipped(report):
    return {reason: tally.count for reason, tally in report.skipped.items()}


def test_each_kind_of_record(read):
    records, report = read(wire.ARCHIVE)
    assert records.schema == UPDATES
    assert records["peer", "kind", "prefix", "as_path"].rows() == [
        row for _, rows in wire.SAMPLES for row in rows
    ]
    assert set(records["peer_as"]) == {wire.PEER_AS}
    assert (records["ts"].dt.epoch("us") - wire.TIME * 10**6).to_list()[:4] == [0, 0, 5, 0]
    assert not report.has_losses


@pytest.mark.parametrize("size", [1, 7, 200])
def test_the_size_of_pieces_changes_nothing(read, size):
    reader = MrtReader(FileReport("pieces"))
    pieces = [reader.feed(wire.ARCHIVE[at : at + size]) for at in range(0, len(wire.ARCHIVE), size)]
    assert_frame_equal(pl.concat(pieces), read(wire.ARCHIVE)[0])


def test_prefixes_are_spelt_as_python_spells_them(read):
    random = Random(0)
    packed, expected = {4: b"", 16: b""}, []
    for size in [4] * 3000 + [16] * 1000:
        address, n_bits = random.randbytes(size), random.randint(1, 8 * size)
        packed[size] += bytes([n_bits]) + address[: (n_bits + 7) // 8]  # with stray bits past the length
        expected.append(str(ip_network((address, n_bits), strict=False)))
    records, _ = read(message(update(b"", PATH + wire.reach(packed[16]), packed[4])) * 2)
    assert records["prefix"].to_list() == expected * 2


@pytest.mark.parametrize(
    ("old", "new", "text", "origin"),
    [
        ([(SEQUENCE, 1, 2), (SET, 3, 4)], [], "1 2 {3,4}", None),
        ([(SEQUENCE, 1), (SET, 3)], [], "1 {3}", 3),
        ([(CONFED_SEQUENCE, 1, 2), (CONFED_SET, 3, 4)], [], "(1 2) [3,4]", None),
        ([(SEQUENCE, 1, 23456, 3)], [(SEQUENCE, 70000, 3)], "1 70000 3", 3),
        ([(SEQUENCE, 1), (SET, 23456, 3)], [(SET, 70000, 3)], "1 {70000,3}", None),
        ([(SEQUENCE, 23456)], [(SEQUENCE, 70000, 3)], "23456", 23456),
        ([(CONFED_SEQUENCE, 9), (SEQUENCE, 23456)], [(CONFED_SET, 8), (SEQUENCE, 70000)], "(9) 70000", 70000),
    ],
)
def test_paths(read, old, new, text, origin):
    plain = wire.path(*old, as_size=2)
    merged = plain + (wire.path(*new, code=17) if new else b"")
    records, _ = read(b"".join(message(update(b"", one, b"\0"), 1) for one in (plain, merged)))
    assert records["as_path", "origin_as"].row(1) == (text, origin)


def test_an_old_routers_aggregation_voids_as4_path(read):
    paths = wire.path((SEQUENCE, 1, 2), as_size=2) + wire.path((SEQUENCE, 70000), code=17)
    aggregators = wire.attribute(7, b"\0\2" + bytes(4)) + wire.attribute(18, bytes(8))
    assert read(message(update(b"", paths + aggregators, b"\0"), 1))[0]["as_path"].item() == "1 2"


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (message(update(b"", PATH, nlri(["1.0.0.0/8"]) + b"\x21abcde")), "with a broken prefix"),
        (message(update(b"", PATH, nlri(["1.0.0.0/8"]) + b"\x18ab")), "with a broken prefix"),
        (message(update(nlri(["1.0.0.0/8"]), b"", b"\x08\x01")), "with a broken or missing AS path"),
        (message(update(b"", wire.attribute(2, b"\2\2abcd"), b"\0")), "with a broken or missing AS path"),
        (message(update(b"", PATH[:-1], b"\0")), "with broken attributes"),
        (message(b"\xff\xff\0\0"), "with a broken header"),
        (announcement("1.0.0.0/8", microseconds=10**6), "with a broken header"),
        (message(update(b"", PATH + wire.reach(b"\x08\x01", 1, 128))), "with routes other than plain IP"),
        (announcement("1.0.0.0/8", subtype=7), "sent by the collector itself"),
        (wire.rib("1.0.0.0/8", 0), "that name no known peer"),
        (wire.record(11, 0, b"OSPF"), "of other MRT types"),
    ],
)
def test_a_bad_record_is_counted_and_gives_no_row(read, bad, reason):
    records, report = read(GOOD + bad + GOOD)
    assert records["prefix"].to_list() == ["10.0.0.0/8"] * 2
    assert f"1 {reason} (at record 2)" in report.describe()


def test_a_record_that_the_collector_cut_gives_its_whole_prefixes(read):
    prefixes = [f"10.{at // 256}.{at % 256}.0/24" for at in range(1100)]
    body = message(update(nlri(prefixes)))[12 : 12 + 4096]
    records, report = read(wire.record(16, 4, body))
    assert records["prefix"].to_list() == prefixes[: (4096 - 41) // 4]
    assert report.n_skipped == 1


@pytest.mark.parametrize(
    "data",
    [GOOD * 3 + GOOD[:-1], GOOD * 3 + GOOD[:5], gzip.compress(GOOD * 3)[:-4]],
    ids=["body", "header", "gzip"],
)
def test_a_cut_off_file_gives_its_whole_records(read, data):
    records, report = read(data)
    assert len(records) == 3
    assert "cut off" in report.damage


def test_a_record_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="record 2 claims more than 16 MB"):
        read(GOOD + GOOD[:8] + b"\x7f\0\0\0")


@pytest.mark.parametrize("time", [0x5A0D0A00, 0x5A000D0A, 0x5A00000D])
def test_line_ends_in_the_first_time_do_not_hide_the_format(read, time):
    assert read(announcement("10.0.0.0/8", time=time))[0]["ts"].dt.epoch("s").item() == time


@pytest.mark.parametrize("most_ahead", [ahead.MAX_BYTES, 200])
def test_many_files_keep_their_order(tmp_path, monkeypatch, most_ahead):
    monkeypatch.setattr(ahead, "MAX_BYTES", most_ahead)
    for at in range(12):
        pack = (bz2.compress, gzip.compress, bytes)[at % 3]
        (tmp_path / f"updates.{at:02}").write_bytes(pack(announcement(f"10.{at}.0.0/16") * (50 - at)))
    (tmp_path / "counts.csv").write_text("a,b\n1,2\n3,4\n")
    expected = [f"10.{at}.0.0/16" for at in range(12) for _ in range(50 - at)]
    assert tocsin.read(tmp_path)["prefix"].to_list() == expected


def test_damage_that_is_met_ahead_is_reported_for_its_own_file(tmp_path):
    packed = gzip.compress(GOOD * 100_000)
    (tmp_path / "a").write_bytes(gzip.compress(GOOD))
    (tmp_path / "b").write_bytes(packed[:-8] + bytes(8))
    _, (first, second) = read_all(tmp_path, ReadOptions(kind=None))
    assert not first.has_losses
    assert second.n_read > 0
    assert "CRC" in second.damage


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("archive", [wire.ARCHIVE, GOOD, wire.SAMPLES[7][0]], ids=["all", "one", "state"])
def test_what_convert_writes_reads_back(read, tmp_path, suffix, archive):
    records, _ = read(archive)
    tocsin.convert(tmp_path / "input", tmp_path / f"out.{suffix}")
    written = (tmp_path / f"out.{suffix}").read_bytes()
    assert_frame_equal(read(written)[0], records)
    assert_frame_equal(tocsin.read(records), records)
    for kind in (CONNECTION_KIND, SEQUENCE_KIND, TABLE_KIND):
        for data in (archive, written):
            with pytest.raises(InputError, match=rf"routing updates \(\w+\), not {kind}"):
                read(data, kind)


@pytest.mark.parametrize(
    "data",
    [b"ts,src,dst\n1700000000,10.0.0.1,10.0.0.2\n", b"a,b\n1,2\n3,4\n", pcap([])],
    ids=["connections", "table", "capture"],
)
def test_other_records_are_refused_as_routing_updates(read, data):
    with pytest.raises(InputError, match="not routing updates"):
        read(data, ROUTING_KIND)


def test_bgpdump_text(read):
    start = f"|{wire.TIME}|A|{wire.PEER}|64500|"
    lines = [
        f"BGP4MP{start}10.1.2.3/8|1 {{2}}|IGP|",
        f"BGP4MP_AP{start}2001:DB8:0::/32|7|1 3|IGP|",
        f"BGP4MP{start}10.0.0.0/8|1 2",
        f"BGP4MP{start}10.0.0.0/33|1 2|IGP|",
        f"BGP4MP{start}10.0.0.0/8|! Error !|IGP|",
        "a log line",
    ]
    records, report = read("\n".join(lines).encode())
    assert records["prefix", "as_path", "origin_as"].rows() == [
        ("10.0.0.0/8", "1 {2}", 2),
        ("2001:db8::/32", "1 3", 3),
    ]
    reasons = (
        "with too few fields",
        "with an unusable prefix",
        "with an unusable as_path",
        "not from bgpdump",
    )
    assert skipped(report) == dict.fromkeys(reasons, 1)


@pytest.mark.parametrize("wrap", [lambda data: {"type": "ris_message", "data": data}, dict])
def test_ris_live(read, wrap):
    shared = {"timestamp": wire.TIME + 0.25, "peer": wire.PEER, "peer_asn": "64500", "host": "rrc00"}
    routes = {
        "path": [1, ["2", 3.0]],
        "announcements": [{"prefixes": ["10.0.0.0/8"]}],
        "withdrawals": ["::/0"],
    }
    messages = [{"type": "UPDATE", **routes}, {"type": "KEEPALIVE"}, {"type": "RIS_PEER_STATE"}]
    messages.append({"type": "UPDATE", "withdrawals": 7})
    lines = [json.dumps(wrap(shared | one)) for one in messages]
    records, report = read("\n".join([*lines, lines[0][:-9]]).encode())
    assert records["kind", "prefix", "as_path"].rows() == [
        ("withdraw", "::/0", None),
        ("announce", "10.0.0.0/8", "1 {2,3}"),
        ("state", None, None),
    ]
    assert set(records["ts"].dt.epoch("ms")) == {wire.TIME * 1000 + 250}
    assert skipped(report) == {"not laid out as RIS Live's": 1, "with broken JSON": 1}
