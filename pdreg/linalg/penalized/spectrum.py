"""The eigenvalues and vectors of `G` from which ridge follows at every penalty `t`.

Beside a factor of many levels (`many_levels.py`), few of them are needed. Whatever the penalty,
the dummies' slopes are a combination of the columns of `[a B c] / (d + t)`, and

    1 / (d + t) = (1 - share) / (1 + t - t share)

Among small shares, that is `1 - share` times a polynomial of low degree in the share, to within
rounding. So a basis `Q`, a few times as wide as the border, holds the slopes at every penalty,
and only `G` within that basis is decomposed. With `Q' diag(d) Q = diag(e)`,

    inv(G + t) = V diag(1 / (values + t)) V'  +  diag(1 / (d + t)) - Q diag(1 / (e + t)) Q'

The last two terms are the *rest*. It adds nothing to the slopes, but counts in the leverages.

Shapes: m penalties, p columns, r eigenvalues; L levels, and j vectors in their basis.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from pdreg.arrays import Floats, Ints
from pdreg.linalg.penalized import tolerances, tuning
from pdreg.linalg.penalized.many_levels import ManyLevels


class Rest(NamedTuple):
    levels: Ints  # (L,): their places among the p
    diagonal: Floats  # (L,): `d`
    basis: Floats  # (L, j): `Q`
    basis_values: Floats  # (j,): `e`

    def leverages(self, penalties: Floats) -> Floats:
        """Its diagonal with no penalty, and then how much each takes off: shape (1 + m, L)."""
        t = penalties[:, None]
        of_d, of_e = (
            np.vstack([1 / x, t / (x * (x + t))]) for x in (self.diagonal, self.basis_values)
        )
        return np.asarray(of_d - of_e @ np.square(self.basis).T)

    def df(self, penalties: Floats) -> Floats:
        """Its part of the trace of `G inv(G + t)`: shape (m,)."""
        t, d, e = penalties[:, None], self.diagonal, self.basis_values
        df: Floats = (d / (d + t)).sum(axis=1) - (e / (e + t)).sum(axis=1)
        return df


class Spectrum(NamedTuple):
    values: Floats  # (r,)
    vectors: Floats  # (p, r): `V`
    rest: Rest | None = None  # without one, every other eigenvalue is 0

    @classmethod
    def of(cls, correlations: Floats) -> Spectrum:
        values, vectors = np.linalg.eigh(correlations)
        is_real = values > tolerances.NULL_EIGENVALUE * values.max(initial=0.0)
        return cls(np.where(is_real, values, 0.0), vectors)

    @classmethod
    def of_columns(cls, columns: Floats) -> Spectrum:
        """From `Z`, of shape (p, rows). The rows' products have the same eigenvalues as `G`."""
        values, by_row, _ = cls.of(columns.T @ columns)
        small = values.searchsorted(tolerances.CLEAR_EIGENVALUE * values[-1], "right")
        vectors = columns @ by_row
        unclear, clear = vectors[:, :small], vectors[:, small:]
        clear /= np.sqrt(values[small:])
        # The products have lost the digits of the smallest, which `Z` itself still has.
        found, lengths, _ = np.linalg.svd(_without(clear, unclear), full_matrices=False)
        count = np.count_nonzero(lengths > tolerances.NULL_LENGTH * values[-1] ** 0.5)
        kept = slice(small - count, small)
        values[kept], vectors[:, kept] = (
            np.square(lengths[:count]),
            _without(clear, found[:, :count]),
        )
        return cls(values[kept.start :], vectors[:, kept.start :])

    @classmethod
    def of_levels(cls, problem: ManyLevels, covariances: Floats) -> Spectrum:
        # The commonest levels would call for a high degree, so each keeps a vector of its own.
        width = len(problem.border) + 2
        is_rare = problem.diagonal <= np.sort(problem.diagonal)[-width - 1 :][:1]
        rare, diagonal = problem.levels[is_rare], problem.diagonal[is_rare]
        polynomials = _polynomials(diagonal)  # (degrees, L)
        if not (
            len(rare) and tuning.BASIS_FOR_LEVELS.pays_at(len(rare) / (len(polynomials) * width))
        ):
            return cls.of(problem.whole())

        border, means = problem.with_border(rare), problem.means[rare]
        coupled = np.vstack([means, border.T, covariances[rare]]) / diagonal  # (width, L)
        basis, _ = np.linalg.qr((polynomials[:, None] * coupled).reshape(-1, len(rare)).T)
        basis_values, rotation = np.linalg.eigh((basis.T * diagonal) @ basis)
        basis = basis @ rotation

        common = problem.levels[~is_rare]
        means = means @ basis
        among = np.diag(basis_values) - np.outer(means, means)
        beside = np.hstack([-np.outer(means, problem.means[common]), basis.T @ border])
        values, within, _ = cls.of(np.block([[among, beside], [beside.T, problem.dense(~is_rare)]]))
        vectors = np.empty((len(covariances), len(values)))
        vectors[rare] = basis @ within[: len(means)]
        vectors[np.concatenate([common, problem.border])] = within[len(means) :]
        return cls(values, vectors, Rest(rare, diagonal, basis, basis_values))


def _without(basis: Floats, vectors: Floats) -> Floats:
    """Some vectors less their parts along orthonormal ones."""
    return np.asarray(vectors - basis @ (basis.T @ vectors))


def _polynomials(diagonal: Floats) -> Floats:
    """Chebyshev's, in the levels' shares: enough to give `1 / (1 + t - t share)` at any t."""
    shares = 1 - 1 / diagonal
    distinct = np.unique(shares)
    if len(distinct) < 2:
        return np.ones((1, len(diagonal)))
    middle, reach = (distinct[-1] + distinct[0]) / 2, (distinct[-1] - distinct[0]) / 2
    # The pole is at a share of 1 or more. Each degree divides the error by e to this power.
    gain = math.acosh((1 - middle) / reach)
    count = min(math.ceil(-math.log(tolerances.OPTIMALITY) / gain), len(distinct))
    return chebvander((shares - middle) / reach, count - 1).T
