from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.keys import KeyTable, combine, text_key
from tocsin.core.windows import Clock, Ledger, count_recent

WIDTH = 10
events = st.lists(
    st.tuples(st.integers(0, 25), st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=80
)


def columns(drawn):
    gaps, keys, others = np.array(drawn).T
    return np.cumsum(gaps), keys.astype(np.uint64), others.astype(np.uint64)


def share_counted(then, now):
    """The current bucket counts whole, and the last by how much of it the window still covers."""
    return {0: 1, 1: 1 - now % WIDTH / WIDTH}.get(now // WIDTH - then // WIDTH, 0)


def in_pieces(n_rows, size):
    return [slice(start, start + size) for start in range(0, n_rows, size)]


@given(events, st.integers(1, 30))
def test_sums_equal_the_slow_version_for_any_chunk_size(drawn, size):
    times, keys, amounts = columns(drawn)
    ledger = Ledger(2 * WIDTH)
    sums = [
        ledger.enter(keys[part], Clock(times[part], [WIDTH])).sums(WIDTH, total=amounts[part])["total"]
        for part in in_pieces(len(keys), size)
    ]
    expected = [
        sum(amounts[j] * share_counted(times[j], times[i]) for j in range(i + 1) if keys[j] == keys[i])
        for i in range(len(keys))
    ]
    np.testing.assert_allclose(np.concatenate(sums), expected, atol=1e-4)


@given(events, st.integers(1, 30))
def test_distinct_counts_equal_the_slow_version(drawn, size):
    times, sources, targets = columns(drawn)
    by_source, by_pair, counts = Ledger(2 * WIDTH), Ledger(2 * WIDTH), []
    for part in in_pieces(len(times), size):
        clock = Clock(times[part], [WIDTH])
        pairs = by_pair.enter(combine(sources[part], targets[part]), clock)
        counts.append(by_source.enter(sources[part], clock).sums(WIDTH, n=pairs.distinct(WIDTH))["n"])
    for i, count in enumerate(np.concatenate(counts)):
        last_seen = {targets[j]: times[j] for j in range(i + 1) if sources[j] == sources[i]}
        assert count == pytest.approx(
            sum(share_counted(then, times[i]) for then in last_seen.values()), abs=1e-4
        )


@given(events)
def test_recent_counts_are_exact(drawn):
    times, keys, others = columns(drawn)
    (counts,) = count_recent(keys, times, WIDTH, [others > 1])
    expected = [
        sum(keys[j] == keys[i] and others[j] > 1 and times[i] - times[j] <= WIDTH for j in range(i))
        for i in range(len(keys))
    ]
    assert counts.tolist() == expected


def test_idle_keys_are_forgotten():
    ledger = Ledger(horizon=100)
    for start in range(0, 100_000, 50):
        seconds = np.arange(start, start + 50)
        assert ledger.enter(seconds.astype(np.uint64), Mock(seconds=seconds)).is_new.all()
    assert len(ledger.table.members) < 400


@given(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 5), max_size=60))
def test_a_key_table_numbers_keys_as_a_dict_does(values):
    numbers = {}
    expected = [numbers.setdefault(value, len(numbers)) for value in values]
    table = KeyTable(len(values))
    assert table.add(np.array(values, np.uint64)).tolist() == expected
    assert table.find(np.arange(8, dtype=np.uint64)).tolist() == [numbers.get(key, -1) for key in range(8)]


def test_a_full_key_table_refuses():
    with pytest.raises(OverflowError):
        KeyTable(2).add(np.arange(3, dtype=np.uint64))


def test_keys_that_model_files_hold_never_change():
    assert text_key("example") == 6186623616806823441
    assert combine(np.array([1], np.uint64), np.array([2], np.uint64)).tolist() == [15611585525434490680]
