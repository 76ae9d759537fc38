"""Which intervals an archive covers. A silence of all peers is a gap if it is implausibly long."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

SHORTEST_GAP, LONGEST_SILENCE = 30, 3600  # seconds, as are the next three
# A collector that stalls then writes what its peers sent meanwhile, stamped with the time of writing.
LONGEST_BACKLOG, CATCHING_UP = 600, 10
_MEMORY = 3600
USUAL_SILENCES_IN_GAP = 10


class Cover(NamedTuple):
    """Both are in intervals."""

    share: float  # of the interval that is not in a gap
    backlog: float  # the length of a gap whose updates it may hold


class Coverage:
    def __init__(self, seconds: int) -> None:
        self._width = seconds
        self._covered: Counter[int] = Counter()
        self._backlogs: dict[int, int] = {}
        self._last: int | None = None
        # Their ratio is the length of the silence that a moment usually falls in, which allows for bursts.
        self._squares, self._total = float(SHORTEST_GAP**2), float(SHORTEST_GAP)

    def hear(self, seconds: Iterable[int]) -> None:
        """Take the next seconds in which any peer spoke."""
        for second in seconds:
            start = second
            if self._last is not None and self._is_gap(second - self._last):
                for interval in range(second // self._width, (second + CATCHING_UP) // self._width + 1):
                    self._backlogs[interval] = min(second - self._last, LONGEST_BACKLOG)
            elif self._last is not None:
                start = self._last + 1
            while start <= second:
                interval = start // self._width
                end = min((interval + 1) * self._width, second + 1)
                self._covered[interval] += end - start
                start = end
            self._last = second

    def take(self, before: float) -> dict[int, Cover]:
        """Each covered interval with a number below `before`, once."""
        done = [n for n in self._covered if n < before]
        return {
            n: Cover(self._covered.pop(n) / self._width, self._backlogs.pop(n, 0) / self._width) for n in done
        }

    def _is_gap(self, silence: int) -> bool:
        limit = min(max(USUAL_SILENCES_IN_GAP * self._squares / self._total, SHORTEST_GAP), LONGEST_SILENCE)
        learnt = min(silence, limit)
        kept = math.exp(-learnt / _MEMORY)
        self._squares, self._total = self._squares * kept + learnt**2, self._total * kept + learnt
        return silence > limit
