import random

import pytest
from readers.samples import START

import tocsin
from tocsin.readers import pairing
from tocsin.readers.formats import lines

HEADER = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,flags,packets,bytes\n"


def flow(time, src, dst, flags="", proto=6, packets=1, duration=0):
    """`src` and `dst` are a host's name and a port, as in a:80."""
    ends = f"{src},{dst}".replace(":", ",")
    return f"{START + time},{duration},{proto},{ends},{flags},{packets},{packets * 60}\n"


@pytest.mark.parametrize(
    "flows",
    [
        [flow(0, "server:40000", "client:53", "RA"), flow(0, "client:53", "server:40000", "S")],
        [flow(0.1, "server:50000", "client:2000", "SAF"), flow(0, "client:2000", "server:50000", "SAF")],
        [flow(0, "server:443", "client:40000", "A"), flow(0.1, "client:40000", "server:443", "A")],
        [flow(0, "server:40000", "client:20", "SAF"), flow(0, "client:20", "server:40000", "SAF")],
        [flow(0, "server:53", "client:40000", proto=17), flow(0, "client:40000", "server:53", proto=17)],
        [flow(0.1, "server:123", "client:123", proto=17), flow(0, "client:123", "server:123", proto=17)],
        [flow(0, "server:80", "client:40000", "SA")],
        [flow(0, "client:53", "server:40000", "S")],
    ],
    ids=["bare SYN", "time", "mid-stream", "active FTP", "ports", "equal ports", "lone answer", "lone probe"],
)
def test_the_originator(read, flows):
    for ordered in (flows, flows[::-1]):
        assert read(HEADER + "".join(ordered))[0].select("src", "dst").rows() == [("client", "server")]


def test_parts_are_joined_until_a_pause_or_a_second_syn(read):
    there, back = ("a:40000", "b:22"), ("b:22", "a:40000")
    flows = [
        *(flow(0, *there, "SA", duration=1800), flow(1, *back, "SA")),
        *(flow(1900, *there, "AF"), flow(1900, *back, "AF")),
        *(flow(1910, *there, "S"), flow(1910, *back, "RA")),
        flow(2300, *there, "A"),
        flow(2300, *there, proto=17),
    ]
    records, _ = read(HEADER + "".join(flows))
    assert records.select("row", "state", "duration", "src_packets", "dst_packets").rows() == [
        (0, "SF", 1900, 2, 2),
        (4, "REJ", 0, 1, 1),
        (6, None, 0, 1, 0),
        (7, "S0", 0, 1, 0),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_connections_come_back_whole_in_bounded_memory(read, monkeypatch, seed):
    chance = random.Random(seed)
    expected, placed = [], []
    for number in range(300):
        client, server = f"c{number % 3}:{40000 + number % 11}", "s:443"
        sent, received = ([chance.randint(1, 9) for _ in range(chance.randint(least, 3))] for least in (1, 0))
        expected.append((client[:2], sum(sent), sum(received)))
        for ends, parts in (((client, server), sent), ((server, client), received)):
            for part, packets in enumerate(parts):
                text = flow(number * 5 + part, *ends, "A" if part else "SA", packets=packets)
                placed.append((number + chance.uniform(0, 4), text))  # well within a quarter of the reach
    content = HEADER + "".join(text for _, text in sorted(placed))
    whole, _ = read(content)
    assert whole.sort("ts").select("src", "src_packets", "dst_packets").rows() == expected

    held, numbered = [], pairing.numbered
    monkeypatch.setattr(pairing, "numbered", lambda flows: held.append(len(flows)) or numbered(flows))
    monkeypatch.setattr(pairing, "REACH_ROWS", 100)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1500)
    assert read(content)[0].rows() == whole.rows()
    assert max(held) <= 300


@pytest.mark.parametrize(("later", "packets"), [(30, [(1, 1)]), (0, [(1, 0), (1, 0)])])
def test_a_rotated_export_is_paired_across_files_but_another_exporter_is_not(tmp_path, later, packets):
    (tmp_path / "1").write_text(HEADER + flow(0, "client:40000", "server:53", proto=17))
    (tmp_path / "2").write_text(HEADER + flow(later, "server:53", "client:40000", proto=17))
    assert tocsin.read(tmp_path).select("src_packets", "dst_packets").rows() == packets
