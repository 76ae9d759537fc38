"""Immune detectors: they learn self rows, and find rows of any other kind.

The estimators load on first use: they import scikit-learn, which growing and scoring do not need.
"""

from typing import TYPE_CHECKING

from tocsin.core.lazy import lazy_exports

if TYPE_CHECKING:
    from tocsin.immune.cspra import CSPRA, CSPRAID
    from tocsin.immune.ensemble import ImmuneEnsemble
    from tocsin.immune.single_sets import NearDeterministicDetector, NegativeSelection, VDetector

__all__ = [
    "CSPRA",
    "CSPRAID",
    "ImmuneEnsemble",
    "NearDeterministicDetector",
    "NegativeSelection",
    "VDetector",
]

_MODULES = {
    "CSPRA": "cspra",
    "CSPRAID": "cspra",
    "ImmuneEnsemble": "ensemble",
    "NearDeterministicDetector": "single_sets",
    "NegativeSelection": "single_sets",
    "VDetector": "single_sets",
}
__getattr__, __dir__ = lazy_exports(__name__, _MODULES)
