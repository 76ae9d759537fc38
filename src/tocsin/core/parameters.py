"""Keeping an estimator's parameters the way scikit-learn requires."""

from collections.abc import Mapping
from typing import Any


def store_parameters(estimator: Any, arguments: Mapping[str, Any]) -> None:
    """Keep a constructor's arguments unchanged under their own names."""
    for name in estimator._get_param_names():
        setattr(estimator, name, arguments[name])
