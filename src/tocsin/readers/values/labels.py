"""Labels: null for unknown, NORMAL, or the attack's type."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

from tocsin.core.schema import NORMAL
from tocsin.core.strings import as_strings
from tocsin.readers.values.text import UNSET, map_distinct

ATTACK = "attack"  # of no stated type

NORMAL_WORDS = {"normal", "benign", "legitimate", "0", "0.0", "false", "f", "no"}
ATTACK_WORDS = {"attack", "malicious", "anomaly", "anomalous", "abnormal", "1", "1.0", "true", "t", "yes"}
UNKNOWN_WORDS = {
    "unknown",
    "background",
    "outlier",
    "unlabeled",
    "unlabelled",
    "?",
    *map(str.casefold, UNSET),
}


def parse_labels(column: pl.Series, details: pl.Series | None, also_normal: Iterable[str]) -> pl.Series:
    """`details` names the type where `column` says only that there was an attack."""
    normal_words = NORMAL_WORDS | set(map(_word, also_normal))

    def meaning(value: str) -> str | None:
        # Labelling tools join the verdict and its detail with a run of spaces.
        verdict, *detail = re.split(r"\s{2,}", value.strip(), maxsplit=1)
        word = _word(verdict)
        if word in normal_words:
            return NORMAL
        if word in ATTACK_WORDS:
            return attack_type(detail[0]) if detail else ATTACK
        return None if word in UNKNOWN_WORDS else value.strip()

    def attack_type(detail: str) -> str:
        return ATTACK if detail.strip() == "-" else meaning(detail) or ATTACK

    labels = map_distinct(as_strings(column), meaning)
    if details is None:
        return labels
    types = map_distinct(as_strings(details), attack_type).fill_null(ATTACK)
    return types.zip_with(labels.eq_missing(ATTACK), labels)


def _word(label: str) -> str:
    """KDD's labels end in a dot."""
    return unicodedata.normalize("NFKC", label).strip().casefold().removesuffix(".")
