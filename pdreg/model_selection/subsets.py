"""What every search works with: fits to subsets of the columns, without going back to the rows.

All columns and the response are at length 1, so a residual sum of squares is a share.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner, transposed, unit_rows
from pdreg.linalg import Problem, UnitRoot, UnitScaled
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

    def __getitem__(self, at: Ints | slice) -> Fits:
        return Fits(
            self.whitener[at], self.coef[at], self.relations[at], self.rss[at], self.rank[at]
        )

    @classmethod
    def joined(cls, first: Fits, second: Fits) -> Fits:
        names = cls.__slots__
        return cls(*(np.concatenate([getattr(first, n), getattr(second, n)]) for n in names))

    def tracking(self, columns: Ints | slice) -> Fits:
        """The same fits, able to drop only these columns, in this order."""
        whitener, relations = self.whitener[:, columns], self.relations[:, columns]
        return Fits(whitener, self.coef[:, columns], relations, self.rss, self.rank)

    def without_relations_of(self, is_gone: Bools) -> Fits:
        """For when some aliased columns go, each of which is in one relation: its own."""
        is_left = ~self.relations[:, is_gone].any(axis=(0, 1))
        return Fits(self.whitener, self.coef, self.relations[:, :, is_left], self.rss, self.rank)

    def compacted(self) -> Fits:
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

    def without_first(self, count: int) -> Fits:
        """Without a term of so many columns."""
        if count > 1:
            return self._without_several(count)
        return self._without_first() if count else self

    def _without_first(self) -> Fits:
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

    def _without_several(self, count: int) -> Fits:
        """As for one column, once the term's own are made uncorrelated.

        Let `U` be their rows of the whitener and `b` their coefficients, and `U' = Q R`. The fit
        loses the directions `Q`, along which the response has the effects `e = inv(R') b`:

            RSS + |e|²        later coefficients - H Q e        later rows H - H Q Q'
        """
        fits, lost = self, np.full(len(self.rss), count)
        if self.relations.shape[2]:
            fits, lost = self._with_free_ones_last(count)
        own, later = fits.tracking(slice(lost.max())), fits.tracking(slice(count, None))
        # The fits may lose different numbers of directions. Each ignores those past its own.
        is_lost = np.arange(lost.max()) < lost[:, None]  # (fits, own)

        if not later.coef.size:  # Q would cost as much again as R
            effects = _effects(_upper(transposed(own.whitener)), own.coef, is_lost)
            return replace(later, rss=self.rss + inner(effects, effects), rank=self.rank - lost)
        directions, upper = np.linalg.qr(transposed(own.whitener))  # Q: (fits, rank, own)
        effects = _effects(upper, own.coef, is_lost)  # e: (fits, own)
        along = np.where(is_lost[:, None], later.whitener @ directions, 0.0)  # H Q
        return Fits(
            whitener=later.whitener - along @ transposed(directions),
            coef=later.coef - inner(along, effects[:, None]),
            relations=later.relations,
            rss=self.rss + inner(effects, effects),
            rank=self.rank - lost,
        )

    def _with_free_ones_last(self, count: int) -> tuple[Fits, Ints]:
        """Turn the first columns so that those in no relation lead, and say how many they are.

        The singular vectors of their amounts in the relations pair each turned column with one
        turned relation. If its amount there is not 0, it goes for free: that relation moves its
        part to the later columns, and is used up.
        """
        own = self.relations[:, :count]
        turn, amounts, paired = np.linalg.svd(own, full_matrices=count > own.shape[2])
        is_free = amounts > tolerances.DEPENDENT  # (fits, pairs)
        used = np.where(is_free[:, :, None], paired, 0.0)  # (fits, pairs, relations)
        later_amounts = self.relations[:, count:] @ transposed(used)  # (fits, later, pairs)
        shares = later_amounts / np.where(is_free, amounts, 1.0)[:, None]

        def moved(rows: Floats) -> Floats:
            turned = transposed(turn) @ rows[:, :count]
            later = rows[:, count:] - shares @ turned[:, : amounts.shape[1]]
            return np.concatenate([turned[:, ::-1], later], axis=1)

        coef, relations = moved(self.coef[:, :, None])[:, :, 0], moved(self.relations)
        fits = Fits(moved(self.whitener), coef, relations, self.rss, self.rank)
        return fits, count - is_free.sum(axis=1)


def _effects(upper: Floats, coef: Floats, is_lost: Bools) -> Floats:
    """`inv(R') b` for each fit's lost directions, and 0 for the rest: shape (fits, own)."""
    lower = np.where(is_lost[:, :, None], transposed(upper), np.eye(coef.shape[1]))
    return np.linalg.solve(lower, np.where(is_lost, coef, 0.0)[:, :, None])[:, :, 0]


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
    def of(cls, scaled: UnitScaled, dummies: int = 0, levels: int = 0) -> SearchSpace:
        """From the fit on all the columns, which has taken the noise out of their relations.

        It may start with some `dummies`, for a factor of so many `levels` that every model has.
        """
        unit = scaled.after(dummies)
        full = Fits(
            unit.whitener[None],
            unit.coef[None],
            unit_rows(unit.relations).T[None],
            np.array([scaled.resid_norm**2]),
            np.array([levels + unit.whitener.shape[1]]),
        )
        no_noise = np.zeros(len(unit.coef) + 1)
        return cls(
            unit.columns,
            unit.response,
            no_noise[:-1],
            no_noise,
            max(scaled.perfect_norm, tolerances.PERFECT_RESIDUALS) ** 2,
            scaled.response_scale,
            scaled.column_sizes[dummies:],
            scaled.absorbed_rank,
            scaled.nobs,
            scaled.weight,
            full,
        )

    @classmethod
    def from_rows(cls, problem: Problem) -> SearchSpace:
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

    @property
    def is_kept(self) -> Bools:
        """The columns that are not aliased in that fit."""
        return np.asarray(self.full.whitener[0].any(axis=1))

    def without_aliased(self, is_gone: Bools) -> SearchSpace:
        """Without some of the aliased columns, which changes nothing in that fit."""
        left = np.flatnonzero(~is_gone)
        return replace(
            self,
            columns=self.columns[:, left],
            noise=self.noise[left],
            perfect_noise=self.perfect_noise[np.append(left, -1)],
            column_sizes=self.column_sizes[left],
            fits=self.full.without_relations_of(is_gone).tracking(left),
        )

    def in_units_of(self, other: SearchSpace) -> SearchSpace:
        """With the other's response at length 1, and its count of the rows."""
        # A response that is all 0 has no scale of its own.
        ratio = self.response_scale / other.response_scale if self.response.any() else 0.0
        return replace(
            self,
            response=self.response * ratio,
            perfect_rss=self.perfect_rss * ratio**2,
            response_scale=other.response_scale,
            nobs=other.nobs,
            weight=other.weight,
            fits=replace(self.full, coef=self.full.coef * ratio, rss=self.full.rss * ratio**2),
        )

    def best_by_aic(self, rss: Floats, rank: Ints) -> int:
        """The first of the models that are best by `n log(RSS) + 2 rank`, but for rounding."""
        aic = self.nobs * np.log(np.maximum(rss, self.perfect_rss)) + 2 * rank
        return int(np.argmax(aic <= aic.min() + tolerances.TIED_LOG_RSS * self.nobs))
