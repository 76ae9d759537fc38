"""Checking what `mine` and `count_pattern` are given, and making a log and a model of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from tocsin.core.errors import InputError, TocsinError
from tocsin.patterns.event_log import EventLog
from tocsin.patterns.expectation import Expectation, Independence, Reference
from tocsin.patterns.language import DEFAULT_FIELD, Event
from tocsin.patterns.markov import FittedMarkov, GraphMarkov, LinkGraph
from tocsin.patterns.vocabulary import Vocabulary, events_in

Events = pl.DataFrame | Iterable[Any]
Expected = Literal["independent", "markov"] | Mapping[Any, Any] | LinkGraph | None
Unit = Literal["records", "keys"]


def as_frame(events: Events) -> pl.DataFrame:
    if isinstance(events, pl.DataFrame):
        return events
    if hasattr(events, "columns") or isinstance(events, Mapping):
        return pl.DataFrame(events)
    if isinstance(events, pl.Series | np.ndarray):
        return pl.DataFrame({DEFAULT_FIELD: events})
    texts = [None if symbol is None else str(symbol) for symbol in events]
    return pl.DataFrame({DEFAULT_FIELD: texts}, schema={DEFAULT_FIELD: pl.String})


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in list(choices):
        raise TocsinError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def model_of(
    frame: pl.DataFrame,
    fields: Sequence[str],
    key: Sequence[str],
    against: Events | None,
    expected: Expected,
    support: Unit,
    wanted: Sequence[Event] = (),
) -> Expectation:
    """Give the model, which holds the log. Its vocabulary has the `wanted` events even if the log has not."""
    check_choice("support", support, ("records", "keys"))
    if not fields:
        raise InputError("there are no fields to find patterns in")
    if against is not None and expected is not None:
        raise TocsinError("give a normal log or a model for the expected counts, not both")
    if (expected == "markov" or isinstance(expected, LinkGraph)) and len(fields) > 1:
        raise TocsinError(f"a Markov model needs one field, not {len(fields)}: {', '.join(fields)}")

    events = [*events_in(frame, fields), *wanted]
    if isinstance(expected, LinkGraph):
        events += expected.events(fields[0])
    vocabulary = Vocabulary(events, fields)
    log = EventLog(frame, key, vocabulary, support == "keys")
    if against is not None:
        normal = as_frame(against)
        if normal.is_empty():
            raise InputError("the normal log is empty")
        return Reference(log, EventLog(normal, key, vocabulary, by_keys=False))
    if isinstance(expected, LinkGraph):
        return GraphMarkov(log, expected)
    if isinstance(expected, Mapping):
        return Independence(log, np.array(_given_chances(expected, vocabulary)))
    check_choice("expected", expected or "independent", ("independent", "markov"))
    if expected == "markov":
        return FittedMarkov(log)
    return Independence(log, log.event_counts / max(log.n_rows, 1))


def _given_chances(given: Mapping[Any, Any], vocabulary: Vocabulary) -> list[float]:
    if not all(isinstance(values, Mapping) for values in given.values()):
        if len(vocabulary.fields) > 1:
            raise TocsinError("with several fields, give probabilities as {field: {value: probability}}")
        given = {vocabulary.fields[0]: given}
    chances = {}
    for field, values in given.items():
        if not all(0 <= chance <= 1 for chance in values.values()) or sum(values.values()) > 1.001:
            raise TocsinError(f"the probabilities for {field!r} must not be negative, or add up to over 1")
        for value, chance in values.items():
            chances[Event(field, str(value).lower() if isinstance(value, bool) else str(value))] = float(
                chance
            )
    for event in vocabulary.events:
        if event not in chances:
            raise TocsinError(f"no probability is given for {event}")
    return [chances[event] for event in vocabulary.events]
