"""Checking parameters, and keeping an estimator's the way scikit-learn requires."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from tocsin.core.errors import TocsinError

Names = str | Sequence[str] | None

_LARGEST = 2**62


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(() if names is None else names))


def check_whole(name: str, value: object, least: int, most: float = _LARGEST) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most >= _LARGEST else f"from {least} to {most}"
        raise TocsinError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def store_parameters(estimator: Any, arguments: Mapping[str, Any]) -> None:
    """Keep a constructor's arguments unchanged under their own names."""
    for name in estimator._get_param_names():
        setattr(estimator, name, arguments[name])
