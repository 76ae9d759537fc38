"""Shrunk MARS models as a member. The attack's type is read from the terms that drove the score."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tocsin.core.protocols import (
    UNIDENTIFIED_TYPE,
    Arrays,
    Examples,
    Explanation,
    Features,
    Fitting,
    Kind,
    Member,
    Scores,
    prefixed,
    under,
)
from tocsin.mars.shrunk import ShrunkModel, fit_shrunk
from tocsin.members.immune import own_normal
from tocsin.trees.forest import Forest, grow_forest

_MOST_TERMS = 41
_LEAST_CLASS_VOTE = 0.4
_LEAST_TYPE_VOTE = 0.03
_LEAST_TYPE_LEAD = 0.6  # of the votes for its class's labelled types


@dataclass(frozen=True)
class MarsMember(Member):
    needs_attacks: ClassVar[bool] = True
    is_quick: ClassVar[bool] = False
    reads_patterns: ClassVar[bool] = True

    model: ShrunkModel
    namer: Forest  # from the terms' contributions to the type
    usual: Features  # (n_terms,): what each term adds to a normal row, on average
    classes: NDArray[np.int64]  # for each type, from 0: the rehearsed type that it is a case of, or itself

    @classmethod
    def fit(cls, examples: Examples, fitting: Fitting) -> list[Self]:
        return [
            cls._fit_one(examples[selected], examples[examples.types > 0], fitting)
            for selected in fitting.selections
        ]

    @classmethod
    def _fit_one(cls, examples: Examples, attacks: Examples, fitting: Fitting) -> Self:
        model = fit_shrunk(
            examples.features,
            examples.types > 0,
            examples.weights,
            examples.periods,
            categorical=examples.categorical,
            max_terms=_MOST_TERMS,
            n_jobs=fitting.n_jobs,
        )
        attacks = replace(attacks, features=_terms(model, attacks.features), types=attacks.types - 1)

        def grow(part: Examples) -> Forest:
            options = {"n_classes": fitting.n_types, "seed": fitting.seed, "n_jobs": fitting.n_jobs}
            return grow_forest(
                part.features, part.types, part.weights, n_trees=16, max_samples=0.5, **options
            )

        classes = np.arange(fitting.n_types)
        labelled = attacks[attacks.is_plain]
        rehearsed = attacks[~np.isin(attacks.types, labelled.types)]
        if len(labelled.types) and len(rehearsed.types):
            votes = grow(rehearsed).probabilities(labelled.features, fitting.n_jobs)
            for own in np.unique(labelled.types):
                likeness = votes[labelled.types == own].mean(axis=0)
                classes[own] = likeness.argmax() if likeness.max() >= _LEAST_CLASS_VOTE else own
        normal, _ = own_normal(examples, np.ones(len(examples.types), np.bool_))
        return cls(model, grow(attacks), _terms(model, normal.features)[:, :-1].mean(axis=0), classes)

    def score(self, features: Features, n_jobs: int | None) -> Scores:
        return self.model.probabilities(features, n_jobs)

    def explain(self, features: Features, n_jobs: int | None) -> Explanation:
        """A labelled type where one stands out in the likeliest class, else that class, else none."""
        terms = _terms(self.model, features)
        votes, types = self.namer.probabilities(terms, n_jobs), np.arange(len(self.classes))
        class_votes = votes @ (self.classes[:, None] == types)
        best, confidences = class_votes.argmax(axis=1), class_votes.max(axis=1)
        cases = votes * ((self.classes == best[:, None]) & (self.classes != types))
        stands_out = cases.max(axis=1) >= np.maximum(_LEAST_TYPE_VOTE, _LEAST_TYPE_LEAD * cases.sum(axis=1))
        named = np.where(stands_out, cases.argmax(axis=1), best) + 1
        drivers = ((terms[:, :-1] - self.usual) @ self.model.term_features).argmax(axis=1)
        return Explanation(
            np.where(confidences >= _LEAST_CLASS_VOTE, named, UNIDENTIFIED_TYPE),
            confidences.astype(np.float32),
            drivers,
        )

    def describe(self) -> str:
        return f"shrunk MARS models, averaged into {self.model.n_terms} terms"

    def details(self, kind: Kind) -> list[str]:
        names, words = kind.feature_names, kind.feature_words
        is_read = np.asarray(self.model.term_features.any(axis=0))
        glossary = [
            f"{name}: {meaning}"
            for name, meaning, read in zip(names, words, is_read, strict=True)
            if read and name != meaning
        ]
        return [
            *self.model.describe(names, kind.category_names),
            *(["where", *(f"  {line}" for line in glossary)] if glossary else []),
        ]

    def to_arrays(self) -> Arrays:
        return (
            prefixed("model", self.model.to_arrays())
            | prefixed("namer", self.namer.to_arrays())
            | {"usual": self.usual, "classes": self.classes}
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int, n_types: int) -> Self:
        model, namer = (
            ShrunkModel.from_arrays(under("model", arrays)),
            Forest.from_arrays(under("namer", arrays)),
        )
        classes = np.arange(n_types)[arrays["classes"]]
        if (model.n_features, namer.n_features, namer.n_classes, *classes.shape) != (
            n_features,
            model.n_terms + 1,
            n_types,
            n_types,
        ):
            raise ValueError("the MARS model does not fit the features and attack types")
        return cls(model, namer, arrays["usual"].reshape(model.n_terms), classes)


def _terms(model: ShrunkModel, features: Features) -> Features:
    """Each term's contribution, and then their sum."""
    terms = model.term_contributions(features)
    return np.column_stack([terms, terms.sum(axis=1)]).astype(np.float32)
