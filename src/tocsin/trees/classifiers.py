"""The Hellinger tree and forest as scikit-learn estimators. docs/trees.md describes the parameters."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Array, as_weights
from tocsin.core.parameters import store_parameters
from tocsin.trees.base import TreeEnsemble
from tocsin.trees.decision import class_averaged_accuracy, class_shares
from tocsin.trees.forest import grow_forest, grow_forest_with_oob
from tocsin.trees.settings import as_count


class HellingerTreeClassifier(TreeEnsemble):
    """One unpruned decision tree with smoothed leaves, whose splits ignore how rare a class is."""

    def __init__(
        self,
        *,
        criterion: str = "hellinger",
        max_features: int | float | str | None = None,
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        smoothing: float = 1.0,
        split_samples: int | None = None,
        categorical_features: Sequence[int | str] | None = None,
        priors: ArrayLike = "auto",
        costs: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, classes, labels = self._read_examples(X, y)
        tree = grow_forest(table, labels, sample_weight, n_trees=1, bootstrap=False, **self._growth())
        self._keep(tree, classes, class_shares(labels, sample_weight))
        return self


class HellingerForestClassifier(TreeEnsemble):
    """Bagged Hellinger trees: a random forest by default, and plain bagging with `max_features=None`.

    With `oob_score`, `fit` also sets `oob_decision_function_`, the probabilities of each row from the trees
    that did not draw it (NaN if all did), and `oob_score_`, their class-averaged accuracy.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "hellinger",
        max_features: int | float | str | None = "sqrt",
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        smoothing: float = 1.0,
        split_samples: int | None = 512,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        categorical_features: Sequence[int | str] | None = None,
        priors: ArrayLike = "auto",
        costs: ArrayLike | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, classes, labels = self._read_examples(X, y)
        options = self._growth() | {
            "n_trees": as_count("n_estimators", self.n_estimators),
            "bootstrap": self.bootstrap,
            "max_samples": self.max_samples,
        }
        shares = class_shares(labels, sample_weight)
        if not self.oob_score:
            self._keep(grow_forest(table, labels, sample_weight, **options), classes, shares)
            return self
        forest, self.oob_decision_function_ = grow_forest_with_oob(table, labels, sample_weight, **options)
        self._keep(forest, classes, shares)
        self.oob_score_ = self._score_out_of_bag(labels, as_weights(sample_weight, len(labels)))
        return self

    def _score_out_of_bag(self, labels: Array, weights: Array) -> float:
        weights = weights * ~np.isnan(self.oob_decision_function_[:, 0])
        if not weights.any():
            return np.nan
        return class_averaged_accuracy(labels, self._decide(self.oob_decision_function_), weights)
