"""Backward-looking sums per key, carried across chunks in flat arrays.

A long window keeps two aligned buckets per key: the sum is the current bucket plus the share of the last
one that the window still covers. So state per key is constant, and nothing older than two widths counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.core.compiled import kernel
from tocsin.core.keys import Keys, KeyTable, Slots

Floats = NDArray[np.float32]
Times = NDArray[np.int64]

_NEVER = -(1 << 60)


@kernel
def _exchange(slots: Slots, values: Times, held: Times, before: Times) -> None:
    for i in range(len(slots)):
        before[i] = held[slots[i]]
        held[slots[i]] = values[i]


@kernel
def _slide(slots: Slots, ages: NDArray[np.int8], covered: Floats, buckets: Floats, amounts: Floats) -> None:
    """Turn `amounts` (n_sums, n_rows) into window sums, in place. `buckets` is (n_keys, n_sums, 2)."""
    for i in range(len(slots)):
        slot = slots[i]
        stays = np.float32(ages[i] == 0)
        moves = np.float32(ages[i] == 1)
        for j in range(amounts.shape[0]):
            amount = amounts[j, i]
            # A negative amount was counted in the last bucket, and moves from there to this one.
            last = buckets[slot, j, 1] * stays + buckets[slot, j, 0] * moves + min(amount, np.float32(0))
            current = buckets[slot, j, 0] * stays + abs(amount)
            buckets[slot, j, 0] = current
            buckets[slot, j, 1] = last
            amounts[j, i] = current + last * covered[i]


@kernel
def _count_recent(
    slots: Slots, times: Times, width: int, flags: Floats, held: Floats, counts: Floats
) -> None:
    oldest = 0
    for i in range(len(slots)):
        while times[oldest] < times[i] - width:
            for j in range(flags.shape[0]):
                held[slots[oldest], j] -= flags[j, oldest]
            oldest += 1
        for j in range(flags.shape[0]):
            counts[j, i] = held[slots[i], j]
            held[slots[i], j] += flags[j, i]


def count_recent(keys: Keys, times: Times, width: int, flags: Sequence[NDArray[np.bool_]]) -> Floats:
    """For each flag, exactly how many earlier rows with the row's key, at most `width` before it, have it."""
    table = KeyTable(len(keys))
    slots = table.add(keys)
    stacked = np.array(flags, np.float32)
    counts = np.empty_like(stacked)
    held = np.zeros((table.size, len(flags)), np.float32)
    _count_recent(slots, np.require(times, np.int64, ("C", "W")), width, stacked, held, counts)
    return counts


class Clock:
    """A chunk's times in whole seconds, and where they fall among each width's buckets."""

    def __init__(self, seconds: Times, widths: Sequence[int]) -> None:
        self.seconds = seconds
        self.bucket_start = {width: seconds // width * width for width in widths}
        self.covered = {
            width: (1 - (seconds - start) / width).astype(np.float32)
            for width, start in self.bucket_start.items()
        }


class Ledger:
    """What is remembered about each key of one sort, such as sources. Idle keys are forgotten."""

    def __init__(self, horizon: int) -> None:
        self.horizon = horizon
        self.table = KeyTable(0)
        self.columns: dict[str, NDArray[Any]] = {}

    def enter(self, keys: Keys, clock: Clock) -> "Entries":
        """Take the next rows, which are in time order and not empty."""
        if self.table.room < len(keys):
            self._make_room(len(keys), now=int(clock.seconds[0]))
        slots = self.table.add(keys)
        return Entries(self, clock, slots, self.exchange("seen", slots, clock.seconds))

    def exchange(self, name: str, slots: Slots, values: Times) -> Times:
        before = np.empty(len(slots), np.int64)
        _exchange(slots, values, self.column(name, (), np.int64(_NEVER)), before)
        return before

    def column(self, name: str, shape: tuple[int, ...], blank: np.generic) -> NDArray[Any]:
        if name not in self.columns:
            self.columns[name] = np.full((len(self.table.members), *shape), blank)
        return self.columns[name]

    def _make_room(self, n_keys: int, now: int) -> None:
        seen = self.column("seen", (), np.int64(_NEVER))[: self.table.size]
        alive = np.flatnonzero(seen >= now - self.horizon)
        self.table = KeyTable.of(self.table.members[alive], room=len(alive) + n_keys + n_keys // 2)
        old, self.columns = self.columns, {}
        for name, values in old.items():
            blank = np.int64(_NEVER) if values.dtype == np.int64 else np.float32(0)
            self.column(name, values.shape[1:], blank)[: len(alive)] = values[alive]


@dataclass(frozen=True)
class Entries:
    """One chunk's rows in one ledger."""

    ledger: Ledger
    clock: Clock
    slots: Slots
    last_seen: Times

    @property
    def gap(self) -> Times:
        """Seconds since the row's key was last seen, capped just past the horizon."""
        return (self.clock.seconds - self.last_seen).clip(max=self.ledger.horizon + 1)

    @property
    def is_new(self) -> NDArray[np.bool_]:
        return self.gap > self.ledger.horizon

    def previous(self, name: str, values: Times) -> Times:
        """The value that the key's last row had, or -1 if that was beyond the horizon."""
        return np.where(self.is_new, -1, self.ledger.exchange(name, self.slots, values))

    def age(self, width: int) -> NDArray[np.int8]:
        """How many buckets ago the key was last seen: 0, 1, or 2 for any more."""
        start = self.clock.bucket_start[width]
        return (self.last_seen < start).view(np.int8) + (self.last_seen < start - width).view(np.int8)

    def distinct(self, width: int) -> NDArray[np.int8]:
        """Amounts whose sum, in a ledger with coarser keys, counts this ledger's distinct keys."""
        age = self.age(width)
        return np.array([0, -1, 1], np.int8)[age]

    def sums(self, width: int, **amounts: NDArray[Any]) -> dict[str, Floats]:
        """Each amount's sum over the key's rows in the last `width` seconds, the row itself included."""
        stacked = np.array(list(amounts.values()), np.float32)
        buckets = self.ledger.column(f"{width}:{','.join(amounts)}", (len(amounts), 2), np.float32(0))
        _slide(self.slots, self.age(width), self.clock.covered[width], buckets, stacked)
        return dict(zip(amounts, stacked, strict=True))
