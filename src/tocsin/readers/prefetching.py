"""Unpacking and splitting a file's next block while this one is cleaned and used."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

MIN_ROWS_FOR_THREAD = 10_000


def prefetched(tables: Iterator[pl.DataFrame]) -> Generator[pl.DataFrame, None, None]:
    """Close this before the file under it: closing waits for the block that is being read."""
    for first in tables:
        if first.height >= MIN_ROWS_FOR_THREAD:
            break
        yield first
    else:
        return
    with ThreadPoolExecutor(1) as pool:
        table: pl.DataFrame | None = first
        while table is not None:
            following = pool.submit(next, tables, None)
            yield table
            table = following.result()
