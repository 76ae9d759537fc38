from datetime import timedelta

import polars as pl
import pytest

from tocsin.core.errors import TocsinError
from tocsin.core.schema import UPDATES
from tocsin.kinds.routing.simulation import CRISES, START, crisis_windows, simulate_updates, write_bgpdump


@pytest.fixture(scope="module")
def updates():
    return simulate_updates(hours=12, first_hour=3, crises=CRISES, seed=1)


def test_updates_are_ordered_private_and_few(updates):
    assert updates.drop("label").schema == UPDATES
    assert updates["ts"].is_sorted()
    assert START + timedelta(hours=3) <= updates["ts"][0] < updates["ts"][-1] < START + timedelta(hours=15)
    assert 10_000 < len(updates) / 12 < 30_000
    hops = updates["as_path"].drop_nulls().str.split(" ").cast(pl.List(pl.UInt32))
    assert 64512 <= hops.list.min().min() <= hops.list.max().max() < 65535
    assert hops.list.last().equals(updates["origin_as"].drop_nulls())
    assert updates["prefix"].str.starts_with("10.").all()


def test_each_crisis_happens_once_and_stands_out(updates):
    windows = crisis_windows(updates)
    assert windows["label"].to_list() == list(CRISES)
    for start, end, _ in windows.iter_rows():
        assert timedelta(minutes=10) < end - start < timedelta(minutes=17)
        assert updates.filter(pl.col("ts").is_between(start, end))["label"].is_not_null().mean() > 0.5
    assert crisis_windows(simulate_updates(hours=1)).is_empty()


def test_a_seed_is_one_network(updates):
    def routes(**options):
        return set(simulate_updates(hours=1, **options).select("prefix", "as_path").drop_nulls().iter_rows())

    assert updates.equals(simulate_updates(hours=12, first_hour=3, crises=CRISES, seed=1))
    first = routes(seed=1)
    assert len(first & routes(seed=1, first_hour=50)) > 0.2 * len(first) > 100 * len(first & routes(seed=2))


def test_the_text_has_bgpdumps_fields(updates, tmp_path):
    write_bgpdump(updates, tmp_path / "updates.txt")
    lines = [line.split("|") for line in (tmp_path / "updates.txt").read_text().splitlines()]
    assert {(line[2], len(line)) for line in lines} == {("A", 15), ("W", 6), ("STATE", 7)}
    assert [int(line[1]) for line in lines] == updates["ts"].dt.epoch("s").to_list()
    assert [line[6] for line in lines if line[2] == "A"] == updates["as_path"].drop_nulls().to_list()


@pytest.mark.parametrize("options", [{"hours": 1, "crises": ["flood"]}, {"hours": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(TocsinError):
        simulate_updates(**options)
