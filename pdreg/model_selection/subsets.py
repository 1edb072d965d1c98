"""What every search works with: fits to subsets of the columns, without going back to the rows.

All columns and the response are at length 1, so a residual sum of squares is a share.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner, unit_rows
from pdreg.linalg import UnitScaled
from pdreg.model_selection import tolerances
from pdreg.model_selection.candidates import Terms


class Subset(NamedTuple):
    terms: Terms
    rank: int
    rss: float


@dataclass(slots=True)
class Fits:
    """A batch of fits, with what is needed to drop each of their remaining columns.

    Dropping column j raises RSS by `b_j² / |u_j|²`, where `u_j` is its row of the whitener. The
    other rows lose their part along `u_j`, which is stable however collinear the columns are. A
    column that is in a relation with others goes for free instead, and uses the relation up.
    """

    whitener: Floats  # (fits, columns, rank)
    coef: Floats  # (fits, columns)
    relations: Floats  # (fits, columns, relations)
    rss: Floats  # (fits,)
    rank: Ints  # (fits,)

    def __getitem__(self, at: Ints | slice) -> "Fits":
        return Fits(
            self.whitener[at], self.coef[at], self.relations[at], self.rss[at], self.rank[at]
        )

    @classmethod
    def joined(cls, first: "Fits", second: "Fits") -> "Fits":
        names = cls.__slots__
        return cls(*(np.concatenate([getattr(first, n), getattr(second, n)]) for n in names))

    def tracking(self, columns: Ints | slice) -> "Fits":
        """The same fits, able to drop only these columns, in this order."""
        whitener, relations = self.whitener[:, columns], self.relations[:, columns]
        return Fits(whitener, self.coef[:, columns], relations, self.rss, self.rank)

    @property
    def is_redundant(self) -> Bools:
        """Whether each column is in a relation: shape (fits, columns)."""
        is_member: Bools = np.abs(self.relations).max(axis=2, initial=0.0) > tolerances.DEPENDENT
        return is_member

    def costs(self) -> Floats:
        """What dropping each column alone would add to RSS: shape (fits, columns)."""
        costs = np.square(self.coef) / inner(self.whitener, self.whitener)
        if self.relations.shape[2]:
            costs[self.is_redundant] = 0.0
        return costs

    def without_first(self, count: int) -> "Fits":
        fits = self
        for _ in range(count):
            fits = fits._without_first()
        return fits

    def _without_first(self) -> "Fits":
        shares, variance = _along_first(self.whitener)
        cost = np.square(self.coef[:, 0]) / variance
        rank = self.rank - 1
        relations = self.relations[:, 1:]
        if relations.shape[2]:
            in_relations, size = _along_first(self.relations)
            is_free = size > tolerances.DEPENDENT**2
            in_relations[~is_free] = 0.0
            relations = relations - in_relations[:, :, None] * self.relations[:, :1]
            shares[is_free] = in_relations[is_free]
            cost[is_free] = 0.0
            rank[is_free] += 1
        whitener = shares[:, :, None] * self.whitener[:, :1]
        np.subtract(self.whitener[:, 1:], whitener, out=whitener)
        coef = self.coef[:, 1:] - shares * self.coef[:, :1]
        return Fits(whitener, coef, relations, self.rss + cost, rank)


def _along_first(vectors: Floats) -> tuple[Floats, Floats]:
    """For each fit, the later vectors' projections on the first, and its squared length."""
    first = vectors[:, 0]
    size = inner(first, first)
    return (vectors[:, 1:] @ first[:, :, None])[:, :, 0] / size[:, None], size


class SearchSpace:
    """The fit on all the candidates."""

    def __init__(self, scaled: UnitScaled, nobs: float) -> None:
        self.columns, self.response, self.nobs = scaled.columns, scaled.response, nobs
        self.perfect_rss = max(scaled.perfect_norm, tolerances.PERFECT_RESIDUALS) ** 2
        self.full = Fits(
            scaled.whitener[None],
            scaled.coef[None],
            unit_rows(scaled.relations).T[None],
            np.array([scaled.resid_norm**2]),
            np.array([scaled.whitener.shape[1]]),
        )

    def best_by_aic(self, rss: Floats, rank: Ints) -> int:
        """The first of the models that are best by `n log(RSS) + 2 rank`, but for rounding."""
        aic = self.nobs * np.log(np.maximum(rss, self.perfect_rss)) + 2 * rank
        return int(np.argmax(aic <= aic.min() + tolerances.TIED_LOG_RSS * self.nobs))
