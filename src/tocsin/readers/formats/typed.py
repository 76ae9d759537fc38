"""Letting polars parse numbers as it splits the text, which is about twice as fast as parsing them after."""

from collections.abc import Callable, Collection, Mapping

import polars as pl

from tocsin.core.schema import CONNECTIONS
from tocsin.readers.options import ReadOptions

_NUMBER_TYPES: dict[str, pl.DataType] = {
    role: pl.Int64() if dtype.is_integer() else dtype
    for role, dtype in CONNECTIONS.items()
    if dtype.is_numeric()
}


class TypedParsing:
    """Tries ever more columns as text, and starts the next block with what last worked."""

    def __init__(self, roles: Collection[str], options: ReadOptions) -> None:
        numbers = {role: dtype for role, dtype in _NUMBER_TYPES.items() if role in roles}
        self._choices = [numbers, {}]
        if "ts" in roles and options.time_pattern is None:
            self._choices.insert(0, {**numbers, "ts": pl.Float64()})

    def parse(self, read: Callable[[Mapping[str, pl.DataType]], pl.DataFrame]) -> pl.DataFrame | None:
        """Call `read` with the types of the roles that are not to be text. None: it fails even on text."""
        for index, types in enumerate(self._choices):
            try:
                table = read(types)
            except pl.exceptions.PolarsError:
                continue
            del self._choices[:index]
            return table
        return None
