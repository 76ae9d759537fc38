"""Each kind's records as the events that `tocsin mine` searches."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.core.errors import InputError
from tocsin.core.schema import CONNECTION_KIND, ORIGIN, SEQUENCE_KIND, TABLE_KIND
from tocsin.core.strings import as_strings
from tocsin.core.words import listed
from tocsin.kinds.connections.encoding import encode, service_names
from tocsin.kinds.order import in_time_order
from tocsin.patterns.deviations import Deviations, deviation_words
from tocsin.patterns.language import Pattern

_FEW_VALUES = 12  # a column of numbers with no more is mined as it is
_OUTCOMES = {1: "answered", 2: "partial", 3: "refused", 4: "unanswered"}


@dataclass(frozen=True)
class Events:
    rows: pl.DataFrame
    reference: pl.DataFrame | None
    fields: list[str]
    key: list[str]
    operators: tuple[str, ...]
    words: dict[str | tuple[str, str], str]


def as_events(
    kind: str,
    records: pl.DataFrame,
    reference: pl.DataFrame | None,
    fields: Sequence[str],
    key: Sequence[str] | None,
) -> Events:
    """`fields` and `key` are the user's, or else the kind's own."""
    frames = [in_time_order(frame) for frame in (records, reference) if frame is not None]
    if kind == CONNECTION_KIND:
        frames = [_with_words(frame) for frame in frames]
        usual_fields, usual_key = [name for name in ("port", "outcome") if frames[0][name].count()], ["src"]
        usual_fields = usual_fields or ["dst"]
    elif kind == SEQUENCE_KIND:
        usual_fields, usual_key = ["event"], ["key"]
    else:
        usual_fields, usual_key = records.drop("ts", "label", *ORIGIN, strict=False).columns, []
    key = usual_key if key is None else list(key)
    fields = list(fields) or [name for name in usual_fields if name not in key]
    for frame, source in zip(frames, ("the input", "the --against log"), strict=False):
        if missing := [name for name in (*fields, *key) if name not in frame]:
            names = frame.drop(*ORIGIN).columns
            raise InputError(
                f"{source} has no column {missing[0]!r}. It has {listed(names[:30], len(names))}."
            )
    # Numbers are set against the normal log, where there is one.
    normal = frames[-1]
    numbers = [
        name
        for name in fields
        if not name.endswith("_port")
        and all(frame[name].dtype.is_numeric() for frame in frames)
        and normal[name].n_unique() > _FEW_VALUES
    ]
    deviations = Deviations.fit(
        normal, numbers, "port" if kind == CONNECTION_KIND else None, np.ones(len(normal))
    )
    coded = [deviations.code(frame) for frame in frames]
    words = {pair: phrase for name in numbers for pair, phrase in deviation_words(name, name).items()}
    # A table without times has no order to find. In long runs of like records, `until` never ends.
    operators = (
        ("and",) if kind == TABLE_KIND and "ts" not in records and not key else ("and", "next", "before")
    )
    # Nothing follows on from one file to the next, but for a network's connections.
    return Events(
        coded[0],
        coded[1] if reference is not None else None,
        fields,
        key + ["file"] * (kind != CONNECTION_KIND),
        operators,
        words,
    )


def _with_words(records: pl.DataFrame) -> pl.DataFrame:
    encoded = encode(records, ()).with_columns(service_name=records["service"])
    outcome = pl.col("outcome").replace_strict(_OUTCOMES, default=None, return_dtype=pl.String)
    return records.hstack(encoded.select(outcome, port=service_names()))


def check_patterns(patterns: Sequence[Pattern], events: Events) -> None:
    """Say where a written value cannot be what the user meant."""
    for field, value in dict.fromkeys(event for pattern in patterns for event in pattern.events):
        if (field, "0") in events.words and (field, value) not in events.words:
            raise InputError(f"{field}={value}: {field} is counted in standard deviations, from -3 to 3")
        if field in events.rows and value not in (values := as_strings(events.rows[field]).drop_nulls()):
            counts = values.rename("value").value_counts().sort("count", "value", descending=True)
            commonest = listed(counts["value"].head(4).to_list(), len(counts)) or "all missing"
            logging.getLogger("tocsin").warning(f"No record has {field}={value}. Its values are {commonest}.")
