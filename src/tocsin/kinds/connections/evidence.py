"""How the evidence of an incident's rows adds up to its score."""

import polars as pl

from tocsin.core.incident import NOVEL, UNIDENTIFIED
from tocsin.core.protocols import FLAG_SCORE
from tocsin.core.schema import FTP_DATA_PORT

_HOUR = 3_600_000_000
_SHAPELESS = 0.6  # what is left of a score where the rows have no attack's shape
_ECHO = 0.7  # where they only answer other connections
_ONE_OF_A_CROWD = 0.75  # where an outsider scans a network that hundreds do
_HABIT_BASE, _HABIT_SHARE = 0.3, 0.15  # a habit stays between the floors for budgets of 10 and of 1


def weigh_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """For each incident, the figures that `incident_score` needs."""
    # Nothing could give an attack's first rows away, so they are no evidence against it.
    telling = pl.col("score").cast(pl.Float64).filter(pl.col("flagged").cum_max() | ~pl.col("flagged").any())
    whole = rows.group_by("incident").agg(
        strength=telling.mean(),
        peak_strength=telling.quantile(0.75),
        echo_share=(pl.col("is_reply") | (pl.col("port") == FTP_DATA_PORT)).mean(),
        by_scanners=pl.col("is_scanner").all(),
    )
    deeds = (
        rows.group_by("incident", "source", "target", "service")
        .agg(pl.max("strangeness"), is_odd=(pl.col("strangeness") > FLAG_SCORE).any())
        .group_by("incident")
        .agg(
            oddness=pl.col("strangeness").filter("is_odd").cast(pl.Float64).mean().fill_null(0),
            n_deeds=pl.sum("is_odd") / pl.n_unique("source"),
        )
    )
    hour = (pl.col("time") - pl.col("time").first().over("incident")) // _HOUR
    occasions = (
        rows.select("incident", "source", hour)
        .unique()
        .group_by("incident")
        .agg(n_occasions=pl.len(), n_hours=pl.n_unique("time"))
    )
    return whole.join(deeds, on="incident").join(occasions, on="incident")


def is_rather_novel() -> pl.Expr:
    return (pl.col("attack_type") == UNIDENTIFIED) & (_of_novelty() > _of_likeness())


def incident_score(is_alarming: pl.Expr) -> pl.Expr:
    """The higher of two readings, so that a faint likeness to an attack cannot hide what is plainly odd."""
    score = pl.max_horizontal(_of_novelty(), pl.when(pl.col("attack_type") != NOVEL).then(_of_likeness()))
    score *= pl.when("by_scanners").then(_ONE_OF_A_CROWD).otherwise(1)
    # Mild bursts that come back hour after hour are a busy program's.
    is_bursty = pl.col("attack_type").is_in(["flood", UNIDENTIFIED])
    routine = pl.when(is_bursty).then((pl.col("n_hours") / 2).clip(1) ** -0.25).otherwise(1)
    as_habit = pl.min_horizontal(score, _HABIT_BASE + _HABIT_SHARE * score)
    return (
        pl.when(is_alarming).then((1 + score) / 2).when("is_habit").then(as_habit).otherwise(score * routine)
    )


def _of_likeness() -> pl.Expr:
    """Many rows make sure what each one only favours, but no number of doubtful rows does."""
    sureness = ((pl.col("strength") + pl.col("peak_strength")) / 2).clip(0, 1 - 1e-6)
    odds = sureness / (1 - sureness)
    odds = pl.max_horizontal(odds, odds ** (pl.col("n").log10() - 1).clip(1))
    weight = pl.col("n") + pl.col("sent") / 1e7 * (pl.col("attack_type") == "upload")
    shape = pl.when(pl.col("attack_type") == UNIDENTIFIED).then(_SHAPELESS).otherwise(1)
    return odds / (1 + odds) * shape * (1 - 0.5 / weight**0.25)


def _of_novelty() -> pl.Expr:
    """Different odd deeds add up, and repeats hardly do. What goes on all day is a change here."""
    evidence = pl.col("n_deeds").clip(1) + (pl.col("n") / pl.col("n_occasions")).log10()
    own = 1 - (1 - _ECHO) * pl.col("echo_share")
    return pl.col("oddness") * (1 - 0.25 / evidence) * pl.col("n_occasions") ** -0.1 * own
