"""TCP segments to two ordered streams that take turns."""

from typing import Protocol

from tocsin.readers.capture.sessions.counts import Counts

MAX_HELD_SEGMENTS, MAX_HELD_BYTES = 32, 8192
_FAR = 1 << 20  # a segment this far behind is no retransmission: the stream's place was wrong
_HALF = 1 << 31


class Dialogue(Protocol):
    counts: Counts
    is_encrypted: bool

    def hear(self, from_src: bool, data: bytes) -> None: ...

    def miss(self, from_src: bool) -> None:
        """Some bytes were not captured."""

    def end(self) -> None: ...


class Conversation:
    """Early segments wait until the hole before them is filled, or until the other side answers them."""

    def __init__(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue
        self._next: dict[bool, int] = {}  # each side's place, which does not wrap around
        self._speaker = True
        self._held: dict[int, bytes] = {}  # the speaker's, by place

    def feed(self, from_src: bool, seq: int, payload: bytes) -> None:
        if self._dialogue.is_encrypted:
            return
        expected = self._next.setdefault(from_src, seq)
        ahead = (seq - expected + _HALF) % (2 * _HALF) - _HALF
        if ahead < -_FAR:
            ahead += 2 * _HALF
        if ahead + len(payload) <= 0:
            return
        if from_src != self._speaker:
            self._release(over_holes=True)
            self._speaker = from_src
        place = expected + ahead
        self._held[place] = max(self._held.get(place, b""), payload, key=len)
        self._release(over_holes=False)
        if len(self._held) > MAX_HELD_SEGMENTS or sum(map(len, self._held.values())) > MAX_HELD_BYTES:
            self._release(over_holes=True)

    def close(self) -> tuple[int, ...]:
        self._release(over_holes=True)
        self._dialogue.end()
        return self._dialogue.counts.values()

    def _release(self, over_holes: bool) -> None:
        side = self._speaker
        for place in sorted(self._held):
            if place > self._next[side]:
                if not over_holes:
                    return
                self._dialogue.miss(side)
                self._next[side] = place
            fresh = self._held.pop(place)[self._next[side] - place :]
            self._next[side] += len(fresh)
            if fresh and not self._dialogue.is_encrypted:
                self._dialogue.hear(side, fresh)
