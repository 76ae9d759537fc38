"""Reading a pattern's text."""

import json
import re
from typing import NoReturn

from tocsin.core.errors import TocsinError
from tocsin.core.words import printable
from tocsin.patterns.language import (
    BARE_WORD,
    DEFAULT_FIELD,
    KEYWORDS,
    MAX_EVENTS,
    MAX_WITHIN,
    NEXT,
    UNTIL,
    Event,
    Pattern,
)

_TOKEN = re.compile(rf'\s*({BARE_WORD.pattern}|"(?:[^"\\]|\\.)*"|\S|$)')
_SHOWN = 40  # characters on each side of an error


class PatternSyntaxError(TocsinError):
    """A pattern's text is wrong at the character `position`, counted from 0."""

    position = 0


def parse(text: str) -> Pattern:
    """Read a pattern such as `service=ftp and state=REJ next service=ssh before state=SF within 4`."""
    reader = _Reader(text)
    steps, links = [reader.step()], []
    while reader.token:
        if reader.accept("before"):
            steps.append(reader.step())
            links.append(reader.within())
            continue
        if reader.accept("next"):
            links.append(NEXT)
        elif reader.accept("until"):
            links.append(UNTIL)
        else:
            reader.fail("expected 'and', 'next', 'before' or 'until'")
        steps.append(reader.step())
    return Pattern(tuple(steps), tuple(links))


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.n_events = 0
        self.tokens = _TOKEN.finditer(text)
        self.advance()

    def advance(self) -> None:
        found = next(self.tokens)
        self.token, self.position = found[1], found.start(1)

    def accept(self, keyword: str) -> bool:
        is_there = self.token.lower() == keyword
        if is_there:
            self.advance()
        return is_there

    def fail(self, problem: str, position: int | None = None) -> NoReturn:
        position = self.position if position is None else position
        before = printable(self.text[max(position - _SHOWN, 0) : position])
        after = printable(self.text[position : position + _SHOWN])
        error = PatternSyntaxError(
            f"{problem} at character {position + 1} of the pattern\n  {before}{after}\n  {' ' * len(before)}^"
        )
        error.position = position
        raise error

    def word(self, wanted: str) -> str:
        word = self.token
        if word.startswith('"'):
            try:
                word = json.loads(word, strict=False)
                word.encode()  # refuses half of a surrogate pair
            except ValueError:
                self.fail("the quote is not closed" if word == '"' else "bad escape in the quoted text")
        elif not BARE_WORD.fullmatch(word) or word.lower() in KEYWORDS:
            self.fail(f"expected {wanted}" + (" (put keywords and symbols in double quotes)" if word else ""))
        self.advance()
        return word

    def step(self) -> tuple[Event, ...]:
        values: dict[str, str] = {}
        while not values or self.accept("and"):
            start = self.position
            self.n_events += 1
            if self.n_events > MAX_EVENTS:
                self.fail(f"more than {MAX_EVENTS} events")
            word = self.word("an event such as field=value")
            field, value = (word, self.word("a value")) if self.accept("=") else (DEFAULT_FIELD, word)
            if field in values:
                self.fail("a record has one value for each field, but 'and' gives a second", start)
            values[field] = value
        return tuple(Event(*pair) for pair in values.items())

    def within(self) -> int:
        if not self.accept("within"):
            self.fail("expected 'within' and a number of records")
        if not re.fullmatch("[0-9]{1,9}", self.token) or not NEXT <= int(self.token) <= MAX_WITHIN:
            self.fail(f"expected a number from 1 to {MAX_WITHIN}")
        return int(self.word("a number"))
