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
from pdreg.interpretation import tolerances
from pdreg.linalg import (
    ShiftedLayout,
    UnitScaled,
)


def by_dropping(
    shifted: ShiftedLayout, scaled: UnitScaled, weight: float, is_dropped: Bools
) -> Floats:
    """The coefficients, shape (models, width); NaN for a model that must be solved afresh."""
    coef = np.zeros((len(is_dropped), shifted.width))
    if norms(scaled.whitener).max(initial=0.0) > tolerances.DROPPING_CONDITION:
        return coef * np.nan
    lengths = scaled.column_sizes * math.sqrt(weight)
    of_design = coef[:, : len(lengths)]
    of_design[:] = [_without(scaled, own) for own in is_dropped]
    of_design *= scaled.response_scale / np.where(lengths > 0, lengths, 1.0)
    return shifted.coef_without_empty(coef, lengths == 0)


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
    along = np.linalg.solve(upper.T, at_dropped.T).T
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
