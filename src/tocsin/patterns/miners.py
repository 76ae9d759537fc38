"""The three searches. Each leaves its `Search` holding the candidates for the report."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from tocsin.core.arrays import Array
from tocsin.patterns.event_log import Edge, EventLog, Extensions, Lead, Located, moves_for
from tocsin.patterns.expectation import Expectation
from tocsin.patterns.language import AND, NEXT, UNTIL
from tocsin.patterns.ranking import Ranking
from tocsin.patterns.vocabulary import EMPTY, LEFT, RIGHT, Chain

Limit = Literal["work", "memory"]

_PATTERN_BYTES = 400
_ROW_BYTES = 12
_PATTERN_WORK = 1500  # making a pattern in Python, in cells read
_JUDGING_WORK = 25_000


class Candidate(NamedTuple):
    """Sorts best first. Its support, and so its score, may still be too high."""

    minus_score: float
    size: int
    n_loose_links: int
    chain: Chain
    n_occurrences: float
    expected: float
    support: int


class _Judged(NamedTuple):
    found: Extensions
    supports: Array
    expected: Array
    merits: Array


@dataclass
class Search:
    log: EventLog
    model: Expectation
    ranking: Ranking
    links: Sequence[int]
    joins_fields: bool
    min_support: int
    max_length: int
    max_work: float
    max_memory: float
    candidates: dict[Chain, Candidate] = field(default_factory=dict)
    leads: dict[Chain, Lead] = field(default_factory=dict)
    limit: Limit | None = None
    n_scans: int = 0

    def __post_init__(self) -> None:
        self._last_edge: Edge | None = None
        self._moves = cache(self._list_moves)
        self._field_of: list[int] = self.log.vocabulary.field_of.tolist()
        # A third of the memory each for the candidates, the leads and the miner's own lists.
        self.max_patterns = self.max_memory / 3 / _PATTERN_BYTES
        self._lead_room = self.max_memory / 3

    def is_spent(self) -> bool:
        if self.log.work > self.max_work:
            self.limit = "work"
        return self.limit == "work"

    def grow(self, chain: Chain, side: int, edge: Edge, support: int, in_order: bool) -> _Judged | None:
        """Count the extensions at one end, and keep those that may be findings.

        `in_order` joins fields in one order only, so that each pattern is met once, and lists their rows.
        """
        self.n_scans += 1
        size = chain.size + 1
        if chain == EMPTY:
            moves = np.array([[AND, 0, len(self.log.vocabulary.fields)]])
        else:
            taken = tuple([self._field_of[event] for event in chain.steps[-1 if side == RIGHT else 0]])
            # A step that repeats must hold on rows that the edge does not list.
            may_join = self.joins_fields and (side == RIGHT or chain.links[:1] != (UNTIL,))
            moves = self._moves(side, taken if may_join else None, in_order)
        listing = in_order and size < self.max_length
        found = self.log.extensions(chain, side, edge, moves, self.min_support, listing)
        if not len(found.events):
            return None

        self.log.work += _JUDGING_WORK + 30 * len(found.events)
        supports = np.minimum(found.supports, support)
        expected = self.model.of_extensions(chain, side, moves, found)
        merits = self.ranking.merit(found.counts, expected, supports)
        scores = self.ranking.score(merits, size)
        chosen = np.flatnonzero(self.ranking.is_finding(found.counts, expected, scores))
        if len(chosen):
            self.log.work += _PATTERN_WORK * len(chosen)
            columns = (found.links, found.events, -scores, found.counts, expected, supports)
            for link, event, minus_score, *figures in zip(
                *(c[chosen].tolist() for c in columns), strict=True
            ):
                child = self.child(chain, side, link, event, edge)
                n_loose = len(child.links) - child.links.count(NEXT)
                self.candidates[child] = Candidate(minus_score, size, n_loose, child, *figures)
            if len(self.candidates) > self.max_patterns:
                self.limit = "memory"
                best = sorted(self.candidates.values())[: int(self.max_patterns / 2)]
                self.candidates = {candidate.chain: candidate for candidate in best}
        return _Judged(found, supports, expected, merits)

    def child(self, chain: Chain, side: int, link: int, event: int, edge: Edge) -> Chain:
        """Make an extension. While there is room, note its parent's rows: they locate it quickly."""
        child = chain.grown(side, link, event)
        if chain.links and self._lead_room > 0 and child not in self.leads:
            if edge is not self._last_edge:
                self._last_edge, self._last_rows = edge, edge.rows.copy()  # a view would pin its siblings
                self._lead_room -= edge.rows.nbytes
            self._lead_room -= _PATTERN_BYTES
            self.leads[child] = Lead(len(chain.links) if side == RIGHT else int(link != AND), self._last_rows)
        return child

    def locate(self, chain: Chain, stride: int = 1) -> Located:
        return self.log.locate(chain, self.leads.get(chain), stride)

    def children(self, chain: Chain, edge: Edge, support: int) -> list[tuple[Chain, Edge, int]]:
        """Grow to the right, and give every extension that may grow further."""
        judged = self.grow(chain, RIGHT, edge, support, in_order=True)
        if judged is None or chain.size + 1 == self.max_length:
            return []
        found = judged.found
        self.log.work += _PATTERN_WORK * len(found.events)
        rows = zip(found.links.tolist(), found.events.tolist(), judged.supports.tolist(), strict=True)
        return [
            (chain.grown(RIGHT, link, e), found.edge(i), bound) for i, (link, e, bound) in enumerate(rows)
        ]

    def _list_moves(self, side: int, taken: tuple[int, ...] | None, in_order: bool) -> Array:
        n_fields = len(self.log.vocabulary.fields)
        if taken is None:
            return moves_for(self.links, side, n_fields, ())
        free = [f for f in range(taken[-1] if in_order else 0, n_fields) if f not in taken]
        return moves_for(self.links, side, n_fields, free)


def exhaustive(search: Search) -> None:
    """Grow every pattern that has enough support, depth first."""
    stack = [(EMPTY, search.log.everywhere, search.log.n_rows)]
    while stack and not search.is_spent():
        stack += search.children(*stack.pop())


def frequent(search: Search) -> None:
    """Grow level by level, and only a pattern whose suffix grew: the suffix of a frequent one is frequent."""
    level = [(EMPTY, search.log.everywhere, search.log.n_rows)]
    while level:
        grew, longer, n_bytes = set(), [], 0
        while level:
            if search.is_spent():
                return
            chain, edge, support = level.pop()
            if children := search.children(chain, edge, support):
                grew.add(chain)
                n_bytes += _PATTERN_BYTES * len(children) + _ROW_BYTES * sum(
                    [len(c[1].rows) for c in children]
                )
                if n_bytes > search.max_memory / 3:
                    search.limit = "memory"
                else:
                    longer += children
        level = [child for child in longer if child[0].without_first() in grew]


def best_first(search: Search) -> None:
    """Grow, at both ends, whichever pattern is the most promising."""
    frontier: list[tuple[float, Chain, float]] = []
    queued: set[Chain] = set()

    def expand(chain: Chain, side: int, edge: Edge, support: int, merit: float) -> None:
        judged = search.grow(chain, side, edge, support, in_order=False)
        size = chain.size + 1
        if judged is None or size == search.max_length:
            return
        found = judged.found
        is_promising = search.ranking.is_promising(found.counts, judged.expected, judged.merits, size, merit)
        chosen = np.flatnonzero(is_promising | (size == 1))
        search.log.work += _PATTERN_WORK * len(chosen)
        for link, event, promise in zip(
            *(c[chosen].tolist() for c in (*found[:2], judged.merits)), strict=True
        ):
            child = search.child(chain, side, link, event, edge)
            if child not in queued and not is_idle(child):
                queued.add(child)
                # Single events go first: that one is ordinary says nothing of its patterns.
                heapq.heappush(frontier, (-math.inf if size == 1 else -promise, child, promise))
        if len(queued) > search.max_patterns:
            search.limit = "memory"
            frontier[:] = heapq.nsmallest(int(search.max_patterns / 2), frontier)
            queued.intersection_update(chain for _, chain, _ in frontier)

    expand(EMPTY, RIGHT, search.log.everywhere, search.log.n_rows, 0)
    while frontier and not search.is_spent():
        _, chain, merit = heapq.heappop(frontier)
        located = search.locate(chain)
        if located.support >= search.min_support:
            expand(chain, RIGHT, located.last, located.support, merit)
            if chain.size > 1:  # every pair is met from its first event
                expand(chain, LEFT, located.first, located.support, merit)


def is_idle(chain: Chain) -> bool:
    """Whether an `until` joins a step to itself, or to a part of itself, and so marks the end of no run."""
    return UNTIL in chain.links and any(
        link == UNTIL and (set(step) <= set(following) or set(following) <= set(step))
        for step, following, link in zip(chain.steps, chain.steps[1:], chain.links, strict=False)
    )


MINERS = {"best-first": best_first, "exhaustive": exhaustive, "frequent": frequent}
