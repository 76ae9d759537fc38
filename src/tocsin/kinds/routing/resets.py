"""When a peer is sending its table again, because its session was reset."""

import numpy as np
from numpy.typing import NDArray

from tocsin.core.compiled import kernel
from tocsin.core.keys import Slots
from tocsin.kinds.routing.catalogues import grown
from tocsin.kinds.routing.routes import ANNOUNCED, DUPLICATE, SESSION, UNSURPRISING, WITHDRAWN

LEAST_BURST, LEAST_TAIL = 500, 50  # unsurprising announcements in an interval
LEAST_SHARE = 0.9  # of the peer's updates
PEERS_FOR_EACH_TRANSFER = 10

_SETTLED, _AWAITED, _SENDING = range(3)
_COUNTED = (SESSION, ANNOUNCED, WITHDRAWN, DUPLICATE, UNSURPRISING)


@kernel
def _find(cells: Slots, flags: Slots, n_intervals: int, phases: Slots) -> NDArray[np.bool_]:
    n_peers = len(phases)
    counts = np.zeros((n_intervals * n_peers, len(_COUNTED)), np.int32)
    for i in range(len(cells)):
        for j in range(len(_COUNTED)):
            counts[cells[i], j] += flags[i] & _COUNTED[j] != 0
    is_reset = np.zeros(len(counts), np.bool_)
    is_burst = np.zeros(n_peers, np.bool_)
    for first in range(0, len(counts), n_peers):
        n_speaking = n_bursts = 0
        for peer in range(n_peers):
            _, announced, withdrawn, _, unsurprising = counts[first + peer]
            is_burst[peer] = unsurprising >= max(LEAST_BURST, LEAST_SHARE * (announced + withdrawn))
            n_speaking += announced + withdrawn > 0
            n_bursts += is_burst[peer]
        # New routes from many peers at once are news from the Internet.
        is_alone = n_bursts <= max(1, n_speaking // PEERS_FOR_EACH_TRANSFER)
        for peer in range(n_peers):
            states, announced, _, duplicates, unsurprising = counts[first + peer]
            phase = phases[peer]
            is_expected = phase == _AWAITED and announced > 0
            is_transfer = is_burst[peer] and (is_alone or phase == _SENDING or 2 * duplicates >= unsurprising)
            is_tail = phase == _SENDING and unsurprising >= LEAST_TAIL
            is_reset[first + peer] = states > 0 or is_expected or is_transfer or is_tail
            if states > 0:
                phases[peer] = _SENDING if is_burst[peer] else _AWAITED
            elif is_expected or is_transfer:
                phases[peer] = _SENDING
            elif phase == _SENDING:
                phases[peer] = _SETTLED
    return is_reset


class Resets:
    def __init__(self) -> None:
        self._phases = np.zeros(0, np.int32)

    def find(self, cells: Slots, flags: Slots, n_intervals: int, n_peers: int) -> NDArray[np.bool_]:
        """For each cell (`interval * n_peers + peer`) of the next intervals, whether it is in a reset."""
        self._phases = grown(self._phases, n_peers, _SETTLED)
        return _find(cells, flags, n_intervals, self._phases[:n_peers])
