"""What the tree estimators share: reading their input, and everything asked of a fitted forest."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tocsin.core.arrays import Array
from tocsin.core.columns import as_columns, encode, find_categorical
from tocsin.trees.decision import decide
from tocsin.trees.inspection import feature_importances, tree_rules
from tocsin.trees.model import Forest
from tocsin.trees.settings import TreeSettings


class TreeEnsemble(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass's `fit` sets `forest_`, `classes_` and `class_shares_`."""

    forest_: Forest
    classes_: Array
    class_shares_: Array
    categorical_features: Sequence[int | str] | None
    priors: ArrayLike
    costs: ArrayLike | None
    random_state: Any
    n_jobs: int | None = 1

    def predict_proba(self, X: Any) -> Array:
        """Give class probabilities at the training set's class shares, whatever `priors` and `costs` are."""
        table = self._read(X)
        return self.forest_.probabilities(table, self.n_jobs)

    def predict(self, X: Any) -> Array:
        """Give the classes that `priors` and `costs` favour: by default, for class-averaged accuracy."""
        chosen = self._decide(self.predict_proba(X))
        return np.asarray(self.classes_[chosen])

    def contributions(self, X: Any, label: Any = None) -> tuple[float, Array]:
        """Give a bias and a term for each feature, which sum to the probability of `label` (or the last)."""
        table = self._read(X)
        labels = self.classes_.tolist()
        if label is not None and label not in labels:
            raise ValueError(f"label must be one of {labels}, not {label!r}")
        index = len(labels) - 1 if label is None else labels.index(label)
        return self.forest_.contributions(table, index, self.n_jobs)

    def rules(self, tree: int = 0, max_depth: int | None = None) -> list[str]:
        """Give one tree as a readable rule for each leaf, cut off at `max_depth`."""
        check_is_fitted(self, "forest_")
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        labels = [str(label) for label in self.classes_]
        return tree_rules(self.forest_, tree, names, labels, self.category_names_, max_depth)

    @property
    def feature_importances_(self) -> Array:
        check_is_fitted(self, "forest_")
        return feature_importances(self.forest_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _decide(self, probabilities: Array) -> Array:
        return decide(probabilities, self.class_shares_, self.priors, self.costs)

    def _read(self, X: Any) -> Array:
        if not hasattr(self, "forest_"):
            check_is_fitted(self, "forest_")
        columns = as_columns(X)
        is_plain = isinstance(columns, np.ndarray) and not hasattr(self, "feature_names_in_")
        if not (is_plain and columns.shape[1] == self.n_features_in_):
            validate_data(self, columns, reset=False, skip_check_array=True)
        return encode(columns, self.categorical_)[0]

    def _read_examples(self, X: Any, y: ArrayLike, *, reset: bool = True) -> tuple[Array, Array, Array]:
        """Give the table, the sorted classes of `y`, and each row's index among them."""
        columns = as_columns(X)
        validate_data(self, columns, y, reset=reset, skip_check_array=True)
        targets = column_or_1d(y, warn=True)
        assert_all_finite(targets, input_name="y")
        check_consistent_length(columns, targets)
        try:
            classes = np.unique(targets)
        except TypeError as error:
            raise ValueError("y must hold labels of one type, and none may be missing") from error
        # The verdict of checking every target, without sorting them all again.
        check_classification_targets(np.resize(classes, min(len(targets), 2 * len(classes))))
        if reset:
            self.categorical_ = find_categorical(columns, self.categorical_features)
            self.category_names_: dict[float, str] = {}
        table, names = encode(columns, self.categorical_)
        self.category_names_ |= names
        return table, classes, np.searchsorted(classes, targets).astype(np.min_scalar_type(len(classes)))

    def _growth(self) -> dict[str, Any]:
        """Give the arguments that every way of growing takes."""
        return {field.name: getattr(self, field.name) for field in fields(TreeSettings)} | {
            "categorical": self.categorical_,
            "seed": int(check_random_state(self.random_state).randint(2**31)),
            "n_jobs": self.n_jobs,
        }

    def _keep(self, forest: Forest, classes: Array, shares: Array, other_codes: ArrayLike = ()) -> None:
        """Become fitted, and forget the texts whose codes are neither in the forest nor in `other_codes`."""
        decide(np.empty((0, len(classes))), shares, self.priors, self.costs)  # a bad rule fails now
        self.forest_, self.classes_, self.class_shares_ = forest, classes, shares
        used = set(np.append(forest.categories, other_codes).tolist()) if self.category_names_ else set()
        self.category_names_ = {code: name for code, name in self.category_names_.items() if code in used}
