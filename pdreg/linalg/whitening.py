"""Rows of the design in *whitened* coordinates, in which its columns are orthonormal.

A row `x` becomes `z = H'x`, so that `sum(w z z')` is the identity. There, a row's leverage is
`w |z|**2`, and the classical covariance of the coefficients is `sigma**2` times the identity.
"""

from collections.abc import Callable, Iterable
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Numbers, as_column, transposed
from pdreg.linalg.batches import Batch, build, usual_plan
from pdreg.linalg.cross_products import weighted_products
from pdreg.linalg.layout import Plan
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.products import row_products
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.walk import map_batches, summarise_runs
from pdreg.rows import Rows


class WhitenedProducts(NamedTuple):
    """A sum of outer products of whitened rows."""

    matrix: Floats  # (..., k, k)
    # (..., k): the size of the terms that were added up for each entry of the diagonal. The
    # entry's rounding error is about EPS times this, however small the entry.
    term_sizes: Floats

    @classmethod
    def of(cls, products: Floats, whitener: Floats | None = None) -> "WhitenedProducts":
        """From the products of whitened rows; or of the columns, to be whitened now."""
        diagonal = products.diagonal(0, -2, -1)
        if whitener is None:
            return cls(products, diagonal)
        term_sizes = (diagonal[..., None, :] @ np.square(whitener))[..., 0, :]
        return cls(transposed(whitener) @ products @ whitener, term_sizes)

    def merged(self, other: "WhitenedProducts") -> "WhitenedProducts":
        return WhitenedProducts(self.matrix + other.matrix, self.term_sizes + other.term_sizes)

    def times(self, scale: Numbers) -> "WhitenedProducts":
        by_entry = as_column(scale)
        return WhitenedProducts(self.matrix * as_column(by_entry), self.term_sizes * by_entry)

    def along(self, directions: Floats) -> "WhitenedProducts":
        """Those of `directions' z`, for columns of shape (k, m)."""
        matrix = directions.T @ self.matrix @ directions
        return WhitenedProducts(matrix, self.term_sizes @ np.square(directions))


class Whitening(NamedTuple):
    """The map from rows to all the whitened coordinates, or to k combinations of them."""

    shifted: ShiftedLayout
    whitener: Floats  # H: (..., width, k)
    # If so, sums of products can be whitened afterwards, which costs per row and not per level.
    is_well_conditioned: bool

    @property
    def size(self) -> int:
        return int(self.whitener.shape[-1])

    def along(self, directions: Floats | None) -> "Whitening":
        """The map to `directions' z`, for columns of shape (k, m); None stands for all."""
        if directions is None:
            return self
        return self._replace(whitener=self.whitener @ directions)

    def for_rows_of(self, predictor: LinearPredictor) -> "Whitening":
        """For the rows that a variant of its own predictor takes."""
        return self._replace(shifted=predictor.shifted)

    def of_batch(self, batch: Batch) -> Floats:
        """Shape (..., k, rows)."""
        return batch.dot(transposed(self.whitener))

    def of_rows(self, rows: Rows) -> Floats:
        """Shape (k, rows): for a few rows, or a few coordinates."""
        return np.hstack([np.empty((self.size, 0)), *self.map_rows(rows, lambda batch, z: z)])

    def map_rows(self, rows: Rows, compute: Callable[[Batch, Floats], Floats]) -> list[Floats]:
        """`compute` of each batch and its whitened rows."""
        return map_batches(
            rows, self.shifted, lambda batch: compute(batch, self.of_batch(batch)), spare=self.size
        )

    def cross_products(
        self, rows: Rows, weigh: Callable[[Batch], Floats], spare: int = 0
    ) -> WhitenedProducts:
        """`sum(v z z')`, with the weights `v >= 0` that `weigh` gives each batch."""
        if self.is_well_conditioned:
            return WhitenedProducts.of(
                weighted_products(rows, self.shifted, weigh, spare), self.whitener
            )

        def summarise(run: Iterable[Batch]) -> Floats:
            total = np.zeros((*self.whitener.shape[:-2], self.size, self.size))
            for batch in run:
                total += row_products(self.of_batch(batch) * np.sqrt(weigh(batch))[..., None, :])
            return total

        totals = summarise_runs(rows, self.shifted, summarise, None, self.size, self.size**2)
        return WhitenedProducts.of(sum(totals[1:], totals[0]))

    def cosines(self, other: "Whitening", rows: Rows, other_rows: Rows) -> Floats:
        """`sum(w z u')`, where `u` is the same row whitened by another design: shape (k, m)."""
        other_plan = usual_plan(other.shifted, len(other_rows))

        def summarise(run: Iterable[Batch]) -> Floats:
            total = np.zeros((self.size, other.size))
            for batch in run:
                same_rows = other_rows.take(np.arange(batch.span.start, batch.span.stop))
                theirs = other.of_batch(build(same_rows, other.shifted, other_plan))
                theirs = batch.rows.weighted(theirs)
                if self.is_well_conditioned:
                    total += (batch.sums(theirs) @ self.whitener).T
                else:
                    total += self.of_batch(batch) @ theirs.T
            return total

        spare = self.size + other.size
        totals = summarise_runs(rows, self.shifted, summarise, None, spare, self.size * other.size)
        return sum(totals[1:], totals[0])

    def squared_lengths(self, rows: Rows) -> "SquaredLengths":
        """The function that gives `|z|**2` for each batch of these rows."""
        plan = usual_plan(self.shifted, len(rows))
        if plan.coded and self.is_well_conditioned:
            return SquaredLengths(_QuadraticForm(self.whitener @ self.whitener.T, plan), 0)
        matrix = np.ascontiguousarray(transposed(self.whitener))
        return SquaredLengths(lambda batch: column_squares(batch.dot(matrix)), self.size)


class SquaredLengths(NamedTuple):
    of_batch: Callable[[Batch], Floats]
    spare: int  # how many numbers it makes for each row


def column_squares(matrix: Floats) -> Floats:
    """The squared length of each column: shape (..., k, rows) gives (..., rows)."""
    squares: Floats = np.einsum("...ij,...ij->...j", matrix, matrix)
    return squares


class _QuadraticForm:
    """Each row's `x'Ax`, looking up the entries of A that belong to the row's cells."""

    def __init__(self, matrix: Floats, plan: Plan) -> None:
        dense_at = plan.dense_at
        blocks = [(block.at, block.cells) for _, block in plan.coded if block.cells]
        # Entries off the diagonal count twice.
        self._dense = matrix[np.ix_(dense_at, dense_at)]
        self._mixed = [2 * cells.to_cells(matrix[np.ix_(dense_at, at)]) for at, cells in blocks]
        self._pairs = []
        for first, second in combinations_with_replacement(range(len(blocks)), 2):
            first_at, first_cells = blocks[first]
            second_at, second_cells = blocks[second]
            half = second_cells.to_cells(matrix[np.ix_(first_at, second_at)])
            table = first_cells.to_cells(half.T) * (1 if first == second else 2)
            self._pairs.append((first, second, np.ascontiguousarray(table)))

    def __call__(self, batch: Batch) -> Floats:
        partners = self._dense @ batch.dense
        for block, table in zip(batch.coded, self._mixed, strict=True):
            partners += block.times(table.take(block.codes, axis=1))
        total: Floats = np.einsum("ij,ij->j", partners, batch.dense)
        for first_place, second_place, table in self._pairs:
            first, second = batch.coded[first_place], batch.coded[second_place]
            entries = table.take(second.codes * first.cells.count + first.codes)
            total += first.times(second.times(entries))
        return total
