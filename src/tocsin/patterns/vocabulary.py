"""Numbers for events, so that kernels never see text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tocsin.core.arrays import Array
from tocsin.core.errors import InputError
from tocsin.core.strings import as_strings
from tocsin.patterns.language import AND, Event, Pattern

NO_EVENT = -1
RIGHT, LEFT = 1, -1
_FEW_VALUES = 24
_MAX_LOOKUP = 1 << 17


class Chain(NamedTuple):
    """A pattern whose events are numbered."""

    steps: tuple[tuple[int, ...], ...]
    links: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return sum(map(len, self.steps))

    def grown(self, side: int, link: int, event: int) -> "Chain":
        steps, links = self
        if not steps:
            return Chain(((event,),))
        if link == AND and side == RIGHT:
            return Chain((*steps[:-1], tuple(sorted((*steps[-1], event)))), links)
        if link == AND:
            return Chain((tuple(sorted((*steps[0], event))), *steps[1:]), links)
        if side == RIGHT:
            return Chain((*steps, (event,)), (*links, link))
        return Chain(((event,), *steps), (link, *links))

    def without_first(self) -> "Chain":
        first, *others = self.steps
        if len(first) > 1:
            return Chain((first[1:], *others), self.links)
        return Chain(tuple(others), self.links[1:])


EMPTY = Chain(())


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    if name not in frame.columns:
        raise InputError(f"there is no column {name!r}; the columns are {', '.join(frame.columns)}")
    column = frame[name]
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"the column {name!r} holds {column.dtype}, not categories")
    return column


def events_in(frame: pl.DataFrame, fields: Sequence[str]) -> list[Event]:
    return [
        Event(field, value)
        for field in fields
        for value in as_strings(column_of(frame, field).unique()).drop_nulls()
    ]


class Vocabulary:
    """Numbers events field by field. A cell is compared as the text that polars casts it to."""

    def __init__(self, events: Iterable[Event], fields: Iterable[str] = ()) -> None:
        self.events = sorted(set(events))
        self.numbers = {event: number for number, event in enumerate(self.events)}
        self.fields = sorted({*fields, *(event.field for event in self.events)})
        self._values: dict[str, dict[str, int]] = {field: {} for field in self.fields}
        for (field, value), number in self.numbers.items():
            self._values[field][value] = number
        sizes = [len(values) for values in self._values.values()]
        self.field_of = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        self._lookups = {field: _integer_lookup(values) for field, values in self._values.items()}

    def __len__(self) -> int:
        return len(self.events)

    def chain(self, pattern: Pattern) -> Chain:
        return Chain(tuple(tuple(self.numbers[e] for e in step) for step in pattern.steps), pattern.links)

    def pattern(self, chain: Chain) -> Pattern:
        return Pattern(tuple([tuple([self.events[e] for e in step]) for step in chain.steps]), chain.links)

    def encode(self, frame: pl.DataFrame) -> Array:
        """Give int32 (n_fields, n_rows): each cell's event, or NO_EVENT."""
        codes = np.empty((len(self.fields), frame.height), np.int32)
        for field, row in zip(self.fields, codes, strict=True):
            column, lookup = column_of(frame, field), self._lookups[field]
            if lookup is not None and column.dtype.is_integer():
                below, table = lookup
                whole = column.cast(pl.Int64, strict=False).fill_null(below).to_numpy()
                np.take(table, whole - below, mode="clip", out=row)
            elif column.dtype.is_integer() and len(self._values[field]) <= _FEW_VALUES:
                row[:] = NO_EVENT  # large numbers, which are slow to spell
                for value, event in self._values[field].items():
                    number = pl.Series([value]).cast(column.dtype, strict=False)
                    if as_strings(number)[0] == value:
                        row[column.eq_missing(number[0]).to_numpy()] = event
            else:
                texts = as_strings(column)
                row[:] = texts.replace_strict(self._values[field], default=NO_EVENT, return_dtype=pl.Int32)
        return codes


def _integer_lookup(values: dict[str, int]) -> tuple[int, Array] | None:
    """A table from whole numbers, less an offset, to events. Its two ends stand for all other numbers."""
    try:
        numbers = {int(text): event for text, event in values.items() if str(int(text)) == text}
    except ValueError:
        return None
    below, above = min(numbers, default=0) - 1, max(numbers, default=0) + 1
    if max(-below, above) > _MAX_LOOKUP:
        return None
    table = np.full(above - below + 1, NO_EVENT, np.int32)
    table[[number - below for number in numbers]] = list(numbers.values())
    return below, table
