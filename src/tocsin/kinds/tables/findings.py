"""Each flagged row of a table as an incident, with the value that drove its score."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tocsin.core.incident import REVIEW, Findings, Incident
from tocsin.core.protocols import Features

PREFIX = "value:"  # keeps a table's own columns apart from the pipeline's


def find_rows(
    scored: pl.LazyFrame,
    names: Sequence[str],
    shares: Mapping[str, Mapping[str, float]],
    norms: Features | None,
) -> Findings:
    texts = (pl.when(pl.col("driver") == names.index(name)).then(PREFIX + name) for name in shares)
    rows = (
        scored.filter("flagged")
        .select(
            "position",
            "row",
            "confidence",
            "driver",
            "driver_value",
            pl.col("score").cast(pl.Float64).round(6),
            id=pl.format("{}-{}", "file", "row"),
            file="path",
            attack_type="type",
            start="ts",
            end="ts",
            priority=pl.lit(REVIEW),  # nothing is known of what would be alarming in any table
            text=pl.coalesce(*texts, pl.lit(None, pl.String)),
        )
        .sort("score", "position", descending=[True, False])
        .with_row_index("candidate")
        .collect()
    )
    ranges = (np.full((2, len(names)), np.nan) if norms is None else norms).T.tolist()

    def reason(row: Mapping[str, Any]) -> str:
        name, value, (low, high) = names[row["driver"]], row["driver_value"], ranges[row["driver"]]
        if value != value:
            return f"has no {name}"
        if name in shares:
            share = shares[name].get(row["text"], 0)
            usual = f"as {share:.1%} of normal rows do" if share >= 0.001 else "as normal rows hardly ever do"
            return f"has {name} {row['text']}, {usual}"
        if value > high or value < low:
            return f"has {name} {value:,.7g}; normal rows rarely have " + (
                f"more than {high:,.7g}" if value > high else f"less than {low:,.7g}"
            )
        return f"has {name} {value:,.7g}, which is not rare alone but counts most among its values"

    def describe(candidates: Sequence[int]) -> list[Incident]:
        told = ("id", "start", "end", "score", "priority", "attack_type", "file", "row")
        return [
            Incident(
                **{name: row[name] for name in told},
                confidence=round(row["confidence"], 3),
                records=1,
                reasons=[reason(row)],
            )
            for row in rows[list(candidates)].iter_rows(named=True)
        ]

    candidates = rows.select("candidate", "id", "score", "priority", "attack_type", "start", "end")
    return Findings(candidates, rows.select("position", "candidate"), describe)
