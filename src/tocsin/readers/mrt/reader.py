"""One MRT file, fed in as its bytes arrive."""

import numpy as np
import polars as pl

from tocsin.core.schema import UPDATE_KINDS, UPDATES
from tocsin.core.words import counted
from tocsin.readers.mrt import layout as on
from tocsin.readers.mrt.parsing import Parsed, parse
from tocsin.readers.mrt.spelling import spell_paths, spell_peers, spell_prefixes
from tocsin.readers.problems import DamagedFile
from tocsin.readers.reports import FileReport, Tally

_KINDS = pl.Series(UPDATE_KINDS, dtype=UPDATES["kind"])


class MrtReader:
    """Turns an MRT stream into routing updates. How the stream is cut into pieces changes no record."""

    def __init__(self, report: FileReport) -> None:
        self._report = report
        self._rest = b""  # the start of a record
        self._index_record = b""  # a table dump's list of peers, which is put before each later block
        self._peer_index = np.empty(on.MAX_PEERS, np.int64)
        self._progress = np.zeros(1, on.PROGRESS)
        self._outcomes = np.zeros((on.N_OUTCOMES, 2), np.int64)

    def feed(self, piece: bytes) -> pl.DataFrame:
        """Take the next bytes, and give the rows of the records that are now whole."""
        block = self._index_record + self._rest + piece
        data = np.frombuffer(block, np.uint8)
        # Room for the worst case costs little: pages that are never written take no memory.
        most_rows, most_routes = len(data), len(data) // 8
        out = Parsed(
            self._progress,
            routes=np.empty(most_routes, on.ROUTE),
            peers=np.empty(most_routes, on.SPAN),
            paths=np.empty(most_routes, on.SPAN),
            rows=np.empty(most_rows, on.ROW),
            prefixes=np.empty(most_rows, on.SPAN),
            peer_index=self._peer_index,
            outcomes=self._outcomes,
        )
        self._rest = block[parse(data, len(self._index_record), out) :]
        records = _as_records(data, out)
        self._start_next_block(block)
        for outcome, reason in on.SKIPPED.items():
            count, first = self._outcomes[outcome].tolist()
            if count:
                self._report.skipped[reason] = Tally(count, first, unit="record")
        return records

    def check_next_length(self) -> None:
        """Nothing marks a record's start, so there is no reading on past a length that cannot be true."""
        if int.from_bytes(self._rest[8 : on.HEADER_BYTES].ljust(4, b"\0")) > on.MAX_RECORD_BYTES:
            raise DamagedFile(
                f"damaged (record {self.n_records + 1:,} claims more than {on.MAX_RECORD_BYTES >> 20} MB)"
            )

    @property
    def n_records(self) -> int:
        return int(self._progress["n_records"][0])

    @property
    def is_within_record(self) -> bool:
        """At the end of the stream, this means that it was cut off."""
        return bool(self._rest)

    def describe(self) -> str:
        text, n_without = counted(self.n_records, "MRT record"), self._outcomes[on.NO_ROUTES, 0]
        return f"{text}, {n_without:,} with no routes" if n_without else text

    def _start_next_block(self, block: bytes) -> None:
        progress = self._progress[0]
        self._index_record = block[progress["index_at"] : progress["index_end"]]
        self._peer_index[: progress["n_peers"]] -= progress["index_at"]
        progress["index_at"], progress["index_end"] = 0, len(self._index_record)
        progress["n_routes"] = progress["n_rows"] = 0


def _as_records(data: on.Bytes, out: Parsed) -> pl.DataFrame:
    n_routes, n_rows = out.progress[0][["n_routes", "n_rows"]].item()
    if not n_rows:
        return UPDATES.to_frame()
    routes = out.routes[:n_routes]
    route, kind = out.rows["route"][:n_rows].astype(np.intp), out.rows["kind"][:n_rows].copy()
    peers, peer = spell_peers(data, out.peers[:n_routes])
    prefixes, prefix = spell_prefixes(data, out.prefixes[:n_rows])
    paths, origins, path = spell_paths(data, out.paths[:n_routes], routes)
    path = path[route]
    path[(kind == on.WITHDRAW) | (kind == on.STATE)] = len(paths)
    prefix[kind == on.STATE] = len(prefixes)
    return pl.DataFrame(
        {
            "ts": pl.Series(routes["time"][route]).cast(UPDATES["ts"]),
            "peer": peers.gather(peer[route]),
            "peer_as": routes["peer_as"].astype(np.uint32)[route],
            "kind": _KINDS.gather(kind),
            "prefix": _then_null(prefixes).gather(prefix),
            "as_path": _then_null(paths).gather(path),
            "origin_as": _then_null(origins).gather(path),
        }
    )


def _then_null(values: pl.Series) -> pl.Series:
    return values.extend_constant(None, 1).rechunk()
