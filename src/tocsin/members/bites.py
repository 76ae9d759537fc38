"""The forest member, with each tree grown on a small bite of the rows: quicker where those are very many."""

from tocsin.core.protocols import Examples, Fitting
from tocsin.members.forest import ForestMember
from tocsin.trees.bites import grow_bites
from tocsin.trees.model import Forest


class BitesMember(ForestMember):
    title = "Hellinger bites"

    @staticmethod
    def grow(examples: Examples, fitting: Fitting, n_classes: int, n_trees: int) -> list[Forest]:
        return [
            grow_bites(
                examples.features,
                examples.types,
                examples.weights * selected,
                n_classes=n_classes,
                categorical=examples.categorical,
                n_trees=n_trees,
                seed=fitting.seed * len(fitting.selections) + index,
                n_jobs=fitting.n_jobs,
            )
            for index, selected in enumerate(fitting.selections)
        ]
