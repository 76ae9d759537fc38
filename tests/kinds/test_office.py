from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tocsin.core.errors import TocsinError
from tocsin.core.schema import CONNECTIONS, NORMAL
from tocsin.kinds.connections.office import ATTACKS, simulate_office, write_zeek_log

INSIDE = ["10.0.0.0/8", "fd00::/8"]
OUTSIDE = [
    "192.0.2.0/24",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "198.18.0.0/15",
    "2001:db8::/32",
    "224.0.0.0/4",
]


@pytest.fixture(scope="module")
def records():
    return simulate_office(attacks=ATTACKS)


def test_a_day_has_the_schema_the_labels_and_the_stated_size(records):
    assert records.schema == CONNECTIONS
    assert set(records["label"]) == {None, NORMAL, *ATTACKS}
    assert 30_000 < (records["label"] == NORMAL).sum() < 40_000
    assert records["ts"].is_sorted()
    assert records["uid"].is_unique().all()


@pytest.mark.parametrize("side", ["src", "dst"])
def test_addresses_are_canonical_and_belong_to_nobody(records, side):
    networks = {True: list(map(ip_network, INSIDE)), False: list(map(ip_network, OUTSIDE))}
    for text, local in records.select(side, f"{side}_local").unique().rows():
        host = ip_address(text)
        assert str(host) == text
        assert any(host in network for network in networks[local])


def test_counts_agree_with_each_other_as_in_zeek(records):
    one_packet = records["src_packets"] + records["dst_packets"] == 1
    for name in "duration", "src_bytes", "dst_bytes":
        assert (records[name].is_null() == one_packet).all()
    assert (records["src_ip_bytes"] > records["src_bytes"]).all()
    assert records.filter(state="S0")["dst_packets"].max() == 0
    assert set(records.filter(pl.col.label.is_null())["state"]) == {"S0"}


def test_other_days_and_attacks_leave_a_days_background_alone(records):
    quiet_days = simulate_office(days=2).drop("uid")
    first = records.filter(~pl.col.label.is_in(ATTACKS).fill_null(False))
    assert_frame_equal(quiet_days, pl.concat([first, simulate_office(first_day=1)]).drop("uid"))


def test_habits_last_from_day_to_day_but_not_from_seed_to_seed():
    def pairs(**options):
        return set(
            simulate_office(**options).filter(dst_port=443, src_local=True).select("src", "dst").rows()
        )

    today = pairs()
    assert 0.25 < len(today & pairs(first_day=1)) / len(today) < 0.8
    assert len(today & pairs(seed=1)) / len(today) < 0.1


def test_attacks_have_their_shapes(records):
    attack = {name: records.filter(label=name) for name in ATTACKS}
    assert attack["port_scan"]["dst_port"].n_unique() >= 500
    assert attack["slow_port_scan"]["ts"].diff().median() > timedelta(seconds=15)
    assert attack["spread_port_scan"]["src"].n_unique() >= 15
    assert attack["sweep"]["dst"].n_unique() >= 250
    assert attack["spoofed_flood"]["src"].n_unique() > 2500
    assert set(attack["beacon"].select("dst_port", "state").rows()) == {(443, "SF")}
    assert attack["upload"]["src_bytes"].sum() > 3e8

    worm = attack["worm"]
    infected_at = dict(worm.filter(pl.col.src_bytes > 0).select("dst", "ts").rows())
    _, *later_hosts = worm.unique("src", keep="first", maintain_order=True).select("src", "ts").rows()
    assert len(later_hosts) >= 4
    assert all(infected_at[host] < first_probe for host, first_probe in later_hosts)


@pytest.mark.parametrize("workstations", [1, 5, 201])
def test_every_attack_fits_in_a_short_span_at_any_size(workstations):
    short = simulate_office(
        days=0.01, first_day=2, workstations=workstations, attacks=ATTACKS, seed=workstations
    )
    start = datetime(2025, 3, 5, tzinfo=UTC)
    assert set(ATTACKS) <= set(short["label"])
    assert short["ts"].is_between(start, start + timedelta(days=0.01)).all()


@pytest.mark.parametrize("options", [{"attacks": ["heist"]}, {"days": 0}, {"workstations": 0}, {"seed": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(TocsinError):
        simulate_office(**options)


@pytest.mark.parametrize("labels", [True, False])
def test_the_log_holds_the_records_in_the_order_they_ended(records, tmp_path, labels):
    path = tmp_path / "conn.log"
    write_zeek_log(records, path, labels=labels)
    lines = path.read_text().splitlines()
    names = lines[6].split("\t")[1:]
    assert lines[0] == "#separator \\x09"
    assert lines[-1].startswith("#close\t2025-03-0")
    assert ("label" in names) == labels

    log = pl.read_csv(
        path, separator="\t", comment_prefix="#", has_header=False, new_columns=names, null_values="-"
    )
    assert (log["ts"] + log["duration"].fill_null(0)).diff().min() > -1e-6
    assert not log["ts"].is_sorted()
    log, expected = log.sort("uid"), records.sort("uid")
    assert (log["ts"] * 1e6).round().to_list() == expected["ts"].dt.epoch("us").to_list()
    assert log["orig_bytes"].to_list() == expected["src_bytes"].to_list()
    assert (log["local_orig"] == "T").to_list() == expected["src_local"].to_list()
