"""The training rows of each fold, standardised, with what it takes to score their fits.

As a rule, one pass summarises every fold. With more columns than rows, the rows are written out
once and shared; or, if a large factor makes them so many, each fold reads its own. Absorbed effects
are found afresh for each fold. A transform that learns, such as `impute(x)`, gives each fold other
columns, and then each is prepared from its raw rows.
"""

import math
from collections.abc import Iterator
from functools import partial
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
    SharedRows,
    ShiftedLayout,
    Standardized,
    SufficientStats,
    are_rows_quicker,
    factors_in,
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
    l1_ratio: float

    @classmethod
    def of(cls, source: Source, bound: BoundFormula, options: Options, l1_ratio: float) -> Columns:
        data = prepare_data(source, [bound], options, code_every_level)
        return cls(data, shifted_by_constants(data.designs[0].shifted_layout), l1_ratio)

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
        if self.data.source.partitioned or self.design.formula.absorbed:
            return False
        return FROM_THE_ROWS.pays_at(self.shifted.width / self.rows)

    def shared_rows(self) -> SharedRows | None:
        if self.is_wide and are_rows_quicker(self.shifted.layout, is_ridge=not self.l1_ratio):
            return SharedRows.of(self.shifted, in_memory(self.data.source))
        return None

    def products(self, source: Source) -> SufficientStats:
        return source.reduce(partial(SufficientStats.by_products, self.shifted))

    def standardized(self, known: SharedRows | MaybeStats = None) -> Standardized:
        """All the rows. It takes a pass, unless they are known written out or summarised."""
        shifted, source = self.shifted, self.data.source
        if shifted.layout.absorbed:
            return Standardized.within_factors(shifted, source)
        known = known or self.shared_rows() or self.products(source)
        if isinstance(known, SharedRows):
            return Standardized.of_rows(shifted, known, known.rows)
        return Standardized.of(shifted, known)


class Training(NamedTuple):
    """The rows of all the folds but one."""

    split: Split
    fold: int
    problem: Standardized
    test: MaybeStats  # of that one
    counts: LevelCounts  # of the factors that may lack a level here
    design: Design | None = None  # if it has columns of its own

    def scorer(self, slopes: Floats, unseen: str) -> Scorer:
        shifted, coef = self.problem.shifted, self.problem.coefficients(slopes)
        predictor = self.problem.predictor(coef)
        if unseen == "mean":
            predictor = predictor.ignoring_relations()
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
        if self.predictor.has_aliasing:
            is_estimable = self.predictor.is_estimable(rows)
            rows, weights = rows.take(is_estimable), weights[is_estimable]
        return float(weights.sum()), np.square(self.predictor.errors(rows) / unit) @ weights


def trainings(columns: Columns, folds: Folds, shared: SharedRows | None) -> Iterator[Training]:
    """Each fold's, repeat after repeat. `shared` is `columns.shared_rows()`."""
    shifted, learns = columns.shifted, columns.design.learns
    summarises = not (learns or columns.is_wide)
    # A procedure with no models of its own, for its walk over the folds.
    procedure = Procedure(shifted, FixedColumns([], []), 0, True, None, lambda _: [], summarises)
    if shared is not None and folds.is_written_out and not learns:  # each copy is now a row
        shared = SharedRows.of(shifted, in_memory(folds.source))
    for split in folds.splits:
        for fold, (training, test) in enumerate(procedure.folds(folds.source, split)):
            if learns:
                yield _from_raw_rows(columns, split, fold, training.source.derive(as_raw))
                continue
            if shifted.layout.absorbed:
                problem = Standardized.within_factors(shifted, training.source)
            elif shared is None:
                stats = training.stats if summarises else columns.products(training.source)
                problem = Standardized.of(shifted, stats)
            else:
                rows = in_memory(folds.source)
                problem = Standardized.of_rows(shifted, shared, in_memory(training.source))
                test = shared.stats_of(rows.take(rows[split.label] == fold))
            yield Training(split, fold, problem, test, _lacking_levels(problem, training))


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
        own = Columns.of(
            raw, BoundFormula.of(columns.design), columns.data.options, columns.l1_ratio
        )
    except PdregError as error:
        raise PdregError(
            f"The penalty cannot be chosen, since the rows outside one fold cannot be fitted. "
            f"{error} Or use more folds, or give one penalty."
        ) from None
    return Training(split, fold, own.standardized(), None, own.design.level_counts, own.design)
