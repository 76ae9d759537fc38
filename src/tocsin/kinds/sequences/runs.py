"""What normal keys do: how many of them hold each run of events, and their mixes of events."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.keys import Keys, KeyTable, combine, text_key
from tocsin.core.protocols import Arrays

LENGTHS = (1, 2, 6)
MIX_LENGTHS = (1, 2)

_MOST_RUNS = 2_000_000  # of each length; the commonest are kept
_MOST_MIXES = 4000
_MOST_MIX_RUNS = 2000  # a rarer run adds nothing to the likeness of two keys


@dataclass(frozen=True)
class Events:
    """Keys' events laid end to end."""

    codes: Keys
    sizes: NDArray[np.int64]

    @classmethod
    def of(cls, lists: pl.Series) -> "Events":
        events = lists.explode()
        codes = {event: text_key(event) for event in events.unique()}
        return cls(
            events.replace_strict(codes, return_dtype=pl.UInt64).to_numpy(),
            lists.list.len().to_numpy().astype(np.int64),
        )

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owners(self) -> NDArray[np.int64]:
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @cached_property
    def places(self) -> NDArray[np.int64]:
        """Each event's place in its key, from 0."""
        return np.arange(len(self.codes)) - self.starts[self.owners]

    def runs(self, length: int) -> Keys:
        """The run that ends at each event, or 0 where the key has not been going for so long.

        A key shorter than `length` is one run.
        """
        earlier = (
            np.where(self.places >= back, np.roll(self.codes, back), np.uint64(0))
            for back in range(1, length)
        )
        is_whole = self.places + 1 >= np.minimum(length, self.sizes[self.owners])
        return np.where(is_whole, combine(self.codes, *earlier), np.uint64(0))

    def mixes(self, length: int, vocabulary: KeyTable) -> NDArray[np.float32]:
        """Square roots of each key's shares of the commonest runs: a dot product is a Hellinger affinity."""
        runs, width = self.runs(length), min(vocabulary.size, _MOST_MIX_RUNS)
        slots = vocabulary.find(runs)
        is_common = (slots >= 0) & (slots < width)
        counts = np.bincount((self.owners * width + slots)[is_common], minlength=len(self.sizes) * width)
        n_runs = np.bincount(self.owners, runs != 0)
        return np.asarray(np.sqrt(counts.reshape(-1, width) / n_runs[:, None]), np.float32)


@dataclass(frozen=True)
class Habits:
    arrays: Arrays
    # While training only: the positions of the keys that were learnt, which must not vouch for themselves.
    learnt: NDArray[np.int64] | None = None

    @classmethod
    def learn(cls, normal: pl.DataFrame) -> "Habits":
        events = Events.of(normal["events"])
        arrays: dict[str, NDArray[Any]] = {"n_keys": np.array(len(normal))}
        for length in LENGTHS:
            held = pl.DataFrame({"run": events.runs(length), "owner": events.owners}).filter(
                pl.col("run") != 0
            )
            counts = held.unique().group_by("run").len().sort("len", "run", descending=True).head(_MOST_RUNS)
            arrays |= {
                f"runs_{length}": counts["run"].to_numpy(),
                f"holders_{length}": counts["len"].to_numpy(),
            }
        some = Events.of(normal["events"].gather_every(1 + len(normal) // _MOST_MIXES))
        for length in MIX_LENGTHS:
            arrays[f"mixes_{length}"] = some.mixes(length, KeyTable.of(arrays[f"runs_{length}"]))
        return cls(arrays, normal["position"].to_numpy())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Habits":
        shapes = [(arrays[f"runs_{length}"].shape, arrays[f"holders_{length}"].shape) for length in LENGTHS]
        if any(len(runs) != 1 or runs != holders for runs, holders in shapes):
            raise ValueError("the baseline's arrays do not match")
        for length in MIX_LENGTHS:
            mixes = arrays[f"mixes_{length}"]
            if not mixes.size or mixes.shape[1:] != (min(len(arrays[f"runs_{length}"]), _MOST_MIX_RUNS),):
                raise ValueError("the baseline's mixes do not match")
        return cls(arrays)

    @cached_property
    def _tables(self) -> dict[int, KeyTable]:
        return {length: KeyTable.of(self.arrays[f"runs_{length}"]) for length in LENGTHS}

    def holders(self, events: Events, positions: NDArray[np.int64], length: int) -> NDArray[np.float64]:
        """How many other normal keys hold the run that ends at each event. NaN where none ends."""
        runs = events.runs(length)
        counts = np.append(self.arrays[f"holders_{length}"], 0)[self._tables[length].find(runs)].astype(
            np.float64
        )
        if self.learnt is not None:
            counts = (counts - np.isin(positions, self.learnt)[events.owners]).clip(min=0)
        return np.where(runs == 0, np.nan, counts)

    def distances(self, events: Events, positions: NDArray[np.int64], length: int) -> NDArray[np.float32]:
        """The Hellinger distance from each key's mix of runs to the nearest other normal key's."""
        affinities = events.mixes(length, self._tables[length]) @ self.arrays[f"mixes_{length}"].T
        if self.learnt is not None:
            affinities[positions[:, None] == self.learnt[:: 1 + len(self.learnt) // _MOST_MIXES]] = 0
        return np.asarray(np.sqrt((1 - affinities.max(axis=1)).round(5).clip(min=0)), np.float32)
