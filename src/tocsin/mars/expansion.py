"""A fitted model: a constant plus a weighted sum of terms, for each output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.threads import map_threads
from tocsin.mars.terms import Term, row_blocks, term_values, term_words


@dataclass(frozen=True)
class Expansion:
    n_features: int
    terms: tuple[Term, ...]
    intercept: Array  # float64 (n_outputs,)
    coefficients: Array  # float64 (n_terms, n_outputs)
    means: Array  # float64 (n_terms,): of the terms, over the training rows
    covariance: Array  # float64 (n_terms, n_terms): likewise

    def scores(self, X: Array, n_jobs: int | None = 1) -> Array:
        """Give float64 (n_rows, n_outputs). A row's score does not depend on the rows beside it."""
        scores = np.empty((len(self.intercept), len(X)))

        def score(block: slice) -> None:
            total = scores[:, block]
            total[:] = self.intercept[:, None]
            for coefficient, values in zip(self.coefficients, term_values(self.terms, X[block]), strict=True):
                total += coefficient[:, None] * values

        map_threads(score, row_blocks(len(X)), n_jobs)
        return scores.T

    def mapped(self, slopes: Array, intercept: Array) -> "Expansion":
        """Give the model whose scores are `scores @ slopes + intercept`."""
        return replace(
            self, intercept=self.intercept @ slopes + intercept, coefficients=self.coefficients @ slopes
        )

    @property
    def term_features(self) -> Array:
        """bool (n_terms, n_features): which features each term reads."""
        reads = np.zeros((len(self.terms), self.n_features), np.bool_)
        for index, term in enumerate(self.terms):
            reads[index, [factor.feature for factor in term]] = True
        return reads

    def feature_importances(self) -> Array:
        """Give the standard deviation of the sum of each feature's terms, as shares (n_features,)."""
        reads, spreads = self.term_features, np.zeros(self.n_features)
        coefficients = self.coefficients / (np.abs(self.coefficients).max(initial=0) or 1)
        for feature in np.flatnonzero(reads.any(axis=0)):
            own = coefficients * reads[:, feature, None]
            spreads[feature] = np.sqrt(max(0.0, np.vdot(own, self.covariance @ own)))
        return spreads / (spreads.sum() or 1)

    def equation(
        self, output: int, subject: str, names: Sequence[str], category_names: Mapping[float, str]
    ) -> list[str]:
        """Give one output as a line for each term, those that vary most over the training rows first."""
        coefficients = self.coefficients[:, output]
        lines = [f"{subject} = {self.intercept[output]:.6g}"]
        for index in np.argsort(-np.abs(coefficients) * np.sqrt(self.covariance.diagonal()), kind="stable"):
            words = term_words(self.terms[index], names, category_names)
            sign = "-" if coefficients[index] < 0 else "+"
            lines.append(f"  {sign} {abs(coefficients[index]):.6g} * {words}")
        return lines
