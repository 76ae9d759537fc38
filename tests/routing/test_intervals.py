import numpy as np
import polars as pl
import pytest
from bounds import prove_bounds_are_checked, run_with_bounds_checks
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from routing.slow_intervals import slow_intervals

from tocsin.core.errors import InputError
from tocsin.core.schema import UPDATES
from tocsin.kinds.routing.intervals import COUNTS, HORIZON, INTERVALS, LONGEST_QUIET, Intervals, compact
from tocsin.kinds.routing.simulation import LEAKER, crisis_windows, simulate_updates
from tocsin.readers import ReadOptions, read_chunks

PREFIX = "198.51.100.0/24"


def updates_of(rows):
    """From tuples of second, peer, kind, prefix and path."""
    frame = pl.DataFrame(
        rows, ["ts", "peer", "kind", "prefix", "as_path"], orient="row", infer_schema_length=None
    )
    frame = frame.with_columns(pl.col("ts") * 1_000_000, peer_as=64500, origin_as=None)
    return frame.cast(UPDATES).sort("ts", maintain_order=True)


def count(updates, chunk=60_000, intervals=None):
    intervals = intervals or Intervals()
    numbered = updates.with_columns(file=pl.lit(0, pl.UInt32), row=pl.int_range(pl.len()))
    parts = [intervals.feed(compact(part)) for part in numbered.iter_slices(chunk)]
    return pl.concat([*parts, intervals.finish()]).with_columns(second=pl.col("ts").dt.epoch("s"))


def ticking(start, end, peer="clock", step=1):
    return [(second, peer, "withdraw", "203.0.113.0/24", None) for second in range(start, end, step)]


def announcing(second, peer, path, n, first=0, kind="announce"):
    return [(second, peer, kind, f"10.{i // 256}.{i % 256}.0/24", path) for i in range(first, first + n)]


def of_peer(rows, peer="a", until=120):
    return count(updates_of(rows + ticking(0, until))).filter(peer=peer)


def assert_like_slow(updates, chunk, seconds=30, horizon=HORIZON):
    found = count(updates, chunk, Intervals(seconds, horizon))
    resets = set(found.filter("is_reset").select("second", "peer").iter_rows())
    expected = slow_intervals(updates, resets, seconds, horizon)
    assert found["n_updates"].sum() == updates["kind"].is_in(["announce", "withdraw"]).sum()
    for row in found.iter_rows(named=True):
        for name, value in expected.pop((row["second"], row["peer"]), {"n_updates": 0}).items():
            if name not in COUNTS:
                assert row[name] == value, name
            elif row["covered"] == 1:
                assert row[name] == pytest.approx(value, nan_ok=True), name
    assert not expected


PREFIXES = [
    "0.0.0.0/0",
    "10.0.0.0/8",
    "10.1.0.0/16",
    "10.1.2.0/24",
    "10.1.2.3/32",
    "a00::/8",
    "a01:203::1/128",
]
PATHS = st.lists(st.sampled_from(["1", "2", "3", "4", "4200000000", "{3}", "{1,2}"]), max_size=5).map(
    " ".join
)
KINDS = ["announce"] * 6 + ["withdraw", "withdraw", "table", "state"]


def random_updates(longest):
    def tidy(row):
        second, peer, kind, prefix, path = row
        return (
            second,
            peer,
            kind,
            None if kind == "state" else prefix,
            path if kind in ("announce", "table") else None,
        )

    def rows_with(paths):
        choices = map(st.sampled_from, ("ab", KINDS, PREFIXES, paths))
        return st.lists(st.tuples(st.integers(0, longest), *choices).map(tidy), min_size=30, max_size=120)

    return st.lists(PATHS, min_size=2, max_size=6).flatmap(rows_with)


@given(
    random_updates(400),
    st.sampled_from([7, 30, 100]),
    st.sampled_from([60, 120, HORIZON]),
    st.integers(9, 200),
)
def test_counts_and_names_equal_the_slow_version(rows, seconds, horizon, chunk):
    assert_like_slow(updates_of(rows + ticking(0, 420, step=7)), chunk, seconds, horizon)


def test_a_simulated_collector_equals_the_slow_version():
    assert_like_slow(simulate_updates(hours=0.1, crises=["churn"], seed=3), chunk=1000, horizon=120)


@given(random_updates(300) | random_updates(20_000), st.integers(1, 30))
def test_chunk_size_changes_nothing(rows, chunk):
    updates = updates_of(rows[:50])
    whole = count(updates, intervals=Intervals(horizon=600))
    assert_frame_equal(count(updates, chunk, Intervals(horizon=600)), whole, check_exact=True)
    assert whole.drop("second").schema == INTERVALS
    assert whole.equals(whole.sort("ts", "peer"))


def test_a_routes_life():
    said = [("table", "1 2 9"), ("announce", "1 2 9"), ("announce", "1 3 4 9"), ("withdraw", None)]
    said += [("announce", "1 3 4 9"), ("announce", "1 8")]
    found = of_peer([(30 * n, "a", kind, PREFIX, path) for n, (kind, path) in enumerate(said)], until=180)
    assert found["second"].to_list() == [30, 60, 90, 120, 150]
    assert found["duplicates"].to_list() == [1, 0, 0, 0, 0]
    assert found["implicit_withdrawals"].to_list() == [0, 1, 0, 0, 1]
    assert found["flaps"].to_list() == [0, 0, 0, 1, 0]
    assert found["origin_changes"].to_list() == [0, 0, 0, 0, 1]
    assert found["edit_distance"].fill_nan(None).to_list() == [None, 2, None, None, 3]
    assert found["new_routes"].sum() == 0


def test_a_hijack_names_the_hijacker_and_its_end_names_nobody():
    rows = [(0, "b", "table", "10.0.0.0/22", "2 9"), (0, "b", "table", PREFIX, "2 9")]
    rows += [(1, "a", "announce", "10.0.1.0/24", "1 5 666"), (2, "a", "announce", PREFIX, "1 5 666")]
    rows += [(3, "a", "withdraw", "192.0.2.0/24", None)] * 5
    rows += [(30, "b", "announce", PREFIX, "2 666"), (60, "b", "announce", PREFIX, "2 9")]
    first = of_peer(rows).row(0, named=True)
    assert (first["more_specifics"], first["origin_changes"]) == (1, 1)
    assert first["suspects"] == [{"asn": 666, "n": 2}]
    assert first["examples"] == ["10.0.1.0/24", PREFIX, "192.0.2.0/24"]
    assert of_peer(rows, "b")["suspects"].to_list() == [[{"asn": 666, "n": 1}], [], []]


def test_a_leak_names_the_leaker_and_not_its_upstreams_or_victims():
    rows = []
    for n, provider in enumerate((21, 22, 23)):
        rows += announcing(0, "a", f"1 2 {90 + n}", 10, 10 * n, "table")
        rows += announcing(5, "a", f"1 7 666 {provider} {90 + n}", 10, 10 * n)
    assert of_peer(rows)["suspects"][0].to_list() == [{"asn": 666, "n": 30}]


def test_the_simulated_leak_is_laid_at_the_leakers_door():
    updates = simulate_updates(hours=3, crises=["leak"])
    start, end, _ = crisis_windows(updates).row(0)
    suspects = (
        count(updates).filter(pl.col("ts").is_between(start, end))["suspects"].explode(empty_as_null=False)
    )
    votes = suspects.struct.unnest().group_by("asn").agg(pl.sum("n")).sort("n", descending=True)
    assert votes["asn"][0] == LEAKER


def test_after_a_change_of_state_only_real_changes_count():
    rows = [*announcing(0, "a", "1 9", 20, kind="table"), (10, "a", "state", None, None)]
    rows += (
        announcing(65, "a", "1 9", 19) + announcing(66, "a", "1 2 9", 1, 19) + announcing(95, "a", "1 9", 5)
    )
    found = of_peer(rows)
    assert found["is_reset"].to_list() == [True, False, True, False]
    assert found["announcements"].to_list() == [0, 0, 1, 5]
    assert found["n_updates"].to_list() == [0, 0, 20, 5]


def test_a_transfer_is_told_from_its_content():
    found = of_peer(announcing(31, "a", "1 9", 900) + announcing(61, "a", "1 9", 60, 900))
    assert found["is_reset"].to_list() == [True, True, False]
    assert (found["announcements"].sum(), found["n_updates"].sum()) == (0, 960)


def test_new_routes_from_many_peers_and_changed_routes_from_one_are_no_transfer():
    everywhere = [row for peer in "abc" for row in announcing(31, peer, "1 9", 900)]
    changed = announcing(0, "a", "1 9", 900, kind="table") + announcing(31, "a", "1 2 9", 900)
    for rows in (everywhere, changed):
        assert of_peer(rows).select("is_reset", "announcements").row(0) == (False, 900)


def test_a_quiet_peer_has_zeros_until_it_is_given_up():
    rows = [(0, "a", "announce", PREFIX, "1"), *ticking(0, LONGEST_QUIET + 600, step=10)]
    found = count(updates_of(rows)).filter(peer="a")
    assert found["second"].to_list() == list(range(0, LONGEST_QUIET + 1, 30))
    assert found["announcements"][1:].sum() == 0
    assert found["row"][1] == 4


@pytest.mark.parametrize("backlog", [0, 120])
def test_a_gap_has_no_rows_and_its_edges_look_ordinary(backlog):
    rows = ticking(0, 1205) + ticking(1325, 1500) + ticking(1325, 1326) * backlog
    found = count(updates_of(rows))
    assert set(range(0, 1500, 30)) - set(found["second"]) == {1230, 1260, 1290}
    assert found.filter(pl.col("covered") < 1)["n_updates"].to_list() == [5, 25 + backlog]
    assert found["withdrawals"].to_numpy() == pytest.approx(30, abs=1)


def test_a_crisis_shows_even_after_a_gap():
    found = count(updates_of(ticking(0, 1205) + ticking(1325, 1500) + ticking(1325, 1326) * 3000))
    assert found["withdrawals"].max() > 600


def test_the_silences_of_a_slow_feed_are_no_gaps():
    seconds = np.random.default_rng(0).exponential(40, 500).cumsum().astype(int).tolist()
    found = count(updates_of([(second, "a", "withdraw", PREFIX, None) for second in seconds]))
    assert (found["second"].diff().drop_nulls() == 30).all()
    assert (found["withdrawals"] == 0).sum() > 100


def test_state_is_freed_past_the_horizon():
    rows = [row for n in range(60) for row in announcing(60 * n, "a", f"1 {n + 2}", 10, 10 * n)]
    intervals = Intervals(horizon=240)
    count(updates_of(rows), 10, intervals)
    assert max(intervals.routes.table.size, len(intervals.routes.prefixes)) <= 80
    assert len(intervals.routes.paths) <= 8


def test_very_long_paths_are_compared_next_to_the_origin():
    paths = (" ".join(map(str, range(first, first + 300))) + " 9" for first in (1000, 2000))
    row = of_peer([(1, "a", "announce", PREFIX, path) for path in paths]).row(0, named=True)
    assert (row["path_length"], row["edit_distance"]) == (301, 63)


def test_no_updates_give_no_rows():
    assert count(updates_of(announcing(0, "a", "1", 3, kind="table"))).is_empty()
    assert Intervals().feed(compact(UPDATES.to_frame())).schema == INTERVALS


@pytest.mark.parametrize("prefix", ["10.0.0.0/33", "10.0.0/8", "::/129", "10.0.0.0"])
def test_a_bad_prefix_is_refused(prefix):
    with pytest.raises(InputError, match="is not a prefix"):
        count(updates_of([(0, "a", "announce", prefix, "1")]))


def test_disorder_is_refused():
    with pytest.raises(ValueError, match="time order"):
        count(updates_of(ticking(0, 9)).reverse(), chunk=1)


def test_texts_keep_their_meaning_when_no_chunk_is_held():
    rows = [row for n in range(5) for row in announcing(0, "a", f"1 {n + 2}", 1, n, "table")]
    intervals = Intervals()
    for row in [*rows, *announcing(1, "a", "1 6", 1, 4)]:
        intervals.feed(compact(updates_of([row]).with_columns(file=0, row=0)))
    assert intervals.finish()["duplicates"].to_list() == [1]
    assert len(intervals.routes.prefixes) == 5


def test_real_data_shows_its_gap_with_ordinary_edges(real_data):
    files = sorted((real_data / "mrt" / "routeviews_2008-02-24").glob("updates.20080224.18*"))[:3]
    found = count(pl.concat(read_chunks(files, ReadOptions(kind="routing"), [])))
    totals = found.group_by("second", maintain_order=True).agg(pl.sum("announcements"), pl.first("covered"))
    assert [step for step in totals["second"].diff().drop_nulls() if step != 30] == [120]
    edges = totals.filter(pl.col("covered") < 1)["announcements"] / totals["announcements"].median()
    assert 0.5 < edges.min() <= edges.max() < 2.5


def test_no_kernel_reads_out_of_bounds(tmp_path):
    run_with_bounds_checks(__file__, tmp_path)


if __name__ == "__main__":
    prove_bounds_are_checked()
    test_very_long_paths_are_compared_next_to_the_origin()
    test_state_is_freed_past_the_horizon()
    count(simulate_updates(hours=1, crises=["leak"]), 500, Intervals(horizon=120))
    count(updates_of([(0, "a", "announce", prefix, "") for prefix in PREFIXES]), 1)
