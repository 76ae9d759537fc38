"""FTP's control connection (RFC 959): each command has one final reply, in order."""

import re

from tocsin.readers.capture.sessions.counts import ACCESS_FILE, FAULT, SYSTEM_PATH, Counts
from tocsin.readers.capture.sessions.lines import Lines
from tocsin.readers.capture.sessions.telnet import Decoder

_MAX_UNANSWERED = 32
_MAX_VERB = 5  # one more than any real one
_REPLY = re.compile(rb"([1-5]\d\d)(-| |$)")
_TLS_HANDSHAKE = b"\x16\x03"

_LOGINS = (b"user", b"pass", b"acct")
_CREATORS = (b"stor", b"stou", b"appe", b"mkd", b"xmkd")
_CHANGERS = (*_CREATORS, b"dele", b"rnfr", b"rnto", b"site")
# The server is told to connect to a port below 1024, and so to speak to another service (RFC 2577).
_BOUNCE = re.compile(rb"port (?:\d{1,3},){4}0{0,2}[0-3],|eprt \|\d\|[^|]*\|(?:\d{1,3}|10[01]\d|102[0-3])\|")
_HOT_SITE_COMMANDS = (b"exec", b"chmod", b"cpfr", b"cpto")
_HIDDEN_NAME = re.compile(rb"(?:^|/)\.(?!\.?(?:/|$))")

_GREETING, _LOGGED_IN, _REFUSED = b"220", (b"230", b"232"), (b"530", b"430")
_SECURED = (b"234", b"334")  # RFC 2228 and 4217


class Ftp:
    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.is_encrypted = False
        self._decoders, self._lines = [Decoder(), Decoder()], [Lines(), Lines()]
        self._unanswered: list[bytes] = []  # verbs
        self._open_reply: bytes | None = None  # the code of a reply of several lines

    def hear(self, from_src: bool, data: bytes) -> None:
        self.is_encrypted |= data.startswith(_TLS_HANDSHAKE)
        text, _ = self._decoders[from_src].decode(data)
        for line in self._lines[from_src].add(text):
            if self.is_encrypted:
                return
            (self._read_command if from_src else self._read_reply)(line.lower())

    def miss(self, from_src: bool) -> None:
        self._decoders[from_src], self._lines[from_src] = Decoder(), Lines()
        self._unanswered.clear()
        self._open_reply = None

    def end(self) -> None:
        self.counts.note_exploit(bytes(self._lines[True].unfinished))

    def _read_command(self, line: bytes) -> None:
        counts = self.counts
        verb, _, argument = line.lstrip().partition(b" ")
        if not verb:
            return
        self._unanswered.append(verb[:_MAX_VERB])
        del self._unanswered[:-_MAX_UNANSWERED]
        counts.note_exploit(line)
        if verb == b"user":
            counts.note_user(argument)
        if verb in _LOGINS:
            return
        counts.outbound_commands += bool(_BOUNCE.match(line))
        counts.access_files += verb in _CHANGERS and bool(ACCESS_FILE.search(argument))
        counts.hot += bool(
            SYSTEM_PATH.search(argument)
            or ACCESS_FILE.search(argument)
            or (verb == b"site" and argument.startswith(_HOT_SITE_COMMANDS))
            or (verb in _CREATORS and _HIDDEN_NAME.search(argument))
        )

    def _read_reply(self, line: bytes) -> None:
        if not (reply := _REPLY.match(line)) or self._open_reply not in (None, reply[1]):
            return
        code = reply[1]
        self._open_reply = code if reply[2] == b"-" else None
        if self._open_reply or code == _GREETING or code.startswith(b"1"):
            return
        verb = self._unanswered.pop(0) if self._unanswered else b""
        self.is_encrypted |= code in _SECURED
        if code in _LOGGED_IN:
            self.counts.note_login()
        elif code in _REFUSED and verb in _LOGINS:
            self.counts.note_refusal()
        self.counts.file_creations += code.startswith(b"2") and verb in _CREATORS
        self.counts.compromised += code == b"550" and bool(FAULT.search(line))
