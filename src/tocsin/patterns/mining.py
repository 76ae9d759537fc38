"""Finding unexpected patterns, and counting one that is given."""

import math
from collections.abc import Collection
from typing import Literal

from tocsin.core.defaults import MAX_WORK
from tocsin.core.errors import TocsinError
from tocsin.core.parameters import Names, as_names, check_whole
from tocsin.patterns.findings import Finding, Findings, report
from tocsin.patterns.inputs import Events, Expected, Unit, as_frame, check_choice, model_of
from tocsin.patterns.language import MAX_EVENTS, MAX_WITHIN, NEXT, UNTIL, Pattern
from tocsin.patterns.miners import MINERS, Search
from tocsin.patterns.parsing import parse
from tocsin.patterns.ranking import Rank, Ranking, evidence

OPERATORS = ("and", "next", "before", "until")


def mine(
    events: Events,
    *,
    fields: Names = None,
    key: Names = None,
    against: Events | None = None,
    expected: Expected = None,
    method: Literal["best-first", "exhaustive", "frequent"] = "best-first",
    min_support: int = 5,
    support: Unit = "records",
    top: int | None = 20,
    distinct: bool = True,
    max_length: int = 5,
    within: int = 4,
    operators: Collection[str] = OPERATORS,
    rank: Rank | None = None,
    threshold: float | None = None,
    min_to_expand: float = 0.0,
    max_work: float | None = MAX_WORK,
    max_memory: float | None = 500e6,
) -> Findings:
    """Find the patterns that occur more often than expected, best first.

    `events` is a frame in order, or a sequence of symbols. Patterns are made of the values of `fields`
    (every other column by default) and matched within `key`. Expected counts come from the normal log
    `against`, or from `expected`: "independent" (the default), "markov", probabilities or a `LinkGraph`.
    `docs/patterns.md` describes the other parameters.
    """
    rank = rank or ("count" if method == "frequent" else "evidence")
    check_choice("method", method, MINERS)
    check_choice("rank", rank, ("evidence", "ratio", "count"))
    operators = as_names(operators if isinstance(operators, str) else list(operators))
    for operator in operators:
        check_choice("an operator", operator, OPERATORS)
    check_whole("min_support", min_support, 1)
    check_whole("top", 1 if top is None else top, 1)
    check_whole("max_length", max_length, 1, MAX_EVENTS)
    check_whole("within", within, 1, MAX_WITHIN)
    work, memory = (math.inf if limit is None else limit for limit in (max_work, max_memory))
    if not (work > 0 and memory > 0):
        raise TocsinError("max_work and max_memory must be positive, or None")

    frame, key = as_frame(events), as_names(key)
    fields = [name for name in frame.columns if name not in key] if fields is None else as_names(fields)
    model = model_of(frame, fields, key, against, expected, support)
    named_links = {"next": NEXT, "before": int(within), "until": UNTIL}
    links = sorted({link for name, link in named_links.items() if name in operators})
    joins_fields = "and" in operators and len(fields) > 1
    if threshold is None:
        threshold = 0.0 if rank == "count" else 1.0
    n_events = len(model.log.vocabulary)
    ranking = Ranking(rank, threshold, min_to_expand, n_events, len(links) + joins_fields, model.exposure)
    search = Search(
        model.log, model, ranking, links, joins_fields, int(min_support), max_length, work, memory
    )
    MINERS[method](search)
    return report(search, top, distinct)


def count_pattern(
    pattern: Pattern | str,
    events: Events,
    *,
    fields: Names = None,
    key: Names = None,
    against: Events | None = None,
    expected: Expected = None,
    support: Unit = "records",
) -> Finding:
    """Count one pattern, with the arguments of `mine`. Its score bears no charge for a search."""
    pattern = parse(pattern) if isinstance(pattern, str) else pattern
    used = sorted({event.field for event in pattern.events})
    if fields is not None and (others := set(used) - set(as_names(fields))):
        raise TocsinError(f"the pattern names {min(others)!r}; the fields are {', '.join(as_names(fields))}")
    model = model_of(as_frame(events), used, as_names(key), against, expected, support, pattern.events)
    chain = model.log.vocabulary.chain(pattern)
    located, expected_count = model.log.locate(chain), model.of(chain)
    score = evidence(located.n_occurrences, expected_count, located.support, model.exposure)
    return Finding(pattern, int(located.n_occurrences), expected_count, located.support, float(score))
