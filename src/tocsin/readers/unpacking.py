"""Compressed files and archives, told from their content, to plain streams of bytes."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any, cast

from tocsin.readers.problems import DamagedFile, ForeignFile
from tocsin.readers.sources import is_hidden

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD_BYTES = 1 << 20
PIECE_BYTES = 256 << 10
MAX_NESTING = 4

DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): zstd.open,  # the second is the frame that pzstd starts with
}
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
READ_ERRORS = (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, tarfile.TarError)


class ByteStream(io.RawIOBase):
    """Bytes whose start can be looked at before they are read, even from a pipe.

    Where the source breaks off, this ends early and sets `cut_off`, so that all that came before is kept.
    """

    def __init__(self, source: IO[bytes], *, is_plain_file: bool = False) -> None:
        self._source = source
        self._is_plain_file = is_plain_file
        self.cut_off = False
        self._damage: DamagedFile | None = None  # met by `read_ahead`, and raised in its turn
        self.head = self._pull(HEAD_BYTES)
        self._unread = io.BytesIO(self.head)
        self.ends_within_head = len(self.head) < HEAD_BYTES

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        """Give `size` bytes, or fewer only at the end."""
        size = sys.maxsize if size < 0 else size
        known = self._unread.read(size)
        if self._damage and len(known) < size:
            raise self._damage
        return known + self._pull(size - len(known))

    def read_ahead(self, size: int) -> None:
        """Unpack up to `size` bytes now, for later reads to take."""
        pieces = [self._unread.read()]
        try:
            while len(pieces) * HEAD_BYTES < size and (piece := self._pull(HEAD_BYTES)):
                pieces.append(piece)
        except DamagedFile as damage:
            self._damage = damage
        self._unread = io.BytesIO(b"".join(pieces))

    @contextmanager
    def seekable_file(self) -> Iterator[IO[bytes]]:
        """For formats that keep their index at the end."""
        if self._is_plain_file:
            self._source.seek(0)
            yield self._source
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self, copy)
            copy.seek(0)
            yield copy

    def _pull(self, size: int) -> bytes:
        pieces = []
        try:
            if self._is_plain_file:
                return self._source.read(size)
            # `read` would lose what it had gathered when it met the break.
            read_once = getattr(self._source, "read1", self._source.read)
            while size and not self.cut_off and (piece := read_once(min(size, PIECE_BYTES))):
                pieces.append(piece)
                size -= len(piece)
        except (EOFError, tarfile.ReadError):
            self.cut_off = True
        except READ_ERRORS as error:
            raise DamagedFile(f"damaged ({error})") from error
        return b"".join(pieces)


@dataclass(frozen=True)
class Member:
    """One file's content, or why it cannot be had."""

    path: str
    content: ByteStream | DamagedFile | ForeignFile
    in_archive: bool


def unpack(path: str, source: IO[bytes], *, is_plain_file: bool = False) -> Iterator[Member]:
    """Give the file itself, decompressed, or each file inside it."""
    return _unpack(path, lambda: ByteStream(source, is_plain_file=is_plain_file), 0, in_archive=False)


def _unpack(path: str, opener: Callable[[], ByteStream], depth: int, *, in_archive: bool) -> Iterator[Member]:
    try:
        if depth > MAX_NESTING:
            raise DamagedFile(f"packed more than {MAX_NESTING} layers deep", "Unpack it first.")
        stream = opener()
        for signatures, decompress in DECOMPRESSORS.items():
            if stream.head.startswith(signatures):
                yield from _unpack(path, _opening(decompress, stream), depth + 1, in_archive=in_archive)
                return
        if stream.head.startswith(ZIP_SIGNATURES):
            members = _zip_members(stream)
        elif is_archive(stream.head):
            members = _tar_members(stream)
        else:
            yield Member(path, stream, in_archive)
            return
        for name, open_member in members:
            if not any(map(is_hidden, PurePosixPath(name).parts)):
                yield from _unpack(f"{path}/{name}", open_member, depth + 1, in_archive=True)
    except (DamagedFile, ForeignFile) as problem:
        yield Member(path, problem, in_archive)
    except (*READ_ERRORS, RuntimeError) as error:  # zipfile's error for passwords and unknown methods
        reason = "protected by a password" if "password" in str(error) else f"damaged or cut off ({error})"
        yield Member(path, DamagedFile(reason), in_archive)


def is_archive(head: bytes) -> bool:
    return head.startswith(ZIP_SIGNATURES) or head[257:263] in (b"ustar\x00", b"ustar ")


def _opening(opener: Callable[[Any], Any], what: object) -> Callable[[], ByteStream]:
    return lambda: ByteStream(opener(what))


def _zip_members(stream: ByteStream) -> Iterator[tuple[str, Callable[[], ByteStream]]]:
    with stream.seekable_file() as file, zipfile.ZipFile(file) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise ForeignFile("a spreadsheet or other office document", "Save it as CSV.")
        for entry in archive.infolist():
            if not entry.is_dir():
                yield entry.filename, _opening(archive.open, entry)


def _tar_members(stream: ByteStream) -> Iterator[tuple[str, Callable[[], ByteStream]]]:
    with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|", bufsize=HEAD_BYTES) as archive:
        for entry in archive:
            if entry.isfile():
                yield entry.name, _opening(archive.extractfile, entry)
    if stream.cut_off:
        raise DamagedFile("cut off: files may be missing from its end")
