"""64-bit keys that are the same in every run and release, and a table that numbers them."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from tocsin.core.compiled import kernel

Keys = NDArray[np.uint64]
Slots = NDArray[np.int32]

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: multiplying by it spreads the bits


def text_key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def combine(first: Keys, *others: Keys) -> Keys:
    """One key for each tuple of keys. Model files hold such keys, so this function must never change."""
    for other in others:
        first = first * _ODD
        first ^= first >> np.uint64(29)
        first *= _ODD
        first += other
    return first


@kernel
def _probe(keys: Keys, index: Slots, members: Keys, n_members: int, add: bool, slots: Slots) -> int:
    mask = len(index) - 1
    for i in range(len(keys)):
        key = keys[i]
        place = np.int64((key * _ODD) >> np.uint64(32)) & mask
        while index[place] >= 0 and members[index[place]] != key:
            place = (place + 1) & mask
        if add and index[place] < 0:
            index[place] = n_members
            members[n_members] = key
            n_members += 1
        slots[i] = index[place]
    return n_members


class KeyTable:
    """Numbers keys from 0 in order of arrival: an open-addressing hash table in two flat arrays."""

    def __init__(self, capacity: int) -> None:
        self.size = 0
        self.members = np.empty(capacity, np.uint64)
        self._index = np.full(2 << capacity.bit_length(), -1, np.int32)

    @classmethod
    def of(cls, keys: Keys, room: int = 0) -> "KeyTable":
        table = cls(len(keys) + room)
        table.add(keys)
        return table

    @property
    def room(self) -> int:
        return len(self.members) - self.size

    def add(self, keys: Keys) -> Slots:
        """The number of each key, new or old."""
        if len(keys) > self.room:
            raise OverflowError("the key table may not hold so many keys")
        return self._look_up(keys, add=True)

    def find(self, keys: Keys) -> Slots:
        """The number of each key, or -1."""
        return self._look_up(keys, add=False)

    def _look_up(self, keys: Keys, add: bool) -> Slots:
        slots = np.empty(len(keys), np.int32)
        keys = np.require(keys, np.uint64, ("C", "W"))
        self.size = _probe(keys, self._index, self.members, self.size, add, slots)
        return slots
