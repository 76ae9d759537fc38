"""Basis functions: a term is a product of factors, and a factor reads one feature."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Array

KINDS = ABOVE, BELOW, LINEAR, MISSING, PRESENT, AMONG, NOT_AMONG = range(7)
MISSING_CATEGORY = np.inf


class Factor(NamedTuple):
    feature: int
    kind: int
    knot: float = 0.0  # where a hinge bends, or a line is zero
    fill: float = 0.0  # what a hinge or a line reads in place of a missing value
    cap: float = np.inf  # if finite, a hinge or a line stays between 0 and this
    categories: tuple[float, ...] = ()

    def values(self, column: Array) -> Array:
        """Give float64 (n_rows,) from the feature's float64 (n_rows,)."""
        if self.kind in (AMONG, NOT_AMONG):
            is_chosen = np.isin(as_categories(column), self.categories, invert=self.kind == NOT_AMONG)
            return is_chosen.astype(np.float64)
        if self.kind in (MISSING, PRESENT):
            return np.asarray(np.isnan(column) == (self.kind == MISSING), np.float64)
        values: Array = self.knot - column if self.kind == BELOW else column - self.knot
        values[np.isnan(values)] = self.knot - self.fill if self.kind == BELOW else self.fill - self.knot
        if self.cap < np.inf:
            values.clip(0.0, self.cap, out=values)
        elif self.kind != LINEAR:
            np.maximum(values, 0.0, out=values)
        return values

    def words(self, name: str, category_names: Mapping[float, str]) -> str:
        if self.kind in (AMONG, NOT_AMONG):
            names = {MISSING_CATEGORY: "missing", **category_names}
            listed = ", ".join(sorted(names.get(code, f"{code:.9g}") for code in self.categories))
            return f"[{name} {'in' if self.kind == AMONG else 'not in'} {{{listed}}}]"
        if self.kind in (MISSING, PRESENT):
            return f"[{name} is {'missing' if self.kind == MISSING else 'present'}]"
        # A knot far from zero needs more digits, or it would not tell one row from another.
        digits = ".6g" if abs(self.knot) < 1e5 else ".15g"
        if self.kind == BELOW:
            return f"max(0, {self.knot:{digits}} - {name})"
        sign = "-" if self.knot > 0 else "+"
        shifted = f"{name} {sign} {abs(self.knot):{digits}}" if self.knot else name
        if self.kind == ABOVE:
            return f"max(0, {shifted})"
        return f"({shifted})" if self.knot else name


Term = tuple[Factor, ...]


def term_words(term: Term, names: Sequence[str], category_names: Mapping[float, str]) -> str:
    return " * ".join(factor.words(names[factor.feature], category_names) for factor in term)


def as_categories(column: Array) -> Array:
    """Give float32 codes, among which missing is one more category."""
    return np.where(np.isnan(column), MISSING_CATEGORY, column).astype(np.float32)


def read_column(X: Array, feature: int) -> Array:
    return np.ascontiguousarray(X[:, feature], np.float64)


def term_values(terms: Sequence[Term], X: Array) -> Iterator[Array]:
    """Give each term's float64 (n_rows,) in turn. Terms share arrays, so do not write to them."""
    factors = {factor for term in terms for factor in term}
    columns = {feature: read_column(X, feature) for feature in {factor.feature for factor in factors}}
    values = {factor: factor.values(columns[factor.feature]) for factor in factors}
    for first, *others in terms:
        product = values[first]
        for factor in others:
            product = product * values[factor]
        yield product


def row_blocks(n_rows: int, size: int = 8192) -> list[slice]:
    """Cut the rows into blocks whose working arrays stay in the processor's cache."""
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def basis_matrix(terms: Sequence[Term], X: Array) -> Array:
    """Give float64 (n_rows, n_terms)."""
    matrix = np.empty((len(X), len(terms)), order="F")
    for block in row_blocks(len(X)):
        for index, values in enumerate(term_values(terms, X[block])):
            matrix[block, index] = values
    return matrix
