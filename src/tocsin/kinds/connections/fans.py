"""Which rows are one behaviour: a channel (source, target, service), or a fan of channels with one part varying."""

import polars as pl

from tocsin.kinds.connections.encoding import Outcome

CHANNEL = ["source", "target", "service"]

_HEAVY = 10  # a channel with so many times its siblings' rows is a behaviour of its own
_LEAST_CROWD = 50


def with_behaviour(rows: pl.DataFrame, least_fan: int, apart: pl.Expr) -> pl.DataFrame:
    """Add `fan`, the part that varies or null, and `behaviour`, a number in order of appearance.

    `apart` is an aggregate that marks the channels which fan out over services only.
    """
    channels = rows.group_by(CHANNEL, maintain_order=True).agg(n=pl.len(), apart=apart)
    widths = {}
    for part in CHANNEL:
        fixed = [other for other in CHANNEL if other != part]
        may_join = pl.lit(True) if part == "service" else ~pl.col("apart")
        is_heavy = pl.col("n") > _HEAVY * (pl.col("n").median().over(fixed) + 1)
        widths[part] = (may_join & pl.col("n").is_not_null()).sum().over(fixed) * (may_join & ~is_heavy)
    channels = channels.with_columns(**{f"over_{part}": width for part, width in widths.items()})
    widest = pl.max_horizontal(f"over_{part}" for part in CHANNEL)
    fan = pl.coalesce(
        pl.when((widest >= least_fan) & (pl.col(f"over_{part}") == widest)).then(pl.lit(part))
        for part in reversed(CHANNEL)
    )
    pattern = [pl.when(pl.col("fan").ne_missing(part)).then(part).alias(f"fixed_{part}") for part in CHANNEL]
    channels = (
        channels.with_row_index()
        .with_columns(fan=fan)
        .with_columns(pattern)
        .select(*CHANNEL, "fan", behaviour=pl.min("index").over(pl.col("^fixed_.*$")).rank("dense") - 1)
    )
    return rows.join(channels, on=CHANNEL, how="left", maintain_order="left")


def crowd(rows: pl.LazyFrame) -> pl.DataFrame:
    """The outside sources that call in and are turned away: `source`, `n` rows, `n_tried`, `n_answered`.

    Any network open to the Internet has them by the hundred. Where there are few, there is no crowd.
    """
    is_answered = pl.col("outcome") == Outcome.ANSWERED.value
    is_failed = pl.col("outcome") >= Outcome.REFUSED.value
    callers = (
        rows.filter(~pl.col("source_inside") & pl.col("target_inside") & (pl.col("outcome") > 0))
        .group_by("source", "target", "service", maintain_order=True)
        .agg(n=pl.len(), answered=is_answered.any(), failed=is_failed.any())
        .group_by("source", maintain_order=True)
        .agg(pl.sum("n"), n_tried=pl.len(), n_answered=pl.sum("answered"), failed=pl.col("failed").any())
        .filter("failed")
        .collect()
    )
    return callers if (callers["n_answered"] == 0).sum() >= _LEAST_CROWD else callers.clear()
