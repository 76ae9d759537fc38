"""The estimators that ask a conserved self pattern (the APC detector) as well as T detectors."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_consistent_length, column_or_1d

from tocsin.core.arrays import Array
from tocsin.core.columns import find_columns, is_missing
from tocsin.core.parameters import store_parameters
from tocsin.immune.base import ExplainingEstimator, ImmuneEstimator
from tocsin.immune.guard import ALARM, grow_guard
from tocsin.immune.pattern import ConservedPattern
from tocsin.immune.single_sets import DetectorSet, NegativeSelection, with_excess

# A pattern that can only clear rows must be sure of them; one that can accuse must spare all of self.
_SHARE_WITHIN = {"classical": 0.8, "selective": 1.0}


class CSPRA(ImmuneEstimator):
    """T detectors (`t_detector`, by default `NegativeSelection`) checked by a conserved pattern.

    If `strategy` is "classical", the pattern clears rows that are within `pattern_threshold` of it and less
    than `borderline` deep in a detector. If "selective", it has `pattern_weight` of the say wherever the two
    disagree. By default the threshold holds 80% of the training rows (classical) or all (selective), and
    `conserved_features` is the one feature whose training values are closest together in the cube.
    """

    t_detector: DetectorSet | None
    strategy: str
    conserved_features: Sequence[int | str] | None
    pattern_threshold: float | None
    borderline: float
    pattern_weight: float

    def __init__(
        self,
        t_detector: DetectorSet | None = None,
        *,
        strategy: str = "classical",
        conserved_features: Sequence[int | str] | None = None,
        pattern_threshold: float | None = None,
        borderline: float = 0.02,
        pattern_weight: float = 0.5,
        random_state: Any = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the rows of `X` as self. `y` is ignored. A `random_state` overrides the T detector's."""
        if self.strategy not in _SHARE_WITHIN:
            raise ValueError(f"strategy must be 'classical' or 'selective', not {self.strategy!r}")
        t_detector = NegativeSelection() if self.t_detector is None else self.t_detector
        if not isinstance(t_detector, DetectorSet):
            raise ValueError("t_detector must be a NegativeSelection, VDetector or NearDeterministicDetector")
        self._require_reals("borderline", below=math.inf, zero=True)
        self._require_reals("pattern_weight")
        table = self._read_training(X, t_detector.categorical_features)
        seeded = {} if self.random_state is None else {"random_state": self._seed()}
        self.t_detector_: DetectorSet = clone(t_detector).set_params(**seeded).fit(X)
        selves, excess = self.t_detector_.scale_.place(table, by_feature=True)
        self.pattern_ = ConservedPattern.of(selves, self._conserved(X, selves))
        if self.pattern_threshold is None:
            distances = self.pattern_.distances(selves, excess)
            self.pattern_threshold_ = float(np.quantile(distances, _SHARE_WITHIN[self.strategy]))
        else:
            self._require_reals("pattern_threshold", below=math.inf, zero=True)
            self.pattern_threshold_ = self.pattern_threshold
        self.offset_ = 0.0
        return self

    def _conserved(self, X: Any, selves: Array) -> Array:
        if self.conserved_features is None:
            spreads = selves.std(axis=1)
            return np.array([np.where(np.ptp(selves, axis=1) > 0, spreads, np.inf).argmin()])
        if not len(self.conserved_features):
            raise ValueError("conserved_features must list at least one column")
        names = list(getattr(X, "columns", ()))
        return np.array(find_columns(self.conserved_features, names, len(selves), "conserved_features"))

    def _foreignness(self, table: Array) -> Array:
        t_detector = self.t_detector_
        return t_detector.scale_.map_blocks(self._weigh, table, t_detector.n_jobs, by_feature=True)

    def _weigh(self, points: Array, excess: Array) -> Array:
        depths = self.t_detector_.depths(points)
        strays = self.pattern_.distances(points, excess) - self.pattern_threshold_
        if self.strategy == "classical":
            verdicts = np.where(depths < self.borderline, np.minimum(depths, strays), depths)
        else:  # where the two agree, so does their weighted mean
            verdicts = (1 - self.pattern_weight) * depths + self.pattern_weight * strays
        return with_excess(verdicts, excess.max(axis=0))


class CSPRAID(ExplainingEstimator):
    """A conserved pattern chosen with known attacks, asked first; then near-deterministic T detectors.

    `normal_label` is the label of self rows in `y`. By default it is "normal" if that occurs, 1 among -1 and
    1, and otherwise the least label. `subspaces=False` grows one set of T detectors on all the features.
    """

    false_alarm_rate: float
    subspaces: bool
    normal_label: Any
    categorical_features: Sequence[int | str] | None
    n_jobs: int | None

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        subspaces: bool = True,
        normal_label: Any = None,
        categorical_features: Sequence[int | str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Learn from normal rows and known attacks. Without `y` all are self, and there is no pattern."""
        self._require_reals("false_alarm_rate")
        table = self._read_training(X, self.categorical_features)
        self.guard_ = grow_guard(
            table,
            np.zeros(len(table), bool) if y is None else self._find_attacks(table, y),
            categorical=self.categorical_,
            seed=self._seed(),
            n_jobs=self.n_jobs,
            false_alarm_rate=self.false_alarm_rate,
            subspaces=self.subspaces,
        )
        self.conserved_features_, self.n_detectors_ = self.guard_.pattern.features, self.guard_.n_detectors
        self.offset_ = -ALARM
        return self

    def fit_predict(self, X: Any, y: ArrayLike | None = None) -> Array:
        return self.fit(X, y).predict(X)  # scikit-learn's would drop the labels

    def by_conserved_pattern(self, X: Any) -> Array:
        """Give bool (n_rows,): the APC detector raised the alarm, and no T detector was asked."""
        table = self._read(X)
        return self.guard_.by_conserved_pattern(table)

    def _find_attacks(self, table: Array, y: ArrayLike) -> Array:
        labels = column_or_1d(y, warn=True)
        check_consistent_length(table, labels)
        present = set(labels.tolist())
        if any(map(is_missing, present)):
            raise ValueError("no label in y may be missing: an unknown row is not known to be normal")
        normal = self.normal_label
        if normal is None:
            is_text = any(isinstance(label, str) for label in present)
            normal = "normal" if is_text else 1 if present <= {-1, 1} else min(present)
        if normal not in present:
            raise ValueError(f"no row has the label {normal!r}: set normal_label")
        return np.asarray(labels != normal)

    def _foreignness(self, table: Array) -> Array:
        return self.guard_.foreignness(table, self.n_jobs)

    def _contributions(self, table: Array) -> Array:
        return self.guard_.contributions(table, self.n_jobs)
