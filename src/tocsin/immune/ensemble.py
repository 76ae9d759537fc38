"""The default immune detector, as a scikit-learn estimator."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_weights
from tocsin.core.parameters import store_parameters
from tocsin.immune.base import ExplainingEstimator
from tocsin.immune.repertoire import N_DIMENSIONS, N_SELF, grow_repertoire
from tocsin.immune.scale import HIGHEST_THRESHOLD

_CALIBRATION_ROWS = 50_000
_FEW_ROWS = 20_000  # with more, a row is so seldom a set's self row that its own score is fair
_N_FOLDS = 5


class ImmuneEnsemble(ExplainingEstimator):
    """`n_estimators` sets of detectors, each on `max_features` features and `max_samples` self rows.

    It takes raw columns: heavy tails, text and missing values. `predict` flags about `false_alarm_rate`
    of new normal rows, if about `attack_share` of the training rows are attacks.
    """

    n_estimators: int
    max_features: int
    max_samples: int
    false_alarm_rate: float
    attack_share: float
    categorical_features: Sequence[int | str] | None
    n_jobs: int | None

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: int = N_DIMENSIONS,
        max_samples: int = N_SELF,
        false_alarm_rate: float = 0.01,
        attack_share: float = 0.0,
        categorical_features: Sequence[int | str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the rows of `X` as self. `y` is ignored."""
        self._require_counts("n_estimators", "max_features", "max_samples")
        self._require_reals("false_alarm_rate")
        self._require_reals("attack_share", below=0.5, zero=True)
        table, seed = self._read_training(X, self.categorical_features), self._seed()
        weights = as_weights(sample_weight, len(table))
        grow = partial(
            grow_repertoire,
            categorical=self.categorical_,
            n_sets=self.n_estimators,
            n_dimensions=self.max_features,
            n_self=self.max_samples,
            seed=seed,
            n_jobs=self.n_jobs,
        )
        self.repertoire_ = grow(table, weights)
        self.n_detectors_ = self.repertoire_.n_detectors

        rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))[:_CALIBRATION_ROWS]
        if 1 < len(rows) < _FEW_ROWS:
            scores = np.empty(len(rows), np.float32)
            for held in np.array_split(np.arange(len(rows)), min(_N_FOLDS, len(rows))):
                kept = np.delete(rows, held)
                scores[held] = grow(table[kept], weights[kept]).foreignness(table[rows[held]])
        else:
            scores = self._foreignness(table[rows])
        level = (1 - self.attack_share) * (1 - self.false_alarm_rate)
        threshold = np.quantile(scores, level, weights=weights[rows], method="inverted_cdf")
        self.offset_ = -min(float(threshold), HIGHEST_THRESHOLD)
        return self

    def _foreignness(self, table: Array) -> Array:
        return self.repertoire_.foreignness(table, self.n_jobs)

    def _contributions(self, table: Array) -> Array:
        return self.repertoire_.contributions(table, self.n_jobs)
