"""From routing updates to a row for each peer and interval."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.compiled import borrowing_kernel
from tocsin.core.keys import Slots
from tocsin.core.schema import CARRIED, ORIGIN, UPDATES
from tocsin.kinds.routing.catalogues import grown
from tocsin.kinds.routing.coverage import Cover, Coverage
from tocsin.kinds.routing.resets import Resets
from tocsin.kinds.routing.routes import Changes, Routes, Times
from tocsin.kinds.routing.tallies import N_NAMED, SUMS, Tallies, tally

COUNTS = (
    *("announcements", "withdrawals", "prefixes", "new_routes", "duplicates", "implicit_withdrawals"),
    *("flaps", "path_length", "edit_distance", "origin_changes", "more_specifics"),
)
_MEANS = {"path_length": ("hops", "announcements"), "edit_distance": ("edits", "path_changes")}
_NAMED = pl.List(pl.Struct({"asn": pl.UInt32(), "n": pl.UInt32()}))
INTERVALS = pl.Schema(
    {
        **{name: UPDATES[name] for name in ("ts", "peer", "peer_as")},
        **ORIGIN,  # of the first update, from any peer, at or after the interval's start
        **dict.fromkeys(COUNTS, pl.Float32()),
        "n_updates": pl.Int64(),  # as read: with a transfer's, and without an estimate for a gap
        "is_reset": pl.Boolean(),
        "covered": pl.Float32(),  # the share of the interval that is not in a gap
        "suspects": _NAMED,
        "origins": _NAMED,
        "examples": pl.List(pl.String()),
    }
)

HORIZON = 3 * 86_400  # seconds for which a route is remembered
LONGEST_QUIET = 3 * 3600  # seconds of silence after which a peer gets no more rows
LEVEL_WEIGHT = 0.1  # of the latest interval, in the level that stands in for a gap

_MICROSECONDS = 1_000_000
_TEXTS = ("peer", "prefix", "as_path")


def compact(records: pl.DataFrame) -> pl.DataFrame:
    """Updates in 37 bytes each. The origin is read again from the path."""
    texts = (
        pl.col(name).cast(pl.Categorical(pl.Categories(name, "tocsin"))).fill_null("") for name in _TEXTS
    )
    return records.select("ts", "peer_as", "kind", *texts, CARRIED)


@borrowing_kernel
def _follow_peers(
    starts: Times,
    covers: NDArray[np.float64],
    spoken_as: Times,
    last: Times,
    levels: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """Mend `sums` beside gaps, and fill in the AS of each quiet peer in `spoken_as` (-1 if it said nothing).

    `last` holds when each peer last spoke, its AS, and whether it has a level.
    """
    for interval in range(len(starts)):
        share, backlog = covers[interval, 0], covers[interval, 1]
        is_whole = share == 1 and backlog == 0
        for peer in range(spoken_as.shape[1]):
            if spoken_as[interval, peer] >= 0:
                last[peer, 0], last[peer, 1] = starts[interval], spoken_as[interval, peer]
            elif last[peer, 1] >= 0 and starts[interval] - last[peer, 0] <= LONGEST_QUIET:
                spoken_as[interval, peer] = last[peer, 1]
            else:
                continue
            for j in range(sums.shape[2]):
                count, level = sums[interval, peer, j], levels[peer, j]
                filled = count + (1 - share) * level
                if is_whole:
                    levels[peer, j] += (LEVEL_WEIGHT if last[peer, 2] > 0 else 1.0) * (count - level)
                elif backlog == 0:
                    sums[interval, peer, j] = filled
                else:
                    sums[interval, peer, j] = max(count / (share + backlog), min(filled, level))
            if is_whole:
                last[peer, 2] = 1


def _seconds(rows: pl.DataFrame) -> Times:
    return np.asarray(rows["ts"].to_physical().to_numpy() // _MICROSECONDS)


def _lists(values: pl.Series, top: Slots) -> pl.Expr:
    """A list for each cell, of the `values` in the places of `top` that have votes."""
    n_used = pl.Series(np.count_nonzero(top[:, :, 1], axis=1))
    return pl.lit(values.reshape((len(top), N_NAMED)).arr.to_list()).list.head(pl.lit(n_used))


class Intervals:
    """Takes `compact` rows in time order, and gives rows of INTERVALS. Chunk size changes no result."""

    def __init__(self, seconds: int = 30, horizon: int = HORIZON) -> None:
        if seconds < 1:
            raise ValueError("an interval must last a second or more")
        self.seconds = seconds
        self.routes = Routes(horizon // 60)
        self._coverage, self._resets = Coverage(seconds), Resets()
        self._held: list[pl.DataFrame] = []  # from the first update of the unfinished interval on
        self._latest = -math.inf
        self._last = np.zeros((0, 3), np.int64)
        self._levels = np.zeros((0, len(SUMS)))

    def feed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The intervals that these rows finish."""
        if rows.is_empty():
            return INTERVALS.to_frame()
        rows = rows.select("ts", "peer_as", "kind", *_TEXTS, *ORIGIN)
        seconds = _seconds(rows)
        if seconds[0] < self._latest or (seconds[1:] < seconds[:-1]).any():
            raise ValueError("updates must come in time order")
        self._latest = seconds[-1]
        spoken = np.flatnonzero((rows["kind"] != "table").to_numpy())
        if not len(spoken):
            if self._held:
                self._held.append(rows)
            else:
                self.routes.apply(rows)
            return INTERVALS.to_frame()

        times = seconds[spoken]
        self._coverage.hear([int(times[0]), *times[1:][times[1:] != times[:-1]].tolist()])
        unfinished = int(times[-1]) // self.seconds
        if self._held and _seconds(self._held[0].head(1))[0] // self.seconds == unfinished:
            self._held.append(rows)
            return INTERVALS.to_frame()
        cut = int(spoken[np.searchsorted(times, unfinished * self.seconds)])
        ready, self._held = pl.concat([*self._held, rows[:cut]], rechunk=True), [rows[cut:]]
        return self._summarise(ready, self._coverage.take(unfinished))

    def finish(self) -> pl.DataFrame:
        """The last interval. What follows its last update counts as a gap."""
        held, self._held = self._held, []
        return (
            self._summarise(pl.concat(held), self._coverage.take(math.inf)) if held else INTERVALS.to_frame()
        )

    def _summarise(self, rows: pl.DataFrame, coverage: dict[int, Cover]) -> pl.DataFrame:
        if rows.is_empty():
            return INTERVALS.to_frame()
        changes = self.routes.apply(rows)
        if not coverage:
            return INTERVALS.to_frame()
        if not (is_spoken := changes.flags != 0).all():
            rows, changes = rows.filter(is_spoken), Changes(*(values[is_spoken] for values in changes))
        starts, covers = np.array(list(coverage)) * self.seconds, np.array(list(coverage.values()))
        n_intervals, n_peers = len(starts), len(self.routes.peers)
        firsts = np.searchsorted(_seconds(rows), starts)
        first_cells = np.arange(n_intervals, dtype=np.int32) * np.int32(n_peers)
        cells = first_cells.repeat(np.diff(firsts, append=len(rows))) + changes.peer
        is_reset = self._resets.find(cells, changes.flags, n_intervals, n_peers)
        tallies = tally(cells, is_reset, changes, self.routes)

        peer_as = np.full(len(is_reset), -1, np.int64)
        peer_as[cells] = rows["peer_as"].fill_null(0).to_numpy()
        sums = tallies.sums.astype(np.float64)
        self._last, self._levels = grown(self._last, n_peers, -1), grown(self._levels, n_peers, 0)
        grid = (n_intervals, n_peers)
        _follow_peers(
            starts, covers, peer_as.reshape(grid), self._last, self._levels, sums.reshape(*grid, -1)
        )

        by_name = (first_cells[:, None] + self.routes.peers.texts.arg_sort().to_numpy()).ravel()
        shown = by_name[peer_as[by_name] >= 0]
        interval, peer = np.divmod(shown, n_peers)
        origins = pl.concat([part.select(*ORIGIN) for part in (rows, *self._held[:1])])[firsts[interval]]
        exact, estimated = (dict(zip(SUMS, values[shown].T, strict=True)) for values in (tallies.sums, sums))
        with np.errstate(invalid="ignore"):
            estimated |= {name: exact[total] / exact[n] for name, (total, n) in _MEANS.items()}
        columns = {
            "ts": starts[interval] * _MICROSECONDS,
            "peer": self.routes.peers.texts.gather(peer),
            "peer_as": peer_as[shown],
            **origins.to_dict(),
            **{name: estimated[name] for name in COUNTS},
            "n_updates": exact["n_updates"],
            "is_reset": is_reset[shown],
            "covered": covers[interval, 0],
            **self._named(Tallies(*(values[shown] for values in tallies))).to_dict(),
        }
        return pl.DataFrame([pl.Series(name, columns[name]).cast(dtype) for name, dtype in INTERVALS.items()])

    def _named(self, tallies: Tallies) -> pl.DataFrame:
        def systems(top: Slots) -> pl.Expr:
            numbers, votes = self.routes.paths.systems.members[top[:, :, 0].ravel()], top[:, :, 1].ravel()
            pairs = pl.DataFrame({"asn": numbers.astype(np.uint32), "n": votes.astype(np.uint32)})
            return _lists(pairs.to_struct(), top)

        prefixes = self.routes.prefixes.texts.gather(tallies.examples[:, :, 0].ravel())
        return pl.select(
            suspects=systems(tallies.suspects),
            origins=systems(tallies.origins),
            examples=_lists(prefixes, tallies.examples),
        )
