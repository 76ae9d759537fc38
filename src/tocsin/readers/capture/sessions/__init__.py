"""Counts of what happened in clear-text FTP, telnet and rlogin sessions. Only the counts leave here."""

from tocsin.readers.capture.sessions.table import PORTS, Sessions

__all__ = ["PORTS", "Sessions"]
