"""Captures from Zeek's test suite, beside the conn logs that Zeek made of them."""

from collections import Counter

import polars as pl
import pytest

import tocsin

COMPARED = {
    **{"id.orig_h": "src", "id.orig_p": "src_port", "id.resp_h": "dst", "id.resp_p": "dst_port"},
    **{"proto": "proto", "conn_state": "state", "history": "history", "duration": "duration"},
    **{"orig_bytes": "src_bytes", "orig_pkts": "src_packets", "orig_ip_bytes": "src_ip_bytes"},
    **{"resp_bytes": "dst_bytes", "resp_pkts": "dst_packets", "resp_ip_bytes": "dst_ip_bytes"},
}


@pytest.fixture(scope="module")
def pairs(real_data):
    """By name: our records and Zeek's, in the same types."""
    found = {}
    for folder in (real_data / "pcap" / "with_conn").iterdir():
        log = folder / "conn.zeek9.log"
        names = next(line for line in log.read_text().splitlines() if line.startswith("#fields")).split()[1:]
        options = {"comment_prefix": "#", "has_header": False, "null_values": "-", "infer_schema": False}
        theirs = pl.read_csv(log, separator="\t", new_columns=names, **options).rename(COMPARED)
        ours = tocsin.read(next(folder.glob("capture.*")))
        theirs = theirs.cast({name: ours[name].dtype for name in COMPARED.values()})
        # X marks a packet that an analyser of Zeek's gave up on.
        found[folder.name] = ours, theirs.with_columns(pl.col("history").replace("X", None))
    assert len(found) == 32
    return found


def rows(records):
    return Counter(records.select(*COMPARED.values()).rows())


def test_every_field_is_zeeks(pairs):
    for name, (ours, theirs) in pairs.items():
        if name in ("gtp-ipv4-fragments", "teredo"):  # not unwrapped
            theirs = theirs.filter(pl.col("tunnel_parents").is_null())
        elif name == "gridftp":  # Zeek stops following the data channel
            ours, theirs = ours.filter(dst_port=2811), theirs.filter(dst_port=2811)
        assert rows(ours) == rows(theirs), name


def test_times_are_zeeks(real_data):
    folder = real_data / "pcap" / "with_conn" / "wikipedia"
    ours, theirs = tocsin.read(folder / "capture.pcap"), tocsin.read(folder / "conn.zeek3.log")
    assert ours["ts"].sort().equals(theirs["ts"].sort())


def test_a_service_is_one_that_zeek_names(pairs):
    ends = ["src", "src_port", "dst", "dst_port"]
    both = pl.concat(
        ours.join(theirs, ends).select("service", "service_right") for ours, theirs in pairs.values()
    )
    named = both.drop_nulls()
    assert len(named) > 60
    assert all(ours in theirs.split(",") for ours, theirs in named.rows())
