"""MARS for regression."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from tocsin.core.arrays import Array, as_weights
from tocsin.core.parameters import store_parameters
from tocsin.mars.base import SplineModel
from tocsin.mars.fitting import fit_mars


class MARSRegressor(MultiOutputMixin, RegressorMixin, SplineModel):  # type: ignore[misc]
    """Least squares on products of hinges, chosen forwards and pruned by GCV. See docs/mars.md.

    Several targets share one basis. `r_squared_` and `gcv_` describe the fit to the training rows.
    """

    def __init__(
        self,
        *,
        max_terms: int | None = None,
        max_degree: int = 1,
        penalty: float | None = None,
        min_gain: float = 0.001,
        min_span: int | None = None,
        end_span: int | None = None,
        max_knots: int | None = None,
        prune: bool = True,
        categorical_features: Sequence[int | str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table = self._read_training(X, y)
        is_plain = type(y) is np.ndarray and y.dtype == np.float64 and y.ndim == 1 and np.isfinite(y).all()
        targets = np.asarray(y if is_plain else check_array(y, ensure_2d=False, input_name="y"), np.float64)
        if len(targets) != len(table):
            raise ValueError(f"X has {len(table)} rows, but y has {len(targets)}")
        self._target_shape = targets.shape[1:]
        expansion, self.r_squared_, self.gcv_ = fit_mars(
            table,
            targets.reshape(len(table), -1),
            as_weights(sample_weight, len(table)),
            self._settings(),
            categorical=self.categorical_,
            n_jobs=self.n_jobs,
        )
        self._keep(expansion)
        return self

    def predict(self, X: Any) -> Array:
        return self._scores(X).reshape(-1, *self._target_shape)
