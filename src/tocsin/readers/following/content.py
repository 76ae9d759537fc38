"""An open file's bytes by offset, unpacked if it is compressed."""

import os
from collections.abc import Callable
from typing import IO, Any

from tocsin.readers.following.marks import TAIL_BYTES, Mark, fingerprint
from tocsin.readers.formats import parquet
from tocsin.readers.unpacking import DECOMPRESSORS, ByteStream, is_archive

LOOK_BYTES = 256 << 10
STEP_BYTES = 8 << 20


def decompressor_for(head: bytes) -> Callable[[Any], Any] | None:
    return next((opener for starts, opener in DECOMPRESSORS.items() if head.startswith(starts)), None)


def is_read_whole(head: bytes) -> bool:
    """Whether these unpacked bytes start something in which an offset is no place to go on from."""
    return parquet.recognises(head) or is_archive(head) or decompressor_for(head) is not None


class Content:
    """One look at a file. Reading on is cheap, but going back in a compressed file starts it again."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._decompress = decompressor_for(self._read_plain(0, 8))
        self.is_packed = self._decompress is not None
        self._stream: ByteStream | None = None
        self._window, self._window_at = b"", 0
        self.head = self.read(0, LOOK_BYTES)
        self.is_read_whole = is_read_whole(self.head)

    @property
    def is_cut_off(self) -> bool:
        return self._stream is not None and self._stream.cut_off

    def read(self, offset: int, size: int) -> bytes:
        if self._decompress is None:
            return self._read_plain(offset, size)
        if self._stream is None or offset < self._window_at:
            self.file.seek(0)
            self._stream, self._window, self._window_at = ByteStream(self._decompress(self.file)), b"", 0
        while (n_missing := offset + size - self._window_at - len(self._window)) > 0:
            n_passed = min(offset - self._window_at, len(self._window))
            self._window, self._window_at = self._window[n_passed:], self._window_at + n_passed
            if not (more := self._stream.read(min(n_missing, STEP_BYTES))):
                break
            self._window += more
        return self._window[offset - self._window_at : offset - self._window_at + size]

    def after(self, mark: Mark, size: int) -> tuple[bytes, bytes] | None:
        """The bytes just before the mark and those after it, in one read. None if the former have changed."""
        n_before = min(mark.offset, TAIL_BYTES)
        data = self.read(mark.offset - n_before, n_before + size)
        if n_before and fingerprint(data[:n_before]) != mark.tail:
            return None
        return data[:n_before], data[n_before:]

    def holds(self, mark: Mark) -> bool:
        """Whether this is the log, or a copy of its beginning."""
        if not mark.begins(self.head):
            return False
        return self.after(mark, 0) is not None or self.ends_before(mark)

    def ends_before(self, mark: Mark) -> bool:
        return not self.read(mark.offset - 1, 1)

    def _read_plain(self, offset: int, size: int) -> bytes:
        self.file.seek(offset)
        return self.file.read(max(0, min(size, os.fstat(self.file.fileno()).st_size - offset)))
