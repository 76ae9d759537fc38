"""A person or a program at a remote terminal: prompts, what was typed at them, and the answers."""

import re
from enum import Enum, auto

from tocsin.readers.capture.sessions.counts import FAULT, Counts
from tocsin.readers.capture.sessions.lines import Lines, visible
from tocsin.readers.capture.sessions.shell import note_commands

_MAX_TYPED_AHEAD = 4
_MAX_PROMPT = 200


class Prompt(Enum):
    USER = auto()
    PASSWORD = auto()
    SHELL = auto()
    ROOT_SHELL = auto()


_PROMPTS = {
    Prompt.USER: re.compile(rb"(?<!last )(?:login|login as|user ?name|user) ?:$"),
    Prompt.PASSWORD: re.compile(rb"password(?: for \S{1,64})? ?:$"),
    Prompt.ROOT_SHELL: re.compile(rb"(?<!#)#$"),
    Prompt.SHELL: re.compile(rb"(?:\$|(?<!\d)%|(?<![-=>])>)$"),
}
_REFUSAL = re.compile(
    rb"incorrect|invalid|(?:login|logon|authentication) fail|denied|bad (?:password|secret)|wrong password"
    rb"|^(?:su: )?sorry"
)


class Terminal:
    """A prompt is what the screen's last line holds when typing begins, so echoes and banners are none."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._keys, self._screen = Lines(), Lines()
        self._prompt: Prompt | None = None
        self._prompt_text = b""
        self._is_answered = False  # whether a line was typed since the server last wrote
        self._awaits_verdict = False  # on a password
        self._typed_ahead: list[bytes] = []

    def type(self, data: bytes) -> None:
        if data and not self._keys.unfinished:
            self._read_prompt()
        for line in self._keys.add(data):
            self._counts.note_exploit(line)
            self._answer(self._completed(line))

    def show(self, data: bytes) -> None:
        if not data:
            return
        self._is_answered = False
        for line in self._screen.add(data):
            self._read_output(visible(line))
        if self._typed_ahead and self._shown_prompt():
            self._read_prompt()
            self._answer(self._typed_ahead.pop(0))

    def miss(self, from_src: bool) -> None:
        (self._keys if from_src else self._screen).unfinished.clear()

    def end(self) -> None:
        self._read_prompt()

    def _shown_prompt(self) -> Prompt | None:
        text = b"" if self._is_answered else visible(self._screen.unfinished[-_MAX_PROMPT:]).rstrip()
        return next((prompt for prompt, pattern in _PROMPTS.items() if pattern.search(text)), None)

    def _read_prompt(self) -> None:
        self._prompt, self._prompt_text = self._shown_prompt(), bytes(self._screen.unfinished)
        if self._prompt in (Prompt.SHELL, Prompt.ROOT_SHELL):
            self._counts.root_shell |= self._prompt is Prompt.ROOT_SHELL
            self._accept()
        elif self._prompt and self._awaits_verdict and not self._counts.logged_in:
            self._refuse()  # asked again, without a word

    def _completed(self, line: bytes) -> bytes:
        """After tab completion or an arrow key, only the echo holds the command."""
        shown = self._screen.unfinished
        if (b"\t" in line or b"\x1b" in line) and self._prompt and shown.startswith(self._prompt_text):
            return visible(shown[len(self._prompt_text) :]) or visible(line)
        return visible(line)

    def _answer(self, line: bytes) -> None:
        prompt, self._prompt, self._is_answered = self._prompt, None, True
        if prompt is Prompt.USER:
            self._counts.note_user(line)
        elif prompt is Prompt.PASSWORD:
            self._awaits_verdict = True
        elif self._counts.logged_in:
            self._awaits_verdict = False
            note_commands(line, self._counts)
        elif line and len(self._typed_ahead) < _MAX_TYPED_AHEAD:
            self._typed_ahead.append(line)

    def _read_output(self, line: bytes) -> None:
        if line.startswith(b"last login"):
            self._accept()
        elif self._awaits_verdict and _REFUSAL.search(line):
            self._refuse()
        elif self._counts.logged_in:
            self._counts.compromised += bool(FAULT.search(line))

    def _accept(self) -> None:
        self._counts.note_login()
        self._awaits_verdict = False

    def _refuse(self) -> None:
        self._counts.note_refusal()
        self._awaits_verdict = False
