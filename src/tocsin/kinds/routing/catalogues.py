"""Numbers for the peers, paths and prefixes in use. Each distinct text is parsed once."""

import socket
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.compiled import borrowing_kernel
from tocsin.core.errors import InputError
from tocsin.core.keys import Keys, KeyTable, Slots

UNKNOWN_AS = 0  # as an AS number and as its slot: a set of several, or no AS at all

_N_ROOTS = 2  # of the trie: IPv4 and IPv6
_FOUR_HEADS = {str(length): bytes((0, length)) for length in range(33)}
_SIX_HEADS = {str(length): bytes((1, length)) for length in range(129)}


def grown(values: NDArray[Any], length: int, blank: int) -> NDArray[Any]:
    """`values` with room for `length` rows."""
    if len(values) >= length:
        return values
    larger = np.full((length + length // 2, *values.shape[1:]), blank, values.dtype)
    larger[: len(values)] = values
    return larger


def with_room(table: KeyTable, n_keys: int) -> KeyTable:
    if table.room >= n_keys:
        return table
    return KeyTable.of(table.members[: table.size], room=table.size + 2 * n_keys)


class Catalogue:
    """Numbers texts from 0 in order of arrival."""

    def __init__(self) -> None:
        self.table = KeyTable(0)
        self.texts = pl.Series(dtype=pl.String)
        self._slots_by_code = np.zeros(0, np.int32)
        self._coding = pl.Series(dtype=pl.Categorical)  # codes keep their meaning while a column lives

    def __len__(self) -> int:
        return self.table.size

    def keys(self, slots: Slots) -> Keys:
        return self.table.members.take(slots)

    def enter(self, column: pl.Series) -> Slots:
        """The number of each value of a Categorical column without nulls."""
        if column.dtype != self._coding.dtype:
            self._coding, self._slots_by_code = column.clear(), self._slots_by_code[:0]
        codes = column.to_physical().to_numpy()
        self._slots_by_code = grown(self._slots_by_code, int(codes.max()) + 1, -1)
        slots: Slots = self._slots_by_code.take(codes)
        unknown = np.flatnonzero(slots < 0)
        if len(unknown):
            distinct = KeyTable(len(unknown))
            places = distinct.add(codes[unknown].astype(np.uint64))
            new = distinct.members[: distinct.size].astype(np.uint32)
            self._slots_by_code[new] = self._enter_distinct(
                pl.Series(new).cat.to(column.dtype).cast(pl.String)
            )
            slots[unknown] = self._slots_by_code[new][places]
        return slots

    def refill(self, old: "Catalogue", slots: NDArray[np.intp]) -> None:
        """Start with some of the texts of `old`."""
        self._enter_distinct(_copied(old.texts.gather(slots)))

    def _enter_distinct(self, texts: pl.Series) -> Slots:
        n_before = len(self)
        self.table = with_room(self.table, len(texts))
        slots = self.table.add(texts.hash().to_numpy())
        if len(self) > n_before:
            new = _copied(texts.filter(slots >= n_before))
            self.texts.append(new)
            if self.texts.n_chunks() > 100:
                self.texts = self.texts.rechunk()
            self._parse(new, n_before)
        return slots

    def _parse(self, texts: pl.Series, first_slot: int) -> None:
        pass


def _copied(texts: pl.Series) -> pl.Series:
    """A selection of strings shares, and so keeps alive, the bytes of all that it was selected from."""
    return texts + ""


class Paths(Catalogue):
    """A path's hops are `hops[starts[slot] : starts[slot + 1]]`, each a slot in `systems`."""

    def __init__(self, systems: KeyTable | None = None) -> None:
        super().__init__()
        self.systems = systems or KeyTable.of(np.array([UNKNOWN_AS], np.uint64))
        self.starts = np.zeros(1, np.int64)
        self.hops = np.zeros(0, np.int32)

    def _parse(self, texts: pl.Series, first_slot: int) -> None:
        words = texts.str.split(" ")
        lengths = np.where((texts == "").to_numpy(), 0, words.list.len().to_numpy())
        hops = words.filter(texts != "").explode(empty_as_null=False).str.strip_chars("{}()[]")
        numbers = hops.cast(pl.UInt32, strict=False).fill_null(UNKNOWN_AS).to_numpy().astype(np.uint64)
        start = int(self.starts[first_slot])
        self.starts = grown(self.starts, len(self) + 1, 0)
        self.starts[first_slot + 1 : len(self) + 1] = start + lengths.cumsum(dtype=np.int64)
        self.systems = with_room(self.systems, len(numbers))
        self.hops = grown(self.hops, start + len(numbers), 0)
        self.hops[start : start + len(numbers)] = self.systems.add(numbers)


@borrowing_kernel
def _plant(packed: NDArray[np.uint8], children: Slots, parents: Slots, n_nodes: int, nodes: Slots) -> int:
    """Add prefixes to the trie. A row of `packed` is the root, the length and 16 bytes of address."""
    for i in range(len(packed)):
        node = np.int64(packed[i, 0])
        for depth in range(np.int64(packed[i, 1])):
            bit = (packed[i, 2 + (depth >> 3)] >> (7 - (depth & 7))) & 1
            if children[node, bit] < 0:
                children[node, bit] = n_nodes
                parents[n_nodes] = node if depth else -1  # a default route covers nothing
                n_nodes += 1
            node = children[node, bit]
        nodes[i] = node
    return n_nodes


def _packed(prefix: str) -> bytes:
    address, _, length = (prefix or "0.0.0.0/0").partition("/")  # a change of state has no prefix
    try:
        if ":" in address:
            return _SIX_HEADS[length] + socket.inet_pton(socket.AF_INET6, address)
        return _FOUR_HEADS[length] + socket.inet_pton(socket.AF_INET, address) + bytes(12)
    except (OSError, ValueError, KeyError):
        raise InputError(f"{prefix!r} is not a prefix") from None


class Prefixes(Catalogue):
    """Each prefix has a node in a binary trie, whose `parents` lead through all that cover it."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes = np.zeros(0, np.int32)
        self.n_nodes = _N_ROOTS
        self.parents = np.full(_N_ROOTS, -1, np.int32)
        self._children = np.full((_N_ROOTS, 2), -1, np.int32)

    def _parse(self, texts: pl.Series, first_slot: int) -> None:
        packed = np.frombuffer(b"".join(map(_packed, texts.to_list())), np.uint8).reshape(len(texts), -1)
        most_nodes = self.n_nodes + int(packed[:, 1].sum())
        self._children = grown(self._children, most_nodes, -1)
        self.parents = grown(self.parents, most_nodes, -1)
        self.nodes = grown(self.nodes, len(self), 0)
        self.n_nodes = _plant(packed, self._children, self.parents, self.n_nodes, self.nodes[first_slot:])
