"""Coefficients applied to rows: the part of a solution that any linear method has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, as_column
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.absorbed.effects import LevelRelation
from pdreg.linalg.batches import Batch, usual_plan
from pdreg.linalg.layout import Layout
from pdreg.linalg.levels import LevelCounts, averaging_unseen
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.walk import map_batches
from pdreg.rows import ColumnKey, Rows


class LinearPredictor(NamedTuple):
    """One model; or, along a leading axis, several models or the groups of a stack.

    A row is *estimable* if it keeps the relations that held among the fitted rows' columns. Any
    other row's prediction would depend on which column was left out, and is NaN.
    """

    shifted: ShiftedLayout
    coef: Floats  # (..., width), of the shifted columns
    relations: Floats  # (any, width): see `relations.py`
    # Whether the real columns that are aliased have coefficients of 0. Where a shift was taken
    # along one, it has not, and `ignoring_relations` does not give the fit without them.
    omits_aliased: bool = True
    level_relation: LevelRelation | None = None  # likewise, among the levels of some factors

    @classmethod
    def unknown(cls, shifted: ShiftedLayout, models: int) -> LinearPredictor:
        """Models that can predict nothing."""
        coef = np.full((models, shifted.layout.width), np.nan)
        return cls(shifted, coef, coef[:0])

    @property
    def layout(self) -> Layout:
        return self.shifted.layout

    @property
    def has_aliasing(self) -> bool:
        """Whether some rows may not be estimable."""
        return bool(len(self.relations)) or self.level_relation is not None

    @property
    def reads_every_column(self) -> bool:
        """Whether a gap in any column must show. BLAS may skip one whose coefficient is 0."""
        return bool(self.coef[..., : self.shifted.layout.response].all())

    def averaging_unseen(self, counts: LevelCounts) -> LinearPredictor:
        """For rows that may have levels whose count is 0: see `levels.py`."""
        return self._replace(shifted=averaging_unseen(self.shifted, counts))

    def refusing_unseen(self, counts: LevelCounts) -> LinearPredictor:
        """Such that no row is estimable if it has a level whose count is 0."""
        lacking = {key: count for key, count in counts.items() if not count.all()}
        if not lacking:
            return self
        keys, amounts = self.level_relation or ((), ())
        marks = (np.where(count == 0, np.nan, 0.0) for count in lacking.values())
        return self._replace(level_relation=LevelRelation((*keys, *lacking), (*amounts, *marks)))

    def ignoring_relations(self) -> LinearPredictor:
        """The fit without the aliased columns, which predicts every row."""
        return self._replace(relations=self.relations[:0], level_relation=None)

    def is_estimable(self, rows: Rows) -> Bools:
        found = self.map_batches(rows, self._is_estimable) if self.has_aliasing else []
        return np.concatenate(found) if found else np.ones(len(rows), bool)

    def predictions(self, rows: Rows) -> Floats:
        """`X b`: shape (..., rows)."""
        predicted = np.empty((*self.coef.shape[:-1], len(rows)))
        self.map_batches(rows, lambda batch: self.predict_into(batch, predicted[..., batch.span]))
        return predicted

    def errors(self, rows: Rows) -> Floats:
        """`y - X b`, taken before the shift is added back to either: shape (..., rows)."""
        errors = np.empty((*self.coef.shape[:-1], len(rows)))
        combination = self.shifted.layout.less_fit(self.coef)

        def fill(batch: Batch) -> None:
            errors[..., batch.span] = self._if_estimable(batch, batch.dot(combination))

        self.map_batches(rows, fill)
        return errors

    def predict_into(self, batch: Batch, out: Floats) -> None:
        shifted_predictions = self._if_estimable(batch, batch.dot(self.coef))
        if self.shifted.effects is not None:
            shifted_predictions += self.shifted.effects.of_column(self.layout.response, batch.rows)
        np.add(shifted_predictions, as_column(self.shifted.response_shift), out=out)

    def map_batches[T](self, rows: Rows, compute: Callable[[Batch], T], spare: int = 0) -> list[T]:
        """`compute` of each batch of the rows. It makes `spare` numbers for each row."""
        return map_batches(rows, self.shifted, compute, spare=spare + len(self.relations))

    def error_squares(self, stats: SufficientStats | None, unit: float) -> Floats:
        """Each model's `sum(w e**2) / unit**2` on some rows; NaN where only a walk can tell."""
        if stats is None or self.has_aliasing:
            return np.full(len(self.coef), np.nan)
        combination = self.shifted.layout.less_fit(self.coef) / unit
        squares = stats.product(combination, combination)
        if not stats.is_root:
            terms = np.square(combination) @ stats.squares
            squares[squares < tolerances.CANCELLING_ERRORS * terms] = np.nan
        return squares

    def total_squares(self, stats: SufficientStats, unit: float) -> float:
        """`sum(w (y - mean)**2) / unit**2` on some rows; NaN where only a walk can tell."""
        layout = self.shifted.layout
        response = layout.less_fit(np.zeros(layout.width)) / unit
        mean = stats.product(layout.constant, response) / stats.weight
        about_mean = response - mean * layout.constant
        squares = float(stats.product(about_mean, about_mean))
        has_cancelled = not squares > tolerances.CANCELLING_SPREAD * stats.weight * mean * mean
        return np.nan if has_cancelled else squares

    def real_coef(self, typical_sizes: Floats) -> Floats:
        """The real columns' coefficients, NaN where the rows could not estimate them.

        One is estimable if a row that has only its column, at a typical size, would be.
        """
        coef = self.shifted.real_coef(self.coef)
        if len(self.relations):
            relations = self.shifted.unshift(self.relations.T)[: len(typical_sizes)].T
            coef[..., (np.abs(relations) * typical_sizes > 1).any(axis=0)] = np.nan
        return coef

    def fixed_effects(self) -> list[Floats]:
        """Each absorbed level's effect on the response, given the slopes: a list by factor.

        The first factor's hold the constant.
        """
        if self.shifted.effects is None:
            return []
        combination = self.layout.less_fit(self.coef)
        tables = self.shifted.effects.tables
        effects: list[Floats] = [combination @ table[:, :-1] for table in tables]
        has_no_anchor = ~self.layout.has_cells  # so the effects took up its shift
        effects[0] += combination[has_no_anchor] @ self.shifted.column_shifts[has_no_anchor]
        return effects

    def _if_estimable(self, batch: Batch, values: Floats) -> Floats:
        if self.has_aliasing:
            values[..., ~self._is_estimable(batch)] = np.nan
        return values

    def _is_estimable(self, batch: Batch) -> Bools:
        is_estimable = np.asarray((np.abs(batch.dot(self.relations)) <= 1).all(axis=0))
        if self.level_relation is not None:
            is_estimable &= self.level_relation.holds(batch.rows)
        return is_estimable


def errors_by_label(predictors: Sequence[LinearPredictor], rows: Rows, label: ColumnKey) -> Floats:
    """Each row's errors under its own label's models: shape (models, rows); NaN for label -1."""
    shifted, models = predictors[0].shifted, len(predictors[0].coef)
    if (
        not tuning.ALL_LABELS_AT_ONCE.pays_at(models * len(predictors))
        or usual_plan(shifted, len(rows)).coded
        or shifted.layout.absorbed
        or any(predictor.has_aliasing for predictor in predictors)
        or rows[label].min(initial=0) < 0
    ):
        errors = np.full((models, len(rows)), np.nan)
        for number, places, part in rows.split(rows[label]):
            errors[:, places] = predictors[number].errors(part)
        return errors

    errors = np.empty((models, len(rows)))
    coef = np.stack([predictor.coef for predictor in predictors], axis=1)
    combinations = shifted.layout.less_fit(coef)  # (models, labels, width)

    def fill(batch: Batch) -> None:
        count = len(batch.rows)
        own = batch.rows[label].astype(np.intp) * count + np.arange(count)
        for model, out in zip(combinations, errors, strict=True):
            out[batch.span] = batch.dot(model).take(own)

    map_batches(rows, shifted, fill, spare=len(predictors))
    return errors
