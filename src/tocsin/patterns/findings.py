"""From a search's candidates to a short list: exact supports, best first, without variants."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from tocsin.core.arrays import Array
from tocsin.patterns.event_log import CALL_WORK, Located, among
from tocsin.patterns.language import Pattern
from tocsin.patterns.miners import Candidate, Limit, Search, is_idle

_SAMPLE = 200


@dataclass(frozen=True, slots=True)
class Finding:
    """`count` is of occurrences, which may share records. `support` is of distinct records, or keys."""

    pattern: Pattern
    count: int
    expected: float
    support: int
    score: float

    @property
    def interestingness(self) -> float:
        if self.expected > 0:
            return self.count / self.expected
        return math.inf if self.count else 0.0


@dataclass(frozen=True)
class Findings:
    """Findings, best first. `limit` names the limit that cut the search short, if one did."""

    findings: list[Finding]
    limit: Limit | None
    n_scans: int
    n_candidates: int

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, index: int) -> Finding:
        return self.findings[index]


def report(search: Search, top: int | None, distinct: bool) -> Findings:
    search.max_work = search.log.work + search.max_work / 2
    findings = list(islice(_in_order(search, distinct), top))
    return Findings(findings, search.limit, search.n_scans, search.log.n_candidates)


def _in_order(search: Search, distinct: bool) -> Iterator[Finding]:
    """Scores only fall when recounted, so a recounted candidate that still leads is the best."""
    log, ranking = search.log, search.ranking
    queue = [candidate for candidate in search.candidates.values() if not is_idle(candidate.chain)]
    heapq.heapify(queue)
    told = _Told(search)
    while queue:
        if log.work > search.max_work:
            search.limit = "work"
            return
        candidate = heapq.heappop(queue)
        minus_score, size, _, chain, count, expected, support = candidate
        if distinct and (told.plainly_explains(candidate) or told.holds_a_sample(candidate)):
            continue
        if distinct or not log.by_keys:  # a count of keys is exact already
            located = search.locate(chain)
            support = located.support
            minus_score = -float(ranking.score(ranking.merit(count, expected, support), size))
            if support < search.min_support or minus_score >= 0:
                continue
            is_recounted = support == candidate.support
            candidate = candidate._replace(minus_score=minus_score, support=support)
            if distinct and told.explains(candidate, located):
                continue
            if not is_recounted and queue and queue[0] < candidate:
                heapq.heappush(queue, candidate)
                continue
            if distinct:
                told.add(candidate, located)
        yield Finding(log.vocabulary.pattern(chain), int(count), expected, int(support), -minus_score)


class _Told:
    """The findings listed so far, by event: (all the finding's events, its support, the event's rows)."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.uses: dict[int, list[tuple[set[int], int, Array]]] = defaultdict(list)

    def add(self, candidate: Candidate, located: Located) -> None:
        events = _events(candidate)
        for step, rows in zip(candidate.chain.steps, located.step_rows, strict=True):
            for event in step:
                self.uses[event].append((events, candidate.support, rows))

    def plainly_explains(self, candidate: Candidate) -> bool:
        """Whether one finding has the same events rearranged, or leaves too few rows of one of them."""
        events, event_counts = _events(candidate), self.search.log.event_counts
        for event in events:
            for others, support, rows in self.uses[event]:
                if events == others and len(events) > 2 and candidate.support <= 2 * support:
                    return True
                if _are_related(events, others) and event_counts[event] - len(rows) <= candidate.support / 2:
                    return True
        return False

    def holds_a_sample(self, candidate: Candidate) -> bool:
        """A common pattern is slow to locate, and has thousands of variants."""
        stride = candidate.support // _SAMPLE
        return stride > 1 and self._fresh(candidate, self.search.locate(candidate.chain, stride)) < 0.4

    def _fresh(self, candidate: Candidate, located: Located) -> float:
        """The least share, over its events, of rows that no related finding holds."""
        events, fresh = _events(candidate), 1.0
        for step, rows in zip(candidate.chain.steps, located.step_rows, strict=True):
            for event in step:
                related = [used for others, _, used in self.uses[event] if _are_related(events, others)]
                if related and len(rows):
                    self.search.log.work += sum(
                        len(used) // 16 + 8 * len(rows) + CALL_WORK for used in related
                    )
                    fresh = min(fresh, 1 - among(rows, related).mean())
        return fresh

    def explains(self, candidate: Candidate, located: Located) -> bool:
        """Whether the findings hold most of the candidate, or all of its excess."""
        fresh = self._fresh(candidate, located)
        if fresh <= 0.5:
            return True
        ranking, count = self.search.ranking, candidate.n_occurrences * fresh
        score = ranking.score(
            ranking.merit(count, candidate.expected, candidate.support * fresh), candidate.size
        )
        return not ranking.is_finding(count, candidate.expected, score)


def _events(candidate: Candidate) -> set[int]:
    return {event for step in candidate.chain.steps for event in step}


def _are_related(events: set[int], others: set[int]) -> bool:
    return len(events & others) >= min(2, len(events), len(others))
