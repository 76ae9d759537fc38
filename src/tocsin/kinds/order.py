"""The order of events, where times are optional."""

import polars as pl


def in_time_order(records: pl.DataFrame) -> pl.DataFrame:
    """By time if every row has one, and otherwise as they came."""
    has_times = "ts" in records and not records["ts"].has_nulls()
    return records.sort("ts", maintain_order=True) if has_times else records
