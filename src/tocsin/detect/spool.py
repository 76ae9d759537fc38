"""A growing table that moves to disk when it gets large."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Final

import numpy as np
import polars as pl

MAX_ROWS_IN_MEMORY = 8_000_000
_MOST_CHUNKS = 500  # more, as from thousands of small files, slow every query
_SAMPLING_STEP = 64
_JOINED: Final = "diagonal_relaxed"  # tables need not all have the same columns
_LIMITS = np.iinfo(np.int64)


class Spool:
    """Its files are private to the user, and go when it does."""

    def __init__(self, max_rows: int | None = None) -> None:
        self._max_rows = max_rows or MAX_ROWS_IN_MEMORY
        self.n_rows = 0
        self._n_held = 0
        self._held: list[pl.DataFrame] = []
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._files: list[Path] = []

    @classmethod
    def of(cls, frames: Iterable[pl.DataFrame], max_rows: int | None = None) -> "Spool":
        spool = cls(max_rows)
        for frame in frames:
            spool.append(frame)
        return spool

    def append(self, frame: pl.DataFrame) -> None:
        self._held.append(frame)
        self.n_rows += len(frame)
        self._n_held += len(frame)
        if self._n_held > self._max_rows:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="tocsin-")
            self._files.append(Path(self._folder.name, f"{len(self._files)}.parquet"))
            pl.concat(self._held, how=_JOINED).write_parquet(self._files[-1], compression="lz4")
            self._held, self._n_held = [], 0

    def lazy(self) -> pl.LazyFrame:
        """The rows so far. It can be collected for as long as the spool lives."""
        parts = [pl.scan_parquet(path, glob=False) for path in self._files]
        if len(self._held) > 1:
            self._held = [pl.concat(self._held, how=_JOINED, rechunk=len(self._held) > _MOST_CHUNKS)]
        return pl.concat([*parts, *(frame.lazy() for frame in self._held)], how=_JOINED)

    def in_order(self) -> Iterator[pl.DataFrame]:
        """The rows as they came, in pieces that fit in memory."""
        for start in range(0, self.n_rows, MAX_ROWS_IN_MEMORY):
            yield self.lazy().slice(start, MAX_ROWS_IN_MEMORY).collect()

    def sorted_by(self, column: str) -> Iterator[pl.DataFrame]:
        """The rows in pieces that fit in memory. Ties keep the order in which they came."""
        key = pl.col(column).to_physical()
        pieces = [self.lazy()]
        if self._files:
            sample = self.lazy().select(key.gather_every(_SAMPLING_STEP)).collect().to_series().to_numpy()
            step = max(1, MAX_ROWS_IN_MEMORY // 2 // _SAMPLING_STEP)
            cuts = [_LIMITS.min, *np.unique(np.sort(sample)[step::step]).tolist(), _LIMITS.max]
            pieces = [self.lazy().filter(key >= low, key < high) for low, high in pairwise(cuts)]
        for piece in pieces:
            if len(rows := piece.collect()):
                yield rows if rows[column].is_sorted() else rows.sort(column, maintain_order=True)
