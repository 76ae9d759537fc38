"""Decision trees and their ensembles for skewed classes.

The estimators load on first use: they import scikit-learn, which growing and scoring do not need.
"""

from typing import TYPE_CHECKING

from tocsin.core.lazy import lazy_exports

if TYPE_CHECKING:
    from tocsin.trees.bites_classifier import BitesClassifier
    from tocsin.trees.classifiers import HellingerForestClassifier, HellingerTreeClassifier

__all__ = ["BitesClassifier", "HellingerForestClassifier", "HellingerTreeClassifier"]

_MODULES = {
    "BitesClassifier": "bites_classifier",
    "HellingerForestClassifier": "classifiers",
    "HellingerTreeClassifier": "classifiers",
}
__getattr__, __dir__ = lazy_exports(__name__, _MODULES)
