"""Codes for the pairs of two labels that occur together, such as a firm in a year."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Ints
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sources.tuning import TABLE_OF_PAIRS


class Pairing(NamedTuple):
    """Two columns of codes, each with its number of labels."""

    first: ColumnKey
    first_size: int
    second: ColumnKey
    second_size: int

    def numbers(self, rows: Rows) -> Ints:
        """Each row's place among all the possible pairs."""
        first = rows[self.first].astype(np.int64, copy=False)
        numbers: Ints = first * self.second_size + rows[self.second]
        return numbers

    def fits_a_table(self, rows: Rows) -> bool:
        return TABLE_OF_PAIRS.pays_at(self.first_size * self.second_size / (len(rows) + 1))


def encode_pairs(source: Source, pairing: Pairing, key: ColumnKey) -> tuple[Source, Ints]:
    """The source with each row's code under `key`, and the sorted numbers that they stand for."""
    pairs = source.reduce(partial(_pairs_in, pairing), np.union1d)
    return source.derive(partial(_with_pair_codes, pairs, pairing, key)), pairs


def _pairs_in(pairing: Pairing, rows: Rows) -> Ints:
    numbers = pairing.numbers(rows)
    if not pairing.fits_a_table(rows):
        return np.unique(numbers)
    occurs = np.zeros(pairing.first_size * pairing.second_size, bool)
    occurs[numbers] = True
    return np.flatnonzero(occurs)


def _with_pair_codes(pairs: Ints, pairing: Pairing, key: ColumnKey, rows: Rows) -> Rows:
    numbers = pairing.numbers(rows)
    if not pairing.fits_a_table(rows):
        return rows.adding({key: pairs.searchsorted(numbers)})
    codes = np.empty(pairing.first_size * pairing.second_size, np.intp)
    codes[pairs] = np.arange(len(pairs))
    return rows.adding({key: codes.take(numbers)})
