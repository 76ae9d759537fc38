"""Standard input and named pipes, read on a thread so that a poll never waits."""

import io
import sys
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import Any

from tocsin.readers.following.content import STEP_BYTES, decompressor_for
from tocsin.readers.sources import STANDARD_INPUT
from tocsin.readers.unpacking import READ_ERRORS

PIECE_BYTES = 64 << 10
MAX_PIECES = 512


class Pipe:
    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.unused = b""
        self.is_closed = False  # and all its bytes were taken
        self.failure: str | None = None
        self._pieces: Queue[bytes] = Queue(MAX_PIECES)
        Thread(target=self._read, args=(path,), daemon=True).start()

    def take(self) -> bool:
        """Add what has arrived to `unused`, and say whether there was any news."""
        pieces, n_bytes = [], 0
        while n_bytes < STEP_BYTES and not self.is_closed:
            try:
                pieces.append(self._pieces.get_nowait())
            except Empty:
                break
            n_bytes += len(pieces[-1])
            self.is_closed = not pieces[-1]
        self.unused = b"".join([self.unused, *pieces])
        return bool(pieces)

    def _read(self, path: str) -> None:
        try:
            # Python aborts at exit if a thread is still waiting inside sys.stdin's own buffer.
            raw: Any = (
                getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
                if path == STANDARD_INPUT
                else Path(path).open("rb", buffering=0)  # noqa: SIM115
            )
            with io.BufferedReader(raw) as buffered:
                decompress = decompressor_for(buffered.peek())
                source = decompress(buffered) if decompress else buffered
                while piece := source.read1(PIECE_BYTES):
                    self._pieces.put(piece)
        except (*READ_ERRORS, EOFError) as error:
            self.failure = str(error)
        finally:
            self._pieces.put(b"")
