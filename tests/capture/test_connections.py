"""Direction, state, history, bytes and time-outs, and the table that holds open connections."""

from random import Random

import polars as pl
import pytest
from wire import CLIENT, SERVER, fragments, icmp, ip, pcap, records_of, talk, tcp, timed, udp

from tocsin.core.schema import SESSION_COUNTS
from tocsin.readers.capture.reader import CaptureReader


def read(timed_packets, *columns):
    return records_of(pcap(timed_packets))[0].select(columns).rows()


@pytest.mark.parametrize("first_seq", [1000, 2**32 - 3])
@pytest.mark.parametrize(
    ("script", "state", "history", "src_bytes", "dst_bytes"),
    [
        ("S S<", "S0", "S", 0, 0),
        ("S ra", "REJ", "Sr", 0, 0),
        ("S sa A A:10", "S1", "ShAD", 10, 0),
        ("S sa A A:10 a:7 FA fa A", "SF", "ShADdFf", 10, 7),
        ("S sa A FA a", "S2", "ShAFa", 0, 0),
        ("S sa A fa A", "S3", "ShAf", 0, 0),
        ("S sa R", "RSTO", "ShR", 0, 0),
        ("S sa A A:4 r", "RSTR", "ShADr", 4, 0),
        ("S R", "RSTOS0", "SR", 0, 0),
        ("S! sa r", "RSTRH", "^hr", 0, 0),
        ("S F", "SH", "SF", 0, 0),
        ("S! sa fa", "SHR", "^hf", 0, 0),
        ("A:5 a:6", "OTH", "Dd", 5, 6),
        ("a:6 A:5", "OTH", "^dD", 5, 6),
        ("SF ra", "RSTR", "Qr", 0, 0),
        ("S sa A FRA", "RSTO", "ShAI", 0, 0),
        ("S sa A FA R fa", "SF", "ShAFRf", 0, 0),
        ("S sa A A:10" + " A:10<" * 10, "S1", "ShADTT", 10, 0),
        ("S sa A a:10! a:10 A", "S1", "ShAdg", 0, 20),
    ],
)
def test_tcp(script, state, history, src_bytes, dst_bytes, first_seq):
    found = read(
        timed(talk(script, first_seq=first_seq)), "src", "state", "history", "src_bytes", "dst_bytes"
    )
    assert found == [(CLIENT, state, history, src_bytes, dst_bytes)]


def test_segments_out_of_order_are_no_gap():
    packets = talk("S sa A a:10 a:10 a:10 A")
    packets[3], packets[4] = packets[4], packets[3]
    assert read(timed(packets), "history", "dst_bytes") == [("ShAdt", 30)]


def test_direction_without_a_known_port():
    assert read(timed(talk("S! sa A A:5", 7777)), "src", "state", "history") == [(CLIENT, "S1", "^hAD")]
    assert read(timed(talk("S! sa R", 7777)), "src", "history") == [(SERVER, "Hr")]  # as a scan would be
    syn, answer, *rest = talk("S sa A A:5", 7777)
    assert read(timed([answer, syn, *rest]), "src", "state", "src_bytes") == [(CLIENT, "S1", 5)]


def test_udp_and_icmp():
    packets = [
        *[ip(17, udp(514, 3000, b"abc"), SERVER, CLIENT)] * 2,
        *[ip(17, udp(514, 3000), SERVER, "255.255.255.255")] * 2,
        *(ip(1, icmp(8, payload=b"abcd")), ip(1, icmp(0, payload=b"ab"), SERVER, CLIENT)),
        *(ip(1, icmp(3, 3)), ip(1, icmp(3, 3), SERVER, CLIENT)),
    ]
    assert read(
        timed(packets), "src", "src_port", "dst_port", "state", "history", "src_bytes", "dst_bytes"
    ) == [
        (CLIENT, 3000, 514, "SHR", "^d", 0, 6),
        (SERVER, 514, 3000, "S0", "D", 0, 0),
        (CLIENT, 8, 0, "OTH", None, 4, 2),
        (CLIENT, 3, 3, "OTH", None, None, None),
        (SERVER, 3, 3, "OTH", None, None, None),
    ]


@pytest.mark.parametrize(
    ("packets", "seconds"),
    [
        (talk("S S<"), 5),
        (talk("S sa A FA fa A"), 5),
        (talk("S sa A A:1"), 300),
        (talk("S sa A A:1", 22), 3600),
        ([ip(17, udp(1000, 2000))] * 2, 60),
        ([ip(17, udp(1000, 53))] * 2, 10),
        ([ip(1, icmp(8))] * 2, 60),
    ],
)
def test_time_outs(packets, seconds):
    for pause, n_connections in ((seconds - 0.1, 1), (seconds + 0.1, 2)):
        assert len(read([*timed(packets[:-1], step=0), (pause, packets[-1])], "ts")) == n_connections


def test_a_new_syn_on_the_same_ports_is_a_new_connection():
    packets = [*talk("S ra"), *talk("S sa A", first_seq=9), *talk("S sa A FA fa", first_seq=77), *talk("S")]
    states, uids = zip(*read(timed(packets, step=0), "state", "uid"), strict=True)
    assert states == ("REJ", "S1", "SF", "S0") and len(set(uids[:3])) == 3


def test_a_uid_does_not_depend_on_other_connections():
    alone = timed(talk("S sa A"), start=1)
    assert read(alone, "uid") == read([(0, ip(1, icmp(8))), *alone], "uid")[1:]


def test_urgent_packets_and_zero_windows():
    packets = [*talk("S sa A AU:1 AU:1"), ip(6, tcp(40000, 80, "A", 1003, 5001, window=0))]
    assert read(timed(packets), "urgent_packets", "history") == [(2, "ShADW")]


def test_connections_are_given_as_the_packets_time_passes():
    reader = CaptureReader()
    data = pcap([*timed(talk("S ra")), (1, ip(1, icmp(8))), (7, b"not a packet")])
    assert reader.feed(data[:-1]).is_empty()
    assert reader.feed(data[-1:])["state"].to_list() == ["REJ"]
    assert reader.finish()["proto"].to_list() == ["icmp"]


def test_time_outs_go_on_after_a_packet_from_the_future():
    pings = timed([ip(1, icmp(8))] * 110, step=100)
    assert len(read([(1e8, ip(17, udp(1, 2))), *pings], "ts")) == 1 + 11


@pytest.mark.parametrize("seed", range(3))
def test_udp_flows_are_those_of_a_dictionary(seed):
    random, now, packets, flows, latest = Random(seed), 0, [], [], {}
    for _ in range(30_000):
        now += random.choice([0, 0, 0.25]) if random.random() < 0.999 else random.choice([59, 5000])
        ends = [(f"10.0.0.{random.randrange(6)}", random.randrange(9000, 9008)) for _ in range(2)]
        packets.append((now, ip(17, udp(ends[0][1], ends[1][1]), ends[0][0], ends[1][0])))
        flow = latest.get(frozenset(ends))
        if flow is None or now - flow["last"] >= 60:
            flows.append(flow := {"ends": ends, "counts": [0, 0]})
        flow["last"], latest[frozenset(ends)] = now, flow
        flow["counts"][ends != flow["ends"]] += 1
    found = read(packets, "src", "src_port", "dst", "dst_port", "src_packets", "dst_packets")
    assert sorted(found) == sorted((*flow["ends"][0], *flow["ends"][1], *flow["counts"]) for flow in flows)


def test_a_full_table_closes_idle_flows_first_and_says_so():
    busy, packets = iter(talk("S sa" + " A:1" * 2000)), []
    for port in range(20_000):
        packets += [] if port % 10 else [next(busy)]
        packets.append(ip(17, udp(30_000 + port, 9)))
    records, reader = records_of(pcap(timed(packets, step=0)), max_flows=100)
    assert records.filter(proto="tcp")["state"].to_list() == ["S1"]
    assert records.select(pl.sum_horizontal("src_packets", "dst_packets").sum()).item() == len(packets)
    assert "19,901 connections closed early, at the limit of 100 open" in reader.account().describe()


def test_sessions_get_their_payloads_even_from_fragments():
    login = [
        ("a", b"220 ready\r\n"),
        ("A", b"USER joe\r\n"),
        ("a", b"331 go on\r\n"),
        ("A", b"PASS hunter2\r\n"),
    ]
    script = ["S", "sa", *login, ("a", b"530 Login incorrect.\r\n"), "FA", "fa"]
    whole = talk(script, 21)
    cut = [part for packet in whole for part in fragments(6, packet[20:], 24, *hosts_of(packet))]
    for packets in (whole, cut):
        records, _ = records_of(pcap(timed([*packets, *talk(script, 2121)])))
        assert records["failed_logins"].to_list() == [1, 0]
        assert not any(records.select(SESSION_COUNTS).row(1)) and "hunter2" not in records.write_csv()


def hosts_of(packet):
    return (CLIENT, SERVER) if packet[12] == 10 else (SERVER, CLIENT)
