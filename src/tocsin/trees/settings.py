"""How a tree grows, checked once for forests and bites alike."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from tocsin.core.parameters import check_whole
from tocsin.trees.splitting import Limits

CRITERIA = ("hellinger", "entropy", "gini")  # in the order of the grower's constants

_UNLIMITED = 2**31
_FEWEST_VOTERS = 8
_VOTERS_PER_LEAF_ROW = 32  # so that thinning a node hardly changes what min_samples_leaf allows


@dataclass(frozen=True)
class TreeSettings:
    criterion: str = "hellinger"
    max_features: int | float | str | None = (
        "sqrt"  # tried at a node: a count, a share, "sqrt", "log2" or all
    )
    min_samples_leaf: int = 1
    max_depth: int | None = None
    smoothing: float = 1.0  # a node's probabilities count so many more rows like its parent's
    split_samples: int | None = 512  # at most about so many rows of a class choose a split; None: all

    def limits(self, n_features: int) -> Limits:
        """Give the settings as the kernels read them, or raise ValueError."""
        if self.criterion not in CRITERIA:
            raise ValueError(f"criterion must be one of {CRITERIA}, not {self.criterion!r}")
        if not (isinstance(self.smoothing, Real) and 0 <= self.smoothing < math.inf):
            raise ValueError(f"smoothing must be finite and not negative, not {self.smoothing!r}")
        min_samples_leaf = as_count("min_samples_leaf", self.min_samples_leaf)
        max_depth, split_samples = (
            _UNLIMITED if value is None else as_count(name, value)
            for name, value in (("max_depth", self.max_depth), ("split_samples", self.split_samples))
        )
        fewest_voters = max(_FEWEST_VOTERS, _VOTERS_PER_LEAF_ROW * (min_samples_leaf - 1))
        if self.split_samples is None:
            fewest_voters = _UNLIMITED
        named = {"sqrt": math.isqrt(n_features), "log2": max(1, n_features.bit_length() - 1)}
        return Limits(
            CRITERIA.index(self.criterion),
            named.get(str(self.max_features)) or as_part("max_features", self.max_features, n_features),
            min_samples_leaf,
            max_depth,
            fewest_voters,
            max(split_samples, fewest_voters),
        )


def as_count(name: str, value: object) -> int:
    """Give `value` as a positive integer that kernels can multiply safely."""
    return min(check_whole(name, value, 1, math.inf), _UNLIMITED)


def as_part(name: str, value: object, whole: int) -> int:
    """Read a count, a share of `whole`, or None for all of it. Give a count from 1 to `whole`."""
    if value is None:
        return whole
    if isinstance(value, Integral):
        return min(as_count(name, value), whole)
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be a count or a share above 0 and at most 1, not {value!r}")
    return max(1, int(float(value) * whole))
