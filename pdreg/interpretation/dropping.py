"""The model without each of its terms, in one fold, from the one fit that has them all.

With H the whitener and N the relations among the columns, the coefficients `b + H u + N't` add
`|u|²` to the residual squares, whatever `t` is. To drop the columns D is to find the shortest `u`
that makes those coefficients 0 at D. That takes a decomposition of D's rows, and not of the model.

A refit omits each column that earlier ones determine. Once D is gone, some such columns come back,
and `t` is free for their relations alone. So a held-out row that breaks a relation is predicted
as the refit would predict it.
"""

import math
from functools import partial

import numpy as np
from scipy import linalg

from pdreg.arrays import Bools, Floats, Ints, norms
from pdreg.fast_paths import FastPath
from pdreg.interpretation import tolerances
from pdreg.linalg import Problem, UnitScaled, columns_of_new_references
from pdreg.model_selection.procedure import FixedColumns, Procedure
from pdreg.model_selection.trained import SharedColumns, Trained

# By their share of the columns. More are no quicker to drop than the rest are to fit.
DROPPED_COLUMNS = FastPath("drop columns from the whole fit", most=0.25)


class WithoutEachTerm(Procedure):
    """Of fixed models, the first of which has all the columns."""

    def fit(self, training: Problem) -> Trained:
        assert isinstance(self.choose, FixedColumns)
        models = self.choose.columns
        whole = self._each_afresh(training, models[:1])
        if not isinstance(whole, SharedColumns):
            return whole  # which has them all, refitted from the raw rows

        coef = _by_dropping(training, whole, models)
        if len(left := np.flatnonzero(np.isnan(coef).any(axis=1))):
            others = self._each_afresh(training, [models[place] for place in left])
            if not isinstance(others, SharedColumns):
                return others
            coef[left] = others.predictor.coef
        return whole._replace(predictor=whole.predictor._replace(coef=coef))

    def _each_afresh(self, training: Problem, models: list[Ints]) -> Trained:
        choose = FixedColumns(models, models)
        return Procedure(*self)._replace(choose=choose, models=len(models)).fit(training)


def _by_dropping(training: Problem, whole: SharedColumns, models: list[Ints]) -> Floats:
    """The coefficients, shape (models, width); NaN for a model that is better solved afresh."""
    shifted = whole.predictor.shifted
    coef = np.full((len(models), shifted.width), np.nan)
    if np.isnan(whole.predictor.coef).any():
        return coef
    if whole.encoder is not None:
        training = Problem(partial(training.source.derive, whole.encoder.refreshed), shifted)
    scaled = training.unit_scaled()
    is_accurate = norms(scaled.whitener).max() <= tolerances.DROPPING_CONDITION
    is_gone = columns_of_new_references(shifted.layout, whole.counts or {})
    assert is_gone is not None

    design = shifted.layout.response
    lengths = scaled.column_sizes * math.sqrt(training.stats.weight)
    units = scaled.response_scale / np.where(lengths > 0, lengths, 1.0)
    for out, columns in zip(coef[1:], models[1:], strict=True):
        is_dropped = np.ones(design, bool)
        is_dropped[columns] = False
        if is_accurate and DROPPED_COLUMNS.pays_at(is_dropped.mean()):
            out[:design], out[design:] = units * _without(scaled, is_dropped | is_gone), 0.0
    # A dummy without rows must not predict the shifts that it takes up.
    is_empty = (lengths == 0) & shifted.layout.has_cells[:design]
    coef[:, :design] -= np.where(is_empty, shifted.real_coef(coef), 0.0)
    coef[0] = whole.predictor.coef[0]
    return coef


def _without(scaled: UnitScaled, is_dropped: Bools) -> Floats:
    """Solves `b + H u + N't = 0` at the dropped columns: shape (columns,), or NaN.

    With `H' = Q R` there, `u = -Q (c + M't)`, where `c = inv(R') b` and `M' = inv(R') N'`. A row
    of M is what an aliased column has along Q, the directions that are lost.
    """
    at = np.flatnonzero(is_dropped & scaled.is_kept)
    if not len(at):
        return scaled.coef
    lost, upper = np.linalg.qr(scaled.whitener[at].T)
    is_tied = ~is_dropped[~scaled.is_kept] & scaled.relations[:, at].any(axis=1)
    relations = scaled.relations[is_tied]
    at_dropped = np.vstack([scaled.coef[at], relations[:, at]])
    along = linalg.solve_triangular(upper, at_dropped.T, trans="T").T
    response, aliased = along[0], along[1:]

    if (returning := _independent_rows(aliased)) is None:
        return np.full(len(scaled.coef), np.nan)
    regained, lengths = np.linalg.qr(aliased[returning].T)
    t = -np.linalg.solve(lengths, response @ regained)
    u = -lost @ (response + t @ aliased[returning])
    coef: Floats = scaled.coef + scaled.whitener @ u + t @ relations[returning]
    coef[at] = 0.0
    return coef


def _independent_rows(matrix: Floats) -> Ints | None:
    """Those that no earlier rows determine, by Gram-Schmidt; None if one is in doubt."""
    basis = np.empty((min(matrix.shape), matrix.shape[1]))
    found: list[int] = []
    for place, remainder in enumerate(matrix):
        done = basis[: len(found)]
        for _ in range(2):  # the second time, for what cancellation left
            remainder = remainder - (done @ remainder) @ done
        length = math.sqrt(remainder @ remainder)
        if length > tolerances.CLEARLY_INDEPENDENT:
            basis[len(found)] = remainder / length
            found.append(place)
        elif length > tolerances.CLEARLY_ALIASED:
            return None
        if len(found) == len(basis):
            break
    return np.array(found, np.intp)
