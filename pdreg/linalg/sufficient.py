"""The sufficient statistics of some rows: all that least squares needs to know of them.

They are the weighted cross-products of `[X y]`, or a root of those. Cross-products are quick, but
square the condition number; a root from QR does not. Either kind merges with another of its kind,
so a frame, its folds and its partitions are all summarised the same way.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, Numbers, inner
from pdreg.linalg import tuning
from pdreg.linalg.batches import Batch, dense_plan
from pdreg.linalg.cross_products import ArrowProducts, arrow_products, weighted_products
from pdreg.linalg.layout import Plan
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.triangular import qr_triangle
from pdreg.linalg.walk import summarise_runs
from pdreg.rows import Rows, Source


@dataclass(slots=True)
class SufficientStats:
    # `matrix`; or that without a large factor's zeros, until it is asked for whole.
    held: Floats | ArrowProducts
    is_root: bool
    nobs: Numbers
    weight: Numbers  # the sum of the weights
    log_weight: Numbers  # the sum of their logarithms
    frame_rows: int = 0  # the rows of the frame, used or not

    @classmethod
    def by_products(cls, shifted: ShiftedLayout, rows: Rows) -> SufficientStats:
        levels = len(shifted.layout.disjoint) if shifted.layout.has_factors else 0
        products = (
            arrow_products if levels and tuning.BORDERED.pays_at(levels) else weighted_products
        )
        return cls._of(
            rows, products(rows, shifted, lambda batch: batch.rows.weights), is_root=False
        )

    @classmethod
    def as_root(cls, shifted: ShiftedLayout, rows: Rows) -> SufficientStats:
        plan = dense_plan(shifted.layout)
        root = root_by_qr(shifted, plan, None, rows)
        return cls._of(rows, root if plan.in_order else root[:, plan.dense_at.argsort()], True)

    @classmethod
    def _of(cls, rows: Rows, matrix: Floats | ArrowProducts, is_root: bool) -> SufficientStats:
        nobs, weights = rows.nobs, rows.weights
        if weights is None:
            return cls(matrix, is_root, nobs, float(nobs), 0.0, rows.size)
        return cls(matrix, is_root, nobs, weights.sum(), rows.log_weights.sum(), rows.size)

    @property
    def matrix(self) -> Floats:
        """Shape (..., width, width) for cross-products; (any, width) for a root."""
        if isinstance(self.held, ArrowProducts):
            self.held = self.held.whole()
        return self.held

    @property
    def squares(self) -> Floats:
        """The diagonal of cross-products: shape (..., width)."""
        held = self.held
        return held.diagonal if isinstance(held, ArrowProducts) else held.diagonal(0, -2, -1)

    @property
    def is_zero(self) -> Bools:
        """The columns that have no length: shape (width,)."""
        return np.asarray(~self.matrix.any(axis=0) if self.is_root else self.squares == 0)

    def products_of(self, columns: Ints) -> Floats:
        """Some rows of cross-products: shape (columns, width)."""
        held = self.held
        return held.rows(columns) if isinstance(held, ArrowProducts) else held.take(columns, axis=0)

    def __add__(self, other: SufficientStats) -> SufficientStats:
        matrix: Floats | ArrowProducts
        if self.is_root:
            matrix = merged_roots(self.matrix, other.matrix)
        elif isinstance(self.held, ArrowProducts) and isinstance(other.held, ArrowProducts):
            matrix = self.held.merged(other.held)
        else:
            matrix = self.matrix + other.matrix
        return SufficientStats(
            matrix,
            self.is_root,
            self.nobs + other.nobs,
            self.weight + other.weight,
            self.log_weight + other.log_weight,
            self.frame_rows + other.frame_rows,
        )

    def take(self, columns: Ints) -> SufficientStats:
        """Those of some of the columns."""
        if isinstance(self.held, ArrowProducts):
            return replace(self, held=self.held.take(columns))
        matrix = self.matrix if self.is_root else self.matrix.take(columns, axis=0)
        return replace(self, held=matrix.take(columns, axis=1))

    def product(self, first: Floats, second: Floats) -> Floats:
        """`(X a)' W (X b)` for combinations a and b of the columns, of shape (..., width)."""
        if self.is_root:
            return inner(first @ self.matrix.T, second @ self.matrix.T)
        if isinstance(self.held, ArrowProducts):
            half = self.held.dot(np.atleast_2d(first).T).T
            return inner(half.reshape(first.shape), second)
        return inner(first @ self.matrix, second)


def is_wide(source: Source, shifted: ShiftedLayout) -> bool:
    """Whether the rows are so few that they had best be their own root."""
    if source.partitioned:
        return False
    return tuning.ROWS_AS_ROOT.pays_at(shifted.width / max(source.first(len), 1))


def merged_roots(*roots: Floats) -> Floats:
    """A root of the sum of the cross-products that these are roots of."""
    return _no_taller_than_wide(np.vstack(roots))


def _no_taller_than_wide(root: Floats) -> Floats:
    """The same root, in a new array. Rows are a root as they are, so QR is only to shorten them."""
    return qr_triangle(root) if len(root) > root.shape[1] else root.copy(order="F")


def root_by_qr(
    shifted: ShiftedLayout, plan: Plan, combinations: Floats | None, rows: Rows
) -> Floats:
    """A root for the plan's dense columns, or for as many combinations of all the columns."""
    height = len(plan.dense_at)

    def summarise(run: Iterable[Batch]) -> Floats:
        roots = []
        for batch in run:
            columns = batch.dense if combinations is None else batch.dot(combinations)
            roots.append(_no_taller_than_wide(batch.rows.root_weighted(columns).T))
            if len(roots) * height > tuning.MOST_PENDING_QR_ROWS:
                roots = [merged_roots(*roots)]
        return merged(roots)

    def merged(roots: list[Floats]) -> Floats:
        return roots[0] if len(roots) == 1 else merged_roots(np.zeros((1, height)), *roots)

    return merged(summarise_runs(rows, shifted, summarise, plan, summary_size=height * height))
