"""The counts of each cell, which is one peer in one interval, and the ASes and prefixes behind them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.core.keys import Slots
from tocsin.kinds.routing import routes
from tocsin.kinds.routing.catalogues import UNKNOWN_AS
from tocsin.kinds.routing.routes import CHANGED, MOST_HOPS, NEW_ORIGIN, UNSURPRISING, Changes, Routes, Times

N_NAMED = 3
COMMON_SHARE = 0.9  # an inserted AS is common if in this share of as many changes as the commonest

# The first sums count the lowest bits of `Changes.flags`, in order.
SUMS = (
    *("announcements", "withdrawals", "new_routes", "duplicates", "implicit_withdrawals", "flaps"),
    *("origin_changes", "more_specifics", "path_changes", "prefixes", "hops", "edits", "n_updates"),
)
_N_BITS = _PREFIXES = SUMS.index("prefixes")
_HOPS, _EDITS, _UPDATES = (SUMS.index(name) for name in ("hops", "edits", "n_updates"))
_UPDATE = routes.ANNOUNCED | routes.WITHDRAWN
_UNDECIDED = -1
_MOVED = CHANGED | NEW_ORIGIN | routes.WITHDRAWN


class Tallies(NamedTuple):
    sums: Slots  # (n_cells, len(SUMS))
    suspects: Slots  # (n_cells, N_NAMED, 2): slot and votes, the most first. Unused places have no votes.
    origins: Slots
    examples: Slots


class _Poll(NamedTuple):
    votes: Slots  # for each slot
    voted: Slots  # how many slots have votes, then those slots


def _poll(n_slots: int) -> _Poll:
    return _Poll(np.zeros(n_slots, np.int32), np.zeros(n_slots + 1, np.int32))


@borrowing_step
def _vote(poll: _Poll, slot: int, weight: int) -> None:
    if poll.votes[slot] == 0:
        poll.voted[0] += 1
        poll.voted[poll.voted[0]] = slot
    poll.votes[slot] += weight


@borrowing_kernel
def _close(poll: _Poll, top: Slots) -> None:
    """Put the winners in `top`, the earlier first in a tie, and empty the poll."""
    for slot in poll.voted[1 : poll.voted[0] + 1]:
        votes, poll.votes[slot] = poll.votes[slot], 0
        place = len(top)
        while place > 0 and votes > top[place - 1, 1]:
            place -= 1
            if place + 1 < len(top):
                top[place + 1, 0], top[place + 1, 1] = top[place, 0], top[place, 1]
        if place < len(top):
            top[place, 0], top[place, 1] = slot, votes
    poll.voted[0] = 0


@borrowing_step
def _inserted(path: int, old_path: int, starts: Times, hops: Slots, found: Slots) -> int:
    """Put the ASes that are new in `path` in `found`, from the origin on, and count them."""
    n_found = 0
    old_end = starts[old_path + 1]
    for at in range(starts[path + 1] - 1, max(starts[path], starts[path + 1] - MOST_HOPS) - 1, -1):
        is_new = hops[at] != UNKNOWN_AS
        for other in range(old_end - 1, max(starts[old_path], old_end - MOST_HOPS) - 1, -1):
            if hops[other] == hops[at]:
                is_new = False
                break
        for other in range(n_found):
            is_new &= found[other] != hops[at]
        found[n_found] = hops[at]
        n_found += is_new
    return n_found


@borrowing_step
def _is_alike(changes: Changes, i: int, last: int) -> bool:
    """A message often moves many prefixes from one path to another."""
    return (
        last >= 0 and changes.path[i] == changes.path[last] and changes.old_path[i] == changes.old_path[last]
    )


@borrowing_kernel
def _group(cells: Slots, bounds: Slots, order: Slots) -> None:
    """A counting sort: cell c then has the updates `order[bounds[c] : bounds[c + 1]]`."""
    for cell in cells:
        bounds[cell + 2] += 1
    for cell in range(1, len(bounds)):
        bounds[cell] += bounds[cell - 1]
    for i in range(len(cells)):
        order[bounds[cells[i] + 1]] = i
        bounds[cells[i] + 1] += 1


@borrowing_kernel
def _tally(
    bounds: Slots,
    order: Slots,
    is_reset: NDArray[np.bool_],
    changes: Changes,
    starts: Times,
    hops: Slots,
    polls: tuple[_Poll, _Poll, _Poll, _Poll],
    found: Slots,
    blamed: Slots,
    tallies: Tallies,
) -> None:
    insertions, suspects, origins, prefixes = polls
    for cell in range(len(is_reset)):
        updates, sums = order[bounds[cell] : bounds[cell + 1]], tallies.sums[cell]
        n_found, last = 0, -1
        for i in updates:
            flags, path = changes.flags[i], changes.path[i]
            sums[_UPDATES] += flags & _UPDATE != 0
            if not flags & _UPDATE or (is_reset[cell] and flags & UNSURPRISING):
                continue
            for bit in range(_N_BITS):
                sums[bit] += (flags >> bit) & 1
            if flags & routes.ANNOUNCED:
                sums[_HOPS] += starts[path + 1] - starts[path]
            sums[_EDITS] += changes.distance[i]
            _vote(prefixes, changes.prefix[i], 1)
            if flags & _MOVED and changes.origin[i] != UNKNOWN_AS:
                _vote(origins, changes.origin[i], 1)
            blamed[i] = changes.usurper[i]
            if flags & (CHANGED | routes.RESTORED) == CHANGED and blamed[i] == UNKNOWN_AS:
                if not _is_alike(changes, i, last):
                    n_found, last = _inserted(path, changes.old_path[i], starts, hops, found), i
                for j in range(n_found):
                    _vote(insertions, found[j], 1)
                if n_found:
                    blamed[i] = found[0] if n_found == 1 else _UNDECIDED
        sums[_PREFIXES] = prefixes.voted[0]

        last = -1
        for i in updates:
            if blamed[i] == _UNDECIDED and _is_alike(changes, i, last):
                blamed[i] = blamed[last]
            elif blamed[i] == _UNDECIDED:
                last = i
                n_found, most = _inserted(changes.path[i], changes.old_path[i], starts, hops, found), 0
                for j in range(n_found):
                    most = max(most, insertions.votes[found[j]])
                for j in range(n_found):
                    if insertions.votes[found[j]] >= COMMON_SHARE * most:
                        blamed[i] = found[j]
                        break
            if blamed[i] != UNKNOWN_AS:
                _vote(suspects, blamed[i], 1)
        _close(insertions, tallies.suspects[cell, :0])
        _close(suspects, tallies.suspects[cell])
        _close(origins, tallies.origins[cell])

        for i in updates:  # the first suspect's prefixes outvote all others
            is_suspect = blamed[i] != UNKNOWN_AS and blamed[i] == tallies.suspects[cell, 0, 0]
            if is_suspect and prefixes.votes[changes.prefix[i]] <= len(updates):
                _vote(prefixes, changes.prefix[i], len(updates))
        _close(prefixes, tallies.examples[cell])


def tally(cells: Slots, is_reset: NDArray[np.bool_], changes: Changes, known: Routes) -> Tallies:
    n_cells, n_systems = len(is_reset), known.paths.systems.size
    bounds, order = np.zeros(n_cells + 2, np.int32), np.empty(len(cells), np.int32)
    _group(cells, bounds, order)
    named = np.zeros((3, n_cells, N_NAMED, 2), np.int32)
    tallies = Tallies(np.zeros((n_cells, len(SUMS)), np.int32), *named)
    polls = _poll(n_systems), _poll(n_systems), _poll(n_systems), _poll(len(known.prefixes))
    found, blamed = np.empty(MOST_HOPS, np.int32), np.zeros(len(cells), np.int32)
    starts, hops = known.paths.starts, known.paths.hops
    _tally(bounds, order, is_reset, changes, starts, hops, polls, found, blamed, tallies)
    return tallies
