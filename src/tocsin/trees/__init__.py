"""Decision trees and their ensembles for skewed classes.

The estimators load on first use: they import scikit-learn, which growing and scoring do not need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tocsin.trees.bites_classifier import BitesClassifier
    from tocsin.trees.classifiers import HellingerForestClassifier, HellingerTreeClassifier

__all__ = ["BitesClassifier", "HellingerForestClassifier", "HellingerTreeClassifier"]

_MODULES = {
    "BitesClassifier": "bites_classifier",
    "HellingerForestClassifier": "classifiers",
    "HellingerTreeClassifier": "classifiers",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
