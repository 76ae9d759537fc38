"""What is true of each incident's rows, and from that its type, score and priority."""

import polars as pl

from tocsin.core.incident import ACT, NOVEL, REVIEW, UNIDENTIFIED
from tocsin.kinds.connections.content import content_facts
from tocsin.kinds.connections.encoding import BACK_END_PORTS, FAILED, IS_ANSWERED, Outcome, Protocol
from tocsin.kinds.connections.evidence import incident_score, is_rather_novel, weigh_rows
from tocsin.kinds.connections.habits import find_habitual

_n, _ports, _targets = pl.col("n"), pl.col("n_services"), pl.col("n_targets")
_per_channel = _n / pl.col("n_channels")
_failed_share = pl.col("n_failed") / _n
_seconds = pl.col("seconds")

# A member's vote for a rehearsed type counts only where the rows, taken together, have that type's shape.
_SHAPES = {
    "port_scan": (_ports >= 5) & (_per_channel < 20),
    "sweep": (_targets >= 10) & (_per_channel < 20),
    "worm": _targets >= 10,
    "flood": (pl.col("peak_rows") >= 20) & (_n >= pl.when("is_tcp").then(100).otherwise(30)),
    "password_guessing": (_n >= 8)
    & (_per_channel >= 3)
    & (pl.col("n_logins") >= _n / 2)
    & (pl.col("sent") + pl.col("received") < 100_000 * _n),
    "beacon": (_per_channel >= 8) & (_seconds >= 120) & (pl.col("gap") >= 1).fill_null(False),
    "upload": (pl.col("sent") >= 1e6) & (pl.col("sent") > 2 * pl.col("received")),
}

# Evidence that would be alarming on any network. Regular calls and uploads never are: software does both.
_mostly_failed = (_failed_share >= 0.5) | ~pl.col("has_outcomes")
_ALARMING = (
    ((pl.col("most_services") >= 100) & _mostly_failed)
    | ((pl.col("most_neighbours") >= 100) & _mostly_failed)
    | ((_targets >= 500) & (_failed_share >= 0.8))
    | ((pl.col("peak_rows") >= 1000) & (pl.col("n_fruitless") >= _n / 2))
    | ((pl.col("peak_rows") >= 6000) & (pl.col("peak_rows") >= 300 * pl.col("n_sources")))
    | ((_targets >= 100) & pl.col("spreads"))
    | ((pl.col("n_failed_logins") >= 50) & (pl.col("n_failed_logins") >= _seconds / 20))
    | (
        (pl.col("n_guesses") >= 200)
        & (pl.col("n_guesses") >= _seconds / 20)
        & (_n >= 20 * _targets)
        & pl.col("is_alike")
    )
)


def gather_facts(rows: pl.DataFrame, has_bytes: bool, habits: pl.DataFrame) -> pl.DataFrame:
    """A row for each incident, highest score first. `rows` comes from `group_rows`."""
    rows = rows.with_columns(FAILED, gap=pl.col("time").diff().over("incident", "source", "service") / 1e6)
    own = rows.filter(~pl.col("is_answer"))
    is_login = pl.col("is_login") & ~pl.col("failed")
    received = pl.col("received").filter(is_login)
    facts = own.group_by("incident").agg(
        pl.first("position"),
        pl.col("in_crowd").all(),
        pl.sum("sent", "received"),
        pl.col("spreads").any(),
        *content_facts(),
        n=pl.len(),
        n_failed=pl.sum("failed"),
        n_fruitless=(pl.col("failed") | ((pl.col("sent") + pl.col("received") == 0) & has_bytes)).sum(),
        n_refused=(pl.col("outcome") == Outcome.REFUSED.value).sum(),
        n_answered=IS_ANSWERED.sum(),
        n_logins=is_login.sum(),
        n_guesses=(is_login & ~(pl.col("source_inside") & pl.col("port").is_in(BACK_END_PORTS))).sum(),
        is_alike=received.quantile(0.9) <= 3 * received.quantile(0.1),
        is_tcp=(pl.col("protocol") == Protocol.TCP.value).mean() > 0.5,
        has_outcomes=pl.max("outcome") > 0,
        n_sources=pl.n_unique("source"),
        n_targets=pl.n_unique("target"),
        n_services=pl.n_unique("service"),
        seconds=(pl.last("time") - pl.first("time")) / 1e6,
        gap=pl.median("gap"),
    )
    minute = (pl.col("time") - pl.col("time").first().over("incident")) // 60_000_000
    channels = own.unique(["incident", "source", "target", "service"])
    for extra in (
        rows.group_by("incident").agg(start=pl.first("ts"), end=pl.last("ts"), records=pl.len()),
        channels.group_by("incident").len("n_channels"),
        weigh_rows(own),
        _most(own.with_columns(minute=minute), ["minute"], "peak_rows"),
        _most(channels.unique(["incident", "target", "service"]), ["target"], "most_services"),
        _most(channels.unique(["incident", "target"]), ["target_net"], "most_neighbours"),
    ):
        facts = facts.join(extra, on="incident")
    facts = facts.join(_types(own, facts), on="incident", how="left").with_columns(
        pl.col("attack_type").fill_null(UNIDENTIFIED),
        pl.col("confidence").fill_null(0),
        is_habit=pl.col("incident").is_in(find_habitual(own, habits).implode()),
    )
    facts = facts.with_columns(
        attack_type=pl.when(is_rather_novel()).then(pl.lit(NOVEL)).otherwise("attack_type"),
        confidence=pl.when(is_rather_novel()).then("oddness").otherwise("confidence"),
    )
    is_alarming = _ALARMING.fill_null(False) & (pl.col("strength") > 0.5)
    return facts.with_columns(
        shape=_shape(),
        score=incident_score(is_alarming).round(6),
        priority=pl.when(is_alarming).then(pl.lit(ACT)).otherwise(pl.lit(REVIEW)),
    ).sort("score", "position", descending=[True, False])


def _most(rows: pl.DataFrame, key: list[str], name: str) -> pl.DataFrame:
    return rows.group_by("incident", *key).len(name).group_by("incident").agg(pl.max(name))


def _types(rows: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    voted = pl.col("attack_type")
    fits = pl.coalesce(*(pl.when(voted == name).then(shape) for name, shape in _SHAPES.items()), True)
    # One host's part in a worm is a sweep: only the spread tells the two apart.
    is_sweep = pl.col("type").is_in(["sweep", "worm"])
    as_seen = pl.when(is_sweep & pl.col("spreads")).then(pl.lit("worm")).when(is_sweep).then(pl.lit("sweep"))
    return (
        rows.filter("flagged", pl.col("confidence") > 0)
        .with_columns(pl.col("spreads").any().over("incident"))
        .group_by("incident", attack_type=as_seen.otherwise("type"))
        .agg(votes=pl.col("confidence").cast(pl.Float64).sum(), n_votes=pl.len())
        .with_columns(confidence=pl.col("votes") / pl.sum("n_votes").over("incident"))
        .join(facts, on="incident")
        .filter(fits)
        .sort("confidence", "attack_type")
        .group_by("incident")
        .agg(pl.last("attack_type", "confidence"))
    )


def _shape() -> pl.Expr:
    """The rehearsed type whose words suit the rows, also where their type is from labels, or none."""
    named = pl.when(pl.col("attack_type").is_in(list(_SHAPES))).then("attack_type")
    plain = ("port_scan", "sweep", "flood")
    return pl.coalesce(named, *(pl.when(_SHAPES[name]).then(pl.lit(name)) for name in plain))
