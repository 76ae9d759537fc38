"""One capture, pushed in as its bytes arrive."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from tocsin.readers.capture.flows import ENDED_ROWS, LOGIN_TIMEOUT, MAX_FLOWS, FlowTable
from tocsin.readers.capture.framing import BATCH_FRAMES, Framer
from tocsin.readers.capture.layers import MAX_LAYERS, Decoder
from tocsin.readers.capture.layout import PACKET, SECOND, Bytes, Rows
from tocsin.readers.capture.records import as_records
from tocsin.readers.capture.sessions import PORTS, Sessions
from tocsin.readers.problems import UnusableFile
from tocsin.readers.reports import PacketAccount
from tocsin.readers.values.transport import SYN


class CaptureReader:
    """Turns a pcap or pcapng stream into connection records, in the order in which they end.

    How the stream is cut into pieces changes no record. Bad framing raises DamagedFile, after which
    `finish` still gives the connections that came before it.
    """

    def __init__(self, max_flows: int = MAX_FLOWS) -> None:
        self._max_flows = max_flows
        self._framer = Framer()
        self._decoder = Decoder(BATCH_FRAMES)
        self._table = FlowTable(max_flows, PORTS, BATCH_FRAMES + MAX_LAYERS)
        self._sessions = Sessions()
        self._session_counts: dict[int, tuple[int, ...] | None] = {}
        self._records: list[pl.DataFrame] = []
        self._rest = bytearray()  # the start of a packet or block
        self._n_needed = 0  # bytes that `_rest` must have before it is worth another look
        self._last_time = 0
        self._cut_sessions: set[int] = set()
        self._n_cut_sessions = 0
        self._before = self.account()

    def feed(self, data: bytes) -> pl.DataFrame:
        """Take the next bytes, and give the connections that have ended by the packets' time."""
        self.push(data)
        return self.take()

    def finish(self) -> pl.DataFrame:
        """End the connections that are still open, and give them."""
        return pl.concat(self.drain())

    def push(self, data: bytes) -> None:
        """As `feed`, but the records wait for `take`: few large tables cost less than many small ones."""
        fresh = memoryview(data).toreadonly()
        # Only the packet that straddles two pieces is copied.
        while self._rest and fresh:
            n_taken = self._n_needed - len(self._rest)
            self._rest += fresh[:n_taken]
            fresh = fresh[n_taken:]
            if len(self._rest) == self._n_needed:
                self._parse(memoryview(bytes(self._rest)))
        if fresh:
            self._parse(fresh)

    def take(self) -> pl.DataFrame:
        self._collect()
        records, self._records = self._records, []
        return pl.concat(records)

    def drain(self) -> Iterator[pl.DataFrame]:
        """As `finish`, a part at a time."""
        no_packets, n_ended = np.zeros(0, PACKET), ENDED_ROWS
        while n_ended == ENDED_ROWS:
            _, events = self._table.track(no_packets, self._decoder.clock + LOGIN_TIMEOUT + SECOND)
            self._follow_sessions(events, no_packets, self._decoder.joined)
            n_ended = self._table.n_ended
            yield self.take()

    @property
    def n_waiting(self) -> int:
        return sum(map(len, self._records)) + self._table.n_ended

    @property
    def is_within_packet(self) -> bool:
        """At the end of the stream, this means that it was cut off."""
        return bool(self._rest)

    def goes_on_with(self, head: bytes) -> bool:
        """Whether a file that starts so is this capture's next part, as when tcpdump rotates its output."""
        with suppress(UnusableFile):
            framer, data, at, n_needed = Framer(), np.frombuffer(head, np.uint8), 0, 0
            while not n_needed:
                frames, at, n_needed = framer.split(data, at)
                if len(frames):
                    return bool(-SECOND < frames["time"][0] - self._last_time < LOGIN_TIMEOUT)
        return False

    def end_file(self) -> PacketAccount:
        """Give this file's own account, and be ready for the next file's bytes."""
        total, before = self.account(), self._before
        self._before, self._framer, self._rest = total, Framer(), bytearray()
        return replace(
            total,
            unused=dict(Counter(total.unused) - Counter(before.unused)),
            n_closed_early=total.n_closed_early - before.n_closed_early,
            n_cut_sessions=total.n_cut_sessions - before.n_cut_sessions,
        )

    def afresh(self) -> "CaptureReader":
        """A reader for the stream's next bytes that knows of no connection."""
        reader = CaptureReader(self._max_flows)
        reader._framer, reader._rest, reader._n_needed = self._framer, self._rest, self._n_needed
        return reader

    def account(self) -> PacketAccount:
        return PacketAccount(
            self._framer.n_frames,
            self._decoder.oddities(),
            self._table.n_closed_early,
            self._max_flows,
            self._n_cut_sessions,
        )

    def _parse(self, piece: memoryview) -> None:
        data, at, self._n_needed = np.frombuffer(piece, np.uint8), 0, 0
        self._rest = bytearray()
        while not self._n_needed:
            frames, at, self._n_needed = self._framer.split(data, at)
            while len(frames):
                self._last_time = frames["time"][-1]
                packets, n_used = self._decoder.decode(data, frames)
                self._track(packets, data)
                frames = frames[n_used:]
        self._rest += piece[at:]

    def _track(self, packets: Rows, data: Bytes) -> None:
        while True:
            n_used, events = self._table.track(packets, self._decoder.clock)
            self._follow_sessions(events, packets, data)
            if self._table.n_ended < ENDED_ROWS:
                return
            self._collect()
            packets = packets[n_used:]

    def _follow_sessions(self, events: Rows, packets: Rows, data: Bytes) -> None:
        if not len(events):
            return
        rows = events["packet"][events["packet"] >= 0]
        segments = zip(
            *(
                packets[name][rows].tolist()
                for name in ("start", "end", "length", "seq", "flags", "is_joined")
            ),
            strict=True,
        )
        for serial, row, port, from_src in events.tolist():
            if row >= 0:
                start, end, length, seq, flags, is_joined = next(segments)
                if end - start < length:
                    self._cut_sessions.add(serial)
                payload = (self._decoder.joined if is_joined else data)[start:end].tobytes()
                self._sessions.feed(serial, port, bool(from_src), (seq + bool(flags & SYN)) % 2**32, payload)
            elif serial in self._cut_sessions:
                self._sessions.close(serial)
                self._cut_sessions.remove(serial)
                self._session_counts[serial] = None
                self._n_cut_sessions += 1
            elif counts := self._sessions.close(serial):
                self._session_counts[serial] = counts

    def _collect(self) -> None:
        self._records.append(as_records(self._table.take_ended(), self._session_counts))
        self._session_counts.clear()
