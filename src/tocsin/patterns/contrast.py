"""A beam search for patterns that end on one sample of records and not on another.

Each sampled record comes with its key's last few records. A pattern grows backwards from the record, and
its state there is a bit for each of those records on which its first step can stand.
"""

from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.compiled import borrowing_kernel
from tocsin.patterns.language import AND, NEXT
from tocsin.patterns.vocabulary import EMPTY, LEFT, Chain

MAX_DEPTH = 62
_BEAM = 3
_LEAST_GAIN = 1.03  # what one more event must add
_GENERAL_BONUS = 1.02  # `before` beats `next` when they do about as well


@borrowing_kernel
def _tally(history: Array, samples: Array, places: Array, counts: Array, last_sample: Array) -> None:
    """For each event, count the `samples` that have it at any of their `places`."""
    for i in range(len(samples)):
        for depth in range(history.shape[1]):
            if places[i] >> depth & 1:
                for field in range(history.shape[2]):
                    event = history[samples[i], depth, field]
                    counts[event] += last_sample[event] != i
                    last_sample[event] = i


@borrowing_kernel
def _narrow(history: Array, samples: Array, places: Array, field: int, event: int) -> None:
    for i in range(len(samples)):
        holding = 0
        for depth in range(history.shape[1]):
            holding |= np.int64(history[samples[i], depth, field] == event) << depth  # type: ignore[assignment]
        places[i] &= holding


@dataclass(frozen=True)
class _Alive:
    """The samples on which a pattern ends, and where it starts."""

    samples: Array
    places: Array

    def moved(self, link: int) -> "_Alive":
        if link == AND:
            return self
        places = self.places << 1
        for gap in range(2, link + 1):
            places |= self.places << gap
        return _Alive(self.samples, places)


@dataclass(frozen=True)
class Contrast:
    """`history` is int32 (n_samples, depth, n_fields): each sample's events, then its key's earlier ones."""

    history: Array
    field_of: Array
    within: int
    max_length: int

    def search(
        self, wanted: Array, unwanted: Array, smoothing: float, barred_field: int | None
    ) -> list[tuple[float, Chain]]:
        """Give (gain, pattern), best first. Gain is the rate in `wanted` times the log ratio of the rates."""
        sizes = len(wanted), max(len(unwanted), 1)
        beam = [(0.0, EMPTY, [_Alive(rows, np.ones(len(rows), np.int64)) for rows in (wanted, unwanted)])]
        found: dict[Chain, float] = {}
        for _ in range(self.max_length):
            options = []
            for parent_gain, chain, sides in beam:
                for link in self._links(chain):
                    moved = [side.moved(link) for side in sides]
                    rate, other = (self._counts(side) / size for side, size in zip(moved, sizes, strict=True))
                    rate[self._is_barred(chain, link, barred_field)] = 0
                    gains = rate * np.log((rate + smoothing) / (other + smoothing))
                    for event in np.argsort(-gains, kind="stable")[:_BEAM].tolist():
                        gain = float(gains[event])
                        if gain > max(parent_gain * _LEAST_GAIN, 0):
                            options.append(
                                (gain * (_GENERAL_BONUS if link > NEXT else 1), chain, link, event, moved)
                            )
                    if chain == EMPTY:  # a record that is ordinary in itself may end a telling pattern
                        options.append((0.0, chain, link, int(rate.argmax()), moved))
            options.sort(key=lambda option: -option[0])
            beam = []
            for gain, chain, link, event, moved in options:
                child = chain.grown(LEFT, link, event)
                if child not in found and (len(beam) < _BEAM or not gain):
                    found[child] = gain
                    beam.append((gain, child, [self._narrowed(side, event) for side in moved]))
        return sorted(((gain, chain) for chain, gain in found.items() if gain), key=lambda pair: -pair[0])

    def _is_barred(self, chain: Chain, link: int, barred_field: int | None) -> Array:
        is_barred: Array = self.field_of == barred_field
        if link == AND and chain != EMPTY:
            is_barred[list(chain.steps[0])] = True
        return is_barred

    def _links(self, chain: Chain) -> list[int]:
        if chain == EMPTY:
            return [AND]
        room = self.history.shape[1] - 1 - sum(chain.links)
        return [link for link in dict.fromkeys((AND, self.within, NEXT)) if link <= room]

    def _counts(self, alive: _Alive) -> Array:
        counts = np.zeros(len(self.field_of) + 1, np.int64)  # the last takes the cells without an event
        _tally(self.history, alive.samples, alive.places, counts, np.full(len(counts), -1))
        return counts[:-1]

    def _narrowed(self, alive: _Alive, event: int) -> _Alive:
        places = alive.places.copy()
        _narrow(self.history, alive.samples, places, int(self.field_of[event]), event)
        kept = np.flatnonzero(places)
        return _Alive(alive.samples[kept], places[kept])
