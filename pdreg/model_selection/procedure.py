"""A procedure, and how it is fitted without each fold from one pass over the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.errors import PdregError
from pdreg.formula.encoder import Encoder
from pdreg.linalg import LinearPredictor, Problem, ShiftedLayout, SufficientStats, stats_by_label
from pdreg.model import Model
from pdreg.model_selection import tuning
from pdreg.model_selection.folds import Split
from pdreg.rows import ColumnKey, Rows, Source, without_label

MaybeStats = SufficientStats | None  # None for a part without rows, or where they would not serve


class Trained(NamedTuple):
    """What a procedure learned from some rows. Arrays have shape (models, rows)."""

    predictor: LinearPredictor
    encoder: Encoder | None = None  # if its transforms were learned afresh

    def predictions(self, rows: Rows) -> Floats:
        return self.predictor.predictions(self._as_learned(rows))

    def errors(self, rows: Rows) -> Floats:
        return self.predictor.errors(self._as_learned(rows))

    def _as_learned(self, rows: Rows) -> Rows:
        return rows if self.encoder is None else self.encoder.refreshed(rows)


@dataclass(frozen=True)
class FixedColumns:
    """The choice of columns that does not look at the data."""

    columns: list[Ints]

    def __call__(self, training: Problem) -> list[Ints]:
        return self.columns


class Procedure(NamedTuple):
    """Everything that is done to training rows to get the predictions of one or more models."""

    columns: ShiftedLayout  # all that it may use
    choose: Callable[[Problem], list[Ints]]  # the columns of each model
    models: int
    is_well_conditioned: bool  # so that cross-products are likely to do
    relearn: Encoder | None  # if transforms must be learned from the training rows

    @classmethod
    def of(cls, model: Model) -> "Procedure":
        design, solution = model.design, model.solution
        relearn = design.encoder if design.span_depends_on_rows else None
        choose = FixedColumns([columns_to_refit(model, relearn is not None)])
        is_well_conditioned = solution.whitening.is_well_conditioned
        return cls(solution.predictor.shifted, choose, 1, is_well_conditioned, relearn)

    @property
    def is_search(self) -> bool:
        return not isinstance(self.choose, FixedColumns)

    def fit(self, training: Problem) -> Trained:
        encoder = None
        if self.relearn is not None:
            try:
                encoder = self.relearn.learning(training.source)
            except PdregError:  # too few distinct values: these rows can predict nothing
                return Trained(LinearPredictor.unknown(self.columns, self.models))
            training = Problem(partial(training.source.derive, encoder.refreshed), self.columns)
        return Trained(training.predictor(self.choose(training)), encoder)

    def on(self, source: Source, step: Callable[[Rows], Rows], stats: MaybeStats = None) -> Problem:
        """The training rows that `step` takes. They are walked only if `stats` are not enough."""
        return Problem(partial(source.derive, step), self.columns, stats)

    def stats_by(self, source: Source, label: ColumnKey, count: int) -> list[MaybeStats]:
        """Those of each label's rows; of none, if each training set makes its own columns."""
        if self.relearn is not None:
            return [None] * count
        found = stats_by_label(source, self.columns, label, count, self.is_well_conditioned)
        return [found.get(number) for number in range(count)]

    def folds(self, source: Source, split: Split) -> Iterator[tuple[Problem, MaybeStats]]:
        """Each fold's training rows, in order, with the statistics of its test rows."""
        if split.train is not None:
            for train in split.train:
                yield self.on(source, partial(Rows.take, chosen=train)), None
            return
        at_once = tuning.FOLD_STATS_NUMBERS // self.columns.width**2
        at_once = max(at_once, tuning.FEWEST_FOLDS_AT_ONCE)
        for start in range(0, split.size, at_once):
            folds = range(start, min(start + at_once, split.size))
            labelled = source
            if len(folds) < split.size:
                labelled = source.derive(partial(_relabelled, split.label, folds))
            *tests, outside = self.stats_by(labelled, split.label, len(folds) + 1)
            for fold, test, rest in zip(folds, tests, _all_but_each(tests, outside), strict=True):
                yield self.on(source, partial(without_label, split.label, fold), rest), test


def columns_to_refit(model: Model, relearns: bool) -> Ints:
    """A column that is aliased on all the rows is aliased on any of them, unless it is remade."""
    is_aliased = model.solution.is_aliased
    return np.arange(len(is_aliased)) if relearns else np.flatnonzero(~is_aliased)


def merged(parts: Sequence[MaybeStats]) -> MaybeStats:
    present = [stats for stats in parts if stats is not None]
    return sum(present[1:], present[0]) if present else None


def _all_but_each(parts: Sequence[MaybeStats], outside: MaybeStats) -> Iterator[MaybeStats]:
    """The merge of all but each part. Subtracting a part instead would cancel on an outlier."""
    if len(parts) == 1:
        yield outside
        return
    half = len(parts) // 2
    yield from _all_but_each(parts[:half], merged([outside, *parts[half:]]))
    yield from _all_but_each(parts[half:], merged([outside, *parts[:half]]))


def _relabelled(label: ColumnKey, folds: range, rows: Rows) -> Rows:
    """These folds numbered from 0, and all the others as one more."""
    places = rows[label].astype(np.intp) - folds.start
    is_inside = (places >= 0) & (places < len(folds))
    return rows.adding({label: np.where(is_inside, places, len(folds))})
