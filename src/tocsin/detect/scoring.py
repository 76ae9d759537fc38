"""Scoring rows in time order, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.core import progress
from tocsin.core.incident import SCORED
from tocsin.core.protocols import Features, Kind, Member
from tocsin.core.threads import prefetched
from tocsin.detect.spool import Spool
from tocsin.detect.timeline import in_chunks

FLAG_SCORE = 0.4


@dataclass(frozen=True)
class Judge:
    """A fitted member, and the names of the attack types that it knows."""

    member: Member
    types: Sequence[str]
    n_jobs: int | None

    def __call__(self, features: Features) -> pl.DataFrame:
        """The SCORED columns, but for `position`."""
        scores = self.member.score(features, self.n_jobs)
        flagged = np.flatnonzero(scores >= FLAG_SCORE)
        explained = self.member.explain(features[flagged], self.n_jobs)
        details = pl.DataFrame(
            {
                "type": pl.Series(self.types).gather(explained.types - 1),
                "confidence": explained.confidences,
                "driver": explained.drivers,
                "driver_value": features[flagged, explained.drivers],
            }
        )
        places = pl.Series([None], dtype=pl.UInt32).new_from_index(0, len(scores))
        details = details[places.scatter(flagged, np.arange(len(flagged), dtype=np.uint32))]
        columns = details.with_columns(score=pl.Series(scores), flagged=pl.col("driver").is_not_null())
        return columns.select(
            pl.col(name).cast(dtype) for name, dtype in SCORED.items() if name != "position"
        )


def with_features(kind: Kind, pieces: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Features]]:
    """Each chunk with its features. The next chunk's are computed while the caller works on this one."""
    context = kind.context()
    return prefetched(((chunk, context(chunk)) for chunk in in_chunks(pieces)), lambda pair: len(pair[0]))


def score_rows(
    kind: Kind,
    pieces: Iterable[pl.DataFrame],
    n_rows: int,
    judge: Callable[[pl.DataFrame, Features], pl.DataFrame],
) -> Spool:
    scored = Spool()
    with progress.step("Scoring", n_rows) as advance:
        for chunk, features in with_features(kind, pieces):
            scored.append(chunk.hstack(judge(chunk, features)))
            advance(len(chunk))
    return scored
