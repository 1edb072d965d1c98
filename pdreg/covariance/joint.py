"""Wald's test of all the levels of a large factor, without an inverse of their covariance.

The test is along all that is orthogonal to a few directions N. Its statistic is a sum over any two
parts of that subspace whose estimates are uncorrelated. With the meat `M = [A B; B' C]`:

1. Nearly all of it lies among the levels alone, orthogonal to `Q`, a basis for N's part there. That
   gives `min over t of (e - Q t)' inv(A) (e - Q t)`, for a departure `e`.
2. What is uncorrelated with that has few dimensions, and is tested like any few directions. It lies
   in the span of `(inv(A) Q, 0)` and `(-inv(A) B, I)`.

A is diagonal if rows are independent. Levels that would make it singular join the border.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg

from pdreg.arrays import Bools, Floats, norms, orthogonal_complement, orthonormal_columns
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.matrix import is_resolved
from pdreg.linalg import BorderedProducts, Method, conjugate_gradients

# `inv(A) x` among the levels that are kept, and 0 at the others: shape (L, k). None if it fails.
Solve = Callable[[Floats], Floats | None]


def split_test(
    meat: BorderedProducts, noise: Floats, large_scores: Floats, others: Floats, departure: Floats
) -> tuple[float, Floats]:
    """For a departure over sigma: the first part's statistic, and a basis for the second."""
    (rank, excused), count = others.shape, meat.n_levels
    is_kept = meat.level_diagonal > np.square(noise[:count])
    for prepare in _by_diagonal, _by_gradients, _by_cholesky:
        if np.count_nonzero(~is_kept) > excused:
            break
        is_kept, solve = prepare(meat, is_kept)
        if solve is None or np.count_nonzero(~is_kept) > excused:
            continue
        kept = np.flatnonzero(is_kept)
        avoided = np.zeros((count, min(excused + len(large_scores), len(kept))))  # Q
        avoided[kept] = orthonormal_columns(np.vstack([others.T, large_scores])[:, kept])
        border = np.equal.outer(np.arange(rank), np.delete(np.arange(rank), kept)).astype(float)
        tested = departure[:count] - avoided @ (departure[:count] @ avoided)  # e
        solved = solve(np.column_stack([tested, avoided, meat.dot(border)[:count]]))
        if solved is None:
            continue
        of_tested, of_avoided, of_border = np.split(solved, [1, 1 + avoided.shape[1]], axis=1)

        amounts = np.linalg.solve(avoided.T @ of_avoided, avoided.T @ of_tested)[:, 0]  # t
        best = of_tested[:, 0] - of_avoided @ amounts
        squares = max(float((tested - avoided @ amounts) @ best), 0.0)
        if len(kept) == avoided.shape[1]:  # the first part is empty
            squares = 0.0
        elif squares and not is_resolved(best[:, None] / math.sqrt(squares), noise[:count]).all():
            break
        border[:count] -= of_border
        padded = np.vstack([of_avoided, np.zeros((rank - count, avoided.shape[1]))])
        span = orthonormal_columns(np.hstack([padded, border]).T)
        return squares, span @ orthogonal_complement(span.T @ others)
    return math.nan, np.empty((rank, 0))


def _by_diagonal(meat: BorderedProducts, is_kept: Bools) -> tuple[Bools, Solve | None]:
    if not meat.is_diagonal:
        return is_kept, None
    return is_kept, lambda columns: columns * _inverse_diagonal(meat, is_kept)[:, None]


def _by_gradients(meat: BorderedProducts, is_kept: Bools) -> tuple[Bools, Solve | None]:
    """They converge in a few dozen steps, unless A is nearly singular."""
    inverse = _inverse_diagonal(meat, is_kept)

    def solve(columns: Floats) -> Floats | None:
        step = meat.level_root.nnz * columns.shape[1] * tuning.FACTORING_PER_STEP
        affordable = meat.n_levels**3 / step
        if not tuning.GRADIENTS_FOR_TESTS.pays_at(affordable):
            return None
        most = min(max(affordable, tuning.FEWEST_STEPS), tuning.MOST_STEPS)
        method = Method(
            lambda rows: meat.of_levels(rows.T).T,
            lambda rows: rows * inverse,
            lambda steps, _: steps < most,
        )
        sizes = np.maximum(norms(columns.T * np.sqrt(inverse)), np.finfo(float).tiny)
        right = columns.T * is_kept / sizes[:, None]
        solution = np.zeros(right.shape)
        has_converged = conjugate_gradients(method, right, solution, tolerances.GRADIENTS_ERROR)
        return solution.T * sizes if has_converged else None

    return is_kept, solve


def _by_cholesky(meat: BorderedProducts, is_kept: Bools) -> tuple[Bools, Solve | None]:
    """With pivoting, which stops at the levels that the others determine."""
    scales = np.sqrt(_inverse_diagonal(meat, is_kept))
    matrix = (meat.level_root.T @ meat.level_root).toarray()
    matrix *= scales
    matrix *= scales[:, None]
    root, order, size, _ = linalg.lapack.dpstrf(matrix, tolerances.SINGULAR_PIVOT, overwrite_a=True)
    kept = order[:size] - 1  # LAPACK counts from 1

    def solve(columns: Floats) -> Floats:
        solution = np.zeros(columns.shape)
        right = columns[kept] * scales[kept, None]
        solution[kept] = linalg.cho_solve((root[:size, :size], False), right, check_finite=False)
        return solution * scales[:, None]

    return np.isin(np.arange(meat.n_levels), kept), solve


def _inverse_diagonal(meat: BorderedProducts, is_kept: Bools) -> Floats:
    return 1 / np.where(is_kept, meat.level_diagonal, np.inf)
