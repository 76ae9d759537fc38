"""Raw tables to routing updates."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from tocsin.core.schema import ORIGIN, UPDATES
from tocsin.core.strings import as_strings
from tocsin.readers.cleaning import count_rows, drop_faulty, drop_unusable, once_dates_are_settled
from tocsin.readers.context import FAULT, FileContext
from tocsin.readers.values.hosts import parse_hosts
from tocsin.readers.values.quantities import parse_counts
from tocsin.readers.values.routes import parse_paths, parse_prefixes
from tocsin.readers.values.text import is_set, map_distinct
from tocsin.readers.values.times import TimeParser


def clean_updates(tables: Iterable[pl.DataFrame], context: FileContext, file: int) -> Iterator[pl.DataFrame]:
    times = TimeParser(context.options)
    n_rows = 0
    for raw in tables if context.has_clean_values else once_dates_are_settled(tables, times):
        records = raw.with_columns(
            pl.Series("file", np.full(len(raw), file, np.uint32)),
            pl.Series("row", np.arange(n_rows, n_rows + len(raw))),
        )
        n_rows += len(raw)
        if not context.has_clean_values:
            records = _parsed(drop_faulty(records, context).drop(FAULT, strict=False), times, context)
        context.report.n_read += len(records)
        if len(records):
            yield records


def _parsed(raw: pl.DataFrame, times: TimeParser, context: FileContext) -> pl.DataFrame:
    raw = raw.with_columns(pl.lit(None, pl.String).alias(role) for role in UPDATES if role not in raw)
    kinds = map_distinct(as_strings(raw["kind"]), lambda kind: kind.strip().lower())
    paths, origins = parse_paths(raw["as_path"])
    records = raw.with_columns(
        ts=times.parse(raw["ts"], could_be_days=False),
        peer=parse_hosts(raw["peer"]),
        peer_as=parse_counts(raw["peer_as"]).cast(pl.UInt32, strict=False),
        kind=kinds.cast(UPDATES["kind"], strict=False),
        prefix=parse_prefixes(raw["prefix"]),
        as_path=paths,
        origin_as=origins,
    )
    is_lost = records["peer_as"].is_null() & is_set(raw["peer_as"])
    count_rows(context.report.unreadable, "peer_as", raw.filter(is_lost), example="peer_as")
    has_prefix, has_path = pl.col("kind") != "state", pl.col("kind").is_in(["announce", "table"])
    # A field that a row's kind lacks is not missing from it.
    records = records.with_columns(
        pl.when(has_prefix).then("prefix").otherwise(pl.lit("")),
        pl.when(has_path).then("as_path").otherwise(pl.lit("")),
    )
    records = drop_unusable(records, raw, context, ("ts", "peer", "kind", "prefix", "as_path"))
    return records.with_columns(
        pl.when(has_prefix).then("prefix"), pl.when(has_path).then(pl.col("as_path", "origin_as"))
    ).select(*UPDATES, *ORIGIN)
