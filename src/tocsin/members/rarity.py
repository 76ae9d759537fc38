"""From a raw measure of strangeness to a score that can stand beside a forest's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tocsin.core.protocols import FLAG_SCORE, Scores

_HIGHEST_SCORE = 0.8  # what is only strange never outranks what is surely an attack
_HALF_WAY = 2.5  # so many factors of e in rarity take a score half way from the flag to the highest
_N_KNOTS = 64
_TAIL_RATIO = 8


@dataclass(frozen=True)
class Rarity:
    """Raw levels, and for each the logarithm of how much rarer it is among normal groups than the flag's."""

    knots: NDArray[np.float64]  # (2, n_knots), both rising; the last two continue as a straight line

    @classmethod
    def fit(cls, raw: Scores, groups: NDArray[np.int64], n_odd: float) -> Self:
        """About `n_odd` of the groups will have a row above FLAG_SCORE."""
        group = np.unique(groups, return_inverse=True)[1]
        peaks = np.full(group.max() + 1, -np.inf)
        np.maximum.at(peaks, group, raw)
        peaks = np.sort(peaks)[::-1]
        # The few highest may be attacks, so the tail is drawn from those below them.
        top = max(1, min(int(n_odd), len(peaks) // _TAIL_RATIO))
        below = min(len(peaks), _TAIL_RATIO * max(top, 2))
        spread = (peaks[top - 1] - peaks[below - 1]) / np.log(max(below / top, 2))
        spread = max(spread, 0.05 * abs(peaks[top - 1]), 1e-6)
        levels = np.unique(peaks[np.geomspace(top, len(peaks), _N_KNOTS).round().astype(int) - 1])
        n_as_high = np.searchsorted(-peaks, -levels, side="right")
        surprise = np.log(n_odd / n_as_high)
        lowest = min(float(raw.min()), levels[0]) - spread
        return cls(
            np.array([[lowest, *levels, levels[-1] + spread], [surprise[0] - 2, *surprise, surprise[-1] + 1]])
        )

    def surprise(self, raw: Scores) -> NDArray[np.float64]:
        levels, surprises = self.knots
        slope = (surprises[-1] - surprises[-2]) / (levels[-1] - levels[-2])
        return np.asarray(np.interp(raw, levels, surprises) + slope * (raw - levels[-1]).clip(0, 1e30))

    def __call__(self, raw: Scores) -> Scores:
        surprise = self.surprise(raw)
        above = surprise.clip(min=0)
        rise = (_HIGHEST_SCORE - FLAG_SCORE) * above / (above + _HALF_WAY)
        return np.asarray(FLAG_SCORE * np.exp(surprise - above) + rise, np.float32)

    @classmethod
    def checked(cls, knots: NDArray[np.float64]) -> Self:
        if knots.ndim != 2 or len(knots) != 2 or knots.shape[1] < 2 or not (np.diff(knots) > 0).all():
            raise ValueError("the scale of rarity does not rise")
        return cls(knots)


def unsqueezed(scores: Scores) -> Scores:
    """From a Rarity's scores, which crowd below the highest, back to a level that rises without bound."""
    return np.asarray(scores / np.maximum(_HIGHEST_SCORE - scores, 1e-6), np.float32)
