"""The kinds of record, by the name that model files use."""

from collections.abc import Mapping
from typing import Any

from tocsin.core.protocols import Kind


def kind_class(name: str) -> type[Kind]:
    from tocsin.kinds.connections.kind import Connections

    kinds: dict[str, type[Kind]] = {"connections": Connections}
    return kinds[name]


def new_kind(settings: Mapping[str, Any]) -> Kind:
    """The kind for the records that the readers give, with nothing learnt."""
    return kind_class("connections")().configured(settings)
