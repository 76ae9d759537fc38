"""From a budget of false incidents a day to the score that an incident needs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tocsin.core.errors import TocsinError

LEAST_SCORE = (
    0.2  # with no baseline: below this an incident is a stray row or two, whatever room the list has
)


def check_budget(budget: float) -> None:
    if not 0 <= budget < math.inf:
        raise TocsinError(f"--budget is a number of false incidents a day, from 0 up, not {budget}")


def longest_list(budget: float, days: float) -> int:
    """How many incidents to list where nothing is calibrated. Input shorter than a day counts as one."""
    return math.ceil(budget * max(1, round(days, 1)))


@dataclass(frozen=True)
class Calibration:
    """The incidents that normal traffic gave, when scored by members that had not learnt it."""

    scores: NDArray[np.float64]  # highest first; an incident that lasted several days stands once for each
    days: float

    def threshold(self, budget: float) -> float:
        """The score to exceed. Counts vary by their square root, so aim that far under the budget."""
        expected = budget * self.days
        n_allowed = max(0, math.floor(expected - math.sqrt(expected)))
        # No baseline shows what will be new next week, so weak evidence needs a large budget in any case.
        floor = float(np.interp(math.log10(budget or 1e-9), [-1, 2], [0.6, 0.15]))
        return max(floor, float(self.scores[n_allowed]) if n_allowed < len(self.scores) else 0)
