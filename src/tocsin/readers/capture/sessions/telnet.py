"""Telnet (RFC 854): text with commands between."""

import re

from tocsin.readers.capture.sessions.counts import Counts
from tocsin.readers.capture.sessions.lines import ERASE_CHARACTER, ERASE_LINE, INTERRUPT
from tocsin.readers.capture.sessions.terminal import Terminal

_IAC, _SB, _SE = 255, 250, 240
_NEGOTIATIONS = range(251, 255)  # WILL, WON'T, DO and DON'T, each followed by an option
_AS_TEXT = {_IAC: b"\xff", 247: ERASE_CHARACTER, 248: ERASE_LINE, 244: INTERRUPT}
_MAX_SUBNEGOTIATION = 256
_ENCRYPTION_STARTS = (b"\x26\x03", b"\x2e\x01")  # ENCRYPT START (RFC 2946), START_TLS FOLLOWS
_USER_VARIABLE = re.compile(rb"(?s)\x27.*?\x00USER\x01([^\x00-\x03]*)")  # NEW-ENVIRON (RFC 1572)


class Decoder:
    """Takes the commands out of one direction. A command may be split between segments."""

    def __init__(self) -> None:
        self._command: int | None = None  # the byte before, if it needs another
        self._subnegotiation: bytearray | None = None

    def decode(self, data: bytes) -> tuple[bytes, list[bytes]]:
        """The text, and the subnegotiations that ended. It stops where encryption starts."""
        text, ended, at = bytearray(), [], 0
        while at < len(data):
            if self._command is None:
                if (stop := data.find(_IAC, at)) < 0:
                    stop = len(data)
                else:
                    self._command = _IAC
                if self._subnegotiation is None:
                    text += data[at:stop]
                else:
                    self._subnegotiation += data[at:stop][: _MAX_SUBNEGOTIATION - len(self._subnegotiation)]
                at = stop + 1
                continue
            before, byte, self._command = self._command, data[at], None
            at += 1
            if before != _IAC:
                continue
            if byte in _NEGOTIATIONS:
                self._command = byte
            elif byte == _SB:
                self._subnegotiation = bytearray()
            elif self._subnegotiation is None:
                text += _AS_TEXT.get(byte, b"")
            elif byte == _SE:
                ended.append(bytes(self._subnegotiation))
                self._subnegotiation = None
                if ended[-1].startswith(_ENCRYPTION_STARTS):
                    break
        return bytes(text), ended


class Telnet:
    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.is_encrypted = False
        self._decoders = [Decoder(), Decoder()]
        self._terminal = Terminal(counts)

    def hear(self, from_src: bool, data: bytes) -> None:
        text, subnegotiations = self._decoders[from_src].decode(data)
        for subnegotiation in subnegotiations:
            self.is_encrypted |= subnegotiation.startswith(_ENCRYPTION_STARTS)
            if from_src and (user := _USER_VARIABLE.match(subnegotiation)):
                self.counts.note_user(user[1])
        (self._terminal.type if from_src else self._terminal.show)(text)

    def miss(self, from_src: bool) -> None:
        self._decoders[from_src] = Decoder()
        self._terminal.miss(from_src)

    def end(self) -> None:
        self._terminal.end()
