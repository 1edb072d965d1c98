"""What aliasing leaves behind: combinations of the columns that are 0 in every fitted row.

There is one for each aliased column. They are scaled so that a new row is *estimable* if each
gives at most 1 in size. The dummy of a level without rows is a relation all by itself. A fold may
lack thousands of levels, so those are only listed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from pdreg.arrays import Bools, Floats, Ints
from pdreg.linalg import tolerances
from pdreg.linalg.layout import Layout
from pdreg.linalg.thin import thin_product
from pdreg.linalg.triangular import qr_triangle

_NO_COLUMNS, _NO_AMOUNTS = np.empty(0, np.intp), np.empty(0)


@dataclass
class Relations:
    """Each has only its own column and kept ones. On wide data, those are a small share."""

    width: int
    aliased: Ints  # the columns that others determine, in order
    own: Floats  # each one's amount in its relation: (aliased,)
    kept: Ints
    of_kept: Floats  # their amounts: (aliased, kept)
    empty: Ints  # the dummies without rows

    @classmethod
    def of_empty(cls, width: int, empty: Ints = _NO_COLUMNS) -> Relations:
        """Where nothing else is aliased."""
        return cls(width, _NO_COLUMNS, _NO_AMOUNTS, _NO_COLUMNS, _NO_AMOUNTS.reshape(0, 0), empty)

    @classmethod
    def of_rows(cls, rows: Floats, is_kept: Bools) -> Relations:
        """From `whole`, where the aliased columns are the first that are not kept."""
        aliased, kept = np.flatnonzero(~is_kept)[: len(rows)], np.flatnonzero(is_kept)
        own = rows[np.arange(len(rows)), aliased]
        return cls(len(is_kept), aliased, own, kept, rows[:, kept], _NO_COLUMNS)

    def __len__(self) -> int:
        return len(self.aliased) + len(self.empty)

    @property
    def columns(self) -> Ints:
        """Each relation's own, in order."""
        return np.sort(np.concatenate([self.aliased, self.empty]))

    @cached_property
    def amounts(self) -> Floats:
        """Shape (aliased, width)."""
        amounts = np.zeros((self.width, len(self.aliased)))
        amounts[self.kept] = self.of_kept.T
        amounts[self.aliased, np.arange(len(self.aliased))] = self.own
        return amounts.T

    def whole(self) -> Floats:
        """A row for each, in the order of their columns: shape (relations, width)."""
        if not len(self.empty):
            return self.amounts
        columns = self.columns
        rows = np.zeros((len(columns), self.width))
        rows[columns.searchsorted(self.aliased)] = self.amounts
        rows[columns.searchsorted(self.empty), self.empty] = tolerances.STRICT_RELATION
        return rows

    def for_rows(self, layout: Layout) -> Floats:
        """Fewer that a row of data keeps just when it keeps these: shape (any, width).

        No row has two dummies of one block, so one relation serves for all its empty ones.
        """
        if not len(self.empty):
            return self.amounts
        is_disjoint = [
            bool(block.cells and block.cells.picks is not None) for block in layout.blocks
        ]
        blocks = layout.block_of[self.empty]
        labels = np.where(np.take(is_disjoint, blocks), -1 - blocks, self.empty)
        _, row_of_each = np.unique(labels, return_inverse=True)
        rows = np.zeros((row_of_each.max() + 1, layout.width))
        rows[row_of_each, self.empty] = tolerances.STRICT_RELATION
        return np.vstack([self.amounts, rows])

    def are_kept_by(self, rows: Floats) -> Bools:
        """Of any rows, such as differences between means: shape (k, width) gives (k,)."""
        is_kept = (np.abs(thin_product(rows, self.amounts.T)) <= 1).all(axis=1)
        return np.asarray(is_kept & ~rows[:, self.empty].any(axis=1))


def keeping_relations(amounts: Floats) -> tuple[Bools, Floats | None]:
    """The combinations `c` of some columns with `amounts @ c = 0`: shape (relations, columns).

    Gives the columns that they can involve, and then the combinations of those as rows; None if
    any will do. A relation with one column rules that out, as most do among dummies.
    """
    sizes = np.abs(amounts)
    is_member = sizes > tolerances.RELATION_CANCELS * sizes.max(initial=0.0)
    is_free = np.ones(amounts.shape[1], bool)
    counts = is_member.sum(axis=1)
    while (is_out := is_member[counts == 1].any(axis=0) & is_free).any():
        counts -= is_member[:, is_out].sum(axis=1)
        is_free &= ~is_out
    if not counts.any():
        return is_free, None
    left = amounts[np.ix_(counts > 0, is_free)]
    return is_free, linalg.null_space(qr_triangle(left), rcond=tolerances.RELATION_CANCELS).T
