"""Telling when a stream of windows has drifted, and a classifier that follows it.

The estimators load on first use. `tocsin.drift.monitors` is the layer under them, for plain arrays.
"""

from typing import TYPE_CHECKING

from tocsin.core.lazy import lazy_exports

if TYPE_CHECKING:
    from tocsin.drift.classifier import DriftAdaptiveClassifier
    from tocsin.drift.detectors import KLDrift, SubspaceDrift

__all__ = ["DriftAdaptiveClassifier", "KLDrift", "SubspaceDrift"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {"DriftAdaptiveClassifier": "classifier", "KLDrift": "detectors", "SubspaceDrift": "detectors"},
)
