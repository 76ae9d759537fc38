"""Matching many patterns at once on a stream, a bit for each step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array
from tocsin.core.compiled import kernel
from tocsin.core.errors import InputError
from tocsin.core.windows import Clock, Ledger
from tocsin.patterns.language import UNTIL, Pattern
from tocsin.patterns.vocabulary import Vocabulary

FOREVER = 1 << 58
BLOCK_ROWS = 1 << 15  # the ledger makes room for a new key on every row that it is given
_WORD_BITS = 63  # leaves the sign alone
_FIRST, _UNTIL, _WINDOW = range(3)  # a word's masks; _WINDOW + j has the steps open for j more records


@kernel
def _match(
    codes: Array,
    slots: Array,
    is_new: Array,
    failing: Array,
    masks: Array,
    state: Array,
    ways: Array,
    ends: Array,
    flags: Array,
    counts: Array,
) -> None:
    """Advance one word of steps over the rows.

    `failing[event + 1, field]` has the steps that the cell rules out. `state[slot]` has the steps open under
    `until`, then those open for 1, 2, ... more records. `ways[slot, bit]`, if counting, has the same layout
    and holds numbers of partial occurrences. `ends` lists (pattern, bit of its last step).
    """
    n_rows, width = len(slots), state.shape[1]
    holds = np.full(n_rows, -1, np.int64)
    for field in range(len(codes)):
        for row in range(n_rows):
            holds[row] &= ~failing[codes[field, row] + 1, field]

    hits = np.empty(n_rows, np.int64)
    for row in range(n_rows):
        slot, kept = slots[row], np.int64(is_new[row]) - 1
        repeating = state[slot, 0] & kept
        hit = holds[row] & ((repeating | state[slot, 1] & kept) << 1 | masks[_FIRST])
        state[slot, 0] = (repeating & holds[row] | hit) & masks[_UNTIL]
        for j in range(1, width - 1):
            state[slot, j] = state[slot, j + 1] & kept | hit & masks[_WINDOW + j - 1]
        hits[row] = hit
    for pattern, bit in ends:
        for row in range(n_rows):
            flags[pattern, row] = hits[row] >> bit & 1

    completed = np.zeros(ways.shape[1])
    for row in range(n_rows if ways.shape[1] else 0):
        held, arriving = ways[slots[row]], 0.0
        if is_new[row]:
            held[:] = 0.0
        for bit in range(len(held)):
            does_hold = holds[row] >> bit & 1
            here = does_hold * (1.0 if masks[_FIRST] >> bit & 1 else arriving)
            arriving = held[bit, 0] + held[bit, 1]
            held[bit, 0] = (held[bit, 0] + here) * (does_hold & masks[_UNTIL] >> bit)
            for j in range(1, width - 1):
                held[bit, j] = held[bit, j + 1] + here * (masks[_WINDOW + j - 1] >> bit & 1)
            completed[bit] += here
    for pattern, bit in ends[: len(completed)]:
        counts[pattern] += completed[bit]


@dataclass(frozen=True)
class _Word:
    """The tables for as many patterns as fit in a machine word."""

    failing: Array
    masks: Array
    ends: Array


def _pack(patterns: Sequence[Pattern], vocabulary: Vocabulary) -> list[_Word]:
    groups: list[list[int]] = []
    n_bits = _WORD_BITS
    for index, pattern in enumerate(patterns):
        if n_bits + len(pattern.steps) > _WORD_BITS:
            groups.append([])
            n_bits = 0
        groups[-1].append(index)
        n_bits += len(pattern.steps)
    return [_word({index: patterns[index] for index in group}, vocabulary) for group in groups]


def _word(patterns: dict[int, Pattern], vocabulary: Vocabulary) -> _Word:
    widest = max([1, *(link for pattern in patterns.values() for link in pattern.links)])
    failing = np.zeros((len(vocabulary) + 1, len(vocabulary.fields)), np.int64)
    masks = np.zeros(_WINDOW + widest, np.int64)
    ends, bit = [], 0
    for index, pattern in patterns.items():
        masks[_FIRST] |= 1 << bit
        for step, link in zip(vocabulary.chain(pattern).steps, (*pattern.links, 0), strict=True):
            for event in step:
                field = vocabulary.field_of[event]
                failing[:, field] |= 1 << bit
                failing[event + 1, field] ^= 1 << bit
            masks[_UNTIL if link == UNTIL else slice(_WINDOW, _WINDOW + link)] |= 1 << bit
            bit += 1
        ends.append((index, bit - 1))
    return _Word(failing, masks, np.array(ends, np.int64))


class Matcher:
    """Flags the records that complete each pattern, the same for any chunking.

    With `counting`, `counts` holds each pattern's occurrences so far. A key that is idle for more than
    `horizon` seconds starts afresh. Matchers may share a `vocabulary`, and so the work of encoding.
    """

    def __init__(
        self,
        patterns: Sequence[Pattern],
        *,
        horizon: int | None = None,
        counting: bool = False,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.vocabulary = vocabulary or Vocabulary(event for p in patterns for event in p.events)
        self.counts = np.zeros(len(patterns))
        self._counting = counting
        self._words = _pack(patterns, self.vocabulary)
        self._ledger = Ledger(FOREVER if horizon is None else horizon)
        self._now = -FOREVER

    def flags(
        self, chunk: pl.DataFrame, keys: ArrayLike | None = None, seconds: ArrayLike | None = None
    ) -> Array:
        """Take the next rows, their uint64 keys and their times. Give bool (n_rows, n_patterns)."""
        flags = np.empty((len(self.counts), chunk.height), np.bool_)
        keys, seconds = per_row(keys, chunk.height, np.uint64), per_row(seconds, chunk.height, np.int64)
        for start in range(0, chunk.height, BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            flags[:, rows] = self.advance(self.vocabulary.encode(chunk[rows]), keys[rows], seconds[rows])
        return flags.T

    def positions(
        self, chunk: pl.DataFrame, keys: ArrayLike | None = None, seconds: ArrayLike | None = None
    ) -> list[Array]:
        """Like `flags`, but give for each pattern the rows of the chunk that complete it."""
        return [np.flatnonzero(column) for column in self.flags(chunk, keys, seconds).T]

    def advance(self, codes: Array, keys: Array, seconds: Array) -> Array:
        """Take rows that the vocabulary encoded, at least one. Give bool (n_patterns, n_rows)."""
        clock = steady_clock(seconds, self._now)
        self._now = int(clock.seconds[-1])
        entries = self._ledger.enter(keys, clock)
        is_new = entries.is_new
        flags = np.empty((len(self.counts), len(keys)), np.bool_)
        for index, word in enumerate(self._words):
            width = len(word.masks) - _WINDOW + 2  # the last stays empty, and is shifted in
            n_counted = int(word.ends[-1, 1]) + 1 if self._counting else 0
            state = self._ledger.column(f"state {index}", (width,), np.int64(0))
            ways = self._ledger.column(f"ways {index}", (n_counted, width), np.int64(0)).view(np.float64)
            state[entries.slots[is_new], -1] = 0  # the ledger fills new room with its own blank
            _match(
                codes,
                entries.slots,
                is_new,
                word.failing,
                word.masks,
                state,
                ways,
                word.ends,
                flags,
                self.counts,
            )
        return flags


def steady_clock(seconds: Array, now: int = -FOREVER) -> Clock:
    """A late row counts as arriving now. Else whether its key had been evicted would depend on the chunks."""
    return Clock(np.maximum(np.maximum.accumulate(seconds), now), ())


def per_row(values: ArrayLike | None, n_rows: int, dtype: type[np.integer]) -> Array:
    """Check a column of keys or times. None is the same key or time for every row."""
    if values is None:
        return np.zeros(n_rows, dtype)
    array = np.asarray(values)
    if array.shape != (n_rows,) or (n_rows and array.dtype.kind not in "iu"):
        raise InputError(f"keys and times must be {n_rows} whole numbers, not {array.dtype} {array.shape}")
    return array.astype(dtype, copy=False)
