"""From a search's candidates to a short list: exact supports, best first, without variants."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from tocsin.core.arrays import Array
from tocsin.patterns.event_log import Located, among
from tocsin.patterns.language import Pattern
from tocsin.patterns.miners import Candidate, Limit, Search, is_idle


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
        if distinct and told.has_its_events(candidate):
            continue
        if distinct or not log.by_keys:  # a count of keys is exact already
            located = log.locate(chain)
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

    def has_its_events(self, candidate: Candidate) -> bool:
        """A quick test for a rearranged or shortened finding, about as common as the finding itself."""
        events = _events(candidate)
        return any(
            events <= others and support / 2 <= candidate.support <= 2 * support
            for others, support, _ in self.uses[min(events)]
        )

    def explains(self, candidate: Candidate, located: Located) -> bool:
        """Whether findings that share two events with the candidate hold most of it, or all of its excess."""
        events, fresh = _events(candidate), 1.0
        for step, rows in zip(candidate.chain.steps, located.step_rows, strict=True):
            for event in step:
                related = [
                    used
                    for others, _, used in self.uses[event]
                    if len(events & others) >= min(2, len(events), len(others))
                ]
                if related:
                    self.search.log.work += sum(len(used) + len(rows) for used in related)
                    fresh = min(fresh, 1 - among(rows, related).mean())
        if fresh <= 0.5:
            return True
        ranking, count = self.search.ranking, candidate.n_occurrences * fresh
        score = ranking.score(
            ranking.merit(count, candidate.expected, candidate.support * fresh), candidate.size
        )
        return not ranking.is_finding(count, candidate.expected, score)


def _events(candidate: Candidate) -> set[int]:
    return {event for step in candidate.chain.steps for event in step}
