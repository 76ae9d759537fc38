"""The kinds of record, by the name that readers and model files use."""

import logging
from importlib import import_module

import polars as pl

from tocsin.core.protocols import Kind
from tocsin.core.schema import CONNECTION_KIND, ROUTING_KIND, SEQUENCE_KIND, SERIES_KIND, TABLE_KIND

_CLASSES = {
    CONNECTION_KIND: "Connections",
    ROUTING_KIND: "Routing",
    SEQUENCE_KIND: "Sequences",
    SERIES_KIND: "Series",
    TABLE_KIND: "Tables",
}


def kind_class(name: str) -> type[Kind]:
    class_name = _CLASSES[name]
    found: type[Kind] = getattr(import_module(f"tocsin.kinds.{name}.kind"), class_name)
    return found


def kind_of(name: str, records: pl.DataFrame) -> Kind:
    """The kind for records that a reader calls `name`. To a reader, a series is one more table."""
    if name == TABLE_KIND:
        from tocsin.kinds.series.kind import is_series

        if is_series(records):
            name = SERIES_KIND
        elif "ts" in records:
            logging.getLogger("tocsin").info(
                "The rows are judged one by one. A series needs 30 or more, each at its own regular time."
            )
    return kind_class(name)()


def as_read(kind: Kind) -> str:
    return TABLE_KIND if kind.name == SERIES_KIND else kind.name
