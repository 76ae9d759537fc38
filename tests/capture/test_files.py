"""The containers, as files, pipes and pieces, whole and damaged."""

import gzip
import struct
import subprocess
import sys
from itertools import pairwise

import polars as pl
import pytest
import wire
from hypothesis import given
from hypothesis import strategies as st
from wire import START, block, interface, ip, packet_block, pcap, pcapng, records_of, section, timed, udp

import tocsin
from tocsin.core.errors import InputError
from tocsin.readers.capture.reader import CaptureReader
from tocsin.readers.reading import read_all

PACKETS = timed(wire.medley(), step=0.75)
PING = ip(17, udp(1000, 2000))


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "traffic").write_bytes(data)
        records, (report,) = read_all(tmp_path / "traffic")
        return records, report

    return read


@pytest.mark.parametrize("order", "<>")
def test_every_container_gives_the_same_records(read, order):
    expected, report = read(pcap(PACKETS))
    assert (
        report.format == "pcap" and not report.has_losses and f"; {len(PACKETS)} packets" in report.describe()
    )
    nanoseconds, newer = pcap(PACKETS, order=order, per_second=10**9), pcapng(PACKETS, order=order)
    for data in (pcap(PACKETS, order=order), nanoseconds, newer, gzip.compress(newer)):
        assert read(data)[0].equals(expected)


def test_sections_and_interfaces_have_their_own_links_and_clocks(read):
    old_block = block(2, struct.pack(">HH4I", 0, 9, 0, 3000, len(PING), len(PING)) + PING, ">")
    parts = [
        *(section(), interface(101, resolution=9), interface(1, resolution=0x8A), interface(189)),
        packet_block(START * 10**9 + 1999, ip(17, udp(1, 9))),
        block(5, bytes(12)),
        packet_block(START * 1024 + 512, wire.ethernet(ip(17, udp(2, 9))), 1),
        *(
            packet_block(START * 10**6, b"usb", 2),
            block(3, bytes(4) + PING),
            packet_block(2**64 - 1, PING, 1),
        ),
        *(section(">"), interface(101, ">", resolution=3, offset=START), old_block),
    ]
    records, report = read(b"".join(parts))
    assert (records["ts"].dt.epoch("us") - START * 10**6).to_list() == [1, 500_000, 3_000_000]
    assert report.packets.unused == {"of an unknown link type": 1, "without a usable time": 2}


@pytest.mark.parametrize("write", [pcap, pcapng])
@given(st.lists(st.integers(0, 4000)), st.booleans())
def test_how_the_bytes_are_split_changes_nothing(write, cuts, bytewise):
    data = write(PACKETS)
    whole, reader = CaptureReader(4), CaptureReader(4)
    edges = sorted({0, *cuts, *range(150 * bytewise), len(data)})
    parts = [reader.feed(data[start:end]) for start, end in pairwise(edges)]
    assert pl.concat(parts).equals(whole.feed(data)) and reader.finish().equals(whole.finish())
    assert reader.account() == whole.account()


@pytest.mark.parametrize("write", [pcap, pcapng])
@pytest.mark.parametrize("n_more", [1, 17, 40])
def test_a_cut_off_capture_gives_its_whole_packets(read, write, n_more):
    whole = write(PACKETS[:12])
    records, report = read(write(PACKETS)[: len(whole) + n_more])
    assert records.equals(read(whole)[0]) and "12 packets; cut off" in report.describe()


def test_a_cut_off_compressed_capture(read):
    records, report = read(gzip.compress(pcap(timed([PING] * 1000)), 0)[: 15 + 24 + 44 * 700 + 5])
    assert records["src_packets"].to_list() == [700] and "cut off" in report.damage


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            pcap([(0, PING)]) + struct.pack("<4I", START, 0, 2**31, 2**31),
            "after packet 1: a length past the limit",
        ),
        (pcapng([]) + struct.pack("<3I", 6, 2**31, 0), "past the limit"),
        (pcapng([]) + struct.pack("<3I", 1, 2**31, 0), "past the limit"),
        (pcapng([]) + struct.pack("<3I", 6, 0, 0), "lengths disagree"),
        (pcapng([]) + struct.pack("<3I", 1, 0, 0), "lengths disagree"),
        (pcapng([]) + block(6, struct.pack("<5I", 0, 0, 0, 99, 99)), "lengths disagree"),
        (pcapng([]) + packet_block(0, PING, 1), "not described"),
        (section() + interface(1, resolution=99), "impossible clock"),
        (section() + interface(1) * 5000, "limit of 4,096"),
        (pcap([], link=189), "link type 189"),
        (pcap([(0, wire.MACS + b"\x08\x06")], link=1), r"no usable rows.*\(1 ARP\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(read, data, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(data)
    assert "traffic" in str(refusal.value)


def test_in_a_folder_a_damaged_capture_gives_what_came_before(tmp_path):
    (tmp_path / "damaged.pcap").write_bytes(pcap(PACKETS) + b"\xff" * 16)
    records, (report,) = read_all(tmp_path)
    assert len(records) == len(records_of(pcap(PACKETS))[0]) and "past the limit" in report.damage


def test_a_payload_is_not_taken_for_the_files_format(read):
    assert read(pcap([(0, ip(17, udp(1, 2, b'\n#fields\tts\n{"event_type":"flow"}')))]))[1].format == "pcap"


def test_from_a_pipe(tmp_path, read):
    command = [sys.executable, "-m", "tocsin", "convert", "-", "-o", tmp_path / "out.parquet"]
    subprocess.run(command, input=pcap(PACKETS), check=True, capture_output=True)
    assert pl.read_parquet(tmp_path / "out.parquet")["uid"].equals(read(pcap(PACKETS))[0]["uid"])


def test_numba_is_loaded_only_for_a_capture():
    code = "import sys, tocsin.readers.formats; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_capture_is_scanned(tmp_path, model):
    probes = [packet for port in range(1, 600) for packet in wire.talk("S ra", port)]
    (tmp_path / "scan.pcap").write_bytes(pcap(timed(probes)))
    assert wire.CLIENT in tocsin.scan(tmp_path / "scan.pcap", model).incidents[0].sources


def test_rotated_or_joined_parts_give_the_records_of_the_whole(read, tmp_path):
    expected, _ = read(pcap(PACKETS))
    parts = [pcap(PACKETS[start : start + 7]) for start in range(0, len(PACKETS), 7)]
    (folder := tmp_path / "rotated").mkdir()
    for number, part in enumerate(parts):
        (folder / f"part{number}").write_bytes(gzip.compress(part) if number % 2 else part)
    rotated, reports = read_all(folder)
    assert sum(report.packets.n_packets for report in reports) == len(PACKETS)
    for records in (rotated, read(b"".join(parts))[0]):
        assert records.drop("file", "row").sort("uid").equals(expected.drop("file", "row").sort("uid"))


def test_two_captures_of_one_period_stay_apart(read, tmp_path):
    expected, _ = read(pcap(PACKETS))
    (tmp_path / "other").write_bytes(pcap(PACKETS))
    assert len(tocsin.read([tmp_path / "traffic", tmp_path / "other"])) == 2 * len(expected)
