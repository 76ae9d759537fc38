"""What normal keys do: how many of them hold each run of events, and their mixes of events."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.keys import Keys, KeyTable, combine, text_key
from tocsin.core.protocols import Arrays

LENGTHS = (1, 3, 6)
N_MIX_EVENTS = 255  # the commonest; all others count as one more

_MOST_RUNS = 2_000_000  # of each length; the commonest are kept
_MOST_MIXES = 4000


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

    def mixes(self, vocabulary: KeyTable) -> NDArray[np.float32]:
        """Square roots of each key's shares of events, so that a dot product gives the Hellinger affinity."""
        slots = vocabulary.find(self.codes).astype(np.int64)
        slots[(slots < 0) | (slots >= N_MIX_EVENTS)] = N_MIX_EVENTS
        width = N_MIX_EVENTS + 1
        counts = np.bincount(self.owners * width + slots, minlength=len(self.sizes) * width).reshape(
            -1, width
        )
        return np.asarray(np.sqrt(counts / self.sizes[:, None]), np.float32)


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
        step = 1 + len(normal) // _MOST_MIXES
        arrays["mixes"] = Events.of(normal["events"].gather_every(step)).mixes(KeyTable.of(arrays["runs_1"]))
        return cls(arrays, normal["position"].to_numpy())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Habits":
        shapes = [(arrays[f"runs_{length}"].shape, arrays[f"holders_{length}"].shape) for length in LENGTHS]
        if any(len(runs) != 1 or runs != holders for runs, holders in shapes):
            raise ValueError("the baseline's arrays do not match")
        if (
            arrays["mixes"].shape[1:] != (N_MIX_EVENTS + 1,)
            or not len(arrays["mixes"])
            or int(arrays["n_keys"]) < 1
        ):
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

    def distances(self, events: Events, positions: NDArray[np.int64]) -> NDArray[np.float32]:
        """The Hellinger distance from each key's mix of events to the nearest other normal key's."""
        affinities = events.mixes(self._tables[1]) @ self.arrays["mixes"].T
        if self.learnt is not None:
            affinities[positions[:, None] == self.learnt[:: 1 + len(self.learnt) // _MOST_MIXES]] = 0
        return np.asarray(np.sqrt((1 - affinities.max(axis=1)).round(5).clip(min=0)), np.float32)
