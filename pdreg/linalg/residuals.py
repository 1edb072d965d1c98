"""Residuals `y - X b` and leverages `w |z|**2`, batch by batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats
from pdreg.linalg import tuning
from pdreg.linalg.batches import Batch, build, usual_plan
from pdreg.linalg.extended import NUMBERS_PER_ROW, Pair, precise_residuals
from pdreg.linalg.quadratic import column_squares
from pdreg.linalg.refine import refinement_plan
from pdreg.linalg.solution import FittedBatch
from pdreg.linalg.walk import map_batches
from pdreg.linalg.whitening import Whitening
from pdreg.rows import Rows


class Residuals(NamedTuple):
    whitening: Whitening
    combination: Floats  # (..., width): `y - X b` in the shifted columns
    precise: Pair | None  # the real coefficients, if float64 was not enough to find them

    def of_batch(self, batch: Batch) -> Floats:
        if self.precise is None:
            return batch.dot(self.combination)
        real = self.whitening.shifted.without_shifts()
        return precise_residuals(build(batch.rows, real, refinement_plan(real)), self.precise)

    def of_rows(self, rows: Rows) -> Floats:
        resid = np.empty((*self.combination.shape[:-1], len(rows)))

        def fill(batch: Batch) -> None:
            resid[..., batch.span] = self.of_batch(batch)

        spare = 0 if self.precise is None else NUMBERS_PER_ROW
        map_batches(rows, self.whitening.shifted, fill, spare=spare)
        return resid

    def with_leverage(self, rows: Rows) -> tuple[Callable[[Batch], FittedBatch], int]:
        """The function for batches of these rows, and how many numbers it makes for each row."""
        is_one_triangle = (
            self.precise is None
            and self.combination.ndim == 1
            and usual_plan(self.whitening.shifted, len(rows)).in_order
        )
        if is_one_triangle and tuning.TRIANGLE_IN_PANELS.pays_at(len(rows)):
            triangle = np.vstack([self.whitening.whitener.T, self.combination])
            return _InPanels(triangle), len(triangle)
        lengths = self.whitening.squared_lengths(rows)

        def measure(batch: Batch) -> FittedBatch:
            leverage = batch.rows.per_copy(batch.rows.weighted(lengths.of_batch(batch)))
            return FittedBatch(batch.rows, batch.span, self.of_batch(batch), leverage)

        return measure, lengths.spare


class _InPanels:
    """The whitened rows and the residuals in one product, leaving out the triangle's zeros."""

    def __init__(self, triangle: Floats) -> None:
        self._height = len(triangle)
        step = tuning.BLAS_TILE * (self._height // (tuning.BLAS_TILE * tuning.PANELS) + 1)
        self._panels = []
        for start in range(0, self._height, step):
            panel = triangle[start : start + step]
            last = np.flatnonzero(panel.any(axis=0))[-1]
            self._panels.append((slice(start, start + step), panel[:, : last + 1]))

    def __call__(self, batch: Batch) -> FittedBatch:
        product = np.empty((self._height, len(batch.rows)))
        for span, panel in self._panels:
            np.matmul(panel, batch.dense[: panel.shape[1]], product[span])
        leverage = batch.rows.per_copy(batch.rows.weighted(column_squares(product[:-1])))
        return FittedBatch(batch.rows, batch.span, product[-1], leverage)
