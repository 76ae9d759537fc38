"""What clear-text sessions showed, where records come from a capture. One column holds all twelve counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.schema import SESSION_COUNTS
from tocsin.core.words import counted, listed

CONTENT_FIELD = "session content"
MOST_COUNTED = 3  # each count has two bits
PLACES = {name: 4**index for index, name in enumerate(SESSION_COUNTS)}

# The gravest last. Each completes "connections ...".
DEEDS = {
    "failed_logins": "fail to log in again and again",
    "outbound_commands": "bounce a connection off an FTP server",
    "hot_login": "log in as a superuser",
    "su_attempted": "try to become root",
    "root_shell": "get a root shell",
    "access_files": "change access control files",
    "compromised": "show signs of a break-in",
}
CONTENT_WORDS = {name: f"its session's count of {name.replace('_', ' ')}" for name in SESSION_COUNTS} | {
    "channel_failed_logins": "failed logins between these two hosts in 3 h",
    "deed": "what was done in the session",
}


def packed(records: pl.DataFrame) -> pl.Expr:
    """Null where the records have no counts."""
    counts = [pl.col(name).clip(0, MOST_COUNTED) * place for name, place in PLACES.items() if name in records]
    if not counts:
        return pl.lit(None, pl.UInt32)
    return pl.when(pl.coalesce(counts).is_not_null()).then(pl.sum_horizontal(counts))


def count_of(name: str) -> pl.Expr:
    return pl.col("session").floordiv(PLACES[name]).mod(4)


def content_features(rows: pl.DataFrame) -> dict[str, NDArray[Any]]:
    counts = {name: rows.select(count_of(name)).to_series().to_numpy() for name in SESSION_COUNTS}
    done = [counts[name] >= (MOST_COUNTED if name == "failed_logins" else 1) for name in DEEDS]
    return counts | {"deed": (np.array(done) * np.arange(1, len(DEEDS) + 1)[:, None]).max(axis=0)}


def content_facts() -> list[pl.Expr]:
    """For an incident: how many of its connections show each deed."""
    return [(count_of(name) > 0).sum().alias(f"n_{name}") for name in DEEDS]


def content_reason(facts: Mapping[str, Any]) -> str | None:
    words = DEEDS | {"failed_logins": "fail a login"}
    seen = [
        f"{words[name]} ({counted(n, 'connection')})" for name in reversed(DEEDS) if (n := facts[f"n_{name}"])
    ]
    return f"in clear text it was seen to {listed(seen, len(seen))}" if seen else None
