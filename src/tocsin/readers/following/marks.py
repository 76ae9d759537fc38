"""How far a log has been read, and how to know it again under any name."""

from dataclasses import dataclass
from hashlib import blake2b

HEAD_BYTES = 4096  # after the first record
TAIL_BYTES = 256


def fingerprint(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()


@dataclass
class Mark:
    """Plain values only. Offsets count unpacked bytes."""

    number: int
    path: str
    format: str = ""
    offset: int = 0
    n_lines: int = 0
    n_rows: int = 0
    # Logs share their headers, so a log is known only once it has a record.
    first_bytes: int = 0
    first: str = ""
    head_bytes: int = 0
    head: str = ""
    tail: str = ""  # of the bytes just before `offset`
    primer: str = ""  # lines that let a reader understand any later ones, as Latin-1
    is_closed: bool = False  # nothing more is expected, so nothing is lost if it vanishes
    is_damaged: bool = False
    # Of captures:
    previous: int | None = None  # the part whose open connections this one took over
    ended_at: int = 0  # the latest offset at which no connection was left open
    handed_on_at: int = 0  # the offset at which the next part took them over
    n_given: int = 0  # rows of an ending, or of a file that is read whole, if that was interrupted

    def note_bytes(self, head: bytes, tail: bytes) -> None:
        self.head_bytes = min(self.offset, self.first_bytes + HEAD_BYTES, len(head))
        self.first_bytes = min(self.first_bytes, self.head_bytes)
        self.first, self.head = fingerprint(head[: self.first_bytes]), fingerprint(head[: self.head_bytes])
        self.tail = fingerprint(tail)

    def begins(self, head: bytes) -> bool:
        """Whether a file that starts so may be this log, or a shorter copy of it."""
        if len(head) >= self.head_bytes:
            return fingerprint(head[: self.head_bytes]) == self.head
        return fingerprint(head[: self.first_bytes]) == self.first
