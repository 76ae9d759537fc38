import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.readers.values.codes import parse_flags, parse_protocols, parse_states
from tocsin.readers.values.hosts import canonical_host, parse_hosts
from tocsin.readers.values.labels import parse_labels
from tocsin.readers.values.quantities import parse_counts, parse_durations, parse_ports


def parse_plain_labels(column):
    return parse_labels(column, None, ["Good"])


CASES = {
    parse_hosts: {
        "010.008.000.001": "10.8.0.1",
        "[2001:0DB8:0:0::0001]": "2001:db8::1",
        "::ffff:10.0.0.1": "10.0.0.1",
        "Printer-3": "Printer-3",
        "b8:27:eb:00:00:01": "b8:27:eb:00:00:01",
        "786": "786",
        **dict.fromkeys(("10.0.0.256", "10.0.", "10.0.0.1:80", "-", "a\x1b[0m")),
    },
    parse_ports: {"0": 0, "65535": 65535, "80.0": 80, "65536": None, "-1": None, "http": None},
    parse_counts: {
        **dict.fromkeys(("1200", "1,200", "1.200", "1 200", "1\u00a0200", "1200.00", "1.2E+03"), 1200),
        "1,200,000": 1_200_000,
        **dict.fromkeys(("52.000", "1.5", "-4", "inf", "9" * 30)),
    },
    parse_durations: {
        **dict.fromkeys(
            ("1234.5", "1234,5", "1,234.5", "1.234,5", "00:20:34.5", "0 days 00:20:34.500"), 1234.5
        ),
        **dict.fromkeys(("1,550", "-1", "inf", "nan", "long")),
    },
    parse_protocols: {"6": "tcp", "17.0": "udp", "58": "icmp", "ICMPv6": "icmp", "TCP": "tcp", "253": "253"},
    parse_states: {"SF": "SF", "rej": "REJ", "CON": None},
    parse_flags: {"T": True, "false": False, "1": True, "maybe": None},
    parse_plain_labels: {
        **dict.fromkeys(("BENIGN", "normal.", "0", "False", "good"), "normal"),
        **dict.fromkeys(("Malicious", "1", "true"), "attack"),
        **dict.fromkeys(("Background", "unknown", "outlier", "", "(empty)", "-")),
        "Malicious   C&C": "C&C",
        "Web Attack": "Web Attack",
    },
}


@pytest.mark.parametrize("parse", CASES, ids=lambda parse: parse.__name__)
def test_spellings(parse):
    cases = CASES[parse]
    assert dict(zip(cases, parse(pl.Series(list(cases))), strict=True)) == cases


def test_a_detail_names_only_attacks():
    labels = pl.Series(["Benign", "Malicious", "Malicious", "Malicious   C&C", None])
    details = pl.Series(["Updates", "DDoS", None, "Family", "DDoS"])
    assert parse_labels(labels, details, []).to_list() == ["normal", "DDoS", "attack", "C&C", None]


def test_a_dash_is_normal_outside_zeek(read):
    assert read("ts,src,dst,label\n1,a,b,-\n2,a,b,\n")[0]["label"].to_list() == ["normal", None]
    assert read("ts,id.orig_h,id.resp_h,label\n1,a,b,-\n")[0]["label"].to_list() == [None]


@given(st.ip_addresses())
def test_every_spelling_of_an_address_gives_one_name(address):
    padded = address.exploded.upper() if address.version == 6 else ".".join(f"{n:03}" for n in address.packed)
    name = canonical_host(str(address))
    assert canonical_host(padded) == canonical_host(name) == name


def test_many_hosts_are_cleaned_like_few():
    hosts = pl.Series([f"10.0.{n % 7}.{n:02}" for n in range(300)])
    assert parse_hosts(hosts).to_list() == [canonical_host(host) for host in hosts]
