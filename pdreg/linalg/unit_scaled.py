"""A fit with every column at length 1 and aliasing made exact, for work on its subsets.

A large factor's dummies stay as the solver holds them, a diagonal and a border. Only the columns
after them are ever written out, as they are within the factor's levels.
"""

import math
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, norm, norms
from pdreg.linalg import tolerances
from pdreg.linalg.bordered import Bordered
from pdreg.linalg.bordered_rows import BorderedRows, Vectors, written_out
from pdreg.linalg.decomposition import Decomposition, placed, possible_error
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import qr_triangle, upper_inverse


class UnitColumns(NamedTuple):
    """Some columns written out. An aliased one is exactly what its relation makes it."""

    columns: Floats  # (directions, columns), in an orthonormal basis
    response: Floats  # (directions,)
    whitener: Floats  # (columns, their rank)
    coef: Floats
    relations: Floats  # (aliased, columns)


class UnitScaled(NamedTuple):
    root: Bordered  # of the columns at their own lengths
    scales: Floats  # by which each column was divided
    response_scale: float  # and the response
    whitener: Vectors  # (columns, rank)
    coef: Floats  # of the fit on all the columns
    relations: Floats  # (aliased, columns), each 1 at its own aliased column
    noise: Floats  # the share of each column that may be error
    resid_norm: float
    perfect_norm: float  # residuals this short are rounding
    column_sizes: Floats  # the typical variation that each column had
    is_kept: Bools
    absorbed_rank: int
    nobs: int
    weight: float

    @classmethod
    def of(
        cls, shifted: ShiftedLayout, found: Decomposition, nobs: float, weight: float, absorbed: int
    ) -> UnitScaled:
        response = shifted.layout.response
        scales, response_scale = found.scales[:response], float(found.scales[response])
        root, whitener = found.held_root, found.held_whitener[:response]
        totals = SufficientStats(np.empty((0, 0)), True, nobs, weight, 0.0)
        error = possible_error(totals, shifted, found.lengths, np.arange(shifted.width))
        is_saturated = found.rank + absorbed >= nobs
        perfect_norm = 0.0 if is_saturated else found.perfect_fit_norm(shifted, weight)
        return cls(
            root=root if isinstance(root, Bordered) else Bordered.of_root(root),
            scales=scales,
            response_scale=response_scale,
            whitener=_times(whitener, scales),
            coef=found.coef[:response] * scales / response_scale,
            relations=found.exact_relations(weight)[:, :response],
            noise=error[:response] / scales,
            resid_norm=float(found.resid_norm) / response_scale,
            perfect_norm=perfect_norm / response_scale,
            column_sizes=found.lengths[:response] / math.sqrt(weight),
            is_kept=found.is_kept[:response],
            absorbed_rank=absorbed,
            nobs=int(nobs),
            weight=weight,
        )

    def in_own_units(self, coef: Floats) -> Floats:
        return coef * self.response_scale / self.scales

    def after(self, dummies: int) -> UnitColumns:
        """The columns after so many dummies of one factor, less their fits on those."""
        is_kept = self.is_kept[dummies:]
        kept = np.flatnonzero(is_kept)
        root = self._root_after(dummies, dummies + kept)
        columns = placed(root[:, :-1].T, kept, len(is_kept)).T
        if dummies:
            whitener = placed(upper_inverse(root[:-1, :-1]), kept, len(is_kept))
        else:
            whitener = written_out(self.whitener)

        relations = self.relations[np.flatnonzero(~self.is_kept) >= dummies]
        errors = np.abs(relations) @ self.noise
        relations = relations[:, dummies:]
        _remove_needless(relations, errors, columns, norms(whitener))
        columns[:, ~is_kept] = -root[:, :-1] @ relations[:, kept].T
        return UnitColumns(columns, root[:, -1], whitener, self.coef[dummies:], relations)

    def _root_after(self, dummies: int, kept: Ints) -> Floats:
        """Of these columns and then the response, `B`. After any dummies, it is triangular.

        The corner of a bordered root is clear of its dummies already. Any others, `D`, are
        orthonormal, and leave `B - D D'B`.
        """
        apart = self.root.dummies[self.root.dummies < dummies]
        others = np.delete(np.arange(dummies), apart)
        at = np.concatenate([others, kept, [len(self.scales)]])
        scales = np.append(self.scales, self.response_scale)[at]
        corner: Floats = self.root.take(apart, at).corner / scales
        if not dummies:
            return corner
        own, rest = np.split(corner, [len(others)], axis=1)
        for _ in range(2):  # the second time, for what cancellation left
            rest = rest - own @ (own.T @ rest)
        return qr_triangle(rest)


def _times(rows: Vectors, scales: Floats) -> Vectors:
    return rows.times(scales) if isinstance(rows, BorderedRows) else rows * scales[:, None]


def _remove_needless(relations: Floats, errors: Floats, columns: Floats, spreads: Floats) -> None:
    """Refit each relation, in place, without the columns that only rounding has put in it.

    A relation is a regression, so an amount errs by the relation's error times its column's
    `spread`, the root of its variance inflation. That is far more for nearly aliased columns.
    """
    sizes = np.abs(relations)
    is_needless = (sizes > 0) & (sizes < errors[:, None] * spreads)
    for at in np.flatnonzero(is_needless.any(axis=1)).tolist():
        relation, needless = relations[at], is_needless[at]
        others = (relation != 0) & (spreads > 0) & ~needless
        part = columns[:, needless] @ relation[needless]
        amounts = np.linalg.lstsq(columns[:, others], part, rcond=None)[0]
        allowed = errors[at] + tolerances.RELATION_SHARE * sizes[at].sum()
        if norm(part - columns[:, others] @ amounts) <= allowed:
            relation[needless] = 0.0
            relation[others] += amounts
