"""Adding up the members' evidence about a row, on one scale: how rarely normal rows score as high."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tocsin.core.defaults import FALSE_ALARM_RATE
from tocsin.core.protocols import FLAG_SCORE, Arrays, Examples, Fitting, Member, Scores
from tocsin.members.rarity import Rarity

_N_FOLDS = 3
_ENOUGH_ROWS = 10_000  # with so many normal rows in one fold, the others are not tried
_BEARABLE_LOSS = 0.01  # of the recall of known attacks, for the sake of new ones
# The threshold comes from several panels' mean score. On a steep curve the highest of them would set it.
_SOFTNESS = 3


class Seat(NamedTuple):
    """A member's place in a panel. The last three fields count only where evidence is added up."""

    name: str  # in model files
    member: type[Member]
    weights: tuple[float, ...] = (1,)  # to choose from, the most wanted first
    heard_share: float = 1  # of normal rows, the oddest, are those to which it adds any evidence
    level: Callable[[Scores], Scores] = np.asarray  # from its scores to levels whose tail can be extended


@dataclass(frozen=True)
class Fusion:
    """Fisher's sum, weighted. No evidence is negative, so a member that sees nothing takes nothing away."""

    seats: Sequence[Seat]
    scales: Sequence[Rarity]  # one for each seat, as are the next two
    silences: NDArray[np.float64]  # the surprise up to which a member says nothing
    weights: NDArray[np.float64]
    rarity: Rarity  # of the sum

    @classmethod
    def fit(cls, seats: Sequence[Seat], examples: Examples, fitting: Fitting) -> Self:
        tried, scores = _try_out(seats, examples, fitting)
        is_normal = tried.types == 0
        groups = tried.groups[is_normal]
        n_odd = examples.odd_share * len(np.unique(groups))
        scales = [
            Rarity.fit(seat.level(own[is_normal]), groups, n_odd)
            for seat, own in zip(seats, scores, strict=True)
        ]
        silences = np.log([examples.odd_share / seat.heard_share for seat in seats])
        draft = cls(seats, scales, silences, np.ones(len(seats)), scales[0])
        evidence = draft.evidence(scores)
        weights = choose_weights(evidence, tried, np.array(list(product(*(seat.weights for seat in seats)))))
        total = (weights @ evidence[:, is_normal]).astype(np.float32)
        return replace(draft, weights=weights, rarity=Rarity.fit(total, groups, n_odd))

    def evidence(self, scores: Sequence[Scores]) -> NDArray[np.float64]:
        """Give (n_members, n_rows)."""
        each = zip(self.seats, self.scales, scores, strict=True)
        surprises = np.array([scale.surprise(seat.level(own)) for seat, scale, own in each])
        return np.asarray(self.weights[:, None] * np.maximum(surprises - self.silences[:, None], 0))

    def __call__(self, scores: Sequence[Scores]) -> Scores:
        steps = self.rarity.surprise(self.evidence(scores).sum(axis=0).astype(np.float32)) / _SOFTNESS
        odds = FLAG_SCORE / (1 - FLAG_SCORE) * (np.exp(steps.clip(max=0)) + steps.clip(min=0))
        return np.asarray(odds / (1 + odds), np.float32)

    def to_arrays(self) -> Arrays:
        scales = {f"scale_{index}": scale.knots for index, scale in enumerate(self.scales)}
        return scales | {"silences": self.silences, "weights": self.weights, "rarity": self.rarity.knots}

    @classmethod
    def from_arrays(cls, arrays: Arrays, seats: Sequence[Seat]) -> Self:
        scales = [Rarity.checked(arrays[f"scale_{index}"]) for index in range(len(seats))]
        silences, weights = (arrays[name].reshape(len(seats)) for name in ("silences", "weights"))
        return cls(seats, scales, silences, weights, Rarity.checked(arrays["rarity"]))


def choose_weights(
    evidence: NDArray[np.float64], tried: Examples, choices: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The first of the choices that finds nearly as many known attacks as any, at the default rate."""
    is_attack = tried.types > 0
    totals = choices @ evidence
    limits = np.quantile(totals[:, ~is_attack], 1 - FALSE_ALARM_RATE, axis=1, keepdims=True)
    found = (totals[:, is_attack] > limits) @ tried.weights[is_attack]
    is_bearable = found >= found.max() - _BEARABLE_LOSS * tried.weights[is_attack].sum()
    return np.asarray(choices[is_bearable.argmax()], np.float64)


def _try_out(seats: Sequence[Seat], examples: Examples, fitting: Fitting) -> tuple[Examples, list[Scores]]:
    """Give real rows, and each member's scores of them from before it had learnt them."""
    folds = np.unique(examples.groups, return_inverse=True)[1] % _N_FOLDS
    n_trials = 1 if np.sum((folds == 0) & (examples.types == 0)) >= _ENOUGH_ROWS else _N_FOLDS
    # Always at full effort, so that the panels that find the threshold share the final one's fusion.
    trials = fitting._replace(selections=[folds != fold for fold in range(n_trials)], effort=1)
    held = [np.flatnonzero(~selected & examples.is_plain) for selected in trials.selections]
    scores = [
        np.concatenate(
            [
                member.score(examples.features[rows], fitting.n_jobs)
                for member, rows in zip(seat.member.fit(examples, trials), held, strict=True)
            ]
        )
        for seat in seats
    ]
    return examples[np.concatenate(held)], scores
