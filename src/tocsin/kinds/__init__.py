"""The kinds of record, by the name that readers and model files use."""

from importlib import import_module

from tocsin.core.protocols import Kind
from tocsin.core.schema import CONNECTION_KIND, SEQUENCE_KIND, TABLE_KIND

_CLASSES = {CONNECTION_KIND: "Connections", SEQUENCE_KIND: "Sequences", TABLE_KIND: "Tables"}


def kind_class(name: str) -> type[Kind]:
    class_name = _CLASSES[name]
    found: type[Kind] = getattr(import_module(f"tocsin.kinds.{name}.kind"), class_name)
    return found
