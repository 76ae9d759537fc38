"""Temporal patterns: a language for them, miners of unexpected ones, and features made of them.

`PatternFeatures` loads on first use: it imports scikit-learn, which mining and matching do not need.
"""

from typing import TYPE_CHECKING

from tocsin.core.lazy import lazy_exports
from tocsin.patterns.language import Pattern
from tocsin.patterns.markov import LinkGraph
from tocsin.patterns.mining import count_pattern, mine
from tocsin.patterns.parsing import parse

if TYPE_CHECKING:
    from tocsin.patterns.transformer import PatternFeatures

__all__ = ["LinkGraph", "Pattern", "PatternFeatures", "count_pattern", "mine", "parse"]


__getattr__, __dir__ = lazy_exports(__name__, {"PatternFeatures": "transformer"})
