"""Tocsin learns what is normal on a network and reports rare attacks as a few explained incidents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tocsin.core.errors import InputError, ModelError, TocsinError

if TYPE_CHECKING:
    from tocsin.api import convert, demo, evaluate, load, mine, read, scan, show, train

__all__ = [
    "InputError",
    "ModelError",
    "TocsinError",
    "convert",
    "demo",
    "evaluate",
    "load",
    "mine",
    "read",
    "scan",
    "show",
    "train",
]


def __getattr__(name: str) -> Any:
    """Load the functions on first use, so that `tocsin --help` and `tocsin.trees` need not wait for them."""
    if name in __all__:
        return getattr(import_module("tocsin.api"), name)
    raise AttributeError(f"module 'tocsin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
