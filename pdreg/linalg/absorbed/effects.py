"""What each level adds to each column, which a batch subtracts from its rows.

Every table has one more entry than its factor has levels. That entry, and any level without rows,
holds the mean of the other levels' effects, weighted by their shares of the rows.
"""

from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.rows import ColumnKey, Rows


class Effects(NamedTuple):
    keys: tuple[ColumnKey, ...]  # of each factor's codes
    tables: tuple[Floats, ...]  # for each factor: (width, levels + 1)
    means: Floats  # of each column, which its effects include: (width,)
    lengths: Floats  # of what the dummies explain of each column: (width,)

    def take(self, columns: Ints) -> Effects:
        tables = tuple(table[columns] for table in self.tables)
        return Effects(self.keys, tables, self.means[columns], self.lengths[columns])

    def subtract(self, rows: Rows, columns: Ints, dense: Floats) -> None:
        """From these columns of the rows, which `dense` holds: shape (columns, rows)."""
        for key, table in zip(self.keys, self.tables, strict=True):
            codes = rows[key]
            for values, column in zip(dense, columns.tolist(), strict=False):
                values -= table[column].take(codes, mode="clip")

    def of_column(self, column: int, rows: Rows) -> Floats:
        """The sum of each row's effects."""
        return summed(self.keys, tuple(table[column] for table in self.tables), rows)


class LevelRelation(NamedTuple):
    """Amounts for the levels that add up to 0 in every fitted row, and are otherwise random.

    A new row's effects are estimable just if its amounts do too. A level without rows has NaN.
    """

    keys: tuple[ColumnKey, ...]
    amounts: tuple[Floats, ...]  # scaled so that a sum under 1 in size is 0

    def holds(self, rows: Rows) -> Bools:
        return np.abs(summed(self.keys, self.amounts, rows)) <= 1


def summed(keys: tuple[ColumnKey, ...], tables: tuple[Floats, ...], rows: Rows) -> Floats:
    """Each row's entries in some tables by level, added up."""
    total = np.zeros(len(rows))
    for key, table in zip(keys, tables, strict=True):
        total += table.take(rows[key])
    return total
