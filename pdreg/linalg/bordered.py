"""A root in which one factor's dummies come first, so that no step is cubic in its levels.

No row has two of those dummies, so their cross-products D are diagonal and need no elimination:

    [D B; B' C]  has the root  [sqrt(D), B / sqrt(D); 0, root of C - B' inv(D) B]

Without such dummies, the corner is the whole root.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg import tuning
from pdreg.linalg.layout import Layout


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
    def of_products(cls, products: Floats, layout: Layout, at: Ints) -> "Bordered":
        """For the columns `at`. Its corner is still `C - B' inv(D) B`, and not a root of that."""
        is_dummy = np.zeros(layout.width, bool)
        if tuning.DIAGONAL_FIRST.pays_at(len(layout.disjoint)):
            is_dummy[layout.disjoint] = True
        dummies, others = at[is_dummy[at]], at[~is_dummy[at]]
        lengths = np.sqrt(products.diagonal()[dummies])
        of_others = products.take(others, axis=0)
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

    def whole(self) -> Floats:
        """Shape (dummies + directions, width)."""
        count = len(self.dummies)
        root = np.zeros((count + len(self.corner), self.width))
        root[np.arange(count), self.dummies] = self.lengths
        root[:count, self.others] = self.border
        root[count:, self.others] = self.corner
        return root

    def inverse(self, of_corner: Floats) -> Floats:
        """From the inverse of the corner's leading k by k triangle: shape (width, dummies + k)."""
        count = len(self.dummies)
        if not count:
            return self.cleared(of_corner)
        inverse = np.zeros((self.width, count + len(of_corner)))
        inverse[self.dummies, np.arange(count)] = 1 / self.lengths
        inverse[:, count:] = self.cleared(of_corner)
        return inverse

    def cleared(self, amounts: Floats) -> Floats:
        """Combinations of the first k others, less their fits on the dummies.

        Shape (k, m) gives (width, m).
        """
        leading = slice(len(amounts))
        combinations = np.zeros((self.width, amounts.shape[1]))
        combinations[self.others[leading]] = amounts
        combinations[self.dummies] = -self.border[:, leading] @ amounts / self.lengths[:, None]
        return combinations
