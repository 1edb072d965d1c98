"""With more columns than rows, the design is written out once, and all the folds share it.

A fold's own standardised copy would take longer to make and to read than its arithmetic does. So
its `Z` is kept as a recipe. With `X` the shared rows, each times the root of its weight,

    Z = (X * factors - means * constant) / scales

where a row's factor is `1 / sqrt(sum(w))` if the fold trains on it, and else 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg.averages import design_rows
from pdreg.linalg.layout import Layout
from pdreg.linalg.penalized import tuning
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.tuning import BORDERED
from pdreg.rows import Rows


@dataclass(eq=False)
class SharedRows:
    rows: Rows
    matrix: Floats  # (width, rows): `X`

    @classmethod
    def of(cls, shifted: ShiftedLayout, rows: Rows) -> SharedRows:
        return cls(rows, rows.root_weighted(design_rows(shifted, rows)))

    @cached_property
    def squares(self) -> Floats:
        return np.square(self.matrix)

    def places_of(self, part: Rows) -> Ints:
        places = np.empty(self.rows.size, np.intp)
        places[self.rows.at] = np.arange(len(self.rows))
        return places[part.at]

    def stats_of(self, part: Rows) -> SufficientStats:
        """The weighted rows are themselves a root of their cross-products."""
        root = self.matrix.take(self.places_of(part), axis=1).T
        return SufficientStats(root, True, part.nobs, weight_of(part), 0.0)


class StandardColumns(NamedTuple):
    """`Z`, as k columns. They are 0 at the rows that are not trained on."""

    matrix: Floats  # (k, rows): `X`
    factors: Floats  # (rows,)
    constant: Floats  # (rows,), of length 1
    means: Floats  # (k,)
    inverse_scales: Floats  # (k,); 0 for a column that is left out

    def take(self, at: Ints) -> StandardColumns:
        own = self.matrix.take(at, axis=0)
        return self._replace(
            matrix=own, means=self.means[at], inverse_scales=self.inverse_scales[at]
        )

    def array(self, at: Ints) -> Floats:
        """Shape (columns, rows)."""
        columns = self.matrix.take(at, axis=0)
        columns *= self.factors
        columns -= self.means[at, None] * self.constant
        columns *= self.inverse_scales[at, None]
        return columns

    def combined(self, at: Ints, slopes: Floats) -> Floats:
        """`Z b`, for slopes on those columns: shape (m, columns) gives (m, rows)."""
        coef = np.zeros((len(slopes), len(self.matrix)))
        coef[:, at] = slopes * self.inverse_scales[at]
        fitted: Floats = coef @ self.matrix * self.factors
        return fitted - np.outer(coef @ self.means, self.constant)

    def products(self, centred: Floats) -> Floats:
        """With each column, of some vectors whose mean is 0: shape (..., rows) gives (..., k)."""
        products: Floats = (centred * self.factors).dot(self.matrix.T)
        products *= self.inverse_scales
        return products


def weight_of(rows: Rows) -> float:
    return float(rows.weighted(np.ones(len(rows))).sum())


def are_rows_quicker(layout: Layout, is_ridge: bool) -> bool:
    """For a wide design. A factor of many levels has few cross-products, though many columns."""
    levels = len(layout.disjoint)
    by_level = tuning.RIDGE_BY_LEVEL if is_ridge else tuning.LASSO_BY_LEVEL
    return not (BORDERED.pays_at(levels) and by_level.pays_at(levels / (layout.width - levels)))
