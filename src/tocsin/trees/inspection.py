"""Reading a fitted forest: which features it leans on, and a tree as rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.core.arrays import Array
from tocsin.trees.model import Forest


def feature_importances(forest: Forest) -> Array:
    """Give each feature's share of the fall in Gini impurity, with each class scaled by its rarity.

    The result is float64 (n_features,), and all zero if no tree splits.
    """
    parents = np.flatnonzero(forest.feature >= 0)
    base_rates = forest.base_rates
    rarity = np.divide(1, base_rates, out=np.zeros_like(base_rates), where=base_rates > 0)
    gains = np.zeros(forest.n_features)
    for children in (forest.left[parents], forest.left[parents] + 1):
        change = np.square(forest.values[children] - forest.values[parents]) @ rarity
        gains += np.bincount(forest.feature[parents], forest.share[children] * change, forest.n_features)
    return gains / (gains.sum() or 1)


@dataclass(frozen=True)
class _Condition:
    """What the splits on a path allow of one feature."""

    above: float | None = None
    at_most: float | None = None
    categories: frozenset[float] | None = None  # None for a numeric feature
    values: bool = True  # whether a number can pass
    missing: bool = True  # and a missing or unknown value

    def words(self, name: str, category_names: Mapping[float, str]) -> str:
        if self.categories is not None:
            listed = sorted(category_names.get(code, _number(code)) for code in self.categories)
            text = f"{name} in {{{', '.join(listed)}}}"
            return f"({text} or unknown)" if self.missing else text
        if not self.values:
            return f"{name} is missing"
        if self.at_most is None:
            text = f"{name} is present" if self.above is None else f"{name} > {_number(self.above)}"
        else:
            lower = "" if self.above is None else f"{_number(self.above)} < "
            text = f"{lower}{name} <= {_number(self.at_most)}"
        return f"({text} or missing)" if self.missing else text


def _number(value: float) -> str:
    return str(np.float32(value)).removesuffix(".0")


def _narrow(forest: Forest, node: int, goes_right: bool, known: _Condition) -> _Condition:
    known = replace(known, missing=known.missing and bool(forest.missing_right[node]) == goes_right)
    feature, threshold = forest.feature[node], float(forest.threshold[node])
    if forest.subset[node] >= 0:
        listed = forest.categories_of(feature)
        side = frozenset(
            listed[forest.subsets[forest.subset[node], 1 : 1 + len(listed)] == goes_right].tolist()
        )
        return replace(known, categories=side if known.categories is None else side & known.categories)
    if np.isnan(threshold) or threshold == np.inf:  # the split only sets missing values apart
        return replace(known, values=known.values and goes_right == bool(np.isnan(threshold)))
    return replace(known, above=threshold) if goes_right else replace(known, at_most=threshold)


def _paths(forest: Forest, tree: int, max_depth: int | None) -> Iterator[tuple[int, dict[int, _Condition]]]:
    pending: list[tuple[int, int, dict[int, _Condition]]] = [(int(forest.tree_starts[tree]), 0, {})]
    while pending:
        node, depth, conditions = pending.pop()
        feature = int(forest.feature[node])
        if feature < 0 or depth == max_depth:
            yield node, conditions
            continue
        for goes_right in (True, False):
            narrowed = _narrow(forest, node, goes_right, conditions.get(feature, _Condition()))
            pending.append((int(forest.left[node]) + goes_right, depth + 1, conditions | {feature: narrowed}))


def tree_rules(
    forest: Forest,
    tree: int,
    feature_names: Sequence[str],
    class_names: Sequence[str],
    category_names: Mapping[float, str] | None = None,
    max_depth: int | None = None,
) -> list[str]:
    """Give a rule for each leaf of one tree, cut off at `max_depth`. Every row meets exactly one."""
    if not 0 <= tree < forest.n_trees:
        raise ValueError(f"tree must lie between 0 and {forest.n_trees - 1}")
    rules = []
    for node, conditions in _paths(forest, tree, max_depth):
        tests = [
            known.words(feature_names[index], category_names or {}) for index, known in conditions.items()
        ]
        ranked = sorted(zip(forest.values[node].tolist(), class_names, strict=True), reverse=True)
        outcome = ", ".join(f"{name} {value:.3f}" for value, name in ranked if value >= 0.0005)
        opening = f"if {' and '.join(tests)} then" if tests else "always"
        rules.append(f"{opening} {outcome} [{forest.share[node]:.2%} of training]")
    return rules
