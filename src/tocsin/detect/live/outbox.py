"""Incidents on their way to a webhook. They stay here, and in the state, until it has taken them."""

import http.client
import json
import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from tocsin.core.errors import TocsinError

log = logging.getLogger("tocsin")

TIMEOUT, FIRST_PAUSE, LONGEST_PAUSE = 10, 0.5, 60  # seconds


class Outbox:
    """Without a URL it only keeps what an earlier run could not deliver."""

    def __init__(self, url: str | None, pending: Iterable[dict[str, Any]] = ()) -> None:
        self.pending = deque(pending)
        self._url = None if url is None else urlsplit(url)
        self._wake, self._stop = threading.Event(), threading.Event()
        if self._url is not None:
            try:
                if (
                    self._url.scheme not in ("http", "https")
                    or not self._url.hostname
                    or self._url.port == 0
                    or self._url.username
                ):
                    raise ValueError(url)
            except ValueError:
                raise TocsinError(
                    "--webhook takes an http:// or https:// address, without a user name"
                ) from None
            threading.Thread(target=self._deliver, daemon=True).start()

    def put(self, incident: dict[str, Any]) -> None:
        if self._url is not None:
            self.pending.append(incident)
            self._wake.set()

    def close(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        while self._url and self.pending and time.monotonic() < deadline:
            time.sleep(0.02)
        self._stop.set()
        self._wake.set()

    def _deliver(self) -> None:
        pause = FIRST_PAUSE
        while not self._stop.is_set():
            if not self.pending:
                self._wake.wait()
                self._wake.clear()
            elif (problem := self._post(self.pending[0])) is None:
                self.pending.popleft()
                pause = FIRST_PAUSE
            else:
                if pause == FIRST_PAUSE:  # the address may hold a secret, so it is not quoted
                    log.warning(f"The webhook failed ({problem}). Incidents wait, and are sent again.")
                self._stop.wait(pause)
                pause = min(2 * pause, LONGEST_PAUSE)

    def _post(self, incident: dict[str, Any]) -> str | None:
        """It follows no redirection, and so contacts no other address."""
        assert self._url is not None
        connect = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        target = self._url._replace(scheme="", netloc="", fragment="").geturl() or "/"
        try:
            with closing(connect(self._url.netloc, timeout=TIMEOUT)) as connection:
                connection.request("POST", target, json.dumps(incident), {"Content-Type": "application/json"})
                status = connection.getresponse().status
        except (OSError, ValueError, http.client.HTTPException) as error:
            return type(error).__name__
        return None if status // 100 == 2 else f"status {status}"
