"""Which columns give way to some relations, whatever the order in which those were found.

Of `a + b - d = 0` and `c - d = 0`, both end in `d`. Their difference ends in `c`. So `c` and `d`
are the columns that earlier ones determine.
"""

import numpy as np

from pdreg.arrays import Floats, Ints, last_marked
from pdreg.linalg import tolerances


def last_members(relations: Floats) -> Ints:
    """The last column of each relation, once no two share one: shape (k, columns) gives (k,).

    The columns are at length 1. Small amounts are taken as rounding, so the answer is a guess.
    The relations are overwritten.
    """
    lasts = _lasts(relations)
    while len(shared := np.flatnonzero(np.bincount(lasts) > 1)) and shared[-1] > 0:
        column = shared[-1]
        tied = np.flatnonzero(lasts == column)
        pivot = tied[np.abs(relations[tied, column]).argmax()]
        rest = tied[tied != pivot]
        relations[rest] -= np.outer(
            relations[rest, column] / relations[pivot, column], relations[pivot]
        )
        relations[rest, column:] = 0.0
        lasts[rest] = _lasts(relations[rest])
    return lasts


def _lasts(relations: Floats) -> Ints:
    sizes = np.abs(relations)
    return last_marked(sizes > tolerances.SUSPECT_MEMBER * sizes.max(axis=1, keepdims=True))
