"""Bites as a scikit-learn estimator. docs/trees.md describes the parameters."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from tocsin.core.arrays import Array
from tocsin.core.parameters import store_parameters
from tocsin.trees.base import TreeEnsemble
from tocsin.trees.chunks import Memory, learn_chunk, merge_memories
from tocsin.trees.settings import as_count


class BitesClassifier(TreeEnsemble):
    """Hellinger trees on small samples, drawn at random (Rvote) or where the vote is wrong (Ivote).

    It learns from one table, from chunks (`partial_fit`), or on many machines (`merge`). To go on learning it
    keeps a sample of the training rows in `memory_`.
    """

    memory_: Memory

    def __init__(
        self,
        n_estimators: int = 64,
        *,
        method: str = "ivote",
        bite_size: int | float | str = "auto",
        n_rounds: int = 3,
        confidence: float = 0.9,
        memory_rows: int = 50_000,
        criterion: str = "hellinger",
        max_features: int | float | str | None = "sqrt",
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        smoothing: float = 1.0,
        split_samples: int | None = 512,
        categorical_features: Sequence[int | str] | None = None,
        priors: ArrayLike = "auto",
        costs: ArrayLike | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(self, locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, classes, labels = self._read_examples(X, y)
        return self._learn(None, table, labels, sample_weight, classes)

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn one more chunk. New classes and categories may come at any time, so `classes` is optional."""
        is_fitted = hasattr(self, "memory_")
        table, present, labels = self._read_examples(X, y, reset=not is_fitted)
        lists = (present, classes, getattr(self, "classes_", None))
        known = unique_labels(*(listed for listed in lists if listed is not None))
        memory = self._memory_among(known) if is_fitted else None
        return self._learn(memory, table, np.searchsorted(known, present)[labels], sample_weight, known)

    def merge(self, *others: "BitesClassifier") -> Self:
        """Give a new ensemble in which the trees of this one and the others vote equally."""
        models: list[BitesClassifier] = [self, *others]
        for model in models:
            check_is_fitted(model, "memory_")
        if len({tuple(getattr(model, "feature_names_in_", ())) for model in models}) > 1:
            raise ValueError("the ensembles were fitted on different columns")
        classes = unique_labels(*(model.classes_ for model in models))
        merged = copy(self)
        merged.category_names_ = {
            code: name for model in models for code, name in model.category_names_.items()
        }
        return merged._remember(merge_memories([model._memory_among(classes) for model in models]), classes)

    def _memory_among(self, classes: Array) -> Memory:
        return self.memory_.with_classes(np.searchsorted(classes, self.classes_), len(classes))

    def _learn(
        self, memory: Memory | None, table: Array, labels: Array, weights: ArrayLike | None, classes: Array
    ) -> Self:
        own = ("method", "bite_size", "n_rounds", "confidence", "memory_rows")
        options = self._growth() | {name: getattr(self, name) for name in own}
        options["n_trees"] = as_count("n_estimators", self.n_estimators)
        return self._remember(
            learn_chunk(memory, table, labels, weights, n_classes=len(classes), **options), classes
        )

    def _remember(self, memory: Memory, classes: Array) -> Self:
        forest = memory.forest()
        self._keep(forest, classes, forest.base_rates, memory.values[:, self.categorical_])
        self.memory_ = memory
        return self
