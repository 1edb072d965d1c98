"""Many small problems at once: groups of like size, padded to one length and stacked."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pdreg.arrays import Array
from pdreg.linalg.blocks import build, dense_plan
from pdreg.linalg.decompose import SAFE_INFLATION, inflation_of, noise_of
from pdreg.linalg.layout import ShiftedLayout
from pdreg.rows import Rows, stable_order

_ROWS_AT_ONCE = 50_000
LARGEST_GROUP = 8_000  # beyond this, a group is as quick on its own


class Stack(NamedTuple):
    """Arrays have a first axis over groups, and a last over rows. Padding has weight 0."""

    groups: Array
    places: Array  # of each row among the rows given
    counts: Array
    columns: Array  # group, column, row: shifted within each group
    shifts: Array
    weights: Array
    log_weights: Array  # summed over each group


class Solved(NamedTuple):
    """`Decomposition`, with a first axis over groups. Only those that are `sound` count."""

    coef: Array
    root: Array
    factor: Array
    sound: Array


def within_groups(basis: ShiftedLayout) -> ShiftedLayout:
    """The basis without the shifts that each group makes for itself."""
    return basis.without_shifts(
        [i for i, piece in enumerate(basis.layout.blocks) if not piece.cells]
    )


def columns_of(rows: Rows, basis: ShiftedLayout) -> Array:
    """All the rows' columns at once, in the layout's order."""
    plan = dense_plan(basis.layout)
    dense = build(rows, basis, plan).dense
    return dense if plan.in_order else dense[plan.dense_at.argsort()]


def stacks(rows: Rows, basis: ShiftedLayout, labels: Array, wanted: Array) -> Iterator[Stack]:
    """The groups that `wanted` marks, which must have rows. The basis is `within_groups`."""
    layout, counts = basis.layout, np.bincount(labels, minlength=len(wanted))
    starts = counts.cumsum() - counts
    own_shift = np.array(layout.shiftable)[layout.piece_of] & ~layout.has_cells
    by_size = np.flatnonzero(wanted)[counts[wanted].argsort(kind="stable")]
    sizes, first = counts[by_size], 0
    # Sorted once, a group is a run of each vector; what follows the run serves as its padding.
    order = stable_order(labels)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    runs = {vector: _runs(rows[vector], ranks, sizes[-1]) for vector in rows.values}
    places = sliding_window_view(np.append(order, np.zeros(sizes[-1], np.intp)), sizes[-1])
    while first < len(by_size):
        alike = np.searchsorted(sizes, sizes[first] * 1.25 + 4, "right")
        last = min(alike, first + max(_ROWS_AT_ONCE // sizes[first], 1))
        groups, length = by_size[first:last], sizes[last - 1]
        real, at = np.arange(length) < counts[groups, None], (starts[groups], slice(length))
        values = {vector: run[at].ravel() for vector, run in runs.items()}
        part = Rows.of_values(values, real.size)
        columns = columns_of(part, basis).reshape(layout.width, *real.shape).transpose(1, 0, 2)
        shifts = columns[:, :, 0] * own_shift
        columns -= shifts[:, :, None]
        weights = real.astype(float)
        log_weights = np.zeros(len(groups))
        if part.weights is not None:
            weights *= part.weights.reshape(real.shape)
            log_weights = np.log(part.weights).reshape(real.shape).sum(axis=1, where=real)
        shifts += basis.column_shifts
        yield Stack(groups, places[at], counts[groups], columns, shifts, weights, log_weights)
        first = last


def _runs(values: Array, ranks: Array, length: int) -> Array:
    """Every run of a length in the sorted values. Scattering reads memory in order."""
    ordered = np.empty(len(values) + length, values.dtype)
    ordered[ranks], ordered[len(values) :] = values, values[0]
    return sliding_window_view(ordered, length)


def solve_stack(stack: Stack, basis: ShiftedLayout, weights: Array) -> Solved:
    """Each group's Cholesky solution, under the same test of accuracy as a single fit's."""
    layout, response = basis.layout, basis.layout.response
    gram = (stack.columns * weights[:, None]) @ stack.columns.transpose(0, 2, 1)
    factor, inverse = _cholesky(gram)
    lengths = np.sqrt(gram.diagonal(axis1=1, axis2=2))
    noise = noise_of(layout.rounding, lengths, stack.shifts, weights.sum(axis=1)[:, None])
    spreads = np.sqrt(np.einsum("gij,gij->gi", inverse, inverse))
    sound = inflation_of(lengths, spreads, noise, layout.strictness) <= SAFE_INFLATION
    sound &= (lengths[:, response] > 1e-50) & (lengths[:, response] < 1e50)
    coef = inverse[:, :, response] * -factor[:, response, response, None]
    coef[:, response] = 0.0
    return Solved(coef, inverse[:, :, :response], factor, sound)


def _cholesky(grams: Array) -> tuple[Array, Array]:
    """Factors and their inverses, NaN where there is none: LAPACK would stop at the first."""
    size = grams.shape[1]
    # Eliminating in [G I] leaves [R inv(R)'].
    work = np.zeros((size, 2 * size, len(grams)))
    work[:, :size], work[np.arange(size), size + np.arange(size)] = grams.transpose(1, 2, 0), 1.0
    for step in range(size):
        live = slice(step, size + step + 1)
        work[step, :step] = 0.0
        work[step, live] /= np.sqrt(work[step, step])
        work[step + 1 :, live] -= work[step, step + 1 : size, None] * work[step, live]
    return work[:, :size].transpose(2, 0, 1).copy(), work[:, size:].transpose(2, 1, 0).copy()


def stack_errors(stack: Stack, solved: Solved, basis: ShiftedLayout) -> Array:
    """Each row's response less its group's prediction."""
    predicted = (solved.coef[:, None] @ stack.columns)[:, 0]
    return np.asarray(stack.columns[:, basis.layout.response] - predicted)


def whitened(stack: Stack, solved: Solved) -> tuple[Array, Array]:
    """The rows in the coordinates of their group's root, and their leverages."""
    rows = solved.root.transpose(0, 2, 1) @ stack.columns
    return rows, np.einsum("gij,gij->gj", rows, rows) * stack.weights


def unshift_stack(stack: Stack, basis: ShiftedLayout, coef: Array) -> Array:
    """`ShiftedLayout.unshift` with each group's own shifts."""
    real, layout = coef.copy(), basis.layout
    real[:, layout.anchors] -= (layout.anchoring * stack.shifts[:, None]) @ coef
    return real[:, : layout.response]
