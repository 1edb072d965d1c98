"""A robust covariance beside a large factor, which is never written out.

Its meat is sparse among the levels, with a narrow border (`linalg/bordered_rows.py`). A coefficient
has one level's coordinate at most, so its variance needs only the meat's diagonal and border.

The methods are those of `Covariance`. It lists the few blind directions, and not the visible ones.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Numbers, inner, norm, norms, orthogonal_complement, positive
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.joint import split_test
from pdreg.covariance.matrix import Covariance, Wald, noise_of
from pdreg.linalg import (
    Batch,
    BorderedProducts,
    BorderedRows,
    Method,
    SquaredLengths,
    Vectors,
    WhitenedProducts,
    Whitening,
    conjugate_gradients,
    lengths_of,
    square_root,
    written_out,
)
from pdreg.rows import Rows


class Blind(NamedTuple):
    """The directions that one row or cluster decides."""

    is_level: Bools  # (L,): the levels that lie within one
    others: Floats  # orthonormal columns, orthogonal to those: (rank, any)

    @property
    def size(self) -> int:
        return int(self.is_level.sum() + self.others.shape[1])

    @property
    def marks(self) -> Floats:
        """1 at those levels' coordinates, and 0 at all others: shape (rank,)."""
        return np.append(self.is_level, np.zeros(len(self.others) - len(self.is_level)))

    def squares(self, vectors: Vectors) -> Floats:
        """The squared length of each row along them."""
        rows = BorderedRows.of(vectors, len(self.is_level))
        along_others = rows @ self.others
        return rows.squares(self.marks) + inner(along_others, along_others)

    def visible(self) -> Floats | None:
        """Orthonormal columns for all the other directions; None if there is no blind one."""
        if not self.size:
            return None
        rank = len(self.others)
        at = np.delete(np.arange(rank), np.flatnonzero(self.is_level))
        visible = np.zeros((rank, rank - self.size))
        visible[at] = orthogonal_complement(self.others[at])
        return visible


@dataclass(slots=True, kw_only=True)
class BorderedCovariance(Covariance):
    meat: BorderedProducts  # over sigma squared
    blind: Blind
    large_scores: Floats  # (any, rank): their outer products belong to the meat

    @classmethod
    def of(
        cls,
        sigma: Numbers,
        df: Numbers,
        meat: BorderedProducts,
        blind: Blind,
        large_scores: Floats | None = None,
        most_constraints: float = math.inf,
    ) -> BorderedCovariance:
        rank, noise = len(blind.others), noise_of(meat.term_sizes, large_scores)
        is_plain = not blind.size and large_scores is None and rank <= most_constraints
        return cls(
            sigma,
            df,
            noise=noise,
            most_constraints=most_constraints,
            is_regular=is_plain and _is_clearly_regular(meat, noise),
            meat=meat,
            blind=blind,
            large_scores=np.empty((0, rank)) if large_scores is None else large_scores,
        )

    @property
    def is_classical(self) -> bool:
        return False

    @property
    def has_blind_directions(self) -> bool:
        return bool(self.blind.size)

    def can_test(self, count: int) -> bool:
        return count <= min(self.most_constraints, len(self.blind.others) - self.blind.size)

    def is_blind(self, vectors: Vectors) -> Bools:
        return self.blind.squares(self._unit_rows(vectors)) > tolerances.BLIND_SHARE

    def standard_errors(self, vectors: Vectors) -> Floats:
        assert self.noise is not None
        rows = self._unit_rows(vectors)
        variances = self.meat.of_each(rows)
        errors = np.hypot(np.sqrt(np.maximum(variances, 0)), norms(rows @ self.large_scores.T))
        is_known = errors > np.sqrt(rows.squares(np.square(self.noise)))
        errors[~is_known | self.is_blind(rows)] = np.nan
        return errors * lengths_of(vectors) * self.sigma

    def matrix(self, vectors: Vectors) -> Floats:
        rows = BorderedRows.of(vectors, self.meat.n_levels)
        scales = np.where(self.is_blind(rows), np.nan, self.sigma)
        rows = rows.times(scales)
        matrix = self.meat.of_pairs(rows)
        if len(self.large_scores):
            large = rows @ self.large_scores.T
            matrix += large @ large.T
        return matrix

    def wald_beside(self, others: Floats, departure: Floats) -> Wald:
        assert self.noise is not None
        count = len(others) - others.shape[1]
        unseen = self.blind.size - self.blind.squares(others.T).sum()
        if not self.can_test(count) or unseen > tolerances.BLIND_SHARE * self.blind.size:
            return Wald(math.nan, self.df)
        squares, rest = split_test(
            self.meat, self.noise, self.large_scores, others, departure / self.sigma
        )
        t_values = self.t_values(rest, departure @ rest)
        return Wald((squares + inner(t_values, t_values)) / positive(count), self.df)

    def of_rows(self, whitening: Whitening, rows: Rows) -> SquaredLengths:
        assert self.noise is not None
        count = self.meat.n_levels
        plain = whitening.form(self.meat, rows)
        large = whitening.along(self.large_scores.T).squared_lengths(rows)
        if not self.is_regular:
            rounding = whitening.form(BorderedProducts.diagonal(count, self.noise), rows)
        if self.blind.size:
            whole = whitening.squared_lengths(rows)
            others = whitening.along(self.blind.others).squared_lengths(rows)
            levels = whitening.form(BorderedProducts.diagonal(count, self.blind.marks), rows)

        def of_batch(batch: Batch) -> Floats:
            variances = np.maximum(plain.of_batch(batch), 0) + large.of_batch(batch)
            if not self.is_regular:
                variances[variances < rounding.of_batch(batch)] = np.nan
            if self.blind.size:
                share = (levels.of_batch(batch) + others.of_batch(batch)) / whole.of_batch(batch)
                variances[share > tolerances.BLIND_SHARE_OF_PREDICTIONS] = np.nan
            return variances

        return SquaredLengths(of_batch, plain.spare)

    def written_out(self) -> Covariance:
        visible = self.blind.visible()
        meat = WhitenedProducts(self.meat.written_out(), self.meat.term_sizes)
        large = self.large_scores if len(self.large_scores) else None
        if visible is not None:
            meat, large = meat.along(visible), None if large is None else large @ visible
        whole = Covariance.of_meat(self.sigma, self.df, meat, visible, large, self.most_constraints)
        whole.notes, whole.n_clusters = self.notes, self.n_clusters
        return whole

    def _inside(self, vectors: Vectors) -> Floats:
        if not self.blind.size:
            return written_out(vectors)
        return np.where(self.is_blind(vectors)[:, None], np.nan, written_out(vectors))

    def _root_along(self, inside: Floats) -> Floats:
        products = inside.T @ self.meat.dot(inside)
        sizes = self.meat.term_sizes @ np.square(inside)
        root = square_root(products, sizes) if np.isfinite(products).all() else products
        return np.vstack([self.large_scores @ inside, root])

    def _unit_rows(self, vectors: Vectors) -> BorderedRows:
        return BorderedRows.of(vectors, self.meat.n_levels).times(1 / positive(lengths_of(vectors)))


def _is_clearly_regular(meat: BorderedProducts, noise: Floats) -> bool:
    """Whether every combination's variance is far over its noise. If in doubt, it says no.

    For a random draw `b` of the noise, `b' inv(M) b` has the mean `trace(inv(M) diag(noise**2))`,
    which is at least any combination's share of noise. Gradients cannot find it if M is singular.
    """
    diagonal = np.append(meat.levels.diagonal, meat.corner.diagonal())
    if not (diagonal > 0).all():
        return False
    method = Method(
        lambda rows: meat.dot(rows.T).T,
        lambda rows: rows / diagonal,
        lambda steps, _: steps < tuning.PROBING_STEPS,
    )
    draw = noise * np.random.default_rng(0).standard_normal((1, len(noise)))
    solution, size = np.zeros(draw.shape), float(norm(draw[0] / np.sqrt(diagonal)))
    has_converged = conjugate_gradients(method, draw, solution, tolerances.PROBE_ERROR * size)
    return has_converged and bool(np.vdot(draw, solution) < tolerances.CLEARLY_RESOLVED)
