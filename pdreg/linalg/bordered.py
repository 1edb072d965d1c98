"""A root in which one factor's dummies come first, so that no step is cubic in its levels.

No row has two of those dummies, so their cross-products D are diagonal and need no elimination:

    [D B; B' C]  has the root  [sqrt(D), B / sqrt(D); 0, root of C - B' inv(D) B]

Without such dummies, the corner is the whole root.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, inner
from pdreg.linalg import tuning
from pdreg.linalg.bordered_rows import BorderedRows, Vectors, sparse_of
from pdreg.linalg.layout import Layout
from pdreg.linalg.sufficient import SufficientStats


class Bordered(NamedTuple):
    """`[diag(lengths) border; 0 corner]`, for some of a layout's columns."""

    width: int  # the layout's
    dummies: Ints
    others: Ints
    lengths: Floats  # (dummies,)
    border: Floats  # (dummies, others)
    corner: Floats  # (directions, others)

    @classmethod
    def of_root(cls, root: Floats) -> "Bordered":
        """Any root of all the columns, with no dummies set apart."""
        width, nothing = root.shape[1], np.empty(0, np.intp)
        return cls(width, nothing, np.arange(width), np.empty(0), root[:0], root)

    @classmethod
    def of_products(cls, stats: SufficientStats, layout: Layout, at: Ints) -> "Bordered":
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
            corner -= border.T @ border
        return cls(layout.width, dummies, others, lengths, border, corner)

    def take(self, dummies: Ints, others: Ints) -> "Bordered":
        """Some of its dummies, and any other columns. The corner gains the spare directions."""
        if not len(self.dummies):
            corner = self.corner.take(self._places(self.others)[others], axis=1)
            return self._replace(others=others, border=corner[:0], corner=corner)
        as_other, as_dummy = self._places(self.others)[others], self._places(self.dummies)[others]
        columns = np.vstack([self.border, self.corner]).take(as_other, axis=1)
        moved = np.flatnonzero(as_other < 0)
        columns[:, moved] = 0.0
        columns[as_dummy[moved], moved] = self.lengths[as_dummy[moved]]
        own = self._places(self.dummies)[dummies]
        corner = np.delete(columns, own, axis=0)
        return Bordered(self.width, dummies, others, self.lengths[own], columns[own], corner)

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
        left = along - on_others @ self.border[:, : on_others.shape[1]].T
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


class InverseRoot(NamedTuple):
    """H, the inverse of a bordered root's leading triangle: shape (width, dummies + k).

    It is applied without being written out.
    """

    root: Bordered
    of_corner: Floats  # (k, k)

    @property
    def columns(self) -> Ints:
        """Those of the leading triangle, in its order."""
        return np.concatenate([self.root.dummies, self.root.others[: len(self.of_corner)]])

    def leading(self, count: int) -> "InverseRoot":
        """For only so many of the others."""
        return self._replace(of_corner=self.of_corner[:count, :count])

    def after_dummies(self) -> Floats:
        """Its last k columns: the others less their fits on the dummies, made orthonormal."""
        root, leading = self.root, slice(len(self.of_corner))
        columns = np.zeros((root.width, len(self.of_corner)))
        columns[root.others[leading]] = self.of_corner
        columns[root.dummies] = -root.border[:, leading] @ self.of_corner / root.lengths[:, None]
        return columns

    def whole(self) -> Floats:
        root, count = self.root, len(self.root.dummies)
        if not count:
            return self.after_dummies()
        inverse = np.zeros((root.width, count + len(self.of_corner)))
        inverse[root.dummies, np.arange(count)] = 1 / root.lengths
        inverse[:, count:] = self.after_dummies()
        return inverse

    def rows(self) -> Vectors:
        """`whole`, but sparse along the dummies if they are many."""
        root, count = self.root, len(self.root.dummies)
        if not (count and tuning.BORDERED.pays_at(count)):
            return self.whole()
        levels = sparse_of(1 / root.lengths, root.dummies, np.arange(count), (root.width, count))
        return BorderedRows(levels, self.after_dummies())

    def row_squares(self) -> Floats:
        """The diagonal of `H H'`: shape (width,)."""
        columns = self.after_dummies()
        squares = inner(columns, columns)
        squares[self.root.dummies] += 1 / np.square(self.root.lengths)
        return squares

    def coordinates(self, products: Floats) -> Floats:
        """`products @ H`, some vectors in the root's directions: (m, width) to (m, dummies + k)."""
        root, leading = self.root, slice(len(self.of_corner))
        along = products[:, root.dummies] / root.lengths
        left = products[:, root.others[leading]] - along @ root.border[:, leading]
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
