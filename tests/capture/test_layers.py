"""Links, tunnels, extension headers and fragments."""

import itertools
import shutil
import subprocess

import pytest
import wire
from wire import (
    CLIENT,
    CLIENT_6,
    SERVER,
    SERVER_6,
    fragment,
    fragments,
    icmp,
    ip,
    pcap,
    records_of,
    timed,
    udp,
)

BOTH_VERSIONS = pytest.mark.parametrize("hosts", [(CLIENT, SERVER), (CLIENT_6, SERVER_6)])


def read(packets, link=101):
    records, reader = records_of(pcap(timed(packets), link))
    return records, reader.account().unused


@pytest.mark.parametrize("name", wire.WRAPPINGS)
def test_a_wrapping_changes_no_record(name):
    link, wrap = wire.WRAPPINGS[name]
    records, unused = read(map(wrap, wire.medley()), link)
    is_tunnel = records["src"] == "198.51.100.1"
    assert records.filter(~is_tunnel).equals(read(wire.medley())[0]) and not unused
    assert records.filter(is_tunnel)["service"].to_list() == ([name] if name in ("vxlan", "geneve") else [])


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_the_wrappings_are_what_tshark_takes_them_for(tmp_path):
    packet = ip(17, udp(1234, 4321, b"hello"))
    # tshark wants more of these headers filled in than a reader of connections needs.
    wrappings = [
        row
        for name, row in wire.WRAPPINGS.items()
        if name not in ("radiotap, padded", "erspan 2", "erspan 3")
    ]
    blocks = [
        wire.interface(link) + wire.packet_block(1, wrap(packet), at)
        for at, (link, wrap) in enumerate(wrappings)
    ]
    (tmp_path / "all.pcapng").write_bytes(wire.section() + b"".join(blocks))
    command = ["tshark", "-n", "-r", tmp_path / "all.pcapng", "-Tfields", "-Eoccurrence=l", "-eudp.dstport"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.splitlines() == ["4321"] * len(
        wrappings
    )


def test_each_kind_of_packet():
    columns = ["src", "src_port", "dst_port", "proto", "service", "src_packets", "src_ip_bytes"]
    assert read(wire.medley())[0].select(columns).rows() == [
        (CLIENT, 40000, 80, "tcp", None, 7, 320),
        (CLIENT_6, 40000, 443, "tcp", None, 3, 189),
        (CLIENT, 40000, 21, "tcp", "ftp", 3, 130),
        (CLIENT, 40001, 23, "tcp", None, 1, 84),
        (CLIENT_6, 5000, 53, "udp", "dns", 1, 138),
        (CLIENT_6, 999, 998, "udp", None, 1, 69),
        (CLIENT, 8, 0, "icmp", None, 1, 28),
        (CLIENT, 0, 0, "esp", None, 1, 36),
        (SERVER, 123, 123, "udp", "ntp", 1, 76),
        (CLIENT, 68, 67, "udp", "dhcp", 1, 268),
    ]


def test_packets_in_no_connection_are_counted_by_name():
    good, deep = ip(17, udp(1, 2)), ip(17, udp(1, 2))
    for _ in range(20):
        deep = ip(4, deep)
    packets = [
        good,
        good[:15],
        good[:24],
        b"\x41" + good[1:],
        ip(6, bytes(20)),
        deep,
        fragment(17, bytes(8), 8, True),
    ]
    frames = [
        *map(wire.ethernet, packets),
        wire.MACS + b"\x08\x06" + bytes(28),
        wire.MACS + b"\x88\xcc" + bytes(9),
    ]
    records, unused = read(frames, 1)
    assert records["src_packets"].to_list() == [1]
    assert unused == {
        **{"ARP": 1, "not IP": 1, "truncated": 2, "malformed": 2, "nested too deeply": 1},
        "from incomplete datagrams": 1,
    }
    wifi = [b"\x08\x41" + bytes(60), b"\x88\x01" + bytes(22) + b"\x80" + bytes(40), b"\x80\0" + bytes(60)]
    assert read(wifi, 105)[1] == {"not IP": 1, "encrypted Wi-Fi": 1, "aggregated Wi-Fi": 1}


def test_a_short_snap_length_loses_no_counts():
    packets = timed([*wire.talk("S sa A A:700 a:900 FA fa A"), *fragments(17, udp(1, 2, bytes(900)), 400)])
    assert records_of(pcap(packets, snap=40))[0].equals(records_of(pcap(packets))[0])


def test_a_length_left_to_the_network_card_is_the_frames():
    packet = ip(6, wire.tcp(40000, 80, "A", payload=bytes(3000)))
    records, _ = records_of(pcap(timed([packet[:2] + b"\0\0" + packet[4:]]), snap=96))
    assert records["src_ip_bytes"].to_list() == [3040]


@BOTH_VERSIONS
def test_fragments_join_in_any_order(hosts):
    body, last = udp(1000, 2000, bytes(range(100))), ip(17, udp(1000, 2000), *hosts)
    whole = read([ip(17, body, *hosts), last])[0].drop("ts", "duration", "uid")
    for parts in itertools.permutations(fragments(17, body, 40, *hosts)):
        records, unused = read([parts[0], *parts, last])  # the first comes twice
        assert records.select(whole.columns).equals(whole) and not unused


@BOTH_VERSIONS
@pytest.mark.parametrize(
    ("parts", "n_wrong"),
    [
        ([(0, 40, True), (40, 4, False)], 0),
        ([(0, 40, True), (32, 24, False)], 1),  # overlaps
        ([(0, 36, True), (40, 8, False)], 1),  # not a multiple of 8
        ([(0, 36, True), (24, 4, False)], 2),  # and the last ends inside the first
        ([(0, 65000, True), (65000, 1000, False)], 1),  # too long for IP
    ],
)
def test_wrong_fragments(hosts, parts, n_wrong):
    body = icmp(8, payload=bytes(70_000))
    packets = [fragment(1, body[at : at + size], at, more, *hosts) for at, size, more in parts]
    assert read(packets)[0]["wrong_fragments"].to_list() == [n_wrong]


def test_fragments_inside_a_fragmented_tunnel():
    inner = fragments(17, udp(1000, 2000, bytes(200)), 104)
    outer = [fragments(4, packet, 64, "198.51.100.1", name=name) for name, packet in enumerate(inner)]
    assert read(itertools.chain(*outer))[0].select("dst_port", "src_ip_bytes").rows() == [(2000, 228)]


def test_a_flood_of_fragments_is_counted_and_does_not_block_others():
    flood = [fragment(17, bytes(8), 8, True, name=name) for name in range(100, 5100)]
    records, unused = read([*flood, *fragments(17, udp(1, 2, bytes(50)), 32)])
    assert (len(records), unused) == (1, {"from incomplete datagrams": 5000})
