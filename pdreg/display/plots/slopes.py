"""Which coefficients a plot has rows for, and the sentences that say which it has not."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Ints
from pdreg.display.plots.canvas import MOST_ROWS, room_for_rows, shortened
from pdreg.errors import listing
from pdreg.formula.chosen import columns_meant
from pdreg.formula.coding import Coding
from pdreg.formula.parse import Formula
from pdreg.inference.event_study import EventStudy

_MOST_KEPT = 400  # a taller figure could not be saved at a printer's resolution


class Slopes(NamedTuple):
    tidy: pd.DataFrame
    terms: Ints  # of each row
    units: list[frozenset[str]]  # of each row, the numbers that its coefficient multiplies
    notes: list[str]


class Periods(NamedTuple):
    study: EventStudy
    shown: Ints
    notes: list[str]


class Columns(NamedTuple):
    """The design's columns by name and term: all that these plots need of it."""

    formula: Formula
    coding: Coding

    @property
    def terms(self) -> Ints:
        """Of each column; -1 for the intercept."""
        terms = np.full(len(self.coding.names), -1)
        for place, at in enumerate(self.coding.term_columns):
            terms[at] = place
        return terms

    def wanted(self, keep: object) -> Ints:
        """By default all but the intercept, which says nothing of them, unless it is alone."""
        if keep is not None:
            return columns_meant(self.formula, self.coding, keep, "keep")
        slopes = np.flatnonzero(self.terms >= 0)
        return slopes if len(slopes) else np.arange(len(self.coding.names))

    def slopes(
        self, tidy: pd.DataFrame, keep: object, faults: Mapping[str, Bools], ax: Any
    ) -> Slopes:
        """`faults` marks columns that have nothing to draw, under the reason."""
        wanted, notes = self.wanted(keep), []
        others = np.setdiff1d(np.flatnonzero(self.terms >= 0), wanted)
        for reason, has_fault in faults.items():
            notes += self.left_out(wanted[has_fault[wanted]], f" ({reason})")
            wanted = wanted[~has_fault[wanted]]
        room = MOST_ROWS if keep is None else _MOST_KEPT
        shown = self._fitting(wanted, room if ax is None else room_for_rows(ax))
        notes += self.left_out(np.setdiff1d(wanted, shown), " (no room; choose with keep=)")
        units = {at: part.numbers for part in self.coding.subterms for at in part.at.tolist()}
        return Slopes(
            tidy.iloc[shown],
            self.terms[shown],
            [units[at] for at in shown.tolist()],
            [*notes, *self.left_out(others)],
        )

    def periods(self, studies: Sequence[EventStudy], keep: object) -> Periods | None:
        """The event study to draw: the only one, or that which holds all that is kept."""
        wanted = self.wanted(keep)
        found = [one for one in studies if keep is None or np.isin(wanted, one.columns).all()]
        if len(found) != 1:
            return None
        (study,) = found
        shown = np.flatnonzero(study.involves[:, wanted].any(axis=1))
        if study.reference is not None:
            shown = np.union1d(shown, study.reference)
        others = np.setdiff1d(self.wanted(None), np.intersect1d(wanted, study.columns))
        return Periods(study, shown, self.left_out(others))

    def left_out(self, columns: Ints, reason: str = "") -> list[str]:
        """A sentence that names these columns, by their term where there are several."""
        terms, parts = self.terms[columns], []
        for term in np.unique(terms).tolist():
            own = columns[terms == term]
            if len(own) == 1:
                parts.append(shortened(self.coding.names[own[0]], 40))
                continue
            total = len(self.coding.term_columns[term])
            count = "" if len(own) == total else f"{len(own):,} of the {total:,} in "
            parts.append(count + shortened(self.formula.term_names[term], 40))
        return [f"Left out{reason}: {listing(parts, 4, str)}."] if parts else []

    def _fitting(self, columns: Ints, room: int) -> Ints:
        """As many as there is room for: whole terms, the smallest first, or else part of one."""
        terms = self.terms[columns] + 1
        sizes = np.bincount(terms)[terms]
        by_size = np.lexsort((terms, sizes))
        is_cut = np.isin(terms, terms[by_size[room:]])
        return columns[np.sort(by_size[:room])] if is_cut.all() else columns[~is_cut]
