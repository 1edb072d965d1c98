"""Wald's test of all the levels of a large factor, without an inverse of their covariance.

The test is along all that is orthogonal to a few *untested* directions. Its statistic is a sum over
any two parts of that subspace whose estimates are uncorrelated. With the meat `M = [A B; B' C]`:

1. Nearly all of it lies among the levels alone, orthogonal to `Q`, a basis for the untested
   directions' part there. For a departure `e`, that gives what generalised least squares leaves:
   `min over t of (e - Q t)' inv(A) (e - Q t)`.
2. What is uncorrelated with that has few dimensions, and is tested like any few directions. It lies
   in the span of `(inv(A) Q, 0)` and `(-inv(A) B, I)`.

A is diagonal if rows are independent. Levels that would make it singular join the border, and the
others are *kept*.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pdreg.arrays import Bools, Floats, norms, orthogonal_complement, orthonormal_columns
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.matrix import is_resolved, orthonormal_among
from pdreg.linalg import BorderedProducts, LevelProducts, Method, conjugate_gradients

# `inv(A) x` among the levels that are kept, and 0 at the others: shape (L, k). None if it fails.
Solve = Callable[[Floats], Floats | None]


class SplitTest(NamedTuple):
    statistic: float  # the first part's; NaN if the covariance is singular
    rest: Floats  # orthonormal columns for the second part: (rank, few)


def split_test(
    meat: BorderedProducts, noise: Floats, large_scores: Floats, untested: Floats, departure: Floats
) -> SplitTest:
    """For a departure over sigma, of shape (rank,), and untested columns of shape (rank, few)."""
    rank, most_singular = untested.shape  # A may be singular only along what is not tested
    is_kept = meat.levels.diagonal > np.square(noise[: meat.n_levels])
    for method in _by_diagonal, _by_gradients, _by_cholesky:  # the quickest that works
        if np.count_nonzero(~is_kept) > most_singular:
            break
        is_kept, solve = method(meat.levels, is_kept)
        if solve is None or np.count_nonzero(~is_kept) > most_singular:
            continue
        # The large scores are not in M, so the first part must keep clear of them too.
        avoided = np.hstack([untested, large_scores.T])
        if (found := _split(meat, noise, avoided, departure, is_kept, solve)) is not None:
            statistic, uncorrelated = found
            tested = uncorrelated @ orthogonal_complement(uncorrelated.T @ untested)
            return SplitTest(statistic, tested)
    return SplitTest(math.nan, np.empty((rank, 0)))


def _split(
    meat: BorderedProducts,
    noise: Floats,
    avoided: Floats,
    departure: Floats,
    is_kept: Bools,
    solve: Solve,
) -> tuple[float, Floats] | None:
    """The first part's statistic, and orthonormal columns for all that is uncorrelated with it."""
    count, rank = meat.n_levels, len(departure)
    basis = orthonormal_among(avoided[:count], is_kept)  # Q: (L, q)
    along_levels = departure[:count] - basis @ (departure[:count] @ basis)  # e: (L,)

    in_border = np.delete(np.arange(rank), np.flatnonzero(is_kept))
    border = np.equal.outer(np.arange(rank), in_border).astype(float)  # (0, I)
    mixed = meat.dot(border)[:count]  # B

    solved = solve(np.column_stack([along_levels, basis, mixed]))
    if solved is None:
        return None
    solved_departure, solved_basis, solved_mixed = np.split(solved, [1, 1 + basis.shape[1]], axis=1)

    statistic = 0.0
    if np.count_nonzero(is_kept) > basis.shape[1]:  # else the first part is empty
        statistic = _left_by(basis, solved_basis, along_levels, solved_departure[:, 0], noise)

    border[:count] -= solved_mixed  # (-inv(A) B, I)
    beside_basis = np.pad(solved_basis, ((0, rank - count), (0, 0)))  # (inv(A) Q, 0)
    return statistic, orthonormal_columns(np.hstack([beside_basis, border]).T)


def _left_by(
    basis: Floats, solved_basis: Floats, departure: Floats, solved_departure: Floats, noise: Floats
) -> float:
    """`r' inv(A) r` for the residual `r = e - Q t`, from Q and e and `inv(A)` times each."""
    amounts = np.linalg.solve(basis.T @ solved_basis, basis.T @ solved_departure)  # t
    resid = departure - basis @ amounts
    solved_resid = solved_departure - solved_basis @ amounts
    statistic = max(float(resid @ solved_resid), 0.0)
    if not statistic:
        return 0.0
    # It is the squared t value of the combination `inv(A) r`, whose variance may be only rounding.
    combination = solved_resid[:, None] / math.sqrt(statistic)
    return statistic if is_resolved(combination, noise[: len(resid)]).all() else math.nan


def _by_diagonal(levels: LevelProducts, is_kept: Bools) -> tuple[Bools, Solve | None]:
    if not levels.is_diagonal:
        return is_kept, None
    return is_kept, lambda columns: columns * _inverse_diagonal(levels, is_kept)[:, None]


def _by_gradients(levels: LevelProducts, is_kept: Bools) -> tuple[Bools, Solve | None]:
    """They converge in a few dozen steps, unless A is nearly singular."""
    inverse = _inverse_diagonal(levels, is_kept)

    def solve(columns: Floats) -> Floats | None:
        step = levels.work * columns.shape[1] * tuning.FACTORING_PER_STEP
        affordable = levels.size**3 / step
        if not tuning.GRADIENTS_FOR_TESTS.pays_at(affordable):
            return None
        most = min(max(affordable, tuning.FEWEST_STEPS), tuning.MOST_STEPS)
        method = Method(
            lambda rows: levels.dot(rows.T).T,
            lambda rows: rows * inverse,
            lambda steps, _: steps < most,
        )
        sizes = np.maximum(norms(columns.T * np.sqrt(inverse)), np.finfo(float).tiny)
        right = columns.T * is_kept / sizes[:, None]
        solution = np.zeros(right.shape)
        has_converged = conjugate_gradients(method, right, solution, tolerances.GRADIENTS_ERROR)
        return solution.T * sizes if has_converged else None

    return is_kept, solve


def _by_cholesky(levels: LevelProducts, is_kept: Bools) -> tuple[Bools, Solve | None]:
    """With pivoting, which stops at the levels that the others determine."""
    scales = np.sqrt(_inverse_diagonal(levels, is_kept))
    matrix = levels.written_out()
    matrix *= scales
    matrix *= scales[:, None]
    root, order, size, _ = linalg.lapack.dpstrf(
        matrix, tol=tolerances.SINGULAR_PIVOT, overwrite_a=True
    )
    kept = order[:size] - 1  # LAPACK counts from 1

    def solve(columns: Floats) -> Floats:
        solution = np.zeros(columns.shape)
        right = columns[kept] * scales[kept, None]
        solution[kept] = linalg.cho_solve((root[:size, :size], False), right, check_finite=False)
        return solution * scales[:, None]

    return np.isin(np.arange(levels.size), kept), solve


def _inverse_diagonal(levels: LevelProducts, is_kept: Bools) -> Floats:
    return 1 / np.where(is_kept, levels.diagonal, np.inf)
