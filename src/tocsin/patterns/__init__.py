"""Temporal patterns: a language for them, miners of unexpected ones, and features made of them.

`PatternFeatures` loads on first use: it imports scikit-learn, which mining and matching do not need.
"""

from typing import TYPE_CHECKING, Any

from tocsin.patterns.language import Pattern
from tocsin.patterns.markov import LinkGraph
from tocsin.patterns.mining import count_pattern, mine
from tocsin.patterns.parsing import parse

if TYPE_CHECKING:
    from tocsin.patterns.transformer import PatternFeatures

__all__ = ["LinkGraph", "Pattern", "PatternFeatures", "count_pattern", "mine", "parse"]


def __getattr__(name: str) -> Any:
    if name != "PatternFeatures":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tocsin.patterns.transformer import PatternFeatures

    return PatternFeatures
