"""Rows of the design in *whitened* coordinates, in which its columns are orthonormal.

A row `x` becomes `z = H'x`, so that `sum(w z z')` is the identity. There, a row's leverage is
`w |z|**2`, and the classical covariance of the coefficients is `sigma**2` times the identity.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Numbers, as_column, transposed
from pdreg.linalg.batches import Batch, build, usual_plan
from pdreg.linalg.bordered_products import BorderedProducts
from pdreg.linalg.bordered_rows import BorderedRows, Vectors, written_out
from pdreg.linalg.cross_products import arrow_products, weighted_products
from pdreg.linalg.large_factor import LargeFactor
from pdreg.linalg.layout import Plan
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.products import row_products
from pdreg.linalg.quadratic import SquaredLengths, quadratic_form
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sparse import row_squares
from pdreg.linalg.thin import thin_product
from pdreg.linalg.walk import map_batches, summarise_runs
from pdreg.rows import Rows


class WhitenedProducts(NamedTuple):
    """A sum of outer products of whitened rows."""

    matrix: Floats  # (..., k, k)
    # (..., k): the size of the terms that were added up for each entry of the diagonal. The
    # entry's rounding error is about EPS times this, however small the entry.
    term_sizes: Floats

    @classmethod
    def of(cls, products: Floats, whitener: Floats | None = None) -> WhitenedProducts:
        """From the products of whitened rows; or of the columns, to be whitened now."""
        diagonal = products.diagonal(0, -2, -1)
        if whitener is None:
            return cls(products, diagonal)
        term_sizes = (diagonal[..., None, :] @ np.square(whitener))[..., 0, :]
        return cls(transposed(whitener) @ products @ whitener, term_sizes)

    def merged(self, other: WhitenedProducts) -> WhitenedProducts:
        return WhitenedProducts(self.matrix + other.matrix, self.term_sizes + other.term_sizes)

    def times(self, scale: Numbers) -> WhitenedProducts:
        by_entry = as_column(scale)
        return WhitenedProducts(self.matrix * as_column(by_entry), self.term_sizes * by_entry)

    def along(self, directions: Floats) -> WhitenedProducts:
        """Those of `directions' z`, for columns of shape (k, m)."""
        matrix = directions.T @ self.matrix @ directions
        return WhitenedProducts(matrix, self.term_sizes @ np.square(directions))


@dataclass(frozen=True)
class Whitening:
    """The map from rows to all the whitened coordinates, or to k combinations of them."""

    shifted: ShiftedLayout
    held: Vectors  # `whitener`, perhaps sparse along a large factor
    # If so, sums of products can be whitened afterwards, which costs per row and not per level.
    is_well_conditioned: bool

    @cached_property
    def whitener(self) -> Floats:
        """H: shape (..., width, k)."""
        return written_out(self.held)

    @property
    def size(self) -> int:
        return int(self.held.shape[-1])

    @cached_property
    def large_factor(self) -> LargeFactor | None:
        """The factor whose levels are the first coordinates, if it has enough of them to matter."""
        if not isinstance(self.held, BorderedRows):
            return None
        return LargeFactor.in_whitener(self.shifted.layout, self.held)

    @cached_property
    def border(self) -> Whitening:
        """The map to the coordinates after the large factor's."""
        assert self.large_factor is not None
        return replace(self, held=self.large_factor.whitener.border)

    def along(self, directions: Floats | None) -> Whitening:
        """The map to `directions' z`, for columns of shape (k, m); None stands for all."""
        if directions is None:
            return self
        return replace(self, held=self.held @ directions)

    def for_rows_of(self, predictor: LinearPredictor) -> Whitening:
        """For the rows that a variant of its own predictor takes."""
        return (
            self if predictor.shifted is self.shifted else replace(self, shifted=predictor.shifted)
        )

    def of_batch(self, batch: Batch) -> Floats:
        """Shape (..., k, rows)."""
        if (factor := self.large_factor) is None:
            return batch.dot(transposed(self.whitener))
        levels = factor.by_cell[factor.cells.codes(batch.rows)]
        return np.vstack([levels.toarray().T, self.border.of_batch(batch)])

    def of_rows(self, rows: Rows) -> Floats:
        """Shape (k, rows): for a few rows, or a few coordinates."""
        return np.hstack([np.empty((self.size, 0)), *self.map_rows(rows, lambda batch, z: z)])

    def of_written_rows(self, matrix: Floats) -> Floats:
        """Rows of the shifted columns: shape (m, width) gives (m, k)."""
        if not isinstance(self.held, BorderedRows):
            return thin_product(matrix, self.held)
        return np.hstack([matrix @ self.held.levels, thin_product(matrix, self.held.border)])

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

    def bordered_products(
        self, rows: Rows, weigh: Callable[[Batch], Floats], within: Floats | None = None
    ) -> BorderedProducts:
        """`cross_products` beside a large factor; perhaps for some directions of the border."""
        factor, border = self.large_factor, self.border.along(within)
        assert factor is not None
        if self.is_well_conditioned:
            products = arrow_products(rows, self.shifted, weigh)
            half = products.dot(border.whitener)
            sizes = products.diagonal @ np.square(border.whitener)
            weights, sums = products.diagonal[factor.columns], half[factor.columns]
            return factor.products(weights, sums, border.whitener.T @ half, sizes)

        def summarise(run: Iterable[Batch]) -> tuple[Floats, Floats]:
            by_level = np.zeros((1 + border.size, factor.n_levels))
            corner = np.zeros((border.size, border.size))
            for batch in run:
                weights, whitened = weigh(batch), border.of_batch(batch)
                by_level += factor.sums(batch.rows, np.vstack([weights, whitened * weights]))
                corner += row_products(whitened * np.sqrt(weights))
            return by_level, corner

        size = border.size * self.size
        runs = summarise_runs(rows, self.shifted, summarise, None, 3 * border.size, size)
        by_level, corner = (sum(parts[1:], parts[0]) for parts in zip(*runs, strict=True))
        return factor.products(by_level[0], by_level[1:].T, corner, corner.diagonal())

    def cosines(self, other: Whitening, rows: Rows, other_rows: Rows) -> Floats:
        """`sum(w z u')`, where `u` is the same row whitened by another design: shape (k, m)."""
        other_plan, whitens_last = (
            usual_plan(other.shifted, len(other_rows)),
            self.is_well_conditioned,
        )
        shape = other.size, self.shifted.width if whitens_last else self.size

        def summarise(run: Iterable[Batch]) -> Floats:
            total = np.zeros(shape)
            for batch in run:
                same_rows = other_rows.take(np.arange(batch.span.start, batch.span.stop))
                theirs = other.of_batch(build(same_rows, other.shifted, other_plan))
                theirs = batch.rows.weighted(theirs)
                total += batch.sums(theirs) if whitens_last else theirs @ self.of_batch(batch).T
            return total

        spare = len(other_plan.dense_at) + other.size + (0 if whitens_last else self.size)
        totals = summarise_runs(rows, self.shifted, summarise, None, spare, math.prod(shape))
        total = sum(totals[1:], totals[0])
        return np.asarray(total @ self.held if whitens_last else total).T

    def squared_lengths(self, rows: Rows) -> SquaredLengths:
        """The function that gives `|z|**2` for each batch of these rows."""
        factor, plan = self.large_factor, self._plan_for_tables(rows)
        if factor is None:
            return quadratic_form(plan, self.whitener, self.whitener)
        border = factor.whitener.border
        of_levels = row_squares(factor.by_cell)
        return factor.added_by_cell(of_levels, quadratic_form(plan, border, border))

    def form(self, products: BorderedProducts, rows: Rows) -> SquaredLengths:
        """The function that gives `z'Mz` for each batch of these rows."""
        factor, plan = self.large_factor, self._plan_for_tables(rows)
        assert factor is not None
        beyond = quadratic_form(plan, factor.whitener.border, products.partners(factor.whitener))
        return factor.added_by_cell(products.within_levels(factor.by_cell), beyond)

    def _plan_for_tables(self, rows: Rows) -> Plan | None:
        """The plan of these rows' batches, if a quadratic form is best looked up by cell."""
        plan = usual_plan(self.shifted, len(rows))
        return plan if plan.coded and self.is_well_conditioned else None
