"""The choices that shape one MARS fit, and the defaults that depend on the table."""

import math
from dataclasses import dataclass

import numpy as np

from tocsin.core.parameters import check_whole

_RUN_RISK = 0.05  # Friedman's alpha: the accepted chance that a knot fits a run of noise
_SMALL_TABLE_ROWS = 2000
_BINNED_KNOTS = 64
_LEAST = {"max_terms": 1, "max_degree": 1, "min_span": 1, "end_span": 1, "max_knots": 2}


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to `for_table`. docs/mars.md gives each one's meaning."""

    max_terms: int | None = None
    max_degree: int = 1
    penalty: float | None = None
    min_gain: float = 0.001
    min_span: int | None = None
    end_span: int | None = None
    max_knots: int | None = None
    prune: bool = True

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            value = getattr(self, name)
            is_left_open = value is None and name != "max_degree"
            if not is_left_open:
                check_whole(name, value, least, math.inf)
        for name, value in ("penalty", self.penalty or 0), ("min_gain", self.min_gain):
            if not (isinstance(value, int | float | np.number) and 0 <= value < math.inf):
                raise ValueError(f"{name} must be a finite number, not negative, not {value!r}")

    def for_table(self, n_rows: int, n_features: int) -> "Limits":
        min_span = -math.log2(-math.log1p(-_RUN_RISK) / (n_features * n_rows)) / 2.5
        end_span = 3 - math.log2(_RUN_RISK / n_features)
        return Limits(
            max_terms=min(n_rows, self.max_terms or min(200, max(20, 2 * n_features)) + 1),
            max_degree=self.max_degree,
            penalty=(2.0 if self.max_degree == 1 else 3.0) if self.penalty is None else self.penalty,
            min_gain=self.min_gain,
            min_span=self.min_span or max(1, int(min_span)),
            end_span=self.end_span or max(1, min(int(end_span), n_rows // 4)),
            max_knots=min(
                n_rows, self.max_knots or (n_rows if n_rows <= _SMALL_TABLE_ROWS else _BINNED_KNOTS)
            ),
        )


@dataclass(frozen=True)
class Limits:
    """`Settings` with every choice made."""

    max_terms: int
    max_degree: int
    penalty: float
    min_gain: float
    min_span: int
    end_span: int
    max_knots: int
