"""A procedure, and how it is fitted without each fold from one pass over the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Ints
from pdreg.errors import PdregError, TooManyFoldsError
from pdreg.fitting import BoundFormula, fit_together
from pdreg.formula.encoder import Encoder
from pdreg.linalg import (
    LevelCounts,
    LinearPredictor,
    Problem,
    ShiftedLayout,
    SufficientStats,
    columns_of_new_references,
    factors_in,
    factors_only_in_slopes,
    stats_by_label,
)
from pdreg.linalg.layout import Layout
from pdreg.model import LinearModel, Model
from pdreg.model_selection import tuning
from pdreg.model_selection.folds import Split
from pdreg.model_selection.forward import STAGE
from pdreg.model_selection.trained import OwnColumns, SharedColumns, Trained, as_raw
from pdreg.rows import ColumnKey, Rows, Source

MaybeStats = SufficientStats | None  # None for a part without rows, or where they would not serve


@dataclass(frozen=True)
class FixedColumns:
    """The choice of columns that does not look at the data. Each list has an entry per model."""

    columns: list[Ints]
    # A column that is aliased on all the rows is aliased on any of them, if coded the same.
    kept: list[Ints]

    @classmethod
    def of(cls, models: Sequence[Model], places: Sequence[Ints]) -> FixedColumns:
        """From where each model's columns are among the procedure's."""
        pairs = list(zip(models, places, strict=True))
        columns = [at[: len(model.solution.coef)] for model, at in pairs]
        return cls(columns, [at[np.flatnonzero(~model.solution.is_aliased)] for model, at in pairs])

    def __call__(self, training: Problem, is_recoded: bool) -> list[Ints]:
        return self.columns if is_recoded else self.kept


class Procedure(NamedTuple):
    """Everything that is done to training rows to get the predictions of one or more models."""

    columns: ShiftedLayout  # all that it may use
    # The columns of each model. Its flag says that they may differ from those of all the rows.
    choose: Callable[[Problem, bool], list[Ints]]
    models: int
    is_well_conditioned: bool  # so that cross-products are likely to do
    relearn: Encoder | None  # if transforms must be learned from the training rows
    # The whole of it, from raw rows. That is what it means; the rest is a quicker way there.
    refit: Callable[[Source], Sequence[LinearModel]]
    shares_columns: bool = (
        True  # if not, its models absorb different factors, and only that will do
    )
    unseen: str = "nan"

    @classmethod
    def of(cls, model: Model) -> Procedure:
        design, solution = model.design, model.solution
        return cls(
            solution.predictor.shifted,
            FixedColumns.of([model], [np.arange(len(solution.coef))]),
            1,
            solution.whitening.is_well_conditioned,
            design.encoder if design.span_depends_on_rows else None,
            partial(fit_together, [BoundFormula.of(design)], model.options),
        )

    @property
    def is_search(self) -> bool:
        return not isinstance(self.choose, FixedColumns)

    def fit(self, training: Problem) -> Trained:
        if not self.shares_columns or (self.relearn is not None and self.relearn.learns_levels):
            return self._refitted(training)
        encoder, given = None, training
        if self.relearn is not None:
            try:
                encoder = self.relearn.learning(training.source)
            except PdregError:  # too few distinct values: these rows can predict nothing
                return self._unknown()
            training = Problem(partial(training.source.derive, encoder.refreshed), self.columns)
        try:
            models, mean = self.choose(training, encoder is not None), training.response_mean
        except TooManyFoldsError:  # a search cannot cross-validate on one group
            return self._unknown()
        layout, used = self.columns.layout, np.concatenate(models)
        whole = used if self.is_search else np.concatenate(self.choose(training, True))
        # An unseen level breaks a relation, unless it is only in a slope: in `g:x` where `x` is 0.
        in_slopes = factors_only_in_slopes(layout, whole)
        may_hide = bool(in_slopes) and len(used) < len(whole)  # its column is 0 in every row
        if self.unseen == "nan":
            strict = training.predictor(models)
            if may_hide or strict.has_aliasing:
                strict = strict.refusing_unseen(level_counts(training.source, layout, in_slopes))
            return SharedColumns(strict, mean, encoder)
        if not may_hide and (predictor := training.full_rank_predictor(models)) is not None:
            return SharedColumns(predictor, mean, encoder)

        counts = level_counts(training.source, layout, factors_in(layout, whole))
        is_gone = columns_of_new_references(layout, counts)
        if is_gone is not None:
            if is_gone.any():
                models = models if self.is_search else self.choose(training, True)
                models = [columns[~is_gone[columns]] for columns in models]
            if (predictor := training.predictor(models)).omits_aliased:
                return SharedColumns(predictor, mean, encoder, counts)
        return self._refitted(given)

    def _refitted(self, training: Problem) -> Trained:
        try:
            return OwnColumns(self.refit(training.source.derive(as_raw)), self.unseen)
        except PdregError:  # a contrast that does not fit these rows' levels
            return self._unknown()

    def _unknown(self) -> Trained:
        return SharedColumns(LinearPredictor.unknown(self.columns, self.models), np.nan)

    def on(self, source: Source, step: Callable[[Rows], Rows], stats: MaybeStats = None) -> Problem:
        """The training rows that `step` takes. They are walked only if `stats` are not enough."""
        return Problem(partial(source.derive, step), self.columns, stats)

    def stats_by(self, source: Source, label: ColumnKey, count: int) -> list[MaybeStats]:
        """Those of each label's rows; of none, if each training set makes its own columns."""
        if self.relearn is not None or self.columns.layout.absorbed or not self.shares_columns:
            return [None] * count
        found = stats_by_label(source, self.columns, label, count, self.is_well_conditioned)
        return [found.get(number) for number in range(count)]

    def folds(self, source: Source, split: Split) -> Iterator[tuple[Problem, MaybeStats]]:
        """Each fold's training rows, in order, with the statistics of its test rows."""
        if split.train is not None:
            for fold in range(split.size):
                yield self.on(source, partial(split.training_rows, fold)), None
            return
        at_once = tuning.FOLD_STATS_NUMBERS // self.columns.width**2
        at_once = max(at_once, tuning.FEWEST_FOLDS_AT_ONCE)
        if split.is_forward:
            stages: list[MaybeStats] = [None] * split.size
            if split.size <= at_once:
                stages = self.stats_by(source, STAGE, split.size + 1)[:-1]
            for fold, earlier in enumerate(accumulate(stages, lambda *both: merged(both))):
                yield self.on(source, partial(split.training_rows, fold), earlier), None
            return
        for start in range(0, split.size, at_once):
            folds = range(start, min(start + at_once, split.size))
            labelled = source
            if len(folds) < split.size:
                labelled = source.derive(partial(_relabelled, split.label, folds))
            *tests, outside = self.stats_by(labelled, split.label, len(folds) + 1)
            for fold, test, rest in zip(folds, tests, _all_but_each(tests, outside), strict=True):
                yield self.on(source, partial(split.training_rows, fold), rest), test


def level_counts(source: Source, layout: Layout, factors: set[ColumnKey]) -> LevelCounts:
    cells = [block.cells for block in layout.design_blocks if block.cells]
    sizes = {key: size for own in cells for key, size in zip(own.keys, own.sizes, strict=True)}
    if not factors:
        return {}
    return source.reduce(
        lambda rows: {key: rows.count_by(rows[key], sizes[key]) for key in factors},
        lambda first, second: {key: first[key] + second[key] for key in first},
    )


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
