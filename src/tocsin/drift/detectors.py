"""The drift detectors as scikit-learn estimators."""

import math
from typing import Any, Self

from tocsin.core.arrays import Array
from tocsin.core.errors import TocsinError
from tocsin.core.parameters import store_parameters
from tocsin.drift.base import WindowReader, number_in_order
from tocsin.drift.monitors import (
    BLOCK_SIZE,
    CELL_SIZE,
    KLMonitor,
    Monitor,
    PaperMonitor,
    SubspaceMonitor,
    Verdict,
)


class Detector(WindowReader):
    """After each window, `p_value_` is the chance of so large a change with no drift."""

    alpha: float
    block_size: int

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget all earlier windows, and take this one as the reference."""
        self._classes: dict[Any, int] = {}
        table = self._read(X, is_first=True)
        self.monitor_ = self._monitor(table, self._class_indices(y, table))
        self._keep(Verdict(False, math.nan))
        return self

    def update(self, X: Any, y: Any = None) -> bool:
        """Say whether this window has drifted. The first, and each that drifts, becomes the reference."""
        if not hasattr(self, "monitor_"):
            self.fit(X, y)
            return False
        table = self._read(X)
        verdict = self.monitor_.update(table, self._class_indices(y, table))
        self._keep(verdict)
        return verdict.drifted

    def _class_indices(self, y: Any, table: Array) -> Array | None:
        return None if y is None else number_in_order(self._read_labels(y, table), self._classes)

    def _keep(self, verdict: Verdict) -> None:
        self.p_value_ = verdict.p_value

    def _monitor(self, table: Array, labels: Array | None) -> Monitor:
        raise NotImplementedError


class SubspaceDrift(Detector):
    """Watches the variance and cosine of each class in an LDA subspace (Wu, Lin and Feng).

    With no drift, a share `alpha` of the windows fire, if bursts are well within `block_size` rows.
    `test_features` also tests each feature's mean and spread. After a drift, `moved_features_` names those
    that changed, the clearest first. `rule="paper"` is the published rule, which has no `alpha`, p-value or
    names.
    """

    rule: str
    test_features: bool

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        rule: str = "calibrated",
        test_features: bool = True,
        block_size: int = BLOCK_SIZE,
        random_state: Any = None,
    ) -> None:
        store_parameters(self, locals())

    def _monitor(self, table: Array, labels: Array | None) -> Monitor:
        if self.rule == "paper":
            return PaperMonitor(table, labels)
        if self.rule != "calibrated":
            raise TocsinError(f"rule must be 'calibrated' or 'paper', not {self.rule!r}")
        return SubspaceMonitor(
            table,
            labels,
            alpha=self.alpha,
            block_size=self.block_size,
            test_features=self.test_features,
            seed=self._seed(),
        )

    def _keep(self, verdict: Verdict) -> None:
        super()._keep(verdict)
        names = getattr(self, "feature_names_in_", None)
        self.moved_features_ = [f"x{i}" if names is None else str(names[i]) for i in verdict.moved]


class KLDrift(Detector):
    """Watches the Kullback-Leibler distance over cells of at most `cell_size` rows (Dasu et al.)."""

    cell_size: int

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        cell_size: int = CELL_SIZE,
        block_size: int = BLOCK_SIZE,
        random_state: Any = None,
    ) -> None:
        store_parameters(self, locals())

    def _monitor(self, table: Array, labels: Array | None) -> Monitor:
        return KLMonitor(
            table,
            labels,
            alpha=self.alpha,
            block_size=self.block_size,
            cell_size=self.cell_size,
            seed=self._seed(),
        )
