"""Which row comes some steps before each one, in its own unit.

Units and distinct times are numbered, so that a row is one *cell* of a grid of units by times. Its
lag is the row in the cell of the same unit and an earlier time. No row is ever sorted.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array, Ints
from pdreg.errors import PdregError, RowsError, brief
from pdreg.options import described
from pdreg.rows import is_held
from pdreg.sources.columns import either
from pdreg.sources.table import Table
from pdreg.sources.timeline import check_evenly_counted, read_times, smallest_spacing, steps_back
from pdreg.sources.tuning import PANEL_GRID


class Panel(NamedTuple):
    """What a fit knows of time. New rows are lagged among themselves, but by the same step."""

    time: str
    unit: str | None
    kind: str  # of the times
    step: int | None  # None to step to the previous distinct time

    @classmethod
    def of(cls, table: Table, time: str, unit: str | None) -> Panel:
        times = read_times(table if table.part_of is None else table.part_of.whole, time)
        distinct = times.distinct()
        check_evenly_counted(distinct, times.is_regular)
        return cls(time, unit, times.kind, smallest_spacing(distinct, times.is_regular))

    def earlier_rows(self, table: Table, k: int) -> Ints:
        """For each of the table's rows, the position of the one `k` steps before; else -1."""
        if (self, k) not in table.earlier_rows:
            self._check_columns(table)
            table.earlier_rows[self, k] = self._earlier_rows(table, k)
        return table.earlier_rows[self, k]

    def _earlier_rows(self, table: Table, k: int) -> Ints:
        times = read_times(table, self.time)
        units: Array = np.zeros(len(table), np.intp)
        missing = times.missing
        if self.unit is not None:
            labels = table.labels(self.unit, "unit=")
            units, missing = (
                labels.data.astype(np.intp, copy=False),
                either(missing, labels.missing),
            )
        known = slice(None) if missing is None else np.flatnonzero(~missing)
        positions = np.arange(len(table))[known]
        earlier = np.full(len(table), -1)
        if not len(positions):
            return earlier
        if times.kind != self.kind:
            raise PdregError(
                f"time= was {self.kind} in the fit, but is {times.kind} here. Convert it."
            )

        distinct = times.distinct()
        places = pd.Index(distinct).get_indexer(pd.Index(times.values[known], copy=False))
        # Each unit has one more cell, ahead of its own. It stays empty, and the place -1 finds it.
        origins = units[known] * (len(distinct) + 1) + 1
        cells = origins + places
        found = _places_among(cells, origins + steps_back(distinct, self.step, k)[places])
        if found is None:
            raise self._repeated(table, positions, cells)
        if missing is None:
            return found
        earlier[known] = np.append(positions, -1)[found]
        return earlier

    def _check_columns(self, table: Table) -> None:
        for option, name in (("time", self.time), ("unit", self.unit)):
            if name is None or name in table.extras or name in table.names:
                continue
            if is_held(name):
                raise PdregError(
                    f"{option}= was given as values for the fitted rows, so new rows cannot be "
                    "lagged. Make it a column of both frames, and give its name."
                )
            raise PdregError(
                f"New rows are lagged among themselves, so they need the {option}= column {name!r}."
            )

    def _repeated(self, table: Table, positions: Ints, cells: Ints) -> RowsError:
        first = pd.Index(cells).duplicated().argmax()
        alike = positions[cells == cells[first]]
        is_alike = np.zeros(len(table), bool)
        is_alike[alike] = True

        def shown(name: str) -> str:
            return f"{described(name)} {brief(table[name].iloc[alike[:1]].tolist()[0])}"

        if self.unit is None:
            fault, fix = shown(self.time), "For a panel, name each row's series with unit=."
        else:
            fault = f"{shown(self.unit)} with {shown(self.time)}"
            fix = "Keep one row for each unit and time."
        return RowsError(f"A lag is ambiguous: there is {fault}", table.marked(is_alike), fix)


def _places_among(cells: Ints, wanted: Ints) -> Ints | None:
    """Where each wanted cell is among the cells, or -1. None if the cells are not distinct."""
    size = int(max(cells.max(), wanted.max())) + 1
    if not PANEL_GRID.pays_at(size / len(cells)):
        index = pd.Index(cells, copy=False)
        return index.get_indexer(pd.Index(wanted, copy=False)) if index.is_unique else None
    grid = np.full(size, -1)
    grid[cells] = np.arange(len(cells))
    return grid[wanted] if np.count_nonzero(grid >= 0) == len(cells) else None
