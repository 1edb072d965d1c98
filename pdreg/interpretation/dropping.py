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
    """The fit on all of a problem's columns, from which those on fewer are found."""

    def __init__(self, problem: Problem) -> None:
        stats, layout = problem.stats, problem.shifted.layout
        self._problem = problem
        self._has_rows = ~stats.is_zero[: layout.response]
        self._identifiers = [
            block.at
            for block in layout.design_blocks
            if len(block.at) + 1 >= stats.nobs and block.codes_factors_only
            if block.cells is not None and block.cells.picks is not None and layout.constant[0]
        ]
        self._is_fitted = self._that_count(self._has_rows)
        self._scaled = scaled = narrowed(problem, self._is_fitted).unit_scaled()
        self._is_accurate = _is_accurate(scaled)
        self._errors = np.abs(scaled.relations) @ scaled.noise
        self.is_full_rank = bool(self._is_fitted.all() and scaled.is_kept.all())

    def without(self, is_dropped: Bools) -> Floats:
        """Each model's coefficients: shape (models, columns) gives (models, width)."""
        shifted = self._problem.shifted
        coef = np.zeros((len(is_dropped), shifted.width))
        for out, own in zip(coef[:, : len(self._has_rows)], is_dropped, strict=True):
            is_wanted = self._that_count(self._has_rows & ~own)
            if (by_dropping := self._by_dropping(is_wanted)) is not None:
                out[self._is_fitted] = by_dropping
            else:
                out[is_wanted] = self._afresh(is_wanted)
        return shifted.coef_without_empty(coef, ~self._has_rows)

    def _that_count(self, is_wanted: Bools) -> Bools:
        """A factor with a level for each row fits them all, so the columns after it are aliased."""
        stats, constant = self._problem.stats, self._problem.shifted.layout.constant
        for at in self._identifiers:
            dummies = at[is_wanted[at]]
            in_reference = constant.copy()  # 1 in the rows that those dummies do not mark
            in_reference[dummies] -= 1.0
            weight = stats.product(in_reference, in_reference)
            levels = len(dummies) + (weight > tolerances.SOME_WEIGHT * stats.weight)
            if levels == stats.nobs:
                return np.where(np.arange(len(is_wanted)) <= at[-1], is_wanted, False)
        return is_wanted

    def _by_dropping(self, is_wanted: Bools) -> Floats | None:
        if not self._is_accurate or (is_wanted & ~self._is_fitted).any():
            return None
        scaled, is_dropped = self._scaled, ~is_wanted[self._is_fitted]
        share = (is_dropped & scaled.is_kept).sum() / max(int(scaled.is_kept.sum()), 1)
        coef = (
            _without(scaled, self._errors, is_dropped) if DROPPED_COLUMNS.pays_at(share) else None
        )
        return None if coef is None else scaled.in_own_units(coef)

    def _afresh(self, is_fitted: Bools) -> Floats:
        scaled = narrowed(self._problem, is_fitted).unit_scaled()
        if _is_accurate(scaled):
            return scaled.in_own_units(scaled.coef)
        columns = np.flatnonzero(is_fitted)  # refining them takes the whole layout
        return self._problem.predictor([columns]).coef.take(columns)


def _is_accurate(scaled: UnitScaled) -> bool:
    return bool(lengths_of(scaled.whitener).max(initial=0.0) <= tolerances.DROPPING_CONDITION)


def _without(scaled: UnitScaled, errors: Floats, is_dropped: Bools) -> Floats | None:
    """Solves `b + H u + N't = 0` at the dropped columns: shape (columns,), or None if in doubt.

    With `H' = Q R` there, `u = -Q (c + M't)`, where `c = inv(R') b` and `M' = inv(R') N'`. A row
    of M is what an aliased column has along Q, the directions that are lost. `errors` are those of
    the relations.
    """
    at = np.flatnonzero(is_dropped & scaled.is_kept)
    if not len(at):
        return scaled.coef
    lost, upper = np.linalg.qr(written_out(scaled.whitener[at]).T)
    amounts = scaled.relations[:, at]
    tied = np.flatnonzero(~is_dropped[~scaled.is_kept] & amounts.any(axis=1))
    along = np.linalg.solve(upper.T, np.vstack([scaled.coef[at], amounts[tied]]).T).T
    response, aliased = along[0], along[1:]

    errors = errors[tied] - np.abs(amounts[tied]) @ scaled.noise[at]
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
