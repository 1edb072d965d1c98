"""From a summary to coefficients: Cholesky where it is safe, else QR with aliased columns out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdreg.arrays import EPS, Array
from pdreg.linalg.factors import cholesky, triangle, upper_inverse
from pdreg.linalg.layout import ShiftedLayout
from pdreg.linalg.summary import SufficientStats

FEW_ROWS = 1_000  # below this, care costs a millisecond and is taken sooner
SAFE_INFLATION = 2e4  # up to this variance inflation, cross-products lose under about 1e-11
_PERFECT_ROUNDINGS = 2.0
_NOISE_ROUNDINGS = 8.0  # a remainder this small is left by arithmetic on the data, not by the data
_WIDE = 100
_PANEL = 64


@dataclass(slots=True)
class Decomposition:
    """A least-squares solution in the shifted basis. Arrays span all the layout's columns."""

    coef: Array  # 0 at the response and at columns left out
    root: Array  # H, with HH' the inverse of the kept columns' cross-products
    factor: Array  # F of the columns solved for, in H's coordinates and then the residual's
    kept: Array
    null: Array  # a row per aliased column: a new row is estimable if it gives under 1 with each
    resid_norm: float
    inflation: float  # the largest variance inflation, the response's included
    design_inflation: float = 1.0  # and not included; only QR tells, as only there can it be large

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    @property
    def lengths(self) -> Array:
        """Of the columns solved for."""
        return norms(self.factor.T)


def row_squares(matrix: Array) -> Array:
    if matrix.size < 2_000:  # einsum makes no copy, but takes longer to call
        return np.asarray(np.add.reduce(matrix * matrix, -1))
    return np.asarray(np.einsum("...i,...i->...", matrix, matrix))


def norms(matrix: Array) -> Array:
    """Lengths along the last axis, also where their squares are out of range."""
    lengths: Array = np.sqrt(row_squares(matrix))
    if lengths.size and not np.maximum.reduce(np.abs(np.log(lengths)), None) < 320:
        top = np.abs(matrix).max(axis=-1, keepdims=True, initial=1e-305)
        return np.asarray(top[..., 0] * np.linalg.norm(matrix / top, axis=-1))
    return lengths


def inflation_of(lengths: Array, spreads: Array, noise: Array, strictness: Array) -> Any:
    """The worst variance inflation; infinite where a column may be noise, or has underflowed.

    `lengths` are the columns' norms and `spreads` the roots of the inverse's diagonal.
    """
    worst = np.maximum.reduce(np.square(lengths * spreads) * strictness, -1)
    clear = np.add.reduce(spreads * (noise + 1e-141), -1) < 1 / _NOISE_ROUNDINGS
    return np.where(clear, worst, np.inf)


def noise_of(rounding: Array, lengths: Array, shifts: Array, weight: Any) -> Array:
    """One rounding of each column at its size before the shift."""
    return np.asarray(rounding * (lengths + np.abs(shifts) * weight**0.5))


def perfect_floor(basis: ShiftedLayout, parts: Decomposition, weight: float) -> float:
    """The length of residuals that the data's own rounding would leave."""
    lengths = parts.lengths
    noise = _PERFECT_ROUNDINGS * noise_of(
        basis.layout.rounding, lengths, basis.column_shifts, weight
    )
    return float((noise + 1e-26 * lengths) @ np.abs(basis.layout.for_residuals(parts.coef)))


def condition_of(lengths: Array, root: Array) -> float:
    """About the condition number of the kept columns, scaled to length 1."""
    return float(norms(lengths * norms(root)))


def as_scales(lengths: Array) -> Array:
    return np.where(lengths > 0, lengths, 1.0)


def decompose(
    summary: SufficientStats, basis: ShiftedLayout, columns: Array | None = None
) -> Decomposition | None:
    """Regress the response on some columns, or on all. None if cross-products will not do."""
    if summary.is_factor:
        return by_qr(summary, basis, columns)
    layout, gram = basis.layout, summary.matrix
    if columns is None and (not layout.has_factors or gram.diagonal().all()):
        return _by_cholesky(summary, basis)
    chosen = _with_response(basis, columns)
    empty = (gram.diagonal()[chosen] == 0) & layout.has_cells[chosen]
    found = _by_cholesky(summary.take(chosen[~empty]), basis, chosen[~empty])
    if found is not None and empty.any():
        found.null = np.equal.outer(chosen[empty], np.arange(layout.width)) * 1e150
        factor = np.zeros((len(found.factor), len(chosen)))
        factor[:, ~empty] = found.factor
        found.factor = factor
    return found


def _with_response(basis: ShiftedLayout, columns: Array | None) -> Array:
    layout = basis.layout
    return np.arange(layout.width) if columns is None else np.append(columns, layout.response)


def _by_cholesky(
    summary: SufficientStats, basis: ShiftedLayout, at: Array | None = None
) -> Decomposition | None:
    layout, gram = basis.layout, summary.matrix
    where = slice(None) if at is None else at
    rank = layout.response if at is None else int((at < layout.response).sum())
    if len(layout.disjoint) > _WIDE:
        first = np.isin(np.arange(layout.width)[where], layout.disjoint)
        factors = _cholesky_after_diagonal(gram, first)
    else:
        factors = cholesky(gram)
    if factors is None:
        return None
    factor, inverse = factors
    lengths = np.sqrt(gram.diagonal())
    spreads = np.sqrt(row_squares(inverse))
    noise = noise_of(layout.rounding[where], lengths, basis.column_shifts[where], summary.weight)
    inflation = float(inflation_of(lengths, spreads, noise, layout.strictness[where]))
    if not inflation <= (SAFE_INFLATION if summary.nobs >= FEW_ROWS else 1e3):
        return None
    resid_norm = float(factor[rank, rank])
    coef, root = inverse[:, rank] * -resid_norm, inverse[:, :rank]
    coef[rank] = 0.0
    kept = np.zeros(layout.width, bool)
    kept[slice(rank) if at is None else at[:rank]] = True
    if at is not None:
        coef, root = _spread(coef, at, layout.width), _spread(root, at, layout.width)
    return Decomposition(coef, root, factor, kept, np.empty((0, len(kept))), resid_norm, inflation)


def _cholesky_after_diagonal(gram: Array, first: Array) -> tuple[Array, Array] | None:
    """The factor and its inverse, eliminating first the columns of a diagonal block."""
    lead, rest = np.flatnonzero(first), np.flatnonzero(~first)
    count, lengths = len(lead), np.sqrt(gram.diagonal()[lead])
    border = gram[np.ix_(rest, lead)].T / lengths[:, None]
    corner = cholesky(gram[np.ix_(rest, rest)] - border.T @ border)
    if corner is None:
        return None
    factor, inverse = np.zeros(gram.shape), np.zeros(gram.shape)
    factor[np.arange(count), lead], inverse[lead, np.arange(count)] = lengths, 1 / lengths
    factor[:count, rest], factor[count:, rest] = border, corner[0]
    inverse[lead, count:], inverse[rest, count:] = -border @ corner[1] / lengths[:, None], corner[1]
    return factor, inverse


def _spread(values: Array, at: Array, width: int) -> Array:
    spread = np.zeros((width, *values.shape[1:]))
    spread[at] = values
    return spread


def by_qr(
    summary: SufficientStats, basis: ShiftedLayout, columns: Array | None = None
) -> Decomposition:
    """Solve from a factor. A column that is noise after those before it is aliased."""
    layout, at = basis.layout, _with_response(basis, columns)
    count = int((at < layout.response).sum())
    lengths = norms(summary.matrix[:, at].T)
    scales = as_scales(lengths)
    unit = np.zeros((max(len(summary.matrix), len(at)), len(at)))
    unit[: len(summary.matrix)] = summary.matrix[:, at] / scales
    noise = tolerance(summary, basis, lengths, at) / scales

    kept, aliased = np.arange(count), np.empty(0, np.intp)
    upper, inverse = _triangle_and_inverse(unit, np.arange(len(at)), count)
    if not (noise[:count] @ np.abs(inverse) < 1).all():
        kept = _independent(unit[:, :count], noise[:count])
        aliased = np.setdiff1d(np.arange(count), kept)
        order = np.concatenate([kept, np.arange(count, len(at)), aliased])
        upper, inverse = _triangle_and_inverse(unit, order, len(kept))
    rank = len(kept)
    slopes = inverse @ upper[:rank]  # of every column on the kept ones
    relations = _spread(-slopes[:, aliased], kept, len(at))
    relations[aliased, np.arange(len(aliased))] = 1.0
    slack = (np.maximum(8 * noise, 1e-8 * (lengths > 0)) @ np.abs(relations)) / summary.weight**0.5
    null = relations / scales[:, None] / np.maximum(slack, 1e-150)
    resid = float(abs(upper[rank, count]))
    with_response = np.append(slopes[:, count], 1.0) / max(resid, 1e-100)
    in_design = np.append(np.square(inverse).sum(axis=1), 0.0)
    inflations = np.square(with_response) + in_design
    return Decomposition(
        coef=_spread(slopes[:, count] * scales[count] / scales[kept], at[kept], layout.width),
        root=_spread(inverse / scales[kept, None], at[kept], layout.width),
        factor=upper * scales,
        kept=_spread(np.ones(rank), at[kept], layout.width) > 0,
        null=_spread(null, at, layout.width).T,
        resid_norm=resid * scales[count],
        inflation=float((inflations * layout.strictness[at[np.append(kept, count)]]).max()),
        design_inflation=float(in_design.max()),
    )


def tolerance(summary: SufficientStats, basis: ShiftedLayout, lengths: Array, at: Array) -> Array:
    """How much of each column may be error: the data's rounding and that of our own QR."""
    ours = EPS * max(32.0, math.sqrt(summary.nobs), len(at)) * lengths
    noise = noise_of(basis.layout.rounding[at], lengths, basis.column_shifts[at], summary.weight)
    return np.asarray(_NOISE_ROUNDINGS * noise + ours)


def _triangle_and_inverse(unit: Array, order: Array, rank: int) -> tuple[Array, Array]:
    """R of the columns in `order`, put back in their places, and the inverse of its lead."""
    upper = triangle(unit[:, order])
    return upper[:, order.argsort()], upper_inverse(upper[:rank, :rank])


def _independent(unit: Array, noise: Array) -> Array:
    """The columns, in order, whose remainder after the earlier ones exceeds their joint noise."""
    height, count = unit.shape
    # Each row is a direction in the span, followed by the coefficients that make it.
    found, kept = np.zeros((min(height, count), height + count)), list[int]()

    def clear(vectors: Array, start: int) -> None:
        done = found[start : len(kept)]
        for _ in range(2):
            vectors -= (vectors[..., :height] @ done[:, :height].T) @ done

    for start in range(0, count, _PANEL):
        panel = unit[:, start : start + _PANEL].T
        panel = np.hstack([panel, np.eye(len(panel), count, start)])
        clear(panel, 0)
        before = len(kept)
        for column, vector in enumerate(panel, start):
            clear(vector, before)
            remainder = math.sqrt(vector[:height] @ vector[:height])
            if remainder > noise @ np.abs(vector[height:]):
                if before and remainder < 1e-3:
                    clear(vector, 0)  # cancellation has magnified what earlier panels left
                found[len(kept)] = vector / remainder
                kept.append(column)
    return np.array(kept, np.intp)
