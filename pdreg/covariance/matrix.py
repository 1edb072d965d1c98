"""A covariance matrix in whitened coordinates, and the standard errors and tests that it gives.

A robust estimate is *blind* along a direction that one row or cluster decides alone: the residuals
are 0 there whatever the noise. It covers only the *visible* directions, which are orthogonal to
those, and whatever reaches beyond them is NaN.

Shapes that start with `...` have a leading axis over groups, for a stack.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pdreg.arrays import (
    Bools,
    Floats,
    Numbers,
    as_column,
    inner,
    norms,
    orthogonal_complement,
    orthonormal_columns,
    positive,
    transposed,
)
from pdreg.covariance import tolerances
from pdreg.covariance.pooled import PooledSatterthwaite
from pdreg.covariance.rooted import RootedSatterthwaite
from pdreg.covariance.satterthwaite import Satterthwaite
from pdreg.linalg import (
    Batch,
    BorderedProducts,
    BorderedRows,
    SquaredLengths,
    Vectors,
    WhitenedProducts,
    Whitening,
    cholesky,
    inverse_root,
    lengths_of,
    square_root,
    written_out,
)
from pdreg.rows import Rows


class Wald(NamedTuple):
    f_value: Numbers
    df: Numbers  # of its denominator


@dataclass(slots=True)
class Covariance:
    """`sigma**2 F'F` along the visible directions; classically, `sigma**2` times the identity."""

    sigma: Numbers
    df: Numbers  # of t and F tests, unless each has its own: ask `degrees_of_freedom` or `wald`
    root: Floats | None = None  # F: (..., any, visible); None if classical
    noise: Floats | None = None  # (..., visible): how much of each column of F may be rounding
    visible: Floats | None = None  # orthonormal columns, (rank, visible); None if all are
    most_constraints: float = math.inf  # that can be tested at once
    is_regular: bool = True  # if so, no standard error and no test is NaN on its account
    # If each combination has its own degrees of freedom.
    satterthwaite: Satterthwaite | RootedSatterthwaite | PooledSatterthwaite | None = None
    is_repaired: bool = False  # negative eigenvalues were set to 0
    notes: tuple[str, ...] = ()  # for the summary
    n_clusters: int = 0  # that have scores: the smaller count, if there are two ways

    @classmethod
    def of_meat(
        cls,
        sigma: Numbers,
        df: Numbers,
        meat: WhitenedProducts,
        visible: Floats | None = None,
        large_scores: Floats | None = None,
        most_constraints: float = math.inf,
    ) -> Covariance:
        """From the meat over `sigma**2`, along the visible directions.

        `large_scores`, of shape (any, visible), add their outer products to the meat. They are
        kept apart, because their squares would drown the rest.
        """
        noise = noise_of(meat.term_sizes, large_scores)
        root, inverse = cholesky(meat.matrix)
        is_regular = bool(is_resolved(inverse, noise).all())
        if not is_regular:
            root = square_root(meat.matrix, meat.term_sizes)
        if large_scores is not None:
            root = np.vstack([large_scores, root])
        is_regular = is_regular and visible is None and large_scores is None
        is_regular = is_regular and root.shape[-1] <= most_constraints
        return cls(sigma, df, root, noise, visible, most_constraints, is_regular)

    def restricted_to(self, embedding: Floats) -> Covariance:
        """A robust one of fewer coordinates, which are orthonormal columns: shape (rank, fewer)."""
        assert self.root is not None
        assert self.noise is not None
        visible, within = None, embedding
        if self.visible is not None:
            within = self.visible.T @ embedding
            shares, axes = np.linalg.eigh(within.T @ within)
            if not (is_visible := shares > 1 - tolerances.BLIND_SHARE).all():
                visible = axes[:, is_visible]
                within = within @ visible
        return replace(
            self,
            root=self.root @ within,
            noise=norms(within.T * self.noise),
            visible=visible,
            is_regular=False,
            satterthwaite=self.satterthwaite and self.satterthwaite.along(within),
        )

    @property
    def is_classical(self) -> bool:
        return self.root is None

    @property
    def has_blind_directions(self) -> bool:
        return self.visible is not None

    def can_test(self, count: int) -> bool:
        """Whether it has the rank to test so many constraints at once."""
        return self.root is None or count <= min(self.most_constraints, self.root.shape[-1])

    def is_blind(self, vectors: Vectors) -> Bools:
        """Whether each row, of shape (k, rank), reaches beyond the visible directions."""
        if self.visible is None:
            return np.zeros(vectors.shape[:-1], bool)
        share = np.square(norms(vectors @ self.visible) / lengths_of(vectors))
        return share < 1 - tolerances.BLIND_SHARE

    def standard_errors(self, vectors: Vectors) -> Floats:
        """`sigma |F u|` for each row `u`: shape (..., k, rank) gives (..., k)."""
        if self.root is None or self.noise is None:
            return lengths_of(vectors) * as_column(self.sigma)
        inside = vectors if self.visible is None else self._inside(vectors)
        errors = norms(inside @ transposed(self.root))
        if not self.is_regular:
            errors[~(errors > lengths_of(inside * self.noise[..., None, :]))] = np.nan
        return errors * as_column(self.sigma)

    def degrees_of_freedom(self, vectors: Vectors) -> Numbers:
        """Of each row's t test: for shape (..., k, rank), what broadcasts to (..., k)."""
        if self.satterthwaite is None:
            return as_column(self.df)
        inside = self._inside(vectors)
        is_known = norms(inside) > 0
        df = np.full(len(vectors), np.nan)
        df[is_known] = self.satterthwaite.of_each(inside[is_known])
        return df

    def wald(self, directions: Floats, sizes: Floats, given: int = 0) -> Wald:
        """The F test of departures along orthonormal directions, given the first few of them.

        For q directions, `F = sum(t**2) / q`. Where the covariance has `eta` degrees of freedom of
        its own, Hotelling's `F (eta - q + 1) / eta` has `eta - q + 1`.
        """
        t_values = self.t_values(directions, sizes)[..., given:]
        count = t_values.shape[-1]
        f_value = inner(t_values, t_values) / positive(count)
        if self.satterthwaite is None or self.root is None:
            return Wald(f_value, self.df)
        if np.isnan(f_value):
            return Wald(math.nan, math.nan)
        tested = self._inside(directions.T).T
        if given:
            tested = tested @ inverse_root(self.root @ tested)[:, given:]
        eta = self.satterthwaite.of_all(np.linalg.qr(tested)[0])
        df = positive(eta - count + 1)
        return Wald(f_value * df / eta, df)

    def wald_beside(self, others: Floats, departure: Floats) -> Wald:
        """The F test along all that is orthogonal to orthonormal columns: (..., rank, any)."""
        count = others.shape[-2] - others.shape[-1]
        if self.is_classical:
            t_values = (departure - others @ (departure @ others)) / positive(self.sigma)
            return Wald(inner(t_values, t_values) / positive(count), self.df)
        if not self.can_test(count):
            return Wald(np.nan * self.sigma, self.df if self.satterthwaite is None else math.nan)
        directions = orthogonal_complement(others)
        return self.wald(directions, (departure[..., None, :] @ directions)[..., 0, :])

    def matrix(self, vectors: Vectors) -> Floats:
        """The covariance of these rows' combinations: shape (k, rank) gives (k, k)."""
        if self.root is None and isinstance(vectors, BorderedRows):
            identity = BorderedProducts.diagonal(vectors.n_levels, np.ones(vectors.shape[1]))
            return identity.of_pairs(vectors.times(np.full(len(vectors), self.sigma)))
        scaled = self._inside(vectors) * self.sigma
        if self.root is not None:
            scaled = scaled @ self.root.T
        return np.asarray(scaled @ scaled.T)

    def t_values(self, directions: Floats, sizes: Floats) -> Floats:
        """Departures along orthonormal directions as independent t values, each given those before.

        With Q of shape (..., rank, q), they are `sizes inv(R) / sigma`, where R is the triangular
        root of `(F Q)'(F Q)`. Their squares add up to Wald's statistic. All are NaN if that
        covariance is singular.
        """
        sizes = sizes / as_column(positive(self.sigma))
        count = sizes.shape[-1]
        if self.noise is None or not count:
            return sizes
        if not self.can_test(count):
            return sizes * np.nan
        inside = transposed(self._inside(transposed(directions)))
        inverse = inverse_root(self._root_along(inside))
        is_known = is_resolved(inside @ inverse, self.noise).all(axis=-1, keepdims=True)
        return np.asarray(np.where(is_known, (sizes[..., None, :] @ inverse)[..., 0, :], np.nan))

    def of_rows(self, whitening: Whitening, rows: Rows) -> SquaredLengths:
        """The function that gives each fitted value's variance over `sigma**2`.

        As in `standard_errors`, that is NaN if it is blind, or may be only rounding.
        """
        if self.root is None or self.noise is None:
            return whitening.squared_lengths(rows)
        inside = whitening.along(self.visible)
        measured = inside.along(self.root.T).squared_lengths(rows)
        if self.is_regular:
            return measured
        rounding = inside.along(np.diag(self.noise)).squared_lengths(rows)
        if self.visible is not None:
            whole, visible = whitening.squared_lengths(rows), inside.squared_lengths(rows)

        def of_batch(batch: Batch) -> Floats:
            variances = measured.of_batch(batch)
            variances[variances < rounding.of_batch(batch)] = np.nan
            if self.visible is not None:
                share = visible.of_batch(batch) / whole.of_batch(batch)
                variances[share < 1 - tolerances.BLIND_SHARE_OF_PREDICTIONS] = np.nan
            return variances

        return SquaredLengths(of_batch, measured.spare)

    def written_out(self) -> Covariance:
        """With its meat as a root that is at least as tall as wide."""
        root = self.root
        if root is not None and len(root) < root.shape[1]:
            root = np.pad(root, ((0, root.shape[1] - len(root)), (0, 0)))
        return replace(self, root=root)

    def _inside(self, vectors: Vectors) -> Floats:
        """Each row along the visible directions; NaN if it reaches beyond them."""
        if self.visible is None:
            return written_out(vectors)
        return np.where(self.is_blind(vectors)[:, None], np.nan, vectors @ self.visible)

    def _root_along(self, inside: Floats) -> Floats:
        """A root of the covariance of some columns, which are as `_inside` gives them."""
        assert self.root is not None
        return np.asarray(self.root @ inside)


def noise_of(term_sizes: Floats, large_scores: Floats | None) -> Floats:
    """How much of each coordinate's standard error, over sigma, may be rounding."""
    noise: Floats = tolerances.SUM_NOISE * np.sqrt(term_sizes) + tolerances.RESIDUAL_NOISE
    if large_scores is not None:
        noise += tolerances.SCORE_NOISE * norms(large_scores).sum()
    return noise


def is_resolved(combinations: Floats, noise: Floats) -> Bools:
    """For columns whose variance is 1: whether that is more than their noise could make."""
    noises = transposed(combinations) * noise[..., None, :]
    return inner(noises, noises) < 1


def orthonormal_among(columns: Floats, is_used: Bools) -> Floats:
    """Orthonormal columns that span these in the used coordinates, and are 0 in the others."""
    used = orthonormal_columns(columns[is_used].T)
    basis = np.zeros((len(columns), used.shape[1]))
    basis[is_used] = used
    return basis
