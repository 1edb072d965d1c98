"""A root in which one factor's dummies come first, so that no step is cubic in its levels.

No row has two of those dummies, so their cross-products D are diagonal and need no elimination:

    [D B; B' C]  has the root  [sqrt(D), B / sqrt(D); 0, root of C - B' inv(D) B]

Without such dummies, the corner is the whole root.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, inner
from pdreg.linalg import tuning
from pdreg.linalg.bordered_rows import BorderedRows, Vectors
from pdreg.linalg.layout import Layout
from pdreg.linalg.sparse import sparse_of
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.thin import thin_product, thin_square


class Bordered(NamedTuple):
    """`[diag(lengths) border; 0 corner]`, for some of a layout's columns."""

    width: int  # the layout's
    dummies: Ints
    others: Ints
    lengths: Floats  # (dummies,)
    border: Floats  # (dummies, others)
    corner: Floats  # (directions, others)

    @classmethod
    def of_root(cls, root: Floats) -> Bordered:
        """Any root of all the columns, with no dummies set apart."""
        width, nothing = root.shape[1], np.empty(0, np.intp)
        return cls(width, nothing, np.arange(width), np.empty(0), root[:0], root)

    @classmethod
    def of_rows(cls, root: Floats, layout: Layout) -> Bordered:
        """The same, with the dummies set apart if the root is still the rows of the data.

        The corner is then the other columns less their means by level. A level's only row is 0
        there, and is left out.
        """
        if not tuning.DIAGONAL_FIRST.pays_at(len(layout.disjoint)):
            return cls.of_root(root)
        down, across = np.nonzero(root[:, layout.disjoint])
        if len(np.unique(down)) < len(down):
            return cls.of_root(root)
        filled, levels, counts = np.unique(across, return_inverse=True, return_counts=True)
        values = root[down, layout.disjoint[across]]
        lengths = np.sqrt(np.bincount(levels, np.square(values)))
        units = sparse_of(values / lengths[levels], down, levels, (len(root), len(filled)))
        others = np.delete(np.arange(layout.width), layout.disjoint)
        columns = np.ascontiguousarray(root[:, others])
        border = np.asarray(units.T @ columns)
        shared = np.delete(np.arange(len(root)), down[counts[levels] == 1])
        corner = columns[shared] - units[shared] @ border
        return cls(layout.width, layout.disjoint[filled], others, lengths, border, corner)

    @classmethod
    def of_products(cls, stats: SufficientStats, layout: Layout, at: Ints) -> Bordered:
        """For the columns `at`. Its corner is still `C - B' inv(D) B`, and not a root of that."""
        is_dummy = np.zeros(layout.width, bool)
        if tuning.DIAGONAL_FIRST.pays_at(len(layout.disjoint)):
            is_dummy[layout.disjoint] = True
        dummies, others = at[is_dummy[at]], at[~is_dummy[at]]
        lengths = np.sqrt(stats.squares[dummies])
        of_others = stats.products_of(others)
        border = of_others.take(dummies, axis=1).T / lengths[:, None]
        corner = of_others.take(others, axis=1)
        if len(dummies):
            corner -= thin_square(border)
        return cls(layout.width, dummies, others, lengths, border, corner)

    def take(self, dummies: Ints, others: Ints) -> Bordered:
        """Some of its dummies, and any other columns. The corner gains the spare directions.

        A column that it does not hold is all zeros.
        """
        as_other, as_dummy = self._places(self.others)[others], self._places(self.dummies)[others]
        own = self._places(self.dummies)[dummies]
        spare = np.delete(np.arange(len(self.dummies)), own)
        border, corner = self.border, self.corner
        if len(spare):
            border, corner = border[own], np.vstack([border[spare], corner])
        elif not np.array_equal(dummies, self.dummies):
            border = border[own]
        border, corner = border.take(as_other, axis=1), corner.take(as_other, axis=1)
        border[:, as_other < 0] = corner[:, as_other < 0] = 0.0
        moved = np.flatnonzero(as_dummy >= 0)
        corner[spare.searchsorted(as_dummy[moved]), moved] = self.lengths[as_dummy[moved]]
        return Bordered(self.width, dummies, others, self.lengths[own], border, corner)

    def with_columns(self, columns: Ints, along: Floats) -> Bordered:
        """With more columns, which lie in its leading directions: shape (directions, columns)."""
        border, corner = np.split(along, [len(self.dummies)])
        corner = np.vstack([corner, np.zeros((len(self.corner) - len(corner), len(columns)))])
        return self._replace(
            others=np.concatenate([self.others, columns]),
            border=np.hstack([self.border, border]),
            corner=np.hstack([self.corner, corner]),
        )

    def _places(self, columns: Ints) -> Ints:
        """Where each of the layout's columns is among these; -1 if absent."""
        places = np.full(self.width, -1)
        places[columns] = np.arange(len(columns))
        return places

    def with_dummies(self, along: Floats, on_others: Floats) -> Floats:
        """Some vectors' slopes on the dummies and the first k others: shape (m, dummies + k).

        From their coordinates along the dummies, and their slopes on those others.
        """
        if not len(self.dummies):
            return on_others
        left = along - thin_product(self.border[:, : on_others.shape[1]], on_others.T).T
        return np.hstack([left / self.lengths, on_others])

    def __matmul__(self, combination: Floats) -> Floats:
        """Shape (width,) gives (dummies + directions,)."""
        amounts = combination[self.others]
        along = self.lengths * combination[self.dummies] + self.border @ amounts
        return np.concatenate([along, self.corner @ amounts])

    def whole(self) -> Floats:
        """Shape (dummies + directions, width)."""
        count = len(self.dummies)
        root = np.zeros((count + len(self.corner), self.width))
        root[np.arange(count), self.dummies] = self.lengths
        root[:count, self.others] = self.border
        root[count:, self.others] = self.corner
        return root


@dataclass
class InverseRoot:
    """H, the inverse of a bordered root's leading triangle: shape (width, dummies + k).

    It is applied without being written out.
    """

    root: Bordered
    of_corner: Floats  # (k, k)

    @property
    def columns(self) -> Ints:
        """Those of the leading triangle, in its order."""
        return np.concatenate([self.root.dummies, self.root.others[: len(self.of_corner)]])

    def leading(self, count: int) -> InverseRoot:
        """For only so many of the others."""
        return InverseRoot(self.root, self.of_corner[:count, :count])

    @cached_property
    def after_dummies(self) -> Floats:
        """Its last k columns: the others less their fits on the dummies, made orthonormal."""
        root, leading = self.root, slice(len(self.of_corner))
        columns = np.zeros((root.width, len(self.of_corner)))
        columns[root.others[leading]] = self.of_corner
        fits = thin_product(root.border[:, leading], self.of_corner)
        columns[root.dummies] = np.divide(fits, -root.lengths[:, None], out=fits)
        return columns

    def whole(self) -> Floats:
        root, count = self.root, len(self.root.dummies)
        if not count:
            return self.after_dummies
        inverse = np.zeros((root.width, count + len(self.of_corner)))
        inverse[root.dummies, np.arange(count)] = 1 / root.lengths
        inverse[:, count:] = self.after_dummies
        return inverse

    def rows(self) -> Vectors:
        """`whole`, but sparse along the dummies if they are many."""
        root, count = self.root, len(self.root.dummies)
        if not (count and tuning.BORDERED.pays_at(count)):
            return self.whole()
        levels = sparse_of(1 / root.lengths, root.dummies, np.arange(count), (root.width, count))
        return BorderedRows(levels, self.after_dummies)

    def row_squares(self) -> Floats:
        """The diagonal of `H H'`: shape (width,)."""
        columns = self.after_dummies
        squares = inner(columns, columns)
        squares[self.root.dummies] += 1 / np.square(self.root.lengths)
        return squares

    def coordinates(self, products: Floats) -> Floats:
        """`products @ H`, some vectors in the root's directions: (m, width) to (m, dummies + k)."""
        root, leading = self.root, slice(len(self.of_corner))
        along = products[:, root.dummies] / root.lengths
        left = (
            products[:, root.others[leading]] - thin_product(root.border[:, leading].T, along.T).T
        )
        return np.hstack([along, left @ self.of_corner])

    def slopes(self, coordinates: Floats) -> Floats:
        """`coordinates @ H'`, those vectors' amounts of `columns`: shape (m, dummies + k)."""
        along, after = np.split(coordinates, [len(self.root.dummies)], axis=1)
        return self.root.with_dummies(along, after @ self.of_corner.T)

    def less_fits(self, columns: Ints, slopes: Floats) -> Floats:
        """The combinations that make some columns less their fits: shape (m, width)."""
        combinations = np.zeros((len(columns), self.root.width))
        combinations[:, self.columns] = -slopes
        combinations[np.arange(len(columns)), columns] = 1.0
        return combinations
