"""The coefficients' vectors, and the subspaces of tests, without writing out a large factor.

A test of thousands of levels is along nearly all the whitened coordinates. It is then described by
the few directions that it leaves out.
"""

import numpy as np

from pdreg.arrays import Floats, Ints, norms, orthogonal_complement, orthonormal_columns, unit_rows
from pdreg.linalg import tolerances
from pdreg.linalg.bordered_rows import BorderedRows, Vectors
from pdreg.linalg.solution import Solution


def coefficient_vectors(solution: Solution) -> Vectors:
    """`solution.whiten()`, kept sparse if there is a large factor."""
    whitening = solution.whitening
    if whitening.large_factor is None:
        return solution.whiten()
    # Only columns of numbers are shifted, and those have no part along the levels.
    whitener = whitening.large_factor.whitener
    real = BorderedRows(whitener.levels, whitening.shifted.unshift(whitener.border))
    return real[: solution.layout.response]


def spanned_without(solution: Solution, columns: Ints, aliased: bool = True) -> Floats | None:
    """Orthonormal directions for all the columns but these, with the aliased ones if asked.

    They complete `added_by(columns)`. None unless these include a large factor's dummies.

    A column's own direction `n` has `U n = a`, where U holds the coefficients' vectors, and `a`
    says how the kept columns make it. Given n in the border, each dummy's row gives its level's.
    """
    factor = solution.whitening.large_factor
    if factor is None or not np.isin(factor.columns, columns).all():
        return None
    vectors = coefficient_vectors(solution)
    assert isinstance(vectors, BorderedRows)
    others = np.setdiff1d(columns[~solution.is_aliased[columns]], factor.columns)
    of_levels, of_others = vectors.border[factor.columns], vectors.border[others]

    def completed(border: Floats, amounts: Floats | float) -> Floats:
        return np.vstack([(amounts - of_levels @ border) / factor.scales[:, None], border]).T

    kept = orthonormal_columns(completed(orthogonal_complement(unit_rows(of_others).T), 0.0))
    if not aliased:
        return kept
    is_outside = ~np.isin(np.flatnonzero(solution.is_aliased), columns)
    relations = solution.relations()[is_outside]
    relations = relations[relations[:, columns].any(axis=1)].T
    if not relations.size:
        return kept
    amounts = relations[factor.columns] / solution.column_sizes[factor.columns, None]
    wanted = relations[others] / (solution.column_sizes[others] * norms(of_others))[:, None]
    border = np.linalg.pinv(unit_rows(of_others), 0.0) @ wanted
    added = unit_rows(completed(border, amounts)).T
    axes, sizes, _ = np.linalg.svd(added - kept @ (kept.T @ added), full_matrices=False)
    return np.hstack([kept, axes[:, sizes > tolerances.RELATION_CANCELS]])
