"""What a pattern is, and how it is written and read aloud."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tocsin.core.errors import TocsinError

# A link between steps is one of these, or the k of "before ... within k".
UNTIL = -1
NEXT = 1
AND = 0  # while a pattern grows: the new event joins a step

MAX_EVENTS = 16
MAX_WITHIN = 64
_LINKS = frozenset({UNTIL, *range(NEXT, MAX_WITHIN + 1)})
DEFAULT_FIELD = "event"
KEYWORDS = frozenset({"and", "next", "before", "within", "until"})
BARE_WORD = re.compile(r"[\w.:/+@%-]+")

# Names for fields and phrases for events: {"dst_port": "the port", ("state", "S0"): "no answer"}.
Words = Mapping[str, str] | Mapping[str | tuple[str, str], str]


def quoted(text: str) -> str:
    if BARE_WORD.fullmatch(text) and text.lower() not in KEYWORDS:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


class Event(NamedTuple):
    field: str
    value: str

    def __str__(self) -> str:
        value = quoted(self.value)
        return value if self.field == DEFAULT_FIELD else f"{quoted(self.field)}={value}"

    def english(self, words: Words) -> str:
        phrases: dict[object, str] = dict(words.items())
        if self in phrases:
            return phrases[self]
        if self.field == DEFAULT_FIELD and self.field not in phrases:
            return quoted(self.value)
        return f"{phrases.get(self.field, quoted(self.field))} is {quoted(self.value)}"


@dataclass(frozen=True, slots=True)
class Pattern:
    """Steps on successive records. A step's events share one record; `links[i]` leads to step i + 1."""

    steps: tuple[tuple[Event, ...], ...]
    links: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if len(self.links) != len(self.steps) - 1 or not all(self.steps):
            raise TocsinError("a pattern needs an event in each step, and a link between steps")
        n_events = len(self)
        if n_events > MAX_EVENTS:
            raise TocsinError(f"a pattern may have at most {MAX_EVENTS} events")
        if not _LINKS.issuperset(self.links):
            raise TocsinError(f"'within' must be from 1 to {MAX_WITHIN}")
        if n_events > len(self.steps):
            if any(len(dict(step)) < len(step) for step in self.steps):
                raise TocsinError("a field has one value in a record, so a step cannot name it twice")
            object.__setattr__(self, "steps", tuple(tuple(sorted(step)) for step in self.steps))

    def __len__(self) -> int:
        return sum(map(len, self.steps))

    @property
    def events(self) -> list[Event]:
        return [event for step in self.steps for event in step]

    def __str__(self) -> str:
        first, *others = (" and ".join(map(str, step)) for step in self.steps)
        forms = {NEXT: " next {0}", UNTIL: " until {0}"}
        return first + "".join(
            forms.get(link, " before {0} within {1}").format(step, link)
            for link, step in zip(self.links, others, strict=True)
        )

    def __repr__(self) -> str:
        return f"parse({str(self)!r})"

    def english(self, words: Words | None = None) -> str:
        """Say the pattern. `words` maps a field to its name, or a (field, value) pair to a whole phrase."""
        first, *others = (" and ".join(event.english(words or {}) for event in step) for step in self.steps)
        forms = {NEXT: ", then at once {0}", UNTIL: ", repeated until {0}"}
        return first + "".join(
            forms.get(link, ", then within {1} records {0}").format(step, link)
            for link, step in zip(self.links, others, strict=True)
        )
