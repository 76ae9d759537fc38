"""Which files there are now. This runs at every idle poll, so it keeps to plain strings and one stat each."""

import glob
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from tocsin.readers.sources import is_hidden

Inode = tuple[int, int]


class Listed(NamedTuple):
    path: str
    named: bool
    status: os.stat_result


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def list_files(paths: Sequence[str], named_since: Mapping[str, int]) -> dict[Inode, Listed]:
    """A file that was named brings along what it has been rotated to since it was first seen."""
    found: dict[Inode, Listed] = {}
    folders: set[Inode] = set()

    def walk(path: str, *, named: bool = False, since: int | None = None) -> None:
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            return  # it went while the folder was listed, or is between two rotations
        if stat.S_ISREG(status.st_mode) and (since is None or status.st_mtime_ns > since):
            found.setdefault(inode_of(status), Listed(path, named, status))
        elif stat.S_ISDIR(status.st_mode) and since is None and inode_of(status) not in folders:
            folders.add(inode_of(status))
            for child in children(path):
                walk(child)

    for path in paths:
        if path in named_since or os.path.lexists(path):
            walk(path, named=True)
        else:
            for match in glob.glob(path, recursive=True):  # noqa: PTH207
                walk(match)
    for path, rotated in _rotations(named_since):
        walk(rotated, since=named_since[path])
    return found


def children(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if not is_hidden(entry.name)]
    return []


def _rotations(paths: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """logrotate's conn.log.1 and conn.log-20260314, and Zeek's conn.2026-03-14-09-00-00.log."""
    for folder in {os.path.split(path)[0] for path in paths}:
        for child in children(folder or "."):
            name = os.path.split(child)[1]
            numbered = re.fullmatch(r"(.+?)[.-]\d[\d_-]*(?:\.(?:gz|bz2|xz|zst))?", name)
            dated = re.match(r"(.+?)[.-]\d{4}-\d\d-\d\d.*\.log", name)
            for original in (numbered and numbered[1], dated and f"{dated[1]}.log"):
                if original and (path := os.path.join(folder, original)) in paths:  # noqa: PTH118
                    yield path, child
