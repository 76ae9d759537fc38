"""Multivariate adaptive regression splines (MARS), and Stein shrinkage of MARS models over periods.

The estimators load on first use. `tocsin.mars.shrunk` is the layer under them, for plain arrays.
"""

from typing import TYPE_CHECKING

from tocsin.core.lazy import lazy_exports

if TYPE_CHECKING:
    from tocsin.mars.classifiers import MARSClassifier, SteinMARSClassifier
    from tocsin.mars.regressor import MARSRegressor

__all__ = ["MARSClassifier", "MARSRegressor", "SteinMARSClassifier"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {"MARSClassifier": "classifiers", "MARSRegressor": "regressor", "SteinMARSClassifier": "classifiers"},
)
