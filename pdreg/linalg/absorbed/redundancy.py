"""Levels that are redundant beyond what the components of two factors show.

With two factors there are none. With more there can be: in `| age + year + cohort`, a trend in any
one is a trend in the other two. Solving `S b = S v` for a random `v` finds them, since `v - b` is
then 0 unless S is singular, and otherwise lies in its null space.

Each costs a solve. Where levels have few rows, nearly all come from singletons, and those are
counted first, without any solve.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from pdreg.arrays import Floats
from pdreg.linalg import tolerances
from pdreg.linalg.absorbed.components import all_components
from pdreg.linalg.absorbed.equations import Equations
from pdreg.linalg.absorbed.reduced import Reduced, inverse_of
from pdreg.linalg.absorbed.singletons import peeled
from pdreg.linalg.absorbed.tables import LevelTables
from pdreg.linalg.layout import AbsorbedFactor
from pdreg.rows import Source

_GROWTH = 4  # each round tries this many times more vectors than the last


def without_redundant_levels(
    reduced: Reduced, source: Source, factors: Sequence[AbsorbedFactor]
) -> tuple[Equations, Floats | None]:
    """The equations with those levels pinned too, and a random vector of the null space, if any."""
    equations, null_vector = Equations(reduced), None
    if len(reduced.spans) < 2:
        return equations, None
    rng = np.random.default_rng(0)
    if (fewer := _without_spare_levels(reduced, source, factors)).rank < reduced.rank:
        equations = Equations(fewer)
        null_vector = _along_pinned_levels(equations, rng)
    count, left = 1, max(tolerances.MOST_PROBE_WORK // reduced.tables.entries, 1)
    while count and len(found := _null_vectors(equations, count, rng)):
        mixed = rng.normal(size=len(found)) @ found
        null_vector = mixed if null_vector is None else null_vector + mixed
        _, pivots = linalg.qr(found * np.sqrt(reduced.weights), mode="r", pivoting=True)
        equations = Equations(equations.reduced.pinning(pivots[: len(found)]))
        if len(found) < count:
            break
        left -= count
        count = min(count * _GROWTH, left)
    return equations, null_vector


def _without_spare_levels(
    reduced: Reduced, source: Source, factors: Sequence[AbsorbedFactor]
) -> Reduced:
    """With the singletons' spare levels pinned, and one in each component of the other rows."""
    singletons, is_spare = peeled(source, factors, reduced.tables.counts, reduced.largest)
    spare = np.flatnonzero(np.concatenate([is_spare[factor] for factor in reduced.spans]))
    if not len(spare):
        return reduced
    of_others = source.derive(singletons.others).reduce(partial(LevelTables.of, factors))
    fewer = Reduced.of(reduced.tables, all_components(of_others)).pinning(spare)
    return replace(fewer, pins=reduced.pins)  # the whole components make the better preconditioner


def _along_pinned_levels(equations: Equations, rng: np.random.Generator) -> Floats:
    """A null vector: random effects at the pinned levels, and the others' that undo them."""
    reduced = equations.reduced
    effects = rng.normal(size=(1, len(reduced.weights))) * ~reduced.is_free
    effects *= inverse_of(np.sqrt(reduced.weights))
    undone = effects - equations.solve(reduced.product(effects), tolerances.SECOND_PROBE[0])
    return np.asarray(undone[0])


def _null_vectors(equations: Equations, count: int, rng: np.random.Generator) -> Floats:
    """At most so many independent ones: shape (found, levels).

    Lengths are taken with each level's weight, so that no tolerance depends on its units.
    """
    reduced = equations.reduced
    root_weights, free = np.sqrt(reduced.weights), np.flatnonzero(reduced.is_free)
    inverse_roots = inverse_of(root_weights)
    vectors = np.zeros((min(count, len(free)), len(root_weights)))
    vectors[:, free] = rng.normal(size=(len(vectors), len(free)))
    # What the first round leaves may be the solver's error. Only a null vector survives another.
    for error, least in (tolerances.FIRST_PROBE, tolerances.SECOND_PROBE):
        if not len(vectors):
            break
        effects = vectors * inverse_roots
        found = equations.solve(reduced.product(effects), error)
        left = (effects - found) * root_weights
        _, sizes, directions = np.linalg.svd(left, full_matrices=False)
        vectors = directions[sizes > least] * reduced.is_free
    return vectors * inverse_roots
