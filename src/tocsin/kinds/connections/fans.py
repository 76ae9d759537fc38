"""A behaviour is a channel (source, target, service), or a fan of channels with one part varying."""

import polars as pl

from tocsin.kinds.connections.crowd import in_crowd, scanners

CHANNEL = ["source", "target", "service"]

_HEAVY = 10  # a channel with so many times its siblings' rows is a behaviour of its own


def with_behaviour(rows: pl.DataFrame, least_fan: int, apart: pl.Expr, by_source: bool) -> pl.DataFrame:
    """Add `fan`, the part that varies or null, and `behaviour`, a number in order of appearance.

    `apart` is an aggregate that marks the channels which fan out over services only. With `by_source`, what
    one source does outranks a wider fan of sources: many scanners try port 80, and are no gang for that.
    """
    channels = rows.group_by(CHANNEL, maintain_order=True).agg(n=pl.len(), apart=apart)
    widths = {}
    for part in CHANNEL:
        fixed = [other for other in CHANNEL if other != part]
        may_join = pl.lit(True) if part == "service" else ~pl.col("apart")
        is_heavy = pl.col("n") > _HEAVY * (pl.col("n").median().over(fixed) + 1)
        widths[part] = (may_join & pl.col("n").is_not_null()).sum().over(fixed) * (may_join & ~is_heavy)
    channels = channels.with_columns(**{f"over_{part}": width for part, width in widths.items()})
    widest = pl.max_horizontal("over_service", "over_target")
    fan = pl.coalesce(
        pl.when((widest >= least_fan) & ((widest >= pl.col("over_source")) | by_source)).then(
            pl.when(pl.col("over_service") == widest).then(pl.lit("service")).otherwise(pl.lit("target"))
        ),
        pl.when(pl.col("over_source") >= least_fan).then(pl.lit("source")),
    )
    pattern = [pl.when(pl.col("fan").ne_missing(part)).then(part).alias(f"fixed_{part}") for part in CHANNEL]
    channels = (
        channels.with_row_index()
        .with_columns(fan=fan)
        .with_columns(pattern)
        .select(
            *CHANNEL,
            "fan",
            behaviour=pl.min("index").over([f"fixed_{part}" for part in CHANNEL]).rank("dense") - 1,
        )
    )
    return rows.join(channels, on=CHANNEL, how="left", maintain_order="left")


def behaviours(rows: pl.DataFrame) -> pl.Series:
    """Number the behaviours that training holds out together; -1 for the crowd of outside scanners."""
    is_lasting = (pl.len() >= 8) & (pl.max("ts") - pl.min("ts") > pl.duration(minutes=30))
    numbered = with_behaviour(rows.select(*CHANNEL, "ts"), least_fan=10, apart=is_lasting, by_source=False)
    is_crowd = rows.select(in_crowd(scanners(rows.lazy()))).to_series()
    return numbered.select(
        pl.when(is_crowd).then(-1).otherwise(pl.col("behaviour").cast(pl.Int64))
    ).to_series()
