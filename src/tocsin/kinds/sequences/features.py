"""Features of a key. In each, more is odder."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.protocols import Features
from tocsin.kinds.sequences.runs import Events, Habits

WORDS = {
    "unseen_3": "the share of its runs of 3 events that no normal key has",
    "unseen_6": "the same for runs of 6",
    "densest_unseen_6": "the most such runs of 6 among 20 in a row",
    "rarity_1": "how few normal keys have its events, in bits",
    "rarity_3": "the same for its runs of 3",
    "mix_distance": "the Hellinger distance from its mix of events to the nearest normal key's",
}

_FRAME = 20  # events in a row, among which unseen runs are counted
_KEYS_AT_ONCE = 2000


def key_features(keys: pl.DataFrame, habits: Habits) -> Features:
    return np.concatenate([_features(some, habits) for some in keys.iter_slices(_KEYS_AT_ONCE)])


def _features(keys: pl.DataFrame, habits: Habits) -> Features:
    events, positions = Events.of(keys["events"]), keys["position"].to_numpy()
    holders = {length: habits.holders(events, positions, length) for length in (1, 3, 6)}

    def mean(length: int, values: NDArray[Any]) -> NDArray[np.float64]:
        is_run = ~np.isnan(holders[length])
        sums = np.add.reduceat(np.where(is_run, values, 0), events.starts, dtype=np.float64)
        return np.asarray(sums / np.add.reduceat(is_run, events.starts, dtype=np.float64))

    n_unseen = np.append(0, np.cumsum(holders[6] == 0))
    ends = np.arange(1, len(n_unseen))
    in_frame = n_unseen[ends] - n_unseen[ends - np.minimum(events.places + 1, _FRAME)]
    n_keys = int(habits.arrays["n_keys"])
    columns = [
        *(mean(length, holders[length] == 0) for length in (3, 6)),
        np.maximum.reduceat(in_frame, events.starts),
        *(mean(length, np.log2((n_keys + 1) / (holders[length] + 1))) for length in (1, 3)),
        habits.distances(events, positions),
    ]
    return np.array(columns, np.float32).T


def give_reasons(key: Mapping[str, Any], habits: Habits) -> list[str]:
    """The shortest runs that no normal key has, and else how the key's mix of events differs."""
    names = key["events"]
    events, positions = Events.of(pl.Series([names])), np.array([key["position"]])
    reasons: list[str] = []
    for length, noun in ((1, "events"), (3, "runs of 3 events"), (6, "runs of 6 events")):
        holders = habits.holders(events, positions, length)
        ends = np.flatnonzero(holders == 0).tolist()
        if ends and len(reasons) < 2:
            runs = Counter(" > ".join(names[max(0, end + 1 - length) : end + 1]) for end in ends)
            n_runs = np.count_nonzero(~np.isnan(holders))
            reasons.append(
                f"has {len(ends):,} of its {n_runs:,} {noun} unseen in normal keys, such as {runs.most_common(1)[0][0]}"
            )
    if list(WORDS)[key["driver"]] == "mix_distance" or not reasons:
        event, count = Counter(names).most_common(1)[0]
        reasons.append(f"has a rare mix of events: {count:,} of its {len(names):,} are {event}")
    return reasons
