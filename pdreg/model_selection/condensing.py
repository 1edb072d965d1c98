"""A factor with more levels than the other terms have columns, as a few columns that do as much.

Its dummies `D` are orthonormal, at length 1. The other `m` columns and the response, `B`, reach
only `m + 1` of their directions: those of `U`, where `D'B = U T`. The rest are orthogonal to
everything else, and change no RSS. So `D U` stands in for `D` in a search, which need only add
the *hidden* rank of the rest. Its work then no longer grows with the cube of the levels.
"""

from dataclasses import replace

import numpy as np

from pdreg.arrays import Floats, Ints, orthonormal_columns
from pdreg.linalg import qr_triangle
from pdreg.model_selection.candidates import Candidates
from pdreg.model_selection.subsets import Fits, SearchSpace


def condensed(
    space: SearchSpace, candidates: Candidates, disjoint: Ints
) -> tuple[SearchSpace, Candidates]:
    """The same search, condensed if `disjoint`, some dummies that share no row, allow it."""
    dummies = disjoint[space.column_sizes[disjoint] > 0]
    others = np.setdiff1d(np.arange(len(space.column_sizes)), disjoint)
    count = len(others) + 1
    if len(dummies) <= count:
        return space, candidates
    is_theirs = [np.array_equal(columns, disjoint) for columns in candidates.columns]
    if not any(is_theirs) or candidates.margins[term := is_theirs.index(True)]:
        return space, candidates  # the exact search must be able to decide it first

    own, rest = (
        space.columns[:, dummies],
        np.column_stack([space.columns[:, others], space.response]),
    )
    along = own.T @ rest
    along += own.T @ (rest - own @ along)  # for the rounding in `D'D`
    turn = orthonormal_columns(along.T)  # U
    root = qr_triangle(np.column_stack([own @ turn, rest]))

    def turned(rows: Floats) -> Floats:
        """Shape (1, columns, ...) as (1, the new columns, ...)."""
        return np.concatenate([turn.T @ rows[0, dummies], rows[0, others]])[None]

    fits = space.fits
    if fits is not None:
        whitener = qr_triangle(turned(fits.whitener)[0].T).T[None]
        fits = Fits(whitener, turned(fits.coef), turned(fits.relations), fits.rss, fits.rank)
    sources = np.append(dummies[:count], others)  # a column with the noise of each new one
    smaller = replace(
        space,
        columns=root[:, :-1],
        response=root[:, -1],
        noise=space.noise[sources],
        perfect_noise=space.perfect_noise[np.append(sources, -1)],
        column_sizes=space.column_sizes[sources],
        fits=fits,
    )
    columns = [count + others.searchsorted(at) for at in candidates.columns]
    columns[term] = np.arange(count)
    hidden_ranks = np.where(is_theirs, len(dummies) - count, 0)
    intercept = count + others.searchsorted(candidates.intercept)
    return smaller, candidates._replace(
        columns=columns, intercept=intercept, hidden_ranks=hidden_ranks
    )
