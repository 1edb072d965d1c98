"""What every search works with: fits to subsets of the columns, without going back to the rows.

All columns and the response are at length 1, so a residual sum of squares is a share.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner, transposed, unit_rows
from pdreg.linalg import Problem, UnitRoot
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

    def without_relations_of(self, is_gone: Bools) -> "Fits":
        """For when some aliased columns go, each of which is in one relation: its own."""
        is_left = ~self.relations[:, is_gone].any(axis=(0, 1))
        return Fits(self.whitener, self.coef, self.relations[:, :, is_left], self.rss, self.rank)

    def compacted(self) -> "Fits":
        """The same fits, turned so that they use no more directions than they track columns."""
        whitener, relations = _compacted(self.whitener), _compacted(self.relations)
        return Fits(whitener, self.coef, relations, self.rss, self.rank)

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

    def without_first(self, count: int, hidden_rank: int) -> "Fits":
        """Without a term of so many columns. One with a hidden rank has several."""
        if count > 1:
            return self._without_several(count, hidden_rank)
        return self._without_first() if count else self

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

    def _without_several(self, count: int, hidden_rank: int) -> "Fits":
        """With `U' = Q R` for their rows of the whitener, RSS rises by `|inv(R') b|²`."""
        fits, lost = self, np.full(len(self.rss), count)
        if self.relations.shape[2]:
            fits, lost = self._with_free_ones_last(count)
        most = int(lost.max())
        own, whitener = transposed(fits.whitener[:, :most]), fits.whitener[:, count:]
        coef, relations = fits.coef[:, count:], fits.relations[:, count:]
        is_lost = np.arange(most) < lost[:, None]  # (fits, most)
        basis, upper = np.linalg.qr(own) if coef.size else (None, _upper(own))
        lower = np.where(is_lost[:, :, None], transposed(upper), np.eye(most))
        effects = np.linalg.solve(lower, np.where(is_lost, fits.coef[:, :most], 0.0)[:, :, None])
        if basis is not None:
            along = np.where(is_lost[:, None], whitener @ basis, 0.0)
            whitener = whitener - along @ transposed(basis)
            coef = coef - (along @ effects)[:, :, 0]
        rss = self.rss + np.square(effects).sum(axis=(1, 2))
        return Fits(whitener, coef, relations, rss, self.rank - lost - hidden_rank)

    def _with_free_ones_last(self, count: int) -> tuple["Fits", Ints]:
        """Turn the first columns so that those in no relation lead, and say how many they are.

        The rest of the first columns go for free: the relations move their part to later columns.
        """
        turn, sizes, directions = np.linalg.svd(self.relations[:, :count])
        is_free = sizes > tolerances.DEPENDENT  # (fits, pairs of a column and a relation)
        pairs = sizes.shape[1]
        used = np.where(is_free[:, :, None], directions[:, :pairs], 0.0)
        amounts = self.relations[:, count:] @ transposed(used)  # (fits, later columns, pairs)
        shares = amounts / np.where(is_free, sizes, 1.0)[:, None]

        def moved(rows: Floats) -> Floats:
            turned = transposed(turn) @ rows[:, :count]
            later = rows[:, count:] - shares @ turned[:, :pairs]
            return np.concatenate([turned[:, ::-1], later], axis=1)

        coef, relations = moved(self.coef[:, :, None])[:, :, 0], moved(self.relations)
        fits = Fits(moved(self.whitener), coef, relations, self.rss, self.rank)
        return fits, count - is_free.sum(axis=1)


def _compacted(vectors: Floats) -> Floats:
    """Rows with the same inner products: shape (fits, k, any) gives (fits, k, at most k)."""
    if vectors.shape[2] <= vectors.shape[1]:
        return vectors
    return np.ascontiguousarray(transposed(_upper(transposed(vectors))))


def _upper(matrices: Floats) -> Floats:
    """R of each `A = Q R`."""
    return np.asarray(np.linalg.qr(matrices, "r"))


def _along_first(vectors: Floats) -> tuple[Floats, Floats]:
    """For each fit, the later vectors' projections on the first, and its squared length."""
    first = vectors[:, 0]
    size = inner(first, first)
    return (vectors[:, 1:] @ first[:, :, None])[:, :, 0] / size[:, None], size


@dataclass(frozen=True)
class SearchSpace:
    """The candidates' columns and the response. Most fields are those of a `UnitRoot`."""

    columns: Floats
    response: Floats
    noise: Floats
    perfect_noise: Floats
    perfect_rss: float  # of any model
    response_scale: float
    column_sizes: Floats
    absorbed_rank: int
    nobs: int
    weight: float
    fits: Fits | None  # on all the columns, if that was made

    @classmethod
    def of(cls, problem: Problem) -> "SearchSpace":
        """From the fit on all the columns, which has taken the noise out of their relations."""
        scaled = problem.unit_scaled()
        full = Fits(
            scaled.whitener[None],
            scaled.coef[None],
            unit_rows(scaled.relations).T[None],
            np.array([scaled.resid_norm**2]),
            np.array([scaled.whitener.shape[1]]),
        )
        no_noise = np.zeros(len(scaled.coef) + 1)
        return cls(
            scaled.columns,
            scaled.response,
            no_noise[:-1],
            no_noise,
            max(scaled.perfect_norm, tolerances.PERFECT_RESIDUALS) ** 2,
            scaled.response_scale,
            scaled.column_sizes,
            scaled.absorbed_rank,
            int(problem.stats.nobs),
            float(problem.stats.weight),
            full,
        )

    @classmethod
    def from_rows(cls, problem: Problem) -> "SearchSpace":
        """Without that fit, which a forward search does not need."""
        root = UnitRoot.of(problem.source, problem.shifted)
        return cls(
            root.columns,
            root.response,
            root.noise,
            root.perfect_noise,
            tolerances.PERFECT_RESIDUALS**2,
            root.response_scale,
            root.column_sizes,
            root.absorbed_rank,
            int(root.stats.nobs),
            float(root.stats.weight),
            None,
        )

    @property
    def full(self) -> Fits:
        """The fit on all the candidates."""
        assert self.fits is not None
        return self.fits

    def best_by_aic(self, rss: Floats, rank: Ints) -> int:
        """The first of the models that are best by `n log(RSS) + 2 rank`, but for rounding."""
        aic = self.nobs * np.log(np.maximum(rss, self.perfect_rss)) + 2 * rank
        return int(np.argmax(aic <= aic.min() + tolerances.TIED_LOG_RSS * self.nobs))
