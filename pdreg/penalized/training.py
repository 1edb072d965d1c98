"""The training rows of each fold, standardised, with what it takes to score their fits.

There are three ways to them. As a rule, one pass summarises every fold. With more columns than
rows, the rows are written out once and shared. A transform that learns, such as `impute(x)`, gives
each fold other columns, and then each is prepared from its raw rows.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats
from pdreg.errors import PdregError
from pdreg.fitting import BoundFormula, PreparedData, prepare_data
from pdreg.formula.design import Design
from pdreg.formula.every_level import code_every_level
from pdreg.inference.prediction import has_unseen_level, with_unseen_level
from pdreg.linalg import (
    FROM_THE_ROWS,
    LevelCounts,
    LinearPredictor,
    Problem,
    ShiftedLayout,
    Standardized,
    SufficientStats,
    factors_in,
    predictor_of,
    rows_as_root,
    shifted_by_constants,
)
from pdreg.model import Options
from pdreg.model_selection.folds import Folds, Split
from pdreg.model_selection.procedure import FixedColumns, MaybeStats, Procedure, level_counts
from pdreg.model_selection.trained import as_raw
from pdreg.rows import Rows, Source, in_memory


class Columns(NamedTuple):
    """A formula's rows and columns, ready to be penalised."""

    data: PreparedData
    shifted: ShiftedLayout

    @classmethod
    def of(cls, source: Source, bound: BoundFormula, options: Options) -> "Columns":
        data = prepare_data(source, [bound], options, code_every_level)
        return cls(data, shifted_by_constants(data.designs[0].shifted_layout))

    @property
    def design(self) -> Design:
        return self.data.designs[0]

    @property
    def rows(self) -> float:
        """How many there are. Those of a Dask frame are not counted, but taken to be endless."""
        source = self.data.source
        return math.inf if source.partitioned else source.first(len)

    @property
    def is_wide(self) -> bool:
        is_in_memory = not self.data.source.partitioned
        return is_in_memory and FROM_THE_ROWS.pays_at(self.shifted.width / self.rows)

    def stats(self) -> SufficientStats:
        if self.is_wide:
            return rows_as_root(self.shifted, in_memory(self.data.source))
        return self.data.source.reduce(lambda rows: SufficientStats.by_products(self.shifted, rows))


class Training(NamedTuple):
    """The rows of all the folds but one."""

    split: Split
    fold: int
    problem: Standardized
    test: MaybeStats  # of that one
    counts: LevelCounts  # of the factors that may lack a level here
    design: Design | None = None  # if it has columns of its own

    def scorer(self, slopes: Floats, unseen: str) -> "Scorer":
        shifted, coef = self.problem.shifted, self.problem.coefficients(slopes)
        predictor = predictor_of(shifted, coef)
        if self.design is not None:
            predictor = predictor.averaging_unseen(with_unseen_level(self.counts))
        elif self.counts:  # an unseen level has a column, which can hold the mean of the others
            averaged = predictor.averaging_unseen(self.counts).layout.blocks
            for block, own in zip(shifted.layout.blocks, averaged, strict=True):
                if block.cells and own.cells and own is not block:
                    coef[:, block.at] = block.cells.to_columns(
                        own.cells.to_cells(coef[:, block.at])
                    )
        return Scorer(predictor, self.counts, self.design, unseen)


class Scorer(NamedTuple):
    """A fold's fits at some penalties: small, so that it can be sent to each partition."""

    predictor: LinearPredictor
    counts: LevelCounts
    design: Design | None
    unseen: str

    def from_stats(self, test: MaybeStats, unit: float) -> tuple[float, Floats] | None:
        """The test rows' weight, and each fit's `sum(w e²) / unit²`; None if that takes a walk."""
        if test is None or (self.counts and self.unseen == "nan"):
            return None
        squares = self.predictor.error_squares(test, unit)
        return None if np.isnan(squares).any() else (float(test.weight), squares)

    def from_rows(self, rows: Rows, unit: float) -> tuple[float, Floats]:
        weights = rows.weighted(np.ones(len(rows)))
        if self.design is not None:
            encoder = self.design.encoder
            rows = encoder.read_new(list(encoder.variables), self.unseen, None, as_raw(rows))
            weights = weights[rows.at]
        elif self.unseen == "nan":
            is_seen = ~has_unseen_level(self.counts, rows)
            rows, weights = rows.take(is_seen), weights[is_seen]
        return float(weights.sum()), np.square(self.predictor.errors(rows) / unit) @ weights


def trainings(columns: Columns, folds: Folds, whole: MaybeStats) -> Iterator[Training]:
    """Each fold's, repeat after repeat. `whole` is `columns.stats()`, if that is known."""
    shifted, learns = columns.shifted, columns.design.learns
    summarises = not (learns or columns.is_wide)
    # A procedure with no models of its own, for its walk over the folds.
    procedure = Procedure(shifted, FixedColumns([], []), 0, True, None, lambda _: [], summarises)
    written_out = None
    if not (learns or summarises):
        rows = in_memory(folds.source)
        if whole is None or folds.is_written_out:
            whole = rows_as_root(shifted, rows)
        written_out = _WrittenOut(rows, whole)
    for split in folds.splits:
        for fold, (training, test) in enumerate(procedure.folds(folds.source, split)):
            if learns:
                yield _from_raw_rows(columns, split, fold, training.source.derive(as_raw))
                continue
            if written_out is None:
                stats = training.stats
            else:
                stats = written_out.of(in_memory(training.source))
                test = written_out.of(rows.take(rows[split.label] == fold))
            problem = Standardized.of(shifted, stats)
            yield Training(split, fold, problem, test, _lacking_levels(problem, training))


class _WrittenOut(NamedTuple):
    rows: Rows
    stats: SufficientStats  # whose root is those rows

    def of(self, part: Rows) -> SufficientStats:
        places = np.empty(self.rows.size, np.intp)
        places[self.rows.at] = np.arange(len(self.rows))
        matrix = self.stats.matrix.T.take(places[part.at], axis=1).T
        weight = part.weighted(np.ones(len(part))).sum()
        return replace(self.stats, matrix=matrix, nobs=part.nobs, weight=weight)


def _lacking_levels(problem: Standardized, training: Problem) -> LevelCounts:
    """The counts of each factor that lacks a level. Only one with an idle column can."""
    layout = problem.shifted.layout
    is_idle = layout.has_cells.copy()
    is_idle[problem.used] = False
    if not is_idle.any():
        return {}
    counts = level_counts(training.source, layout, factors_in(layout, np.flatnonzero(is_idle)))
    return {key: count for key, count in counts.items() if not count.all()}


def _from_raw_rows(columns: Columns, split: Split, fold: int, raw: Source) -> Training:
    try:
        own = Columns.of(raw, BoundFormula.of(columns.design), columns.data.options)
    except PdregError as error:
        raise PdregError(
            f"The penalty cannot be chosen, since the rows outside one fold cannot be fitted. "
            f"{error} Or use more folds, or give one penalty."
        ) from None
    problem = Standardized.of(own.shifted, own.stats())
    return Training(split, fold, problem, None, own.design.level_counts, own.design)
