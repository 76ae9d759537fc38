"""A whole log in memory, ordered by key, in which the miners look patterns up."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tocsin.core.arrays import Array
from tocsin.patterns import joins
from tocsin.patterns.language import AND, UNTIL
from tocsin.patterns.vocabulary import EMPTY, LEFT, NO_EVENT, RIGHT, Chain, Vocabulary, column_of

CALL_WORK = 3000  # a call from Python, in cells read


class Edge(NamedTuple):
    """The ascending rows on which one end of a pattern stands, and the occurrences on each."""

    rows: Array
    ways: Array


class Lead(NamedTuple):
    """Ascending rows that all have an event of the step at `place`, and the only ones where it can stand."""

    place: int
    rows: Array


class Located(NamedTuple):
    step_rows: list[Array]
    first: Edge
    last: Edge
    n_occurrences: float
    support: int


class Extensions(NamedTuple):
    """Patterns one event longer than their parent. `supports` may be too high: see `EventLog.locate`."""

    links: Array
    events: Array
    counts: Array
    supports: Array
    spans: Array
    listed: Edge

    def edge(self, index: int) -> Edge:
        start, stop = self.spans[index].tolist()
        return Edge(self.listed.rows[start:stop], self.listed.ways[start:stop])


_NONE = np.empty(0, np.int64)
_NOTHING = Extensions(_NONE, _NONE, _NONE, _NONE, _NONE, Edge(np.empty(0, np.int32), np.empty(0)))


class EventLog:
    """Keeps count of the `work` done on it, in cells read, and of the `n_candidates` counted."""

    def __init__(
        self, frame: pl.DataFrame, key: Sequence[str], vocabulary: Vocabulary, by_keys: bool
    ) -> None:
        self.vocabulary, self.by_keys, self.n_rows = vocabulary, by_keys, frame.height
        codes = vocabulary.encode(frame)
        keys = _number_keys(frame, key)
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            codes, keys = codes[:, order], keys[order]
        self.codes = np.full((self.n_rows + 1, len(codes) + 1), NO_EVENT, np.int32)
        self.codes[:-1, :-1], self.codes[:-1, -1] = codes.T, keys
        self.key_of = keys
        self.key_sizes = np.bincount(keys)
        self.event_counts = np.bincount(codes.ravel() + 1, minlength=len(vocabulary) + 1)[1:]
        self.work = self.n_candidates = 0
        self._scratch = Edge(np.empty(self.n_rows, np.int32), np.empty(self.n_rows))
        self._steps: dict[tuple[int, ...], Array] = {}

    @property
    def everywhere(self) -> Edge:
        return Edge(np.arange(self.n_rows, dtype=np.int32), np.ones(self.n_rows))

    def rows_of(self, event: int) -> Array:
        rows, starts = self._index
        return rows[starts[event] : starts[event + 1]]

    def extensions(
        self, chain: Chain, side: int, edge: Edge, moves: Array, min_support: int, listing: bool = False
    ) -> Extensions:
        """Count what `moves`, rows of (link, first field, end field), add to one end of `chain`."""
        repeated = self._step(chain.steps[-1] if chain != EMPTY else ())
        table = (self.codes, self.by_keys)
        found, rows, ways, n_seen, n_cells = joins.extend(
            *table, *edge, side, moves, repeated, min_support, len(self.vocabulary), listing, *self._scratch
        )
        self.work += n_cells * (1 + listing) + CALL_WORK
        self.n_candidates += n_seen
        if not len(found):
            return _NOTHING
        whole = np.minimum(found, 2.0**62).astype(np.int64)
        return Extensions(whole[:, 0], whole[:, 1], found[:, 2], whole[:, 3], whole[:, 4:], Edge(rows, ways))

    def locate(self, chain: Chain, lead: Lead | None = None, stride: int = 1) -> Located:
        """Find every occurrence. Support is the fewest distinct rows, or keys, that a step stands on.

        The search starts from the rarest event, or from a `lead` that has fewer rows. A `stride` finds a
        sample: it takes only one in so many of those rows.
        """
        steps, links = chain
        leads = [Lead(place, self.rows_of(event)) for place, step in enumerate(steps) for event in step]
        anchor, rows = min([*leads, lead or leads[0]], key=lambda option: len(option.rows))
        edge = _once(self._worth_following(rows[::stride].copy(), chain, anchor))
        if len(steps[anchor]) > 1:
            edge = self._follow(edge, RIGHT, AND, steps[anchor], steps[anchor])
        for i in reversed(range(anchor)):
            edge = self._follow(edge, LEFT, links[i], steps[i], steps[i])

        forward = [_once(edge.rows)]
        for i, link in enumerate(links):
            forward.append(self._follow(forward[-1], RIGHT, link, steps[i + 1], steps[i]))
        edge = _once(forward[-1].rows)
        step_rows = [edge.rows]
        for i in reversed(range(len(links))):
            edge = self._follow(edge, LEFT, links[i], steps[i], steps[i])
            step_rows.insert(0, edge.rows[among(edge.rows, [forward[i].rows])])
        support = len(np.unique(self.key_of[edge.rows])) if self.by_keys else min(map(len, step_rows))
        return Located(step_rows, edge, forward[-1], float(forward[-1].ways.sum()), support)

    def _worth_following(self, rows: Array, chain: Chain, anchor: int) -> Array:
        """Drop, far quicker than a join would, rows of one step that have no neighbouring step in sight."""
        for side, place in ((RIGHT, anchor), (LEFT, anchor - 1)):
            if not 0 <= place < len(chain.links) or (side, chain.links[place]) == (RIGHT, UNTIL):
                continue
            window, step = abs(chain.links[place]), self._step(chain.steps[anchor + side])
            self.work += (2 + window) * len(rows)
            rows = rows[: joins.keep_near(self.codes, step, side, window, rows)]
        return rows

    def _follow(
        self, edge: Edge, side: int, link: int, step: tuple[int, ...], repeated: tuple[int, ...]
    ) -> Edge:
        rows, ways = self._scratch
        n_reached = joins.reach(self.codes, *edge, side, link, self._step(repeated), -1, rows, ways)
        n_kept = joins.keep_holding(self.codes, self._step(step), n_reached, rows, ways)
        self.work += 5 * (n_reached + len(edge.rows)) + CALL_WORK
        return Edge(rows[:n_kept][::side].copy(), ways[:n_kept][::side].copy())

    def _step(self, events: tuple[int, ...]) -> Array:
        if events not in self._steps:
            pairs = [(self.vocabulary.field_of[event], event) for event in events]
            self._steps[events] = np.array(pairs, np.int32).reshape(-1, 2)
        return self._steps[events]

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        moves = np.array([[AND, 0, len(self.vocabulary.fields)]])
        tallies = self.work, self.n_candidates
        listed = self.extensions(EMPTY, RIGHT, self.everywhere, moves, 1, listing=True).listed
        self.work, self.n_candidates = tallies  # indexing is not part of any search
        return listed.rows, np.append(0, self.event_counts.cumsum())


def moves_for(links: Sequence[int], side: int, n_fields: int, free_fields: Sequence[int]) -> Array:
    """Give the moves that add a step by each of `links`, or join one of `free_fields` to the end step."""
    moves = [(AND, field, field + 1) for field in free_fields]
    for link in links:
        if link == UNTIL and side == LEFT:  # each field has its own runs
            moves += [(link, field, field + 1) for field in range(n_fields)]
        else:
            moves.append((link, 0, n_fields))
    return np.array(moves, np.int64).reshape(-1, 3)


def among(rows: Array, lists: Sequence[Array]) -> Array:
    """Which `rows` are in any of the `lists`. All ascend."""
    is_common = np.zeros(len(rows), np.bool_)
    for others in lists:
        joins.mark_common(rows, others, is_common)
    return is_common


def _once(rows: Array) -> Edge:
    return Edge(rows, np.ones(len(rows)))


def _number_keys(frame: pl.DataFrame, key: Sequence[str]) -> Array:
    """Give int32 (n_rows,) numbers from 0. Null is a key like any other."""
    numbers = pl.zeros(frame.height, pl.Int64, eager=True)
    for place, name in enumerate(key):
        column = column_of(frame, name)
        if column.dtype.is_integer() and not column.has_nulls() and column.is_sorted():
            ranks = column.rle_id().cast(pl.Int64) + 1
        else:
            values = column.unique(maintain_order=True)
            places = pl.int_range(1, len(values) + 1, eager=True)
            ranks = column.replace_strict(values, places, return_dtype=pl.Int64)
        numbers = (numbers * (frame.height + 1) + ranks).rank("dense").cast(pl.Int64) if place else ranks
    return np.asarray(numbers.to_numpy() - bool(key), np.int32)
