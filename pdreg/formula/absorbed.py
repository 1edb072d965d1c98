"""The factors after `|`: their levels, and each row's code among them.

They can have millions of levels, so they are read as clusters are, and have no contrasts. One such
as `firm:year` has a level for each combination that occurs.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Ints
from pdreg.errors import PdregError, listing
from pdreg.formula.parse import AbsorbedTerm, absorbed_name
from pdreg.linalg.layout import AbsorbedFactor
from pdreg.rows import ColumnKey, Rows, Source, role
from pdreg.sources.columns import Index
from pdreg.sources.labels import encode_column, fitted_places
from pdreg.sources.pairs import Pairing, encode_pairs

_MISSING, _UNSEEN = -2, -1
UNSEEN_ADVICE = (
    "Leave those rows out, or pass unseen='nan' to get NaN for them or unseen='mean' to average "
    "over the fitted levels."
)
_ROWS_SHOWN = 1_000  # searched for the unseen levels that a message shows


class UnseenLevelError(PdregError):
    """Its message ends with advice for `predict`, which other callers replace."""


class AbsorbedLevels(NamedTuple):
    columns: AbsorbedTerm
    labels: tuple[Index, ...]  # of each column
    # For each column after the first, the `Pairing.numbers` that it makes with those before it.
    pairs: tuple[Ints, ...]

    @property
    def name(self) -> str:
        return absorbed_name(self.columns)

    @property
    def factor(self) -> AbsorbedFactor:
        size = len(self.pairs[-1]) if self.pairs else len(self.labels[0])
        return AbsorbedFactor(_key(self.columns), size)

    def levels(self) -> Index:
        """In the order of their codes."""
        if not self.pairs:
            return self.labels[0].rename(self.columns[0])
        codes, by_column = np.arange(self.factor.size), []
        for labels, pairs in zip(self.labels[:0:-1], self.pairs[::-1], strict=True):
            codes, last = np.divmod(pairs[codes], len(labels))
            by_column.append(last)
        all_codes = [own.tolist() for own in (codes, *by_column[::-1])]
        return pd.MultiIndex(list(self.labels), all_codes, names=self.columns)  # type: ignore[arg-type]

    def of_new_rows(self, rows: Rows) -> Ints:
        """Each row's code, or one of the two marks."""
        each, is_missing = [], np.zeros(len(rows), bool)
        for name, labels in zip(self.columns, self.labels, strict=True):
            column = rows.table.labels(name, name)
            each.append(fitted_places(labels, column, name).take(column.data[rows.at]))
            is_missing |= column.data[rows.at] < 0
        codes = each[0]
        for own, labels, pairs in zip(each[1:], self.labels[1:], self.pairs, strict=True):
            numbers = codes * len(labels) + own
            places = np.minimum(pairs.searchsorted(numbers), len(pairs) - 1)
            is_seen = (codes >= 0) & (own >= 0) & (pairs[places] == numbers)
            codes = np.where(is_seen, places, _UNSEEN)
        return np.where(is_missing, _MISSING, codes)


Absorbed = Mapping[AbsorbedTerm, AbsorbedLevels]


def encode_absorbed(source: Source, terms: Sequence[AbsorbedTerm]) -> tuple[Source, Absorbed]:
    """The source with each term's codes. Its rows must lack none of their columns."""
    labels = {}
    for name in dict.fromkeys(name for term in terms for name in term):
        source, labels[name] = encode_column(source, name, _key((name,)), name)
    found = {}
    for term in terms:
        size, all_pairs = len(labels[term[0]]), []
        for place, name in enumerate(term[1:], 1):
            pairing = Pairing(_key(term[:place]), size, _key((name,)), len(labels[name]))
            source, pairs = encode_pairs(source, pairing, _key(term[: place + 1]))
            all_pairs.append(pairs)
            size = len(pairs)
        found[term] = AbsorbedLevels(term, tuple(labels[name] for name in term), tuple(all_pairs))
    return source, found


def with_absorbed_codes(absorbed: Absorbed, unseen: str, rows: Rows) -> Rows:
    """New rows, treated as `Encoder.coded` treats them for any other factor."""
    codes = {term: levels.of_new_rows(rows) for term, levels in absorbed.items()}
    is_kept: Bools = np.all([own != _MISSING for own in codes.values()], axis=0)
    added = {}
    for term, own in codes.items():
        key, size = absorbed[term].factor
        is_unseen = is_kept & (own == _UNSEEN)
        if unseen == "raise" and is_unseen.any():
            raise _unseen(absorbed[term], rows.take(is_unseen))
        if unseen == "nan":
            is_kept &= ~is_unseen
        added[key] = np.where(own < 0, size, own)
    rows = rows.adding(added)
    return rows if is_kept.all() else rows.take(is_kept)


def unseen_levels(name: str, levels: list[object], hint: str) -> UnseenLevelError:
    return UnseenLevelError(
        f"{name} has {listing(levels)}, which the fitted rows did not.{hint} {UNSEEN_ADVICE}"
    )


@contextmanager
def advising_on_levels(advice: str) -> Iterator[None]:
    """For a call that has no unseen= option."""
    try:
        yield
    except UnseenLevelError as error:
        raise PdregError(str(error).replace(UNSEEN_ADVICE, advice)) from None


def _unseen(levels: AbsorbedLevels, rows: Rows) -> PdregError:
    at = rows.positions[:_ROWS_SHOWN]
    values = [rows.table[name].iloc[at].tolist() for name in levels.columns]
    found = values[0] if len(values) == 1 else zip(*values, strict=True)
    return unseen_levels(levels.name, list(dict.fromkeys(found)), "")


def _key(term: AbsorbedTerm) -> ColumnKey:
    return role(f"| {absorbed_name(term)}")
