"""Each row's `(x'U)(V'x)`, for U and V of shape (width, k): a leverage, or a variance.

The products with U and V cost k numbers for each row. A coded factor's share of `A = U V'` can be
looked up by cell instead, at a cost that does not depend on k. But A's entries are squares, so a
row in which they cancel takes the products after all.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, inner, transposed
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.batches import Batch
from pdreg.linalg.layout import ColumnBlock, Plan


class SquaredLengths(NamedTuple):
    of_batch: Callable[[Batch], Floats]
    spare: int  # how many numbers it makes for each row


def quadratic_form(plan: Plan | None, left: Floats, right: Floats) -> SquaredLengths:
    """By looking up the plan's coded blocks; with no plan, by the products."""
    if plan is not None:
        return SquaredLengths(_ByTables(plan, left, right), 0)
    first = np.ascontiguousarray(transposed(left))
    if right is left:
        return SquaredLengths(lambda batch: column_squares(batch.dot(first)), left.shape[-1])
    second = np.ascontiguousarray(right.T)
    return SquaredLengths(
        lambda batch: inner(batch.dot(first).T, batch.dot(second).T), 2 * len(first)
    )


def column_squares(matrix: Floats) -> Floats:
    """The squared length of each column: shape (..., k, rows) gives (..., rows)."""
    squares: Floats = np.einsum("...ij,...ij->...j", matrix, matrix)
    return squares


class _Sides(NamedTuple):
    """The rows of U and V for some columns, or for some cells: shape (any, k)."""

    left: Floats
    right: Floats

    def both_ways(self, other: _Sides) -> Floats:
        """A's entries between these and the others, each added to its mirror image."""
        product: Floats = self.left @ other.right.T
        mirror = product if self.left is self.right else self.right @ other.left.T
        return np.add(product, mirror, out=product)


class _ByTables:
    def __init__(self, plan: Plan, left: Floats, right: Floats) -> None:
        def sides(part_of: Callable[[Floats], Floats]) -> _Sides:
            part = part_of(left)
            return _Sides(part, part if right is left else part_of(right))

        def of_block(block: ColumnBlock) -> _Sides:
            cells = block.cells
            assert cells is not None
            return sides(lambda matrix: cells.to_cells(matrix[block.at].T).T)

        dense = sides(lambda matrix: matrix[plan.dense_at])
        blocks = [of_block(block) for _, block in plan.coded]
        self._dense_sides, self._block_sides = dense, blocks
        self._dense = dense.left @ dense.right.T
        self._mixed = [dense.both_ways(block) for block in blocks]
        self._own = [inner(*block) for block in blocks]
        self._pairs = [
            (first, second, blocks[second].both_ways(blocks[first]))
            for first, second in combinations(range(len(blocks)), 2)
        ]

    def __call__(self, batch: Batch) -> Floats:
        partners = self._dense @ batch.dense
        for block, table in zip(batch.coded, self._mixed, strict=True):
            partners += block.times(table.take(block.codes, axis=1))
        total: Floats = np.einsum("ij,ij->j", partners, batch.dense)
        term_sizes = np.zeros(len(total))
        for block, table in zip(batch.coded, self._own, strict=True):
            own = block.times(block.times(table.take(block.codes)))
            total += own
            term_sizes += np.abs(own)
        for first_place, second_place, table in self._pairs:
            first, second = batch.coded[first_place], batch.coded[second_place]
            entries = table.take(second.codes * first.cells.count + first.codes)
            total += first.times(second.times(entries))
        cancelled = np.flatnonzero(np.abs(total) < tolerances.CANCELLING_ERRORS * term_sizes)
        for start in range(0, len(cancelled), tuning.SHORTEST_BATCH):
            some = cancelled[start : start + tuning.SHORTEST_BATCH]
            total[some] = self._by_products(batch, some)
        return total

    def _by_products(self, batch: Batch, at: Ints) -> Floats:
        left, right = (batch.dense[:, at].T @ side for side in self._dense_sides)
        for block, sides in zip(batch.coded, self._block_sides, strict=True):
            multiplier = 1.0 if block.multiplier is None else block.multiplier[at, None]
            left += sides.left[block.codes[at]] * multiplier
            right += sides.right[block.codes[at]] * multiplier
        return inner(left, right)
