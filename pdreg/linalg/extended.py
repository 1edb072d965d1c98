"""Residuals and `X'r` to about 106 bits, with BLAS doing the work.

Numbers are cut into slices of 19 bits on a common grid (Ozaki and others, 2012). Products of two
slices, and sums of up to 2**14 of those, are then exact in float64. A result is a `Pair`: the
unevaluated sum of two floats.

Shapes that start with `...` have a leading axis over groups, for a stack.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, Numbers, as_column, transposed
from pdreg.linalg.batches import Batch

_BITS = 19
_SLICES = 4
_SMALLEST_SCALE = 1e-290  # its reciprocal is finite
MOST_ROWS = 2**14
# About how many are made for each row. It keeps a batch in cache, and under `MOST_ROWS`.
NUMBERS_PER_ROW = 50


class Pair(NamedTuple):
    high: Floats
    low: Floats

    def plus(self, other: Pair) -> Pair:
        total, error = _two_sum(self.high, other.high)
        return _two_sum(total, error + (self.low + other.low))

    def times(self, factor: Floats) -> Pair:
        """Their exponents are set aside, so that cutting them in halves cannot overflow."""
        mine, my_exponent = np.frexp(self.high)
        theirs, their_exponent = np.frexp(factor)
        product, error = np.ldexp(_two_product(mine, theirs), my_exponent + their_exponent)
        return Pair(product, error + self.low * factor)

    def plus_at(self, at: Ints, terms: Pair) -> Pair:
        """With each term added to its entry. Those of one entry are added in pairs, and so on."""
        owners = np.append(np.arange(self.high.shape[-1]), at)
        order = owners.argsort(kind="stable")
        turns = np.arange(len(order)) - owners[order].searchsorted(owners[order])
        sums = Pair(*np.concatenate([self, terms], axis=-1))
        for level in range(int(turns.max()).bit_length()):
            step = 2**level
            later = np.flatnonzero(turns % (2 * step) == step)
            first, second = order[later - step], order[later]
            added = sums.entries(first).plus(sums.entries(second))
            sums.high[..., first], sums.low[..., first] = added
        return sums.entries(slice(self.high.shape[-1]))

    def entries(self, at: int | slice | Ints) -> Pair:
        return Pair(self.high[..., at], self.low[..., at])


class _Sliced(NamedTuple):
    slices: Floats  # (..., slices * k, rows), by depth: they add up to each row over its scale
    scales: Floats  # (..., k): powers of two


class _Columns(NamedTuple):
    """Those of a batch. A dummy is its own first slice, and has no others."""

    numbers: Ints
    sliced: _Sliced  # those
    dummies: Ints


def precise_residuals(batch: Batch, coef: Pair) -> Floats:
    """`y - X b`, rounded once. The coefficients are the real columns', and -1 at the response."""
    return _residuals(batch, coef)[0].high


def precise_gradient(batch: Batch, coef: Pair, unit: Numbers) -> tuple[Pair, Numbers]:
    """`X'Wr / unit`, of shape (..., width), and `r'Wr / unit**2`."""
    assert len(batch.rows) <= MOST_ROWS
    resid, columns = _residuals(batch, coef)
    high, low = resid.high / as_column(unit), resid.low / as_column(unit)
    weighted, weights = high, batch.rows.weights
    if weights is not None and ((weights == 0) | (weights == 1)).all():  # as in a padded stack
        weighted, low = high * weights, low * weights
    elif weights is not None:
        weighted, error = _two_product(high, weights)
        low = error + low * weights
    squares = np.einsum("...i,...i->...", weighted, high)

    resid_slices, scale = _sliced_vector(weighted, low)
    groups = high.shape[:-1]
    multiply = np.matmul if groups else np.dot  # `dot` lets other threads run
    products = multiply(columns.sliced.slices, transposed(resid_slices))
    by_column = products.reshape(*groups, _SLICES, -1, _SLICES).swapaxes(-3, -2)
    by_column = by_column.reshape(*groups, -1, _SLICES**2) * columns.sliced.scales[..., None]
    terms = np.zeros((*groups, batch.width, _SLICES**2))
    terms[..., columns.numbers, :] = by_column
    if len(columns.dummies):
        terms[columns.dummies, :_SLICES] = batch.sums(resid_slices).T[columns.dummies]
    return _summed(terms * scale[..., None]), squares


def _summed(terms: Floats) -> Pair:
    """The sum along the last axis, whose length is a power of two: half is added to half."""
    high = np.ascontiguousarray(terms.T)
    low = np.zeros_like(high)
    while half := len(high) // 2:
        high, low = Pair(high[:half], low[:half]).plus(Pair(high[half:], low[half:]))
    return Pair(high[0].T, low[0].T)


def _residuals(batch: Batch, coef: Pair) -> tuple[Pair, _Columns]:
    """The residuals, and the batch's columns in slices."""
    columns = _columns_of(batch)
    sliced, count = columns.sliced, len(columns.numbers)
    high, low = coef.entries(np.concatenate([columns.numbers, columns.dummies]))
    high[..., :count] *= sliced.scales
    low[..., :count] *= sliced.scales
    all_slices, scale = _sliced_vector(high, low)
    all_slices *= -scale[..., None]
    coef_slices = all_slices[..., :count]

    # Level k gathers the products of slices whose depths add up to k; the last takes the rest.
    groups = high.shape[:-1]
    multipliers = np.zeros((*groups, _SLICES, _SLICES, count))
    for depth in range(_SLICES):
        multipliers[..., depth:-1, depth, :] = coef_slices[..., : _SLICES - 1 - depth, :]
        multipliers[..., -1, depth, :] = coef_slices[..., _SLICES - 1 - depth :, :].sum(axis=-2)
    levels = np.empty((_SLICES, *groups, len(batch.rows)))
    np.matmul(multipliers.reshape(*groups, _SLICES, -1), sliced.slices, levels.swapaxes(0, -2))
    if len(columns.dummies):
        effects = np.zeros((_SLICES, batch.width))
        effects[:, columns.dummies] = all_slices[:, count:]
        levels += batch.dot(effects)
    total, first_error = _two_sum(levels[0], levels[1])
    total, second_error = _two_sum(total, levels[2])
    return _two_sum(total, first_error + second_error + levels[3]), columns


def _columns_of(batch: Batch) -> _Columns:
    """In a stack, dummies are sliced like any other column."""
    plan, is_single = batch.plan, batch.dense.ndim == 2
    is_dummy = np.zeros(len(plan.dense_at), bool)
    for _, block, first in plan.dense:
        if is_single and block.cells and block.cells.picks is not None and not block.numbers:
            is_dummy[first : first + len(block.at)] = True
    dummies = np.concatenate([plan.dense_at[is_dummy], *(block.at for block in batch.coded)])
    numbers = batch.dense[~is_dummy] if is_dummy.any() else batch.dense
    return _Columns(plan.dense_at[~is_dummy], _sliced(numbers), dummies)


def _sliced(matrix: Floats) -> _Sliced:
    """Each row of a (..., k, rows) matrix in slices. The last slice is whatever is left."""
    matrix = matrix.swapaxes(0, -2)  # a column of all a stack's groups is to be contiguous
    slices = np.empty((_SLICES, *matrix.shape))
    largest = np.abs(matrix, out=slices[-1]).max(axis=-1)
    scales = np.ldexp(1.0, np.frexp(np.maximum(largest, _SMALLEST_SCALE))[1])
    rest = np.multiply(matrix, 1 / scales[..., None], out=slices[-1])
    for depth, out in enumerate(slices[:-1], 1):
        rounder = 1.5 * 2.0 ** (52 - _BITS * depth)  # adding it drops the bits below this slice
        np.add(rest, rounder, out=out)
        out -= rounder
        rest -= out
    return _Sliced(slices.reshape(-1, *matrix.shape[1:]).swapaxes(0, -2), scales.T)


def _sliced_vector(high: Floats, low: Floats) -> tuple[Floats, Floats]:
    """`high + low`, of shape (..., n), in slices (..., slices, n); and their scale, (..., 1)."""
    slices, scale = _sliced(high[..., None, :])
    slices[..., -1, :] += low / scale
    return slices, scale


def _two_sum(a: Floats, b: Floats) -> Pair:
    """`a + b` and its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    error = total - from_b
    np.subtract(a, error, out=error)
    error += np.subtract(b, from_b, out=from_b)
    return Pair(total, error)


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
