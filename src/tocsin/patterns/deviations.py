"""Numbers as categories: whole standard deviations from the mean of their context."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.core.arrays import Array
from tocsin.patterns.vocabulary import Vocabulary, events_in

MAX_DEVIATIONS = 3


@dataclass(frozen=True)
class Deviations:
    """`moments[field]` is (2, n_contexts + 1): means and spreads. The last serve contexts that are new."""

    contexts: Vocabulary
    moments: dict[str, Array]

    @classmethod
    def fit(
        cls, frame: pl.DataFrame, fields: Sequence[str], context: str | None, weights: Array
    ) -> "Deviations":
        names = [] if context is None else [context]
        contexts = Vocabulary(events_in(frame, names), names)
        groups = _groups(contexts, frame)
        moments = {}
        for field in fields:
            values = _numbers(frame[field])
            known = np.isfinite(values) & (weights > 0)
            overall = _moments(values[known], np.zeros(known.sum(), np.int64), weights[known], 1)
            own = _moments(values[known], groups[known], weights[known], len(contexts) + 1)
            own[:, -1] = np.nan
            moments[field] = np.where(np.isnan(own), overall, own)
        return cls(contexts, moments)

    def code(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Replace each field by -3 to 3, rounding towards the mean. Missing numbers become null."""
        groups = _groups(self.contexts, frame)
        columns = []
        for field, (means, spreads) in self.moments.items():
            distances = _numbers(frame[field]) - means[groups]
            # The floor keeps rounding errors in a constant field from counting.
            floors = 1e-9 * np.abs(means) + 1e-150
            with np.errstate(over="ignore"):
                codes = np.trunc(distances / np.maximum(spreads, floors)[groups])
            codes = codes.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
            columns.append(pl.Series(field, codes, nan_to_null=True).cast(pl.Int8))
        return frame.with_columns(columns)


def deviation_words(field: str, word: str) -> dict[str | tuple[str, str], str]:
    sizes = ("usual", "{}", "very {}", "extremely {}")
    return {
        (field, str(code)): f"{word} is {sizes[abs(code)].format('high' if code > 0 else 'low')}"
        for code in range(-MAX_DEVIATIONS, MAX_DEVIATIONS + 1)
    }


def _numbers(column: pl.Series) -> Array:
    return column.cast(pl.Float64).to_numpy()


def _groups(contexts: Vocabulary, frame: pl.DataFrame) -> Array:
    if not contexts.fields:
        return np.zeros(frame.height, np.int64)
    return np.asarray(contexts.encode(frame)[0] % (len(contexts) + 1))


def _moments(values: Array, groups: Array, weights: Array, n_groups: int) -> Array:
    totals = np.bincount(groups, weights, n_groups)
    with np.errstate(invalid="ignore"):  # an empty group gets NaN
        means = np.bincount(groups, weights * values, n_groups) / totals
        variances = np.bincount(groups, weights * (values - means[groups]) ** 2, n_groups) / totals
    return np.array([means, np.sqrt(variances)])
