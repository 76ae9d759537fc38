import numpy as np
import polars as pl
import pytest
from patterns import slow

from tocsin.core.errors import InputError
from tocsin.patterns import count_pattern, parse
from tocsin.patterns.matcher import Matcher


@pytest.mark.parametrize("seed", range(12))
def test_flags_and_counts_equal_brute_force_for_any_chunking(seed):
    random = np.random.default_rng(seed)
    frame = slow.random_frame(random, 120, n_keys=1 + seed)
    patterns = [slow.random_pattern(random) for _ in range(60)]  # several machine words
    keys, seconds, horizon = frame["key"].to_numpy(), random.integers(3, size=120).cumsum(), 2 + 2 * seed
    visits, last_seen = [], {}
    for row, (key, second) in enumerate(zip(keys, seconds, strict=True)):
        then, visit = last_seen.get(key, (-np.inf, None))
        last_seen[key] = (second, row if second - then > horizon else visit)
        visits.append(last_seen[key][1])
    found = [slow.occurrences(pattern, slow.sequences_of(frame, visits)) for pattern in patterns]
    wanted = [sorted({rows[-1] for _, rows in listed}) for listed in found]

    for cuts in ([], range(1, 120), np.sort(random.integers(121, size=9))):
        matcher = Matcher(patterns, horizon=horizon, counting=True)
        flags = np.vstack(
            [matcher.flags(frame[r], keys[r], seconds[r]) for r in np.split(np.arange(120), cuts)]
        )
        assert [np.flatnonzero(column).tolist() for column in flags.T] == wanted
        assert matcher.counts.tolist() == [len(listed) for listed in found]
    positions = Matcher(patterns, horizon=horizon).positions(frame, keys, seconds)
    assert [rows.tolist() for rows in positions] == wanted


@pytest.mark.parametrize("seed", range(6))
def test_counting_one_pattern_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    frame = slow.random_frame(random, 100).with_columns(other=pl.Series(["a", None] * 50))
    key = ["key", "other"][: seed % 3]
    sequences = slow.sequences_of(frame, frame.select(key).rows() if key else [0] * 100)
    for unit in ("records", "keys") * 15:
        pattern = slow.random_pattern(random)
        found, counted = (
            slow.occurrences(pattern, sequences),
            count_pattern(pattern, frame, key=key, support=unit),
        )
        assert (counted.count, counted.support) == (len(found), slow.support_of(found, unit))


def test_idle_keys_leave_the_state():
    matcher, chunk = Matcher([parse("a next a")], horizon=10), pl.DataFrame({"event": ["a"] * 100})
    for start in range(0, 20_000, 100):
        assert not matcher.flags(chunk, start + np.arange(100), start + np.arange(100)).any()
    assert len(matcher._ledger.table.members) < 1000


def test_late_rows_do_not_make_flags_depend_on_chunks():
    random = np.random.default_rng(0)
    frame, patterns = slow.random_frame(random, 300, n_keys=20), [parse("colour=r before colour=g within 3")]
    keys, seconds = frame["key"].to_numpy(), np.arange(300) + random.integers(40, size=300)
    whole, matcher = Matcher(patterns, horizon=15).flags(frame, keys, seconds), Matcher(patterns, horizon=15)
    parts = [matcher.flags(frame[i : i + 2], keys[i : i + 2], seconds[i : i + 2]) for i in range(0, 300, 2)]
    assert whole.any() and (np.vstack(parts) == whole).all()


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt64, pl.String, pl.Categorical])
def test_a_cell_matches_by_its_text(dtype):
    chunk = pl.DataFrame({"event": ["7", "8", None, str(2**63 - 1), "0"]}).cast(dtype)
    assert [rows.tolist() for rows in Matcher([parse("7"), parse("07")]).positions(chunk)] == [[0], []]
    assert [rows.tolist() for rows in Matcher([parse("7"), parse("0")]).positions(chunk)] == [[0], [4]]


def test_keys_of_the_wrong_length_are_refused():
    with pytest.raises(InputError, match="2 whole numbers"):
        Matcher([parse("a")]).flags(pl.DataFrame({"event": ["a", "b"]}), keys=[1])
