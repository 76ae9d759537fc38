"""The open sessions of a capture."""

from collections import OrderedDict

from tocsin.core.schema import CLEAR_TEXT_PORTS
from tocsin.readers.capture.sessions.counts import Counts
from tocsin.readers.capture.sessions.ftp import Ftp
from tocsin.readers.capture.sessions.rlogin import Rlogin
from tocsin.readers.capture.sessions.stream import Conversation
from tocsin.readers.capture.sessions.telnet import Telnet

_PROTOCOLS: dict[int, type[Ftp | Telnet | Rlogin]] = dict(
    zip(CLEAR_TEXT_PORTS, (Ftp, Telnet, Rlogin), strict=True)
)
PORTS = tuple(_PROTOCOLS)

MAX_READING = 5_000  # past it, the idlest session is parked: it keeps its counts and loses its place
MAX_PARKED = 250_000  # past it, the idlest is forgotten


class Sessions:
    def __init__(self) -> None:
        self._reading: OrderedDict[int, Conversation] = OrderedDict()
        self._parked: OrderedDict[int, tuple[int, ...]] = OrderedDict()

    def feed(self, connection: int, port: int, from_src: bool, seq: int, payload: bytes) -> None:
        """Take the next TCP segment. `port` is the server's, and `seq` numbers the payload's first byte."""
        if connection not in self._reading:
            if len(self._reading) >= MAX_READING:
                self._park_idlest()
            counts = Counts(*self._parked.pop(connection, ()))
            self._reading[connection] = Conversation(_PROTOCOLS[port](counts))
        self._reading.move_to_end(connection)
        self._reading[connection].feed(bool(from_src), int(seq), payload)

    def close(self, connection: int) -> tuple[int, ...] | None:
        """The values of `schema.SESSION_COUNTS`, or None for a connection that was never fed."""
        if connection in self._reading:
            return self._reading.pop(connection).close()
        return self._parked.pop(connection, None)

    def _park_idlest(self) -> None:
        connection, conversation = self._reading.popitem(last=False)
        self._parked[connection] = conversation.close()
        if len(self._parked) > MAX_PARKED:
            self._parked.popitem(last=False)
