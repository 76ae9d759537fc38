"""The examples that members learn from: real rows, and rehearsed episodes mixed among them."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core import progress
from tocsin.core.protocols import Examples, Kind
from tocsin.core.schema import NORMAL
from tocsin.detect.scoring import with_features

FIRST_EPISODE = 1 << 40  # episodes' groups are numbered from here, apart from those of real rows

_ROWS_PER_ROUND = 600_000  # a smaller log is replayed several times, with fewer episodes each time
_MOST_TAKES = 8
_NORMAL_ROWS = 120_000
_ROWS_PER_EPISODE = 60

# Weights, where one rehearsed episode weighs 1.
_REAL_NORMAL_WEIGHT = 1000
_HEAVIEST_GROUP = 5  # so that a log with few behaviours cannot insist on any one of them
_LABELLED_TYPE_WEIGHT = 30
_SIZE_EXPONENT = 0.3  # a behaviour weighs more with its rows, but far from in proportion


def make_examples(kind: Kind, rows: pl.DataFrame, types: Sequence[str], rng: np.random.Generator) -> Examples:
    """`rows` have a `group`, and are `taken_for` a class, which is null for those not to be learnt from."""
    rows = rows.with_columns(label="taken_for").with_columns(weight=_real_weights())
    n_takes = int(np.clip(_ROWS_PER_ROUND // len(rows), 1, _MOST_TAKES))
    props = rows.filter(pl.col("label") == NORMAL)
    takes = kind.rehearse(props if len(props) else rows, n_takes, rng)
    parts = []
    with progress.step("Rehearsing", n_takes + 1) as advance:
        for mixed in _mixes(rows, takes, n_takes, rng):
            for chunk, features in with_features(kind, [mixed]):
                is_kept = chunk["weight"] > 0
                kept = chunk.filter(is_kept)
                classes = kept["label"].cast(pl.Enum([NORMAL, *types])).to_physical().cast(pl.Int32)
                columns = (classes.to_numpy(), kept["weight"].to_numpy(), kept["group"].to_numpy())
                parts.append((features[is_kept.to_numpy()], *columns))
            advance(1)
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _real_weights() -> pl.Expr:
    is_normal = pl.col("label") == NORMAL
    size = pl.len().over("group", "label")
    share = size ** (_SIZE_EXPONENT - 1)
    share = share / share.sum().over("label")
    weight = share * pl.when(is_normal).then(_REAL_NORMAL_WEIGHT).otherwise(_LABELLED_TYPE_WEIGHT)
    return pl.min_horizontal(weight, _HEAVIEST_GROUP / size) * pl.col("label").is_not_null()


def _mixes(
    rows: pl.DataFrame, takes: Iterator[pl.DataFrame], n_takes: int, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """The log alone, and then with each take. Rows that are not sampled have no weight, but give context."""

    def sample(share: float) -> pl.DataFrame:
        weights = _thinned(rows["weight"].to_numpy(), _NORMAL_ROWS * share, rng)
        return rows.with_columns(weight=pl.Series(weights * share))

    yield sample(0.5)
    for take in takes:
        n_telling = pl.col("label").count().over("episode")
        chance = (_ROWS_PER_EPISODE / n_telling).clip(upper_bound=1)
        is_kept = pl.col("label").is_not_null() & (pl.Series(rng.random(len(take))) < chance)
        take = take.with_columns(
            weight=pl.when(is_kept).then(1 / (n_telling * chance)).otherwise(0),
            group=pl.col("episode") + FIRST_EPISODE,
        ).drop("episode")
        yield pl.concat([sample(0.5 / n_takes).select(take.columns), take]).sort("ts", maintain_order=True)


def _thinned(weights: NDArray[np.float64], n_wanted: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """Keep about `n_wanted` rows, the heavy ones for sure, and give them the weight of those left out."""
    if np.count_nonzero(weights) <= n_wanted:
        return weights
    chances = np.minimum(weights * (n_wanted / weights.sum()), 1)
    is_kept = rng.random(len(weights)) < chances
    return np.divide(weights, chances, out=np.zeros_like(weights), where=is_kept)
