"""The levels that each group has of a factor, numbered from 0 within the group."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats, Ints
from pdreg.groups import tuning
from pdreg.rows import ColumnKey, Rows


class OwnLevels(NamedTuple):
    """A *pair* is a group with one of its levels: the number `group * (size + 1) + level`."""

    size: int  # the levels of all the groups. The code `size` is of a level that none has.
    pairs: Ints  # those that occur, in order
    copies: Ints  # the rows of each pair, by their frequencies
    starts: Ints  # (groups + 1,): where each group's pairs start

    @classmethod
    def of(cls, rows: Rows, key: ColumnKey, size: int, groups: Ints, count: int) -> OwnLevels:
        """From the group of each row, of which there are `count`."""
        numbers = groups * (size + 1) + rows[key]
        if tuning.TABLE_OF_LEVELS.pays_at(count * size / max(len(rows), 1)):
            copies = rows.count_by(numbers)
            pairs = np.flatnonzero(copies)
            copies = copies[pairs]
        else:
            places, pairs = pd.factorize(np.asarray(numbers, np.intp), sort=True)
            copies = rows.count_by(places)
        return cls(size, pairs, copies, pairs.searchsorted(np.arange(count + 1) * (size + 1)))

    @property
    def counts(self) -> Ints:
        """How many levels each group has."""
        return np.diff(self.starts)

    def has_level(self) -> Bools:
        """Shape (groups, size)."""
        table = np.zeros((len(self.starts) - 1, self.size + 1), bool)
        table.ravel()[self.pairs] = True
        return table[:, :-1]

    def own_codes(self, groups: Ints, codes: Ints) -> Ints:
        """Of rows with these groups and common codes; -1 for a level that the group lacks."""
        numbers, cells = groups * (self.size + 1) + codes, len(self.counts) * (self.size + 1)
        own = np.arange(len(self.pairs)) - self.starts[:-1].repeat(self.counts)
        if not tuning.TABLE_OF_LEVELS.pays_at(cells / max(len(numbers), 1)):
            return np.append(own, -1)[pd.Index(self.pairs).get_indexer(pd.Index(numbers))]
        table = np.full(cells, -1)
        table[self.pairs] = own
        return np.asarray(table.take(numbers))

    def common_codes(self, groups: Ints, own_codes: Ints) -> Ints:
        """The other way round, for arrays that broadcast."""
        return np.asarray(self.pairs[self.starts[groups] + own_codes] % (self.size + 1))

    def with_shares(self, groups: Ints) -> tuple[Ints, Ints, Floats]:
        """Every level of each of these groups: its place among them, own code and share of rows."""
        counts = self.counts[groups]
        places = np.arange(len(groups)).repeat(counts)
        own_codes = np.arange(len(places)) - (counts.cumsum() - counts)[places]
        copies = self.copies[self.starts[groups[places]] + own_codes]
        return places, own_codes, copies / np.bincount(places, copies)[places]
