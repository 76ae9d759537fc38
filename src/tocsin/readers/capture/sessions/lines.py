"""A stream of bytes to lines, as a terminal's line editing leaves them."""

import re
from collections.abc import Iterator

MAX_LINE = 1024  # the rest of a longer line is not read

ERASE_CHARACTER, ERASE_LINE, INTERRUPT = b"\x08", b"\x15", b"\x03"
_DELETE, _ERASE_WORD = b"\x7f", b"\x17"
_PIECE = re.compile(rb"[^\0\r\n\x03\x08\x15\x17\x7f]+|[^\0]")
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*\x07?|[()O]?.)|[^\t -~]")


class Lines:
    """A line ends with CR, LF or both. NUL is padding."""

    def __init__(self) -> None:
        self.unfinished = bytearray()
        self._after_return = False

    def add(self, data: bytes) -> Iterator[bytes]:
        line = self.unfinished
        for match in _PIECE.finditer(data):
            piece = match[0]
            after_return, self._after_return = self._after_return, piece == b"\r"
            if piece == b"\n" and after_return:
                continue
            if piece in (b"\r", b"\n"):
                finished = bytes(line)
                line.clear()
                yield finished
            elif piece in (ERASE_CHARACTER, _DELETE):
                del line[-1:]
            elif piece in (ERASE_LINE, INTERRUPT):
                line.clear()
            elif piece == _ERASE_WORD:
                del line[line.rstrip().rfind(b" ") + 1 :]
            else:
                line += piece[: MAX_LINE - len(line)]


def visible(line: bytes | bytearray) -> bytes:
    """The line in lower case, without colours, window titles and bytes that are not ASCII text."""
    return _ESCAPE.sub(b"", bytes(line)).lower()
