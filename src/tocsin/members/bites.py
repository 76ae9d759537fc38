"""The forest member, with each tree grown on a small bite of the rows: quicker where those are very many."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tocsin.core.protocols import Examples
from tocsin.members.forest import ForestMember
from tocsin.trees.bites import grow_bites
from tocsin.trees.model import Forest


class BitesMember(ForestMember):
    title = "Hellinger bites"

    @staticmethod
    def grow(
        examples: Examples,
        selections: Sequence[NDArray[np.bool_]],
        n_classes: int,
        n_trees: int,
        seed: int,
        n_jobs: int | None,
    ) -> list[Forest]:
        return [
            grow_bites(
                examples.features,
                examples.types,
                examples.weights * selected,
                n_classes=n_classes,
                categorical=examples.categorical,
                n_trees=n_trees,
                seed=seed * len(selections) + index,
                n_jobs=n_jobs,
            )
            for index, selected in enumerate(selections)
        ]
