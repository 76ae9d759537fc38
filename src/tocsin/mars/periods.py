"""A basis for each period, refitted on the other periods, shrunk and averaged (7.2.4)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.core.arrays import Array
from tocsin.core.threads import map_threads
from tocsin.mars.expansion import Expansion
from tocsin.mars.fitting import fit_mars, weighted_rows
from tocsin.mars.link import fit_link
from tocsin.mars.settings import Settings
from tocsin.mars.stein import shrink
from tocsin.mars.terms import Term, basis_matrix, row_blocks

# What a period cannot tell apart stays at the basis's own coefficients, held by a ridge of this strength.
_ANCHOR = 1e-3
_LINK_ALPHA = 1.0


@dataclass(frozen=True)
class PeriodModels:
    """A basis's coefficients are (1 + its n_terms, n_targets), the constant first. NaN is no estimate."""

    average: Expansion  # on every term of any basis
    centres: (
        Array  # (n_terms,): near each term's mean, and taken from it so that its moments keep their digits
    )
    bases: list[Array]  # each basis as columns of [constant, *average.terms]
    own: list[Array]  # each basis's coefficients on its own period
    estimates: list[list[Array]]  # for each period, its coefficients on each basis

    def refit(self, X: Array, targets: Array, weights: Array) -> list[Array]:
        """Give one more period's coefficients on each basis."""
        return self.solve(_moments(self.average.terms, self.centres, X, targets, weights))

    def solve(self, moments: Array) -> list[Array]:
        """Give the coefficients on each basis from a period's `_moments`."""
        means = np.append(0.0, self.centres)
        variances = np.append(0.0, self.average.covariance.diagonal())
        is_seen, solved = moments[:, -1] > 0, []
        for basis, own in zip(self.bases, self.own, strict=True):
            scales = np.sqrt(np.where(variances[basis] > 0, variances[basis], 1))[:, None]
            gram, with_targets = moments[np.ix_(basis, basis)], moments[basis, len(means) : -1]
            centred = own.copy()
            centred[0] += means[basis] @ own
            anchored = gram / scales / scales.T
            anchored += np.diag(_ANCHOR * np.maximum(1, anchored.diagonal()) * (basis > 0))
            step = np.linalg.solve(anchored, (with_targets - gram @ centred) / scales) / scales
            step[0] -= means[basis] @ step
            solved.append(np.where(is_seen[basis, None], own + step, np.nan))
        return solved

    def joined(self, periods: Sequence[Sequence[Array]], shrinkage: str) -> "PeriodModels":
        """Give these models with further periods' coefficients, shrunk and averaged anew."""
        further = [[np.array(estimate, np.float64) for estimate in period] for period in periods]
        for period in further:
            if [estimate.shape for estimate in period] != [own.shape for own in self.own]:
                raise ValueError("a period's coefficients must have been fitted on this model's bases")
            if any(np.isinf(estimate).any() for estimate in period):
                raise ValueError("a period's coefficients must be finite, or NaN for no estimate")
        estimates = self.estimates + further
        total = np.zeros((1 + len(self.average.terms), len(self.average.intercept)))
        for index, (basis, own) in enumerate(zip(self.bases, self.own, strict=True)):
            by_period = np.array([period[index] for period in estimates])
            for target in range(own.shape[1]):
                shrunk = shrink(own[:, target], by_period[:, :, target], shrinkage)
                total[basis, target] += shrunk / len(self.bases)
        average = replace(self.average, intercept=total[0], coefficients=total[1:])
        return replace(self, average=average, estimates=estimates)


def fit_periods(
    X: Array,
    targets: Array,
    weights: Array,
    periods: Array,
    settings: Settings,
    *,
    shrinkage: str,
    categorical: Sequence[int] = (),
    n_jobs: int | None = None,
) -> tuple[PeriodModels, tuple[Array, Array]]:
    """Give the models, and the slopes and intercepts that turn their average into log odds."""
    shrink(np.empty(0), np.empty((0, 0)), shrinkage)  # a bad name fails before the work
    if periods.shape != (len(X),):
        raise ValueError(f"there must be a period for each of the {len(X)} rows, not {periods.shape}")
    periods = np.unique(periods[weights > 0], return_inverse=True)[1]
    X, targets, weights = weighted_rows(X, targets, weights / weights.max())
    parts = np.split(np.argsort(periods, kind="stable"), np.cumsum(np.bincount(periods))[:-1])
    # A period of one class has nothing to choose a basis by. If all are such, one basis serves them together.
    choosers = [rows for rows in parts if (targets[rows] != targets[rows[0]]).any()] or [np.arange(len(X))]

    def choose_basis(rows: Array) -> Expansion:
        inner_jobs = n_jobs if len(choosers) == 1 else 1
        examples = X[rows], targets[rows], weights[rows]
        return fit_mars(*examples, settings, categorical=categorical, is_bounded=True, n_jobs=inner_jobs)[0]

    fits = map_threads(choose_basis, choosers, n_jobs)
    centres = {term: mean for fit in fits for term, mean in zip(fit.terms, fit.means, strict=True)}
    terms, rough_means = tuple(centres), np.array(list(centres.values()))
    moments = map_threads(
        lambda rows: _moments(terms, rough_means, X[rows], targets[rows], weights[rows]), parts, n_jobs
    )
    pooled = np.average(moments, axis=0, weights=[weights[rows].sum() for rows in parts])
    shift, inner = pooled[1:, 0], pooled[1:, 1 : 1 + len(terms)]
    covariance = inner - np.outer(shift, shift)
    np.fill_diagonal(covariance, covariance.diagonal().clip(0))
    no_coefficients = np.zeros(targets.shape[1]), np.zeros((len(terms), targets.shape[1]))
    column_of = {term: column for column, term in enumerate(terms, 1)}
    models = PeriodModels(
        Expansion(X.shape[1], terms, *no_coefficients, rough_means + shift, covariance),
        centres=rough_means,
        bases=[np.array([0, *(column_of[term] for term in fit.terms)]) for fit in fits],
        own=[np.vstack([fit.intercept, fit.coefficients]) for fit in fits],
        estimates=[],
    )
    models = models.joined([models.solve(period) for period in moments], shrinkage)
    return models, fit_link(models.average.scores(X, n_jobs), targets, weights, _LINK_ALPHA)


def _moments(terms: Sequence[Term], centres: Array, X: Array, targets: Array, weights: Array) -> Array:
    """Give the mean products of [constant, *centred terms] with themselves and the targets, in one pass.

    A last column is positive for the terms that are not zero throughout.
    """
    moments, total_weight = np.zeros((1 + len(terms), 2 + len(terms) + targets.shape[1])), weights.sum()
    for block in row_blocks(len(X)):
        basis, shares = basis_matrix(terms, X[block]), weights[block] / total_weight
        columns = np.vstack([np.ones(len(basis)), (basis - centres).T, targets[block].T]) * np.sqrt(shares)
        moments[:, :-1] += (columns @ columns.T)[: len(moments)]
        moments[:, -1] += np.append(1.0, shares @ np.abs(basis))
    return moments
