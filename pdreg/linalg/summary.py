"""The mergeable summary of some rows: the cross-products of `[X y]`, or a factor of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, pairwise

import numpy as np

from pdreg.arrays import Array
from pdreg.linalg.blocks import (
    BLOCK_ROWS,
    NARROW,
    Block,
    CodedPiece,
    dense_plan,
    products,
    usual_plan,
    walk,
)
from pdreg.linalg.factors import triangle
from pdreg.linalg.layout import Plan, ShiftedLayout, cell_codes
from pdreg.rows import ColumnKey, Rows, stable_order


@dataclass(slots=True)
class SufficientStats:
    matrix: Array  # the weighted cross-products G, or any F with F'F = G
    is_factor: bool
    nobs: int
    weight: float  # the sum of the weights
    log_weight: float  # the sum of their logarithms
    seen: int  # rows of the table, used or not

    @classmethod
    def of(cls, rows: Rows, matrix: Array, is_factor: bool) -> "SufficientStats":
        count, weights = len(rows), rows.weights
        if weights is None:
            return cls(matrix, is_factor, count, float(count), 0.0, rows.size)
        return cls(matrix, is_factor, count, weights.sum(), np.log(weights).sum(), rows.size)

    def __add__(self, other: "SufficientStats") -> "SufficientStats":
        both = (self.matrix, other.matrix)
        return SufficientStats(
            triangle(np.vstack(both)) if self.is_factor else np.add(*both),
            self.is_factor,
            self.nobs + other.nobs,
            self.weight + other.weight,
            self.log_weight + other.log_weight,
            self.seen + other.seen,
        )

    def take(self, columns: Array) -> "SufficientStats":
        matrix = self.matrix if self.is_factor else self.matrix.take(columns, axis=0)
        return replace(self, matrix=matrix.take(columns, axis=1))

    def product(self, first: Array, second: Array) -> float:
        """The sum over the rows of one combination of columns times another."""
        if self.is_factor:
            return float((self.matrix @ first) @ (self.matrix @ second))
        return float(first @ self.matrix @ second)

    def squares(self, coef: Array) -> Array:
        """The sum of squares over the rows of each combination of columns (along the last axis)."""
        if self.is_factor:
            return np.asarray(np.square(coef @ self.matrix.T).sum(axis=-1))
        return np.asarray(((coef @ self.matrix) * coef).sum(axis=-1))


Summariser = Callable[[Rows, ShiftedLayout], SufficientStats]


def cross_products(rows: Rows, basis: ShiftedLayout) -> SufficientStats:
    return SufficientStats.of(rows, weighted_products(rows, basis, _own_weights), is_factor=False)


def factor(rows: Rows, basis: ShiftedLayout) -> SufficientStats:
    """The summary by QR: slower, but its error grows with the condition and not its square."""
    plan = dense_plan(basis.layout)
    matrix = stacked_factor(rows, basis, plan)[:, plan.dense_at.argsort()]
    return SufficientStats.of(rows, matrix, is_factor=True)


def by_label(
    rows: Rows, basis: ShiftedLayout, summarise: Summariser, label: ColumnKey, count: int
) -> dict[int, SufficientStats]:
    """A summary for each of the `count` labels that the rows have."""
    if (
        summarise is cross_products
        and count <= 32
        and not usual_plan(basis.layout, len(rows)).coded
    ):
        return _products_by_label(rows, basis, label, count)
    summaries: dict[int, SufficientStats] = {}
    for _, window in rows.chunks(window_rows(basis, count, len(rows))):
        for number, _, part in window.split(window[label]):
            summary = summarise(part, basis)
            summaries[number] = summaries[number] + summary if number in summaries else summary
    return summaries


def _products_by_label(
    rows: Rows, basis: ShiftedLayout, label: ColumnKey, count: int
) -> dict[int, SufficientStats]:
    """Sorting a block once it is built is quicker than fetching each label's scattered rows."""
    width, plan = basis.layout.width, usual_plan(basis.layout, len(rows))
    grams, totals = np.zeros((count, width, width)), np.zeros((3, count))
    for block in walk(rows, basis, plan):
        labels, weights = block.rows[label], block.rows.weights
        order = stable_order(labels)
        edges = labels[order].searchsorted(np.arange(count + 1))
        totals[0] += np.diff(edges)
        if weights is not None:
            block.dense *= np.sqrt(weights)
            totals[1:] += [np.bincount(labels, one, count) for one in (weights, np.log(weights))]
        ordered = block.dense.take(order, axis=1)
        for gram, (start, stop) in zip(grams, pairwise(edges.tolist()), strict=True):
            gram += ordered[:, start:stop] @ ordered[:, start:stop].T
    back = plan.dense_at.argsort()
    grams = grams if plan.in_order else grams[:, back[:, None], back]
    return {
        number: SufficientStats(
            grams[number], False, int(nobs), weight or nobs, log_weight, rows.size
        )
        for number, (nobs, weight, log_weight) in enumerate(totals.T.tolist())
        if nobs
    }


def merge_by_label(
    first: dict[int, SufficientStats], second: dict[int, SufficientStats]
) -> dict[int, SufficientStats]:
    return first | {key: first[key] + one if key in first else one for key, one in second.items()}


def window_rows(basis: ShiftedLayout, labels: int, count: int) -> int:
    """How many rows to sort by label at once: few stay in cache, but each label costs a call."""
    return max(count, 1) if basis.layout.width > NARROW else labels * BLOCK_ROWS // 2


def _own_weights(block: Block) -> Array | None:
    return block.rows.weights


def weighted_products(
    rows: Rows, basis: ShiftedLayout, weigh: Callable[[Block], Array | None]
) -> Array:
    """The cross-products of the columns, with the weights that `weigh` gives each block."""
    dense: Array | None = None
    tables: _CellTables | None = None
    for block in walk(rows, basis):
        weights = weigh(block)
        if block.coded:
            tables = tables or _CellTables(block.coded, len(block.dense))
            tables.add(block, weights)
        if weights is not None:
            block.dense *= np.sqrt(weights)
        own = products(block.dense)
        dense = own if dense is None else np.add(dense, own, out=dense)
    if dense is not None and block.plan.in_order:
        return dense
    matrix = np.zeros((basis.layout.width,) * 2)
    if dense is not None:
        matrix[np.ix_(block.plan.dense_at, block.plan.dense_at)] = dense
    if tables is not None:
        tables.write(matrix, block.plan.dense_at)
    return matrix


class _CellTables:
    """Sums by cell, from which the cross-products of coded pieces follow."""

    def __init__(self, parts: Sequence[CodedPiece], height: int) -> None:
        self._parts = parts
        self._with_dense: list[Array] = [np.zeros((height, part.cells.count)) for part in parts]
        self._pairs: list[tuple[int, int, dict[ColumnKey, int], Array]] = []
        for i, j in combinations_with_replacement(range(len(parts)), 2):
            both = (parts[i].cells, parts[j].cells)
            sizes = {v: n for cells in both for v, n in zip(cells.keys, cells.sizes, strict=True)}
            self._pairs.append((i, j, sizes, np.zeros(math.prod(sizes.values()))))

    def add(self, block: Block, weights: Array | None) -> None:
        weighted = list(block.coded)
        if weights is not None:
            weighted = [part._replace(multiplier=part.times(weights)) for part in weighted]
        for part, table in zip(weighted, self._with_dense, strict=True):
            table += part.cell_sums(block.dense)
        for i, j, sizes, table in self._pairs:
            codes = cell_codes(block.rows, list(sizes), list(sizes.values()))
            first, second = weighted[i], block.coded[j].multiplier
            amounts = first.multiplier if second is None else first.times(second)
            if len(table) <= len(codes):
                table += np.bincount(codes, amounts, len(table))
            else:
                np.add.at(table, codes, 1.0 if amounts is None else amounts)

    def write(self, matrix: Array, dense_at: Array) -> None:
        for part, table in zip(self._parts, self._with_dense, strict=True):
            _mirror(matrix, dense_at[:, None], part.at, part.cells.to_columns(table))
        for i, j, sizes, table in self._pairs:
            first, second = self._parts[i], self._parts[j]
            filled = np.flatnonzero(table)
            each = np.unravel_index(filled, tuple(sizes.values()), order="F")
            levels = dict(zip(sizes, each, strict=True))
            down, across = (
                np.ravel_multi_index([levels[v] for v in cells.keys], cells.sizes, order="F")
                for cells in (first.cells, second.cells)
            )
            if first.cells.picks is None or second.cells.picks is None:
                by_cell = np.zeros((first.cells.count, second.cells.count))
                by_cell[down, across] = table[filled]
                by_column = first.cells.to_columns(second.cells.to_columns(by_cell).T)
                _mirror(matrix, second.at[:, None], first.at, by_column)
            else:
                down, across = _column_of(first)[down], _column_of(second)[across]
                coded = (down >= 0) & (across >= 0)
                _mirror(matrix, down[coded], across[coded], table[filled][coded])


def _column_of(part: CodedPiece) -> Array:
    """The column that marks each cell, or -1."""
    return part.cells.to_cells(part.at + 1.0).astype(np.intp) - 1


def _mirror(matrix: Array, down: Array, across: Array, values: Array) -> None:
    matrix[down, across] = matrix[across, down] = values


def stacked_factor(
    rows: Rows, basis: ShiftedLayout, plan: Plan, combinations: Array | None = None
) -> Array:
    """A factor of the plan's dense columns, or of as many combinations of all the columns."""
    height, parts = len(plan.dense_at), []
    for block in walk(rows, basis, plan):
        values = block.dense if combinations is None else block.dot(combinations)
        parts.append(triangle(block.rows.root_weighted(values).T))
        if len(parts) * height > 4_000:
            parts = [triangle(np.vstack(parts))]
    return parts[0] if len(parts) == 1 else triangle(np.vstack([np.zeros((1, height)), *parts]))
