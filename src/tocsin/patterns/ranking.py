"""Which patterns are worth reporting or growing, and in what order."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Rank = Literal["evidence", "ratio", "count"]
Figures = Any  # a number, or an array of them

_FALSE_FINDINGS = 0.05  # a bound on those expected from noise, for each length
_CHANCE_EXPANSIONS = 5000  # a bound on the patterns of each length that noise makes look promising
_STEADY_COUNT = 200  # two normal logs differ in their rates, so counts past this tell little more
_MAX_RATIO = 1e12  # stands in when the model calls a pattern impossible


def evidence(count: Figures, expected: Figures, support: Figures, exposure: float) -> Figures:
    """The log-likelihood ratio for an excess, in nats.

    Occurrences that share records are not separate evidence. So both counts are scaled down to the support,
    and by up to half again because the clumps differ in size. With a finite `exposure` the expected count is
    itself a sample, and the test is binomial, not Poisson.
    """
    count = np.maximum(count, 1)
    share = np.minimum(np.maximum(expected / count, 1 / _MAX_RATIO), 1)
    support = support * (1 + support / count) / 2
    if exposure == math.inf:
        return support * (share - 1 - np.log(share))
    support = support / (1 + support * share * (1 + exposure) / _STEADY_COUNT)
    pooled = (1 + share * exposure) / (1 + exposure)
    return support * (share * exposure * np.log(share / pooled) - np.log(pooled))


@dataclass(frozen=True)
class Ranking:
    rank: Rank
    threshold: float
    min_to_expand: float
    n_events: int
    n_operators: int
    exposure: float

    def merit(self, count: Figures, expected: Figures, support: Figures) -> Figures:
        """Never falls when the support rises, so a bound on the support gives a bound on the merit."""
        if self.rank == "evidence":
            return evidence(count, expected, support, self.exposure)
        if self.rank == "ratio":
            return count / np.maximum(expected, count / _MAX_RATIO**2)
        return support

    def score(self, merit: Figures, size: int) -> Figures:
        if self.rank == "evidence":
            return merit - self._log_patterns(size) + math.log(_FALSE_FINDINGS)
        return merit

    def is_finding(self, count: Figures, expected: Figures, score: Figures) -> Figures:
        return (score > 0) & (count > self.threshold * expected)

    def is_promising(
        self, count: Figures, expected: Figures, merit: Figures, size: int, parent: float
    ) -> Figures:
        """Whether the best-first miner should grow a pattern whose parent had the merit `parent`."""
        is_common_enough = count >= self.min_to_expand * expected
        if self.rank != "evidence":
            return is_common_enough
        least = self._log_patterns(size) - math.log(_CHANCE_EXPANSIONS)
        # One that tells less than its parent only rides on it.
        return is_common_enough & (merit >= max(least, parent if size > 2 else 0))

    def _log_patterns(self, size: int) -> float:
        return size * math.log(max(self.n_events, 1)) + (size - 1) * math.log(max(self.n_operators, 1))
