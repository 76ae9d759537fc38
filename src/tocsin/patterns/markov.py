"""Expected counts when each event depends on the one before: fitted, or from a site's links."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.errors import TocsinError
from tocsin.patterns.event_log import EventLog
from tocsin.patterns.expectation import Expectation
from tocsin.patterns.language import UNTIL, Event
from tocsin.patterns.vocabulary import Chain

_SETTLING_STEPS = 256  # after so many steps a walk is taken to have forgotten its entry
_CACHED = 512


@dataclass(frozen=True)
class LinkGraph:
    """A visit starts at any of `entries` and follows any of a page's `links`, all equally likely.

    From a page without links it goes to an entry page again.
    """

    links: Mapping[Hashable, Collection[Hashable]]
    entries: Collection[Hashable]

    def __post_init__(self) -> None:
        if not self.entries:
            raise TocsinError("a link graph needs at least one entry page")

    def events(self, field: str) -> list[Event]:
        targets = (page for pages in self.links.values() for page in pages)
        return [Event(field, str(page)) for page in (*self.links, *targets, *self.entries)]


class _Markov(Expectation):
    """Transitions are listed as `sources`, `targets` and `chances`. The last state stands for null."""

    def __init__(self, log: EventLog, sources: Array, targets: Array, chances: Array) -> None:
        super().__init__(log)
        self._sources, self._targets, self._chances = sources, targets, chances
        self._later = lru_cache(_CACHED)(self._walk)
        self._cached_starts = lru_cache(_CACHED)(self._starts)

    def of(self, chain: Chain) -> float:
        states = [step[0] for step in chain.steps]
        spans = self._spans(map(self._gaps, states, states[1:], chain.links))
        starts = self._cached_starts(states[0], min(1 << len(spans).bit_length(), self.longest))
        return float((spans * starts[: len(spans)]).sum())

    def _starts(self, state: int, n_spans: int) -> Array:
        """For each span, the expected number of records in `state` with that many more after them."""
        raise NotImplementedError

    def _gaps(self, state: int, target: int, link: int) -> Array:
        later = self._later(state, abs(link))
        return self._run(later[0, state]) * later[0, target] if link == UNTIL else later[:, target]

    def _walk(self, state: int, n_steps: int) -> Array:
        start = np.zeros(len(self.log.vocabulary) + 1)
        start[state] = 1
        return self._spread(start, n_steps)[1:]

    def _spread(self, start: Array, n_steps: int) -> Array:
        """Give (n_steps + 1, n_states): where a walk is after each step."""
        self.log.work += 3 * n_steps * (len(self._sources) + len(start))
        shares = [start]
        for _ in range(n_steps):
            shares.append(np.bincount(self._targets, shares[-1][self._sources] * self._chances, len(start)))
        return np.array(shares)


class FittedMarkov(_Markov):
    def __init__(self, log: EventLog) -> None:
        n_states = len(log.vocabulary) + 1
        states = log.codes[:-1, 0].astype(np.int64) % n_states
        is_inside = log.key_of[1:] == log.key_of[:-1]
        pairs, counts = np.unique((states[:-1] * n_states + states[1:])[is_inside], return_counts=True)
        sources, targets = np.divmod(pairs, n_states)
        super().__init__(log, sources, targets, counts / np.bincount(sources, counts)[sources])
        self._key_ends = log.key_sizes.cumsum() - 1

    def _starts(self, state: int, n_spans: int) -> Array:
        rows = self.log.rows_of(state)
        room = np.minimum(self._key_ends[self.log.key_of[rows]] - rows, n_spans - 1)
        return np.bincount(room, minlength=n_spans)[::-1].cumsum()[::-1]


class GraphMarkov(_Markov):
    def __init__(self, log: EventLog, graph: LinkGraph) -> None:
        numbers = {event.value: number for event, number in log.vocabulary.numbers.items()}
        entries = sorted({numbers[str(page)] for page in graph.entries})
        linked = {
            numbers[str(page)]: {numbers[str(to)] for to in pages} for page, pages in graph.links.items()
        }
        exits = [sorted(linked.get(state) or entries) for state in range(len(numbers))]
        sizes = np.array([len(targets) for targets in exits])
        sources = np.repeat(np.arange(len(exits)), sizes)
        super().__init__(log, sources, np.concatenate(exits), 1 / sizes[sources])
        start = np.bincount(entries, minlength=len(numbers) + 1) / len(entries)
        self._early = self._spread(start, min(self.longest, _SETTLING_STEPS) - 1)
        self._settled = self._early[len(self._early) // 2 :].mean(axis=0)

    def _starts(self, state: int, n_spans: int) -> Array:
        excess = self._early[:, state] - self._settled[state]
        keys_longer = np.append(self.keys_longer[: n_spans + len(excess)], np.zeros(len(excess)))
        correction = np.correlate(keys_longer, excess)[:n_spans]
        return np.asarray((self._settled[state] * self.places[:n_spans] + correction).clip(min=0))
