"""Fits that lack some columns, from the one fit that has them all.

With H the whitener and N the relations among the columns, the coefficients `b + H u + N't` add
`|u|²` to the residual squares, whatever `t` is. To drop the columns D is to find the shortest `u`
that makes those coefficients 0 at D. That takes a decomposition of D's rows, and not of the model.

A refit omits each column that earlier ones determine. Once D is gone, some such columns come back,
and `t` is free for their relations alone. So a held-out row that breaks a relation is predicted
as the refit would predict it.
"""

import math

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, norms
from pdreg.fast_paths import FastPath
from pdreg.interpretation import tolerances
from pdreg.linalg import Problem, UnitScaled, lengths_of, narrowed, written_out

# By their share of the kept columns. More are no quicker to drop than the rest are to fit.
DROPPED_COLUMNS = FastPath("drop columns from the whole fit", most=0.25)
_PANEL = 64  # rows that Gram-Schmidt clears of the earlier ones at once


class WholeFit:
    """The fit on all of a problem's columns that have rows."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._has_rows = ~problem.stats.is_zero[: problem.shifted.layout.response]
        self._scaled = narrowed(problem, self._has_rows).unit_scaled()
        self._is_accurate = _is_accurate(self._scaled)
        self.is_kept = self._has_rows.copy()
        self.is_kept[self._has_rows] = self._scaled.is_kept

    def without(self, is_dropped: Bools) -> Floats:
        """Each model's coefficients: shape (models, columns) gives (models, width)."""
        shifted = self._problem.shifted
        coef = np.zeros((len(is_dropped), shifted.width))
        for out, own in zip(coef[:, : len(self.is_kept)], is_dropped, strict=True):
            if (by_dropping := self._by_dropping(own)) is not None:
                out[self._has_rows] = by_dropping
            else:
                out[self._has_rows & ~own] = self._afresh(self._has_rows & ~own)
        return shifted.coef_without_empty(coef, ~self._has_rows)

    def _by_dropping(self, is_dropped: Bools) -> Floats | None:
        share = (is_dropped & self.is_kept).sum() / max(self.is_kept.sum(), 1)
        if not (self._is_accurate and DROPPED_COLUMNS.pays_at(share)):
            return None
        coef = _without(self._scaled, is_dropped[self._has_rows])
        return None if coef is None else self._scaled.in_own_units(coef)

    def _afresh(self, is_fitted: Bools) -> Floats:
        scaled = narrowed(self._problem, is_fitted).unit_scaled()
        if _is_accurate(scaled):
            return scaled.in_own_units(scaled.coef)
        columns = np.flatnonzero(is_fitted)  # refining them takes the whole layout
        return self._problem.predictor([columns]).coef.take(columns)


def _is_accurate(scaled: UnitScaled) -> bool:
    return bool(lengths_of(scaled.whitener).max(initial=0.0) <= tolerances.DROPPING_CONDITION)


def _without(scaled: UnitScaled, is_dropped: Bools) -> Floats | None:
    """Solves `b + H u + N't = 0` at the dropped columns: shape (columns,), or None if in doubt.

    With `H' = Q R` there, `u = -Q (c + M't)`, where `c = inv(R') b` and `M' = inv(R') N'`. A row
    of M is what an aliased column has along Q, the directions that are lost.
    """
    at = np.flatnonzero(is_dropped & scaled.is_kept)
    if not len(at):
        return scaled.coef
    lost, upper = np.linalg.qr(written_out(scaled.whitener[at]).T)
    amounts = scaled.relations[:, at]
    tied = np.flatnonzero(~is_dropped[~scaled.is_kept] & amounts.any(axis=1))
    along = np.linalg.solve(upper.T, np.vstack([scaled.coef[at], amounts[tied]]).T).T
    response, aliased = along[0], along[1:]

    errors = np.abs(scaled.relations[tied]) @ np.where(is_dropped, 0.0, scaled.noise)
    if (returning := _independent_rows(aliased, errors)) is None:
        return None
    regained, lengths = np.linalg.qr(aliased[returning].T)
    t = -np.linalg.solve(lengths, response @ regained)
    u = -lost @ (response + t @ aliased[returning])
    coef: Floats = scaled.coef + scaled.whitener @ u + t @ scaled.relations[tied[returning]]
    coef[at] = 0.0
    return coef


def _independent_rows(matrix: Floats, errors: Floats) -> Ints | None:
    """Those that no earlier rows determine, by Gram-Schmidt; None if one is in doubt.

    `errors` are what the solver would allow to remain of each.
    """
    rounding = np.minimum(tolerances.ALIASED_ERRORS * errors, tolerances.CLEARLY_ALIASED)
    enough = np.clip(tolerances.INDEPENDENT_ERRORS * errors, *tolerances.CLEARLY_INDEPENDENT)
    basis = np.empty((min(matrix.shape), matrix.shape[1]))
    found: list[int] = []

    def cleared(rows: Floats) -> Floats:
        done = basis[: len(found)]
        for _ in range(2):  # the second time, for what cancellation left
            rows = rows - (rows @ done.T) @ done
        return rows

    for start in range(0, len(matrix), _PANEL):
        panel = slice(start, start + _PANEL)
        is_left = norms(cleared(matrix[panel])) > rounding[panel]
        for place in (start + np.flatnonzero(is_left)).tolist():
            remainder = cleared(matrix[place])
            length = math.sqrt(remainder @ remainder)
            if length > enough[place]:
                basis[len(found)] = remainder / length
                found.append(place)
            elif length > rounding[place]:
                return None
            if len(found) == len(basis):
                return np.array(found, np.intp)
    return np.array(found, np.intp)
