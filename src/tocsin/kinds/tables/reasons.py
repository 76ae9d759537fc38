"""Why a row of a table was flagged: the value that drove its score, against normal rows' values."""

from collections.abc import Mapping


def category_reason(name: str, text: str | None, shares: Mapping[str, float]) -> str:
    if text is None:
        return f"has no {name}"
    share = shares.get(text, 0)
    usual = f"as {share:.1%} of normal rows do" if share >= 0.001 else "as normal rows hardly ever do"
    return f"has {name} {text}, {usual}"


def number_reason(name: str, value: float, low: float, high: float) -> str:
    if value != value:
        return f"has no {name}"
    if value > high or value < low:
        norm = f"more than {high:,.7g}" if value > high else f"less than {low:,.7g}"
        return f"has {name} {value:,.7g}; normal rows rarely have {norm}"
    return f"has {name} {value:,.7g}, which is not rare alone but counts most among its values"
