"""The second walk: what a solution gives for each row."""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import numpy as np

from pdreg.arrays import Array
from pdreg.linalg.blocks import Block, usual_plan, walk
from pdreg.linalg.layout import ShiftedLayout
from pdreg.linalg.refine import precise_residuals
from pdreg.linalg.solve import Solution
from pdreg.linalg.summary import weighted_products
from pdreg.rows import Rows


def response_of(rows: Rows, basis: ShiftedLayout) -> Array:
    return np.asarray(rows[basis.layout.response_piece.numbers[0]], float)


def shifted_predictions(block: Block, coef: Array, null: Array) -> Array:
    """Predictions less the response's shift; NaN for rows outside what can be estimated."""
    predicted = block.dot(coef)
    if len(null):
        predicted[..., (np.abs(block.dot(null)) > 1).any(axis=0)] = np.nan
    return predicted


def prediction_errors(rows: Rows, basis: ShiftedLayout, coef: Array, null: Array) -> Array:
    """The response less `predictions`, taken before the shift is added back to either."""
    return predictions(rows, basis, basis.layout.for_residuals(coef), null, shift=0.0)


def predictions(
    rows: Rows, basis: ShiftedLayout, coef: Array, null: Array, shift: float | None = None
) -> Array:
    """One prediction per row, or a row of them for each row of `coef`."""
    predicted = np.empty((*coef.shape[:-1], len(rows)))
    for block in walk(rows, basis, spare=len(null)):
        shifted = shifted_predictions(block, coef, null)
        np.add(
            shifted,
            basis.response_shift if shift is None else shift,
            out=predicted[..., block.span],
        )
    return predicted


def fitted_values(rows: Rows, solution: Solution) -> Array:
    """Predictions for the rows that were fitted, all of which are estimable."""
    if solution.precise is not None:
        return np.asarray(response_of(rows, solution.basis) - residuals(rows, solution))
    return predictions(rows, solution.basis, solution.parts.coef, solution.parts.null[:0])


def block_residuals(block: Block, solution: Solution) -> Array:
    if solution.precise is not None:
        return precise_residuals(block.rows, solution.basis, solution.precise)
    return block.dot(solution.basis.layout.for_residuals(solution.parts.coef))


def residuals(rows: Rows, solution: Solution) -> Array:
    resid = np.empty(len(rows))
    for block in walk(rows, solution.basis):
        resid[block.span] = block_residuals(block, solution)
    return resid


class QuadraticForm:
    """Each row's `x'HH'x`, for a root H of some covariance."""

    def __init__(self, root: Array, solution: Solution, count: int) -> None:
        self._root = np.ascontiguousarray(root.T)
        # Looking up entries of HH' costs per row, not per level, but squares the condition.
        coded = usual_plan(solution.basis.layout, count).coded
        self._matrix = root @ root.T if coded and solution.is_well_conditioned else None
        self._tables: tuple[Array, list[Array], list[tuple[int, int, Array]]] | None = None
        self.spare = 0 if self._matrix is not None else len(self._root)

    def __call__(self, block: Block) -> Array:
        if self._matrix is None:
            whitened = block.dot(self._root)
            return np.asarray(np.einsum("ij,ij->j", whitened, whitened))
        own, with_dense, pairs = self._tables = self._tables or _by_cell(self._matrix, block)
        partners = own @ block.dense
        for part, table in zip(block.coded, with_dense, strict=True):
            partners += part.times(table.take(part.codes, axis=1))
        total: Array = np.einsum("ij,ij->j", partners, block.dense)
        for i, j, table in pairs:
            first, second = block.coded[i], block.coded[j]
            entries = table.take(second.codes * first.cells.count + first.codes)
            total += first.times(second.times(entries))
        return total


def _by_cell(
    matrix: Array, block: Block
) -> tuple[Array, list[Array], list[tuple[int, int, Array]]]:
    """The matrix cut by the block's parts, doubled off the diagonal, with a column per cell."""
    dense_at, parts = block.plan.dense_at, block.coded
    with_dense = [2 * part.cells.to_cells(matrix[np.ix_(dense_at, part.at)]) for part in parts]
    pairs = []
    for i, j in combinations_with_replacement(range(len(parts)), 2):
        half = parts[j].cells.to_cells(matrix[np.ix_(parts[i].at, parts[j].at)])
        pairs.append((i, j, np.ascontiguousarray(parts[i].cells.to_cells(half.T) * (1 + (i != j)))))
    return matrix[np.ix_(dense_at, dense_at)], with_dense, pairs


class Leverage:
    """A block's residuals and leverages."""

    def __init__(self, solution: Solution, count: int) -> None:
        layout, root = solution.basis.layout, solution.parts.root
        self._solution, self._form = solution, QuadraticForm(root, solution, count)
        self.spare, self._panels = self._form.spare, []
        if count > 4_000 and solution.precise is None and usual_plan(layout, count).in_order:
            # Both come from one triangle. Taking it in panels skips a third of the arithmetic.
            both = np.vstack([root.T, layout.for_residuals(solution.parts.coef)])
            step = 4 * (len(both) // 16 + 1)
            for start in range(0, len(both), step):
                panel = both[start : start + step]
                self._panels.append((start, panel[:, : np.flatnonzero(panel.any(axis=0))[-1] + 1]))

    def __call__(self, block: Block) -> tuple[Array, Array]:
        if self._panels:
            both = np.empty((self._solution.rank + 1, len(block.rows)))
            for start, panel in self._panels:
                np.matmul(panel, block.dense[: panel.shape[1]], both[start : start + len(panel)])
            resid, leverage = both[-1], np.einsum("ij,ij->j", both[:-1], both[:-1])
        else:
            resid, leverage = block_residuals(block, self._solution), self._form(block)
        return resid, block.rows.weighted(leverage)


def with_leverage(rows: Rows, solution: Solution) -> Iterator[tuple[Block, Array, Array]]:
    """Each block of fitted rows, with its residuals and leverages."""
    measure = Leverage(solution, len(rows))
    for block in walk(rows, solution.basis, spare=measure.spare):
        yield block, *measure(block)


def whitened_products(
    solution: Solution, root: Array, weigh: Callable[[Block], Array], rows: Rows
) -> Array:
    """The products of the rows in the root's coordinates, with the weights that `weigh` gives."""
    if solution.is_well_conditioned:
        return np.asarray(root.T @ weighted_products(rows, solution.basis, weigh) @ root)
    total = np.zeros((root.shape[1],) * 2)
    for block in walk(rows, solution.basis, spare=len(total)):
        whitened = block.dot(root.T) * np.sqrt(weigh(block))
        total += whitened @ whitened.T
    return total
