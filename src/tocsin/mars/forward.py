"""The forward pass (figure 5.2 of the thesis): add the pair of terms that lowers the squared error most."""

from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.threads import MIN_ROWS_FOR_THREAD, map_threads
from tocsin.mars.grid import Axis, Grid, find_axes, finer_axis, place_rows
from tocsin.mars.search import N_SUMS, TIE, Totals, best_knot, best_subset, meet_vectors, start_totals
from tocsin.mars.settings import Limits
from tocsin.mars.span import Span
from tocsin.mars.terms import (
    ABOVE,
    AMONG,
    BELOW,
    LINEAR,
    MISSING,
    NOT_AMONG,
    PRESENT,
    Factor,
    Term,
    read_column,
)

_ROUNDING = 1e-13  # gains below this share of the targets' variance are not real


class Choice(NamedTuple):
    gain: float
    line_gain: float
    axis: int
    cell: int  # the knot's index on the axis; 0 is the line
    room_to_refine: float = 0.0
    subset: Array | None = None  # bool, for each cell of a categorical axis


class Parent:
    """A product of factors that lies in the model's span, and so may take one more."""

    def __init__(self, term: Term, scale: float, rows: Array, values: Array, is_open: Array) -> None:
        self.term, self.rows, self.values, self.is_open = term, rows, values, is_open
        self.scale = scale  # the term in the features' own units, over `values` without the weights
        self._totals: Totals | None = None
        self._n_met = 0

    def search(self, grid: Grid, categorical_axes: list[int], span: Span, limits: Limits) -> Choice:
        """Give the best factor to multiply by. Every call must pass the same grid."""
        starts = grid.starts
        if self._totals is None:
            n_categories = sum(int(starts[axis + 1] - starts[axis]) for axis in categorical_axes)
            sums = np.zeros((N_SUMS + span.n_targets, len(grid.gaps)))
            products = np.zeros((n_categories, limits.max_terms))
            self._totals = Totals(self.rows, self.values, self.is_open, sums, products)
            # An interaction has few rows near its edges, where a knot is most likely to fit noise.
            start_totals(grid, self._totals, int(limits.end_span) * (2 if self.term else 1))
        totals = self._totals
        meet_vectors(grid, totals, span.vectors, span.loadings, self._n_met, span.n_vectors)
        self._n_met = span.n_vectors
        best = Choice(*best_knot(grid, totals, span.n_terms + 2 <= limits.max_terms))
        for axis in categorical_axes:
            if self.is_open[axis]:
                subset = np.zeros(starts[axis + 1] - starts[axis], np.bool_)
                products = totals.products[grid.category_starts[axis] :]
                gain = best_subset(totals.sums, products, int(starts[axis]), span.n_terms, subset)
                if gain > best.gain * TIE:
                    best = Choice(gain, gain, axis, 0, subset=subset)
        return best


class ForwardPass:
    """After `run`, term j is `scales[j]` times column j + 1 of the span's triangle: 0 is the constant."""

    def __init__(
        self, X: Array, span: Span, is_categorical: Array, limits: Limits, *, is_bounded: bool = False
    ) -> None:
        self.X, self.span, self.limits, self.is_bounded = X, span, limits, is_bounded
        self.axes = find_axes(X, is_categorical, limits)
        self.terms: list[Term] = []
        self.scales: list[float] = []
        self._flags_under_parents: dict[int, Choice] = {}
        self._features = np.array([axis.feature for axis in self.axes])
        every_row, every_axis = np.arange(len(X), dtype=np.uint32), np.ones(len(self.axes), np.bool_)
        self.parents = [Parent((), 1.0, every_row, span.root_weights, every_axis)]

    def run(self, n_jobs: int | None = 1) -> None:
        if not self.axes:
            return
        span, limits, grid = self.span, self.limits, place_rows(self.X, self.axes)
        categorical_axes = [index for index, axis in enumerate(self.axes) if axis.kind == AMONG]
        n_jobs = n_jobs if len(self.X) >= MIN_ROWS_FOR_THREAD else 1
        least_gain = max(limits.min_gain, _ROUNDING) * span.total_error
        while span.n_terms < limits.max_terms and span.error > least_gain:
            choices = map_threads(
                lambda parent: parent.search(grid, categorical_axes, span, limits), self.parents, n_jobs
            )
            good_enough = max(choice.gain for choice in choices) / TIE
            best = next(index for index, choice in enumerate(choices) if choice.gain >= good_enough)
            gain = choices[best].gain
            has_grown = gain > _ROUNDING * span.total_error and self._add(self.parents[best], choices[best])
            if not (has_grown and gain >= least_gain) and not self._add_lone_flags():
                break

    def _add_lone_flags(self) -> bool:
        """Add by themselves the flags and subsets that were only chosen under a parent, and tell if any were.

        A strong first flag draws every other under itself, and leaves the search no parents to go on from.
        """
        flags, self._flags_under_parents = self._flags_under_parents, {}
        alone = {parent.term[0].feature for parent in self.parents if len(parent.term) == 1}
        lacking = [choice for choice in flags.values() if self.axes[choice.axis].feature not in alone]
        return sum(self._add(self.parents[0], choice) for choice in lacking) > 0

    def _add(self, parent: Parent, choice: Choice) -> bool:
        """Add the chosen terms to the span, and tell whether it grew."""
        axis = self.axes[choice.axis]
        column = read_column(self.X, axis.feature)
        error_left = self.span.error - choice.gain
        if choice.cell and axis.is_thinned and choice.room_to_refine > self.limits.min_gain * error_left:
            axis, choice = self._refine(parent, axis, choice, column)
        if choice.cell and self._is_line_enough(choice):
            choice = choice._replace(cell=0)
        if parent.term:
            column = column.take(parent.rows)
            if axis.kind == AMONG or len(axis.knots) == 1:
                self._flags_under_parents.setdefault(choice.axis, choice)
        n_before = self.span.n_terms
        width = axis.width if axis.kind == LINEAR else 1.0
        for index, factor in enumerate(self._factors(axis, choice)):
            term, scale = (*parent.term, factor), parent.scale * width
            is_new_direction = index == 0 or (choice.cell > 0 and choice.line_gain > 0)
            can_be_parent = len(term) < self.limits.max_degree
            if not (is_new_direction or can_be_parent):
                continue
            values = factor.values(column)
            values *= 1 / width
            values *= parent.values
            if is_new_direction and self.span.add(self._on_every_row(parent, values)):
                self.terms.append(term)
                self.scales.append(scale)
            if can_be_parent and (is_new_direction or not choice.cell):
                kept = np.flatnonzero(values != 0)
                is_open = parent.is_open & (self._features != axis.feature)
                self.parents.append(Parent(term, scale, parent.rows[kept], values[kept], is_open))
        return self.span.n_terms > n_before

    def _on_every_row(self, parent: Parent, values: Array) -> Array:
        if len(values) == len(self.X):
            return values
        spread = np.zeros(len(self.X))
        spread[parent.rows] = values
        return spread

    def _refine(self, parent: Parent, axis: Axis, choice: Choice, column: Array) -> tuple[Axis, Choice]:
        """Search again on this axis alone, with all its knots moved near the chosen one."""
        finer = finer_axis(axis, choice.cell, axis.positions(column), self.limits)
        grid = place_rows(column[:, None], [finer._replace(feature=0)])
        alone = Parent(parent.term, parent.scale, parent.rows, parent.values, np.ones(1, np.bool_))
        refined = alone.search(grid, [], self.span, self.limits)
        return (finer, refined) if refined.gain > choice.gain else (axis, choice)

    def _is_line_enough(self, choice: Choice) -> bool:
        """Tell whether the knot gains less over the line than GCV will charge for it."""
        noise = max(0.0, self.span.error - choice.gain) / len(self.X)
        return choice.line_gain > choice.gain - choice.line_gain < self.limits.penalty * noise

    def _factors(self, axis: Axis, choice: Choice) -> list[Factor]:
        """Give the chosen factor and its mirror image, if it has one."""
        if choice.subset is not None:
            categories = tuple(axis.categories[choice.subset[1:]].tolist())
            return [Factor(axis.feature, kind, cap=1.0, categories=categories) for kind in (AMONG, NOT_AMONG)]
        if axis.kind == MISSING:
            return [Factor(axis.feature, kind, cap=1.0) for kind in (MISSING, PRESENT)]
        low, high = sorted((axis.sign * float(axis.knots[0]), axis.sign * axis.high))
        if choice.cell:
            knot = axis.sign * float(axis.knots[choice.cell])
            shapes = [(ABOVE, knot, high - knot), (BELOW, knot, knot - low)][:: axis.sign]
        elif len(axis.knots) == 1:  # a flag, whose opposite is as good a parent
            shapes = [(LINEAR, low, axis.width), (BELOW, high, axis.width)]
        else:
            shapes = [(LINEAR, low, axis.width)]
        return [
            Factor(axis.feature, kind, at, axis.fill, cap if self.is_bounded else np.inf)
            for kind, at, cap in shapes
        ]
