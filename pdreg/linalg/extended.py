"""Residuals and `X'r` to about 106 bits, with BLAS doing the work.

Numbers are cut into slices of 19 bits on a common grid (Ozaki and others, 2012). Products of two
slices, and sums of up to 2**14 of those, are then exact in float64. A result is a `Pair`: the
unevaluated sum of two floats.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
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


class _Columns(NamedTuple):
    """Those of a batch. A dummy is its own first slice, and has no others."""

    numbers: Ints
    sliced: _Sliced  # those
    dummies: Ints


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
    terms = np.zeros((batch.width, _SLICES**2))
    if len(columns.dummies):
        terms[columns.dummies, :_SLICES] = batch.sums(resid_slices).T[columns.dummies]
    products = np.dot(columns.sliced.slices.reshape(-1, len(high)), resid_slices.T)
    by_column = products.reshape(_SLICES, -1, _SLICES).transpose(1, 0, 2)
    terms[columns.numbers] = by_column.reshape(-1, _SLICES**2) * columns.sliced.scales[:, None]
    return terms * scale, squares


def summed(*terms: Floats) -> Floats:
    """The sum of each row's terms as two floats: shapes (k, any) give (k, 2)."""
    matrix = np.hstack(terms)
    rows = np.repeat(np.arange(len(matrix)), matrix.shape[1])
    return np.column_stack(_sums_by(matrix.ravel(), rows, len(matrix)))


def plus(pair: Pair, addend: Floats) -> Pair:
    total, error = _two_sum(pair.high, addend)
    return _two_sum(total, error + pair.low)


def less_multiples(pair: Pair, targets: Ints, sources: Ints, amounts: Floats) -> Pair:
    """For each i, take `amounts[i]` times the entry `sources[i]` from the entry `targets[i]`."""
    # Without their exponents, the factors cannot overflow when they are halved.
    (first, second), exponents = np.frexp([amounts, pair.high[sources]])
    products = np.ldexp(_two_product(-first, second), exponents.sum(axis=0))
    terms = np.concatenate([*pair, *products, -amounts * pair.low[sources]])
    each = np.arange(len(pair.high))
    return _sums_by(terms, np.concatenate([each, each, targets, targets, targets]), len(each))


def _sums_by(terms: Floats, labels: Ints, count: int) -> Pair:
    """Each label's sum. Terms rounded to a grid as coarse as that sum's add up exactly (Rump)."""
    levels: list[Floats] = []
    for _ in range(2):
        rounder = np.ldexp(2.0, np.frexp(np.bincount(labels, np.abs(terms), count))[1])[labels]
        rounded = (terms + rounder) - rounder
        levels.append(np.bincount(labels, rounded, count).astype(float))
        terms = terms - rounded
    return plus(_two_sum(*levels), np.bincount(labels, terms, count).astype(float))


def _residuals(batch: Batch, coef: Pair) -> tuple[Pair, _Columns]:
    """The residuals, and the batch's columns in slices."""
    columns = _columns_of(batch)
    at, count = np.concatenate([columns.numbers, columns.dummies]), len(columns.numbers)
    scales = np.concatenate([columns.sliced.scales, np.ones(len(columns.dummies))])
    slices, (scale,) = _sliced((coef.high[at] * scales)[None])
    slices[-1, 0] += coef.low[at] * scales / scale
    coef_slices = slices[:, 0, :count]

    # Level k gathers the products of slices whose depths add up to k; the last takes the rest.
    multipliers = np.zeros((_SLICES, *coef_slices.shape))
    for depth in range(_SLICES):
        multipliers[depth:-1, depth] = coef_slices[: _SLICES - 1 - depth]
        multipliers[-1, depth] = coef_slices[_SLICES - 1 - depth :].sum(axis=0)
    multipliers *= -scale
    levels = multipliers.reshape(_SLICES, -1) @ columns.sliced.slices.reshape(coef_slices.size, -1)
    if len(columns.dummies):
        effects = np.zeros((_SLICES, batch.width))
        effects[:, columns.dummies] = slices[:, 0, count:] * scale
        levels -= batch.dot(effects)
    total, first_error = _two_sum(levels[0], levels[1])
    total, second_error = _two_sum(total, levels[2])
    return _two_sum(total, first_error + second_error + levels[3]), columns


def _columns_of(batch: Batch) -> _Columns:
    plan = batch.plan
    is_dummy = np.zeros(len(plan.dense_at), bool)
    for _, block, first in plan.dense:
        if block.cells is not None and block.cells.picks is not None and not block.numbers:
            is_dummy[first : first + len(block.at)] = True
    dummies = np.concatenate([plan.dense_at[is_dummy], *(block.at for block in batch.coded)])
    numbers = batch.dense[~is_dummy] if is_dummy.any() else batch.dense
    return _Columns(plan.dense_at[~is_dummy], _sliced(numbers), dummies)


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
