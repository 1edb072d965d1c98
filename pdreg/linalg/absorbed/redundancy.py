"""Levels that are redundant beyond what the components of two factors show.

With two factors there are none. With more there can be: in `| age + year + cohort`, a trend in any
one is a trend in the other two. Solving `S b = S v` for a random `v` finds them, since `v - b` is
then 0 unless S is singular, and otherwise lies in its null space.
"""

import numpy as np
from scipy import linalg

from pdreg.arrays import Floats
from pdreg.linalg import tolerances
from pdreg.linalg.absorbed.equations import Equations
from pdreg.linalg.absorbed.reduced import Reduced, inverse_of

_GROWTH = 8  # each round tries this many times more vectors than the last


def without_redundant_levels(reduced: Reduced) -> tuple[Equations, Floats | None]:
    """The equations with those levels pinned too, and a random vector of the null space, if any."""
    equations, null_vector = Equations(reduced), None
    if len(reduced.spans) < 2:
        return equations, None
    rng = np.random.default_rng(0)
    most = max(tolerances.MOST_PROBE_NUMBERS // len(reduced.weights), 1)
    count = 1
    while len(found := _null_vectors(equations, count, rng)):
        mixed = rng.normal(size=len(found)) @ found
        null_vector = mixed if null_vector is None else null_vector + mixed
        _, pivots = linalg.qr(found * np.sqrt(reduced.weights), mode="r", pivoting=True)
        equations = Equations(equations.reduced.pinning(pivots[: len(found)]))
        if len(found) < count or count == most:
            break
        count = min(count * _GROWTH, most)
    return equations, null_vector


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
