"""The absorbed factors' dummies on some rows: their rank, and the regression of columns on them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, norms
from pdreg.linalg import tolerances
from pdreg.linalg.absorbed.components import (
    AllComponents,
    Components,
    all_components,
    split_pairs,
    with_earlier_factors,
)
from pdreg.linalg.absorbed.effects import LevelRelation
from pdreg.linalg.absorbed.equations import Equations
from pdreg.linalg.absorbed.reduced import Reduced, inverse_of
from pdreg.linalg.absorbed.redundancy import without_redundant_levels
from pdreg.linalg.absorbed.tables import LevelTables
from pdreg.linalg.layout import AbsorbedFactor
from pdreg.rows import Source


class Span(NamedTuple):
    """What depends on the factors alone, and on no column. Lists have an entry for each factor."""

    rank: int
    counts: list[Ints]
    relation: LevelRelation | None  # None if every combination of the levels is estimable
    is_reference: list[Bools]  # the levels whose effects are 0 by convention
    reduced: Reduced


class Dummies:
    def __init__(
        self, source: Source, factors: Sequence[AbsorbedFactor], needs_rank: bool = True
    ) -> None:
        """Unless the rank is needed, the span may count redundant levels."""
        tables = source.reduce(partial(LevelTables.of, factors))
        components = all_components(tables)
        self._equations, null_vector = Equations(Reduced.of(tables, components)), None
        if needs_rank:
            self._equations, null_vector = without_redundant_levels(
                self._equations.reduced, source, factors
            )
        reduced = self._equations.reduced

        in_order = with_earlier_factors(components, range(len(factors)))
        self._references = [(own, _references(own, tables.counts[own.factor])) for own in in_order]
        is_reference = [np.zeros(factor.size, bool) for factor in factors]
        for own, levels in self._references:
            is_reference[own.factor][levels] = True

        amounts = _relation_amounts(reduced, components, null_vector)
        keys = tuple(factor.key for factor in factors)
        relation = None if amounts is None else LevelRelation(keys, amounts)
        self.span = Span(reduced.rank, tables.counts, relation, is_reference, reduced)

    def regress(self, sums: Sequence[Floats]) -> list[Floats]:
        """The effects `a` from the sums `D'Wx`, each of shape (columns, the factor's levels)."""
        reduced = self._equations.reduced
        others = reduced.right_side(sums)
        if others.size:
            sizes = _sizes(sums, reduced.tables.weights)[:, None]
            others = self._equations.solve(others / sizes, tolerances.EFFECTS_ERROR) * sizes
        effects = reduced.all_effects(sums[reduced.largest], others)
        for own, levels in reversed(self._references):
            at_references = np.pad(effects[own.factor][:, levels], ((0, 0), (0, 1)))
            effects[own.factor] -= at_references.take(own.of_levels, axis=1)
            effects[own.partner] += at_references.take(own.of_partner_levels, axis=1)
        return effects


def _references(components: Components, counts: Ints) -> Ints:
    """The level of each component that a fit with dummies gives no effect.

    That is the factor's first level, and in any other component its last, which would be aliased.
    """
    merit = np.arange(len(counts))
    merit[np.argmax(counts > 0)] = len(counts)
    return components.best_levels(merit)


def _sizes(sums: Sequence[Floats], weights: Sequence[Floats]) -> Floats:
    """For each column, the longest of its fits on one factor alone; never 0."""
    pairs = zip(sums, weights, strict=True)
    lengths = [norms(own * np.sqrt(inverse_of(weight))) for own, weight in pairs]
    sizes: Floats = np.max(lengths, axis=0, initial=np.finfo(float).tiny)
    return sizes


def _relation_amounts(
    reduced: Reduced, components: AllComponents, null_vector: Floats | None
) -> tuple[Floats, ...] | None:
    counts = reduced.tables.counts
    splits = split_pairs(components, len(counts))
    if null_vector is None and not splits and all(count.all() for count in counts):
        return None
    amounts: list[Floats] = [np.zeros(len(count)) for count in counts]
    if null_vector is not None:
        unit_vector = null_vector[None] / np.abs(null_vector).max()
        amounts = [table[0] for table in reduced.all_effects(0.0, unit_vector)]
    rng = np.random.default_rng(0)
    for pair in splits:
        numbers = rng.random(pair.size + 1)
        amounts[pair.factor] += numbers[pair.of_levels]
        amounts[pair.partner] -= numbers[pair.of_partner_levels]
    return tuple(
        np.append(np.where(count > 0, own / tolerances.LEVEL_RELATION, np.nan), np.nan)
        for own, count in zip(amounts, counts, strict=True)
    )
