"""Iterative refinement, with the residual and `X'r` taken to about 106 bits.

Numbers are cut into slices of 19 bits on a common grid. Products of slices, and sums of up to
2**14 of them, are then exact in float64, so BLAS does the work. The few numbers that do not
grow with the rows are fractions.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from pdreg.arrays import EPS, Array
from pdreg.linalg.blocks import Block, walk
from pdreg.linalg.decompose import FEW_ROWS, Decomposition, condition_of, norms
from pdreg.linalg.layout import Plan, ShiftedLayout
from pdreg.linalg.summary import SufficientStats
from pdreg.rows import Rows, Source

_BITS = 19
_SLICES = 4
_MOST_STEPS = 8
_NARROW = 32  # wider sets of dummies stay codes on the careful path too


@dataclass(frozen=True)
class Precise:
    """Coefficients of the real columns, -1 at the response, each as the sum of two floats."""

    high: Array
    low: Array


def precise_plan(basis: ShiftedLayout) -> Plan:
    return basis.layout.plan(_NARROW, counts_only=True)


def precise_residuals(rows: Rows, basis: ShiftedLayout, coef: Precise) -> Array:
    residuals = np.empty(len(rows))
    for block in walk(rows, basis.without_shifts(), precise_plan(basis)):
        residuals[block.span] = _residual(block, coef)[0]
    return residuals


def polish(source: Source, basis: ShiftedLayout, start: Decomposition) -> Decomposition:
    """One step in plain float64. On many rows its roundings average out, and that may be enough."""
    unit = 2.0 ** math.frexp(start.resid_norm)[1]
    coef = basis.layout.for_residuals(start.coef) / unit
    gradient = source.reduce(partial(_plain_gradient, basis, coef))
    return replace(start, coef=start.coef + start.root @ (gradient @ start.root) * unit)


def _plain_gradient(basis: ShiftedLayout, coef: Array, rows: Rows) -> Array:
    total = np.zeros(len(coef))
    for block in walk(rows, basis):
        total += block.sums(block.rows.weighted(block.dot(coef))[None])[0]
    return total


def refine(
    source: Source, basis: ShiftedLayout, start: Decomposition, summary: SufficientStats
) -> tuple[Decomposition, Precise]:
    """Correct the coefficients until they are the exact solution's, rounded."""
    response, offsets = basis.layout.response, basis.offsets
    lengths = norms(summary.matrix.T) if summary.is_factor else np.sqrt(summary.matrix.diagonal())
    links = [
        (int(basis.layout.anchors[row]), int(column), Fraction(offsets[row, column]))
        for row, column in np.argwhere(offsets)
    ]

    def unshifted(shifted: list[Fraction]) -> Precise:
        real = list(shifted)
        for anchor, column, offset in links:
            real[anchor] -= offset * shifted[column]
        high = [float(value) for value in real]
        low = [float(value - Fraction(top)) for value, top in zip(real, high, strict=True)]
        return Precise(np.array(high), np.array(low))

    coef = [Fraction(value) for value in start.coef]
    coef[response] = Fraction(-1)
    precise = unshifted(coef)
    unit = 2.0 ** math.frexp(lengths[response])[1]  # keeps squares in range
    spreads = norms(basis.unshift(start.root))
    condition = condition_of(lengths, start.root)
    contraction = min(0.5, 16 * EPS * condition * (1.0 if summary.is_factor else condition))
    target = EPS / 4 if summary.nobs < FEW_ROWS else 1e-12
    for _ in range(_MOST_STEPS):
        parts, squares = source.reduce(partial(_gradient, basis, precise, unit), _merge)
        gradient = [Fraction(high) + Fraction(low) for high, low in parts.tolist()]
        for anchor, column, offset in links:
            gradient[column] -= offset * gradient[anchor]
        step = np.array([float(value) for value in gradient]) @ start.root
        coef = [
            old + Fraction(new) for old, new in zip(coef, start.root @ step * unit, strict=True)
        ]
        precise, moved = unshifted(coef), float(step @ step)
        left = contraction * math.sqrt(moved)
        settled = (left * unit * spreads <= target * np.abs(precise.high)).all() or left < 1e-31
        if settled and (moved <= 1e-3 * squares or squares < 1e-50):
            break
    coef[response] = Fraction(0)
    resid_norm = unit * math.sqrt(max(squares - moved, 0.0))
    return replace(start, coef=np.array(coef, float), resid_norm=resid_norm), precise


def _gradient(basis: ShiftedLayout, coef: Precise, unit: float, rows: Rows) -> tuple[Array, float]:
    """`X'Wr / unit`, as pairs of floats, and `r'Wr / unit**2`."""
    parts, squares = np.zeros((basis.layout.width, 2)), 0.0
    for block in walk(rows, basis.without_shifts(), precise_plan(basis), spare=60):
        high, low, slices, scales = _residual(block, coef)
        high /= unit
        low /= unit
        weighted, weights = high, block.rows.weights
        if weights is not None:
            weighted, error = _two_product(high, weights)
            low = error + low * weights
        squares += float(np.einsum("i,i", weighted, high))
        pieces, (scale,) = _sliced(weighted[None])
        pieces[-1] += low / scale
        height = len(block.dense)
        products = (slices.reshape(-1, len(high)) @ pieces[:, 0].T).reshape(_SLICES, -1, _SLICES)
        sums = np.zeros((len(parts), _SLICES**2))
        by_column = products[:, :height].transpose(1, 0, 2).reshape(height, -1)
        sums[block.plan.dense_at] = by_column * scales[:height, None]
        for part in block.coded:
            sums[part.at, :_SLICES] = part.sums(pieces[:, 0]).T
        parts = _summed(np.hstack([parts, sums * scale]))
    return parts, squares


def _merge(first: tuple[Array, float], second: tuple[Array, float]) -> tuple[Array, float]:
    return _summed(np.hstack([first[0], second[0]])), first[1] + second[1]


def _summed(terms: Array) -> Array:
    """Each row's sum, as a pair of floats."""
    return np.array([(top := math.fsum(row), math.fsum([*row, -top])) for row in terms.tolist()])


def _residual(block: Block, coef: Precise) -> tuple[Array, Array, Array, Array]:
    """The residual as a pair of floats, and the slices and scales of the block's columns."""
    columns, at = block.dense, block.plan.dense_at
    high, low = coef.high[at], coef.low[at]
    if block.coded:
        effects = [
            part.cells.to_cells(half[part.at])[part.codes]
            for part in block.coded
            for half in (coef.high, coef.low)
        ]
        columns = np.vstack([columns, *effects])
        high, low = np.append(high, np.ones(len(effects))), np.append(low, np.zeros(len(effects)))
    slices, scales = _sliced(columns)
    cut, (scale,) = _sliced((high * scales)[None])
    cut = cut[:, 0]
    cut[-1] += low * scales / scale
    # Row k gathers the products of slices whose depths add up to k; the last row takes the rest.
    multipliers = np.zeros((_SLICES, *cut.shape))
    for depth in range(_SLICES):
        multipliers[depth:-1, depth] = cut[: _SLICES - 1 - depth]
        multipliers[-1, depth] = cut[_SLICES - 1 - depth :].sum(axis=0)
    levels = (multipliers.reshape(_SLICES, -1) * -scale) @ slices.reshape(cut.size, -1)
    total, first_error = _two_sum(levels[0], levels[1])
    total, second_error = _two_sum(total, levels[2])
    return *_two_sum(total, first_error + second_error + levels[3]), slices, scales


def _sliced(matrix: Array) -> tuple[Array, Array]:
    """Slices that add up to each row over its scale, a power of two. The last is what is left."""
    top = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    scales = np.ldexp(1.0, np.frexp(np.maximum(top, 1e-290))[1])
    slices = np.empty((_SLICES, *matrix.shape))
    rest = np.multiply(matrix, 1 / scales[:, None], out=slices[-1])
    for depth, out in enumerate(slices[:-1], 1):
        rounder = 1.5 * 2.0 ** (52 - _BITS * depth)
        np.add(rest, rounder, out=out)
        out -= rounder
        rest -= out
    return slices, scales


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    (a1, a2), (b1, b2), product = _halves(a), _halves(b), a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def _halves(values: Array) -> tuple[Array, Array]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high
