"""Residuals and `X'r` to about 106 bits, with BLAS doing the work.

Numbers are cut into slices of 19 bits on a common grid (Ozaki and others, 2012). Products of two
slices, and sums of up to 2**14 of those, are then exact in float64. A result is a `Pair`: the
unevaluated sum of two floats.
"""

import math
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats
from pdreg.linalg.batches import Batch

_BITS = 19
_SLICES = 4
_SMALLEST_SCALE = 1e-290  # its reciprocal is finite
_MOST_ROWS = 2**14
# About how many are made for each row. It keeps a batch in cache, and under `_MOST_ROWS`.
NUMBERS_PER_ROW = 50


class Pair(NamedTuple):
    high: Floats
    low: Floats


class _Sliced(NamedTuple):
    slices: Floats  # (slices, k, rows): they add up to each row over its scale
    scales: Floats  # (k,): powers of two


def precise_residuals(batch: Batch, coef: Pair) -> Floats:
    """`y - X b`, rounded once. The coefficients are the real columns', and -1 at the response."""
    return _residuals(batch, coef)[0].high


def precise_gradient(batch: Batch, coef: Pair, unit: float) -> tuple[Floats, float]:
    """Terms that add up to `X'Wr / unit`, of shape (width, terms), and `r'Wr / unit**2`."""
    assert len(batch.rows) <= _MOST_ROWS
    resid, columns = _residuals(batch, coef)
    high, low = resid.high / unit, resid.low / unit
    weighted, weights = high, batch.rows.weights
    if weights is not None:
        weighted, error = _two_product(high, weights)
        low = error + low * weights
    squares = float(np.einsum("i,i", weighted, high))

    slices, (scale,) = _sliced(weighted[None])
    resid_slices = slices[:, 0]
    resid_slices[-1] += low / scale
    height = len(batch.dense)
    products = np.dot(columns.slices.reshape(-1, len(high)), resid_slices.T)
    by_column = products.reshape(_SLICES, -1, _SLICES)[:, :height].transpose(1, 0, 2)
    terms = np.zeros((batch.width, _SLICES**2))
    terms[batch.plan.dense_at] = by_column.reshape(height, -1) * columns.scales[:height, None]
    for block in batch.coded:
        terms[block.at, :_SLICES] = block.sums(resid_slices).T
    return terms * scale, squares


def summed(*terms: Floats) -> Floats:
    """The sum of each row's terms as two floats: shapes (k, any) give (k, 2)."""
    sums = []
    for row in np.hstack(terms).tolist():
        high = math.fsum(row)
        sums.append((high, math.fsum([*row, -high])))
    return np.array(sums)


def _residuals(batch: Batch, coef: Pair) -> tuple[Pair, _Sliced]:
    """The residuals, and the batch's columns in slices."""
    columns = batch.dense
    high, low = coef.high[batch.plan.dense_at], coef.low[batch.plan.dense_at]
    if batch.coded:  # each row's effect is one more column, with coefficient 1
        effects = [
            block.cells.to_cells(half[block.at])[block.codes]
            for block in batch.coded
            for half in coef
        ]
        columns = np.vstack([columns, *effects])
        high = np.append(high, np.ones(len(effects)))
        low = np.append(low, np.zeros(len(effects)))
    sliced = _sliced(columns)
    slices, (scale,) = _sliced((high * sliced.scales)[None])
    coef_slices = slices[:, 0]
    coef_slices[-1] += low * sliced.scales / scale

    # Level k gathers the products of slices whose depths add up to k; the last takes the rest.
    multipliers = np.zeros((_SLICES, *coef_slices.shape))
    for depth in range(_SLICES):
        multipliers[depth:-1, depth] = coef_slices[: _SLICES - 1 - depth]
        multipliers[-1, depth] = coef_slices[_SLICES - 1 - depth :].sum(axis=0)
    multipliers *= -scale
    levels = multipliers.reshape(_SLICES, -1) @ sliced.slices.reshape(coef_slices.size, -1)
    total, first_error = _two_sum(levels[0], levels[1])
    total, second_error = _two_sum(total, levels[2])
    return _two_sum(total, first_error + second_error + levels[3]), sliced


def _sliced(matrix: Floats) -> _Sliced:
    """Each row of a (k, rows) matrix in slices. The last slice is whatever is left."""
    largest = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    scales = np.ldexp(1.0, np.frexp(np.maximum(largest, _SMALLEST_SCALE))[1])
    slices = np.empty((_SLICES, *matrix.shape))
    rest = np.multiply(matrix, 1 / scales[:, None], out=slices[-1])
    for depth, out in enumerate(slices[:-1], 1):
        rounder = 1.5 * 2.0 ** (52 - _BITS * depth)  # adding it drops the bits below this slice
        np.add(rest, rounder, out=out)
        out -= rounder
        rest -= out
    return _Sliced(slices, scales)


def _two_sum(a: Floats, b: Floats) -> Pair:
    """`a + b` and its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def _two_product(a: Floats, b: Floats) -> Pair:
    """`a * b` and its rounding error (Dekker)."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    product = a * b
    error = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    return Pair(product, error)


def _halves(values: Floats) -> Pair:
    """Two floats of 26 bits each."""
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return Pair(high, values - high)
