"""The same captures through Tocsin, nfdump, Argus and tshark."""

import shutil
import subprocess

import polars as pl
import pytest

import tocsin

CAPTURES = {"wikipedia": "with_conn/wikipedia/capture.pcap", "tryzeek-http": "large/tryzeek-http.pcap"}


def packets_by_protocol(path):
    records = tocsin.read(path).filter(pl.col("proto").is_in(["tcp", "udp", "icmp"]))  # Argus lists ARP too
    return dict(records.group_by("proto").agg(pl.sum_horizontal("src_packets", "dst_packets").sum()).rows())


@pytest.mark.parametrize(
    "export",
    [
        *("nfdump/wikipedia.csv", "nfdump/wikipedia.json", "nfdump/tryzeek-http.csv"),
        *("argus/wikipedia.binetflow", "argus/tryzeek-http.binetflow"),
    ],
)
def test_packet_totals_are_those_of_the_flow_exports(real_data, export):
    path = real_data / "formats" / export
    assert packets_by_protocol(real_data / "pcap" / CAPTURES[path.stem]) == packets_by_protocol(path)


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_packet_totals_are_tsharks(real_data):
    paths = sorted((real_data / "pcap" / "no_conn").glob("*.pcap"))
    assert paths
    for path in paths:
        command = ["tshark", "-n", "-r", path, "-Y", "tcp or udp or icmp or icmpv6"]
        n_packets = len(subprocess.run(command, capture_output=True, check=True).stdout.splitlines())
        records = tocsin.read(path)
        assert records["src_packets"].sum() + records["dst_packets"].sum() == n_packets, path.name
