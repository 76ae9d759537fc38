"""Rehearsal for series: copies of the real ones, in which episodes disturb a stretch now and then."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.schema import NORMAL
from tocsin.core.windows import Floats
from tocsin.kinds.series.levels import FEWEST_ROWS, LONG, SPANS, Levels, squashed, whole_shares

_N_EPISODES = 400
_MOST_ROWS = 400_000  # of one take
_CALM_COLUMN = 3  # spreads
_MOST_SERIES = 6  # in one copy


class Usual(NamedTuple):
    """Of each column of one series."""

    means: Floats
    spreads: Floats  # of the logarithms
    are_counts: NDArray[np.bool_]

    @classmethod
    def of(cls, values: Floats) -> "Usual":
        known = np.ma.masked_invalid(values)
        return cls(
            known.mean(axis=0).filled(0),
            squashed(known.filled(known.mean(axis=0).filled(0))).std(axis=0),
            whole_shares(values) > 0.9,
        )


class Scene(NamedTuple):
    """One series in one episode."""

    values: Floats  # (n_rows, n_columns), to be disturbed
    usual: Usual
    shared: np.random.Generator  # gives the same draws in each series of the episode
    own: np.random.Generator


class Episode(NamedTuple):
    label: str
    disturb: Callable[[Scene], Floats]
    steps: tuple[int, int]  # its least and greatest length; a step is a row, or a minute if that is longer
    reach: tuple[float, float]  # the share of the series that it touches, and one at least
    share: float = 1  # of the episodes


def between(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _surge(scene: Scene) -> Floats:
    """Many columns rise together, each in step with how much it usually varies."""
    n_rows, n_columns = scene.values.shape
    is_moved = np.less(scene.shared.random(n_columns), scene.shared.uniform(0.5, 1))
    is_moved[scene.shared.integers(n_columns)] = True
    size = between(scene.shared, 1.2, 6) * scene.own.lognormal(0, 0.25) * (1 + 3 / n_columns)
    waves = scene.own.lognormal(0, scene.own.uniform(0.05, 0.5), (n_rows, 1))
    logs = (squashed(scene.values) + size * waves * scene.usual.spreads * is_moved).clip(-80, 80)
    values = np.sign(logs) * np.expm1(np.abs(logs))
    return np.asarray(np.where(scene.usual.are_counts, np.rint(values), values), np.float32)


EPISODES = (
    Episode("surge", _surge, (12, 300), (0.6, 1), share=3),
    Episode(NORMAL, _surge, (1, 3), (0, 1)),
)


def rehearse(
    real: pl.DataFrame,
    columns: Sequence[str],
    episodes: Sequence[Episode],
    n_takes: int,
    rng: np.random.Generator,
) -> Iterator[pl.DataFrame]:
    """Each copy is a network of its own. Rows outside an episode have no label, and only give context."""
    # The copies must not teach that a real crisis in them is normal.
    own = Levels(columns)(real.with_columns(network=pl.lit(0, pl.UInt32))).reshape(len(real), len(SPANS), -1)
    own = own[:, SPANS.index("short")]
    real = real.with_columns(is_calm=(own.max(axis=1) < _CALM_COLUMN) & (own[:, -1] < _CALM_COLUMN / 3))
    n_copies = n_episodes = 0
    for take in range(1, n_takes + 1):
        copies: list[pl.DataFrame] = []
        while not copies or (
            n_episodes * n_takes < _N_EPISODES * take
            and sum(map(len, copies)) < _MOST_ROWS
            and len(copies) < _N_EPISODES // n_takes
        ):
            copy = _with_episodes(_some_series(real, rng), columns, episodes, rng)
            n_copies += 1
            copies.append(
                copy.with_columns(pl.col("episode") + 2 * n_episodes, network=pl.lit(n_copies, pl.UInt32))
            )
            n_episodes += int(copy["episode"].to_numpy().max()) // 2 + 1
        is_telling = pl.col("is_calm") | (pl.col("label") != NORMAL)
        yield pl.concat(copies).with_columns(pl.when(is_telling).then("label")).drop("is_calm")


def _some_series(real: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """A few series that ran at the same time. A model must suit one series as well as several."""
    spans = real.group_by("series", maintain_order=True).agg(first=pl.min("ts"), last=pl.max("ts"))
    moment = real["ts"][int(rng.integers(len(real)))]
    running = spans.filter(pl.col("first") <= moment, pl.col("last") >= moment)["series"].to_numpy()
    chosen = rng.permutation(running)[: rng.choice([1, 3, _MOST_SERIES, _MOST_SERIES])]
    return real.filter(pl.col("series").is_in(pl.Series(chosen).implode())).head(_MOST_ROWS // 4)


def _with_episodes(
    rows: pl.DataFrame, columns: Sequence[str], episodes: Sequence[Episode], rng: np.random.Generator
) -> pl.DataFrame:
    values, series = rows.select(columns).to_numpy().copy(), rows["series"].to_numpy()
    ticks = np.unique(
        rows["ts"].dt.epoch("s").to_numpy() // rows["step"].clip(60).to_numpy(), return_inverse=True
    )[1]
    n_ticks, order = int(ticks.max()) + 1, np.argsort(ticks, kind="stable")
    names = rows["series"].unique(maintain_order=True).to_list()
    usual = {name: Usual.of(values[series == name]) for name in names}
    labels, numbers = np.full(len(rows), -1), np.zeros(len(rows), np.int64)
    shares = np.array([episode.share for episode in episodes])
    start, number = min(FEWEST_ROWS + int(rng.integers(1 + min(120, n_ticks // 2))), n_ticks - 1), 0
    while start < n_ticks:
        index = int(rng.choice(len(episodes), p=shares / shares.sum()))
        episode, seed = episodes[index], rng.integers(1 << 62)
        length = min(int(between(rng, episode.steps[0], episode.steps[1] + 1)), max(start, episode.steps[0]))
        during = order[slice(*np.searchsorted(ticks[order], [start, start + length]))]
        for place in rng.permutation(len(names))[: max(1, round(len(names) * rng.uniform(*episode.reach)))]:
            at = during[series[during] == names[place]]
            values[at] = episode.disturb(
                Scene(values[at], usual[names[place]], np.random.default_rng(seed), rng)
            )
            # What may yet be a blip tells nothing. And with one series, none can be seen to be alone.
            is_telling = ticks[at] - start >= (0 if episode.label == NORMAL else episode.steps[0] // 4)
            labels[at[is_telling]] = index if episode.reach[1] or len(names) > 1 else -1
        numbers[during] = number
        # Averages stay high for a while, and must not keep the incident open.
        after = order[slice(*np.searchsorted(ticks[order], [start + length + 2, start + length + LONG]))]
        labels[after], numbers[after] = len(episodes), number + 1
        # Episodes stay few enough to leave the level alone.
        start, number = start + 3 * length + 40 + int(rng.integers(40)), number + 2
    words = pl.Series([*(episode.label for episode in episodes), NORMAL, None], dtype=pl.String)
    return rows.with_columns(
        *pl.DataFrame(values, schema=list(columns), orient="row"), label=words.gather(labels), episode=numbers
    )
