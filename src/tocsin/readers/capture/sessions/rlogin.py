"""rlogin (RFC 1282): four strings from the client, then a terminal."""

import re

from tocsin.readers.capture.sessions.counts import Counts
from tocsin.readers.capture.sessions.lines import MAX_LINE
from tocsin.readers.capture.sessions.terminal import Terminal

_N_STRINGS = 4  # an empty one, the user at the client, the user at the server, the terminal's type
_WINDOW_SIZE = re.compile(rb"(?s)\xff\xffss.{8}")
_REFUSED = b"\x01"  # in place of the server's first byte, zero


class Rlogin:
    is_encrypted = False

    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self._opening: bytes | None = b""  # None once it is over
        self._awaits_server = False
        self._terminal = Terminal(counts)

    def hear(self, from_src: bool, data: bytes) -> None:
        if from_src:
            self._terminal.type(_WINDOW_SIZE.sub(b"", self._after_opening(data)))
        else:
            if self._awaits_server and data.startswith(_REFUSED):
                self.counts.note_refusal()
            self._awaits_server = False
            self._terminal.show(data)

    def miss(self, from_src: bool) -> None:
        self._opening = None
        self._terminal.miss(from_src)

    def end(self) -> None:
        self._terminal.end()

    def _after_opening(self, data: bytes) -> bytes:
        if self._opening is None:
            return data
        data, self._opening = self._opening + data, None
        if not data.startswith(b"\0"):  # the capture began later
            return data
        *strings, rest = data.split(b"\0", _N_STRINGS)
        if len(strings) == _N_STRINGS:
            self.counts.note_user(strings[2])
            self._awaits_server = True
            return rest
        if len(data) > MAX_LINE:
            return data
        self._opening = data
        return b""
