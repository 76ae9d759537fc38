"""What each peer last said of each prefix, and so what each update changes."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.compiled import borrowing_kernel, borrowing_step
from tocsin.core.keys import KeyTable, Slots, combine
from tocsin.kinds.routing.catalogues import UNKNOWN_AS, Catalogue, Paths, Prefixes, grown, with_room

Times = NDArray[np.int64]

ANNOUNCE, WITHDRAW, STATE, TABLE = range(4)  # the codes of the column `kind`

# What an update is, as bits.
ANNOUNCED, WITHDRAWN, NEW, DUPLICATE, REPLACED, FLAP, NEW_ORIGIN, MORE_SPECIFIC = (1 << n for n in range(8))
CHANGED = 1 << 8  # its path is not the route's last
UNSURPRISING = 1 << 9  # a table transfer could hold it
SESSION = 1 << 10  # a change in the session's state
RESTORED = 1 << 11  # it undoes the route's last change, so those that it brings back are not to blame

MOST_HOPS = 64  # of a longer path, only so many next to the origin are compared

_NONE = -1
_MINUTE, _IS_WITHDRAWN, _PATH, _FORMER_PATH = range(4)  # a route's fields
_ORIGIN = 1  # a prefix's fields are _MINUTE and this
_NEVER = -(1 << 31)


class Changes(NamedTuple):
    """A value for each update. ASes are slots in `Paths.systems`."""

    peer: Slots
    prefix: Slots
    path: Slots
    old_path: Slots  # where CHANGED
    flags: Slots
    distance: Slots  # where CHANGED
    origin: Slots  # of a withdrawal, the route's last
    usurper: Slots  # the origin, where it took the place of another


@borrowing_step
def _origin(path: int, starts: Times, hops: Slots) -> int:
    return hops[starts[path + 1] - 1] if starts[path + 1] > starts[path] else UNKNOWN_AS


@borrowing_step
def _edit_distance(first: int, second: int, starts: Times, hops: Slots, costs: Slots) -> int:
    a_end, b_end = starts[first + 1], starts[second + 1]
    a, b = max(starts[first], a_end - MOST_HOPS), max(starts[second], b_end - MOST_HOPS)
    while a < a_end and b < b_end and hops[a] == hops[b]:
        a, b = a + 1, b + 1
    while a < a_end and b < b_end and hops[a_end - 1] == hops[b_end - 1]:
        a_end, b_end = a_end - 1, b_end - 1
    for j in range(b_end - b + 1):
        costs[j] = j
    for i in range(a, a_end):
        diagonal = costs[0]
        costs[0] += 1
        for j in range(b_end - b):
            above = costs[j + 1]
            costs[j + 1] = min(above + 1, costs[j] + 1, diagonal + (hops[i] != hops[b + j]))
            diagonal = above
    return int(costs[b_end - b])


@borrowing_step
def _differ(origin: int, other: int) -> bool:
    return origin != other and origin != UNKNOWN_AS and other != UNKNOWN_AS


@borrowing_kernel
def _compare(
    kinds: NDArray[np.uint8],
    minutes: Times,
    slots: Slots,
    nodes: Slots,
    horizon: int,
    routes: Slots,
    owners: Slots,
    parents: Slots,
    starts: Times,
    hops: Slots,
    costs: Slots,
    changes: Changes,
) -> None:
    for i in range(len(kinds)):
        if kinds[i] == STATE:
            changes.flags[i] = SESSION
            continue
        slot, node, path, oldest = slots[i], nodes[i], changes.path[i], minutes[i] - horizon
        is_known = routes[slot, _MINUTE] >= oldest
        old_path = routes[slot, _PATH] if is_known else _NONE
        was_withdrawn = is_known and routes[slot, _IS_WITHDRAWN] == 1
        if old_path != _NONE:
            old_origin = _origin(old_path, starts, hops)
        else:
            old_origin = owners[node, _ORIGIN] if owners[node, _MINUTE] >= oldest else UNKNOWN_AS
        if not is_known or kinds[i] == TABLE:
            routes[slot, _FORMER_PATH] = _NONE
        routes[slot, _MINUTE] = minutes[i]
        routes[slot, _IS_WITHDRAWN] = kinds[i] == WITHDRAW
        if kinds[i] == WITHDRAW:
            routes[slot, _PATH] = old_path
            changes.flags[i], changes.origin[i] = WITHDRAWN, old_origin
            continue
        origin = _origin(path, starts, hops)
        routes[slot, _PATH] = path
        owners[node, _MINUTE], owners[node, _ORIGIN] = minutes[i], origin
        if kinds[i] == TABLE:
            continue

        flags = ANNOUNCED
        if was_withdrawn:
            flags |= FLAP
        elif is_known:
            flags |= DUPLICATE if path == old_path else REPLACED
        else:
            flags |= NEW
            cover = parents[node]
            while cover >= 0 and owners[cover, _MINUTE] < oldest:
                cover = parents[cover]
            if cover >= 0:
                flags |= MORE_SPECIFIC
                if _differ(origin, owners[cover, _ORIGIN]):
                    changes.usurper[i] = origin
        if old_path != _NONE and path != old_path:
            is_restored = path == routes[slot, _FORMER_PATH]
            flags |= CHANGED | (RESTORED if is_restored else 0)
            routes[slot, _FORMER_PATH] = _NONE if is_restored else old_path
            changes.old_path[i] = old_path
            changes.distance[i] = _edit_distance(old_path, path, starts, hops, costs)
        if _differ(origin, old_origin):
            flags |= NEW_ORIGIN
            changes.usurper[i] = UNKNOWN_AS if flags & RESTORED else origin
        if not flags & (CHANGED | NEW_ORIGIN):
            flags |= UNSURPRISING
        changes.flags[i], changes.origin[i] = flags, origin


class Routes:
    """Remembers a route, or a prefix's origin, for `horizon` minutes after its last mention."""

    def __init__(self, horizon: int) -> None:
        self.horizon = horizon
        self.peers, self.prefixes, self.paths = Catalogue(), Prefixes(), Paths()
        self.table = KeyTable(0)
        self._routes = np.zeros((0, 4), np.int32)
        self._owners = np.zeros((0, 2), np.int32)  # for each node of the trie
        self._swept = _NEVER

    def apply(self, rows: pl.DataFrame) -> Changes:
        """Take the next compact rows. The slots in the result hold until the next call."""
        minutes = rows["ts"].to_physical().to_numpy() // 60_000_000
        if minutes[0] - self._swept > self.horizon // 2:
            self._sweep(int(minutes[0]))
        peer, prefix = self.peers.enter(rows["peer"]), self.prefixes.enter(rows["prefix"])
        path = self.paths.enter(rows["as_path"])
        self.table = with_room(self.table, len(rows))
        slots = self.table.add(combine(self.peers.keys(peer), self.prefixes.keys(prefix)))
        self._routes = grown(self._routes, self.table.size, _NEVER)
        self._owners = grown(self._owners, self.prefixes.n_nodes, _NEVER)
        changes = Changes(peer, prefix, path, *np.zeros((5, len(rows)), np.int32))
        _compare(
            rows["kind"].to_physical().to_numpy().astype(np.uint8),
            minutes,
            slots,
            self.prefixes.nodes.take(prefix),
            self.horizon,
            self._routes,
            self._owners,
            self.prefixes.parents,
            self.paths.starts,
            self.paths.hops,
            np.empty(MOST_HOPS + 1, np.int32),
            changes,
        )
        return changes

    def _sweep(self, now: int) -> None:
        """Free what is past the horizon. It is ignored already, so the time of a sweep changes no result."""
        self._swept, oldest = now, now - self.horizon
        alive = np.flatnonzero(self._routes[: self.table.size, _MINUTE] >= oldest)
        self.table, self._routes = KeyTable.of(self.table.members[alive]), self._routes[alive]

        paths = self._routes[:, _PATH:]
        is_path = paths != _NONE
        used, paths[is_path] = np.unique(paths[is_path], return_inverse=True)
        old_paths, self.paths = self.paths, Paths(self.paths.systems)
        self.paths.refill(old_paths, used)

        owners = self._owners[self.prefixes.nodes[: len(self.prefixes)]]
        owned = np.flatnonzero(owners[:, _MINUTE] >= oldest)
        old_prefixes, self.prefixes = self.prefixes, Prefixes()
        self.prefixes.refill(old_prefixes, owned)
        self._owners = np.full((self.prefixes.n_nodes, 2), _NEVER, np.int32)
        self._owners[self.prefixes.nodes[: len(owned)]] = owners[owned]
