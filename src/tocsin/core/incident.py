"""Incidents, and the scored rows that they are made from."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import polars as pl

from tocsin.core.words import listed

ACT, REVIEW = "act", "review"
UNIDENTIFIED = "unidentified"

# What the pipeline adds to a kind's rows. The last four are null where `flagged` is false.
SCORED = pl.Schema(
    {
        "position": pl.Int64(),  # in time order
        "score": pl.Float32(),
        "flagged": pl.Boolean(),  # scored highly enough to start or join an incident
        "type": pl.String(),
        "confidence": pl.Float32(),
        "driver": pl.UInt16(),  # the feature that raised the score most
        "driver_value": pl.Float32(),
    }
)


@dataclass(frozen=True)
class Incident:
    id: str
    start: datetime
    end: datetime
    score: float
    priority: str
    status: str
    attack_type: str
    confidence: float
    sources: list[str]  # the busiest first, capped
    n_sources: int
    targets: list[str]
    n_targets: int
    services: list[str]
    n_services: int
    records: int
    reasons: list[str]

    @property
    def who(self) -> str:
        """The sources, in a few words."""
        return listed(self.sources[:1], self.n_sources)

    @property
    def headline(self) -> str:
        return f"{self.start:%Y-%m-%d %H:%M} {self.priority} {self.attack_type}: {self.who} {self.reasons[0]}"

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with times in ISO 8601."""
        times = {name: getattr(self, name).strftime("%Y-%m-%dT%H:%M:%S.%fZ") for name in ("start", "end")}
        return asdict(self) | times


@dataclass(frozen=True)
class Findings:
    """Every candidate incident, before the budget is applied."""

    # `candidate` (from 0, highest score first), `score`, `priority`, `attack_type`, `start`, `end`
    candidates: pl.DataFrame
    rows: pl.DataFrame  # `position`, `candidate`
    describe: Callable[[Sequence[int]], list[Incident]]
    background: Sequence[str] = ()  # lines for what is too common to list
