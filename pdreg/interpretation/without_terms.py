"""What each fold does for `cv_r2_drop`: fit the whole model, and drop each term from that fit.

Solving each smaller model afresh would cost as many fits as there are terms. That is left for the
few models that `dropping.py` cannot give, or gives no quicker.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.fast_paths import FastPath
from pdreg.fitting import BoundFormula, fit_together
from pdreg.inference.prediction import predictor_for
from pdreg.interpretation.dropping import by_dropping
from pdreg.linalg import (
    LinearPredictor,
    Problem,
    columns_of_new_references,
)
from pdreg.model import Model, Options
from pdreg.model_selection.candidates import Terms, make_pool
from pdreg.model_selection.procedure import FixedColumns, Procedure
from pdreg.model_selection.trained import OwnColumns, SharedColumns, Trained, as_raw
from pdreg.rows import Rows

# By their share of the columns. More are no quicker to drop than the rest are to fit.
DROPPED_COLUMNS = FastPath("drop columns from the whole fit", most=0.25)


@dataclass(frozen=True)
class Subsets(FixedColumns):
    """With what each model is, for a fold that must fit from the raw rows."""

    terms: list[Terms]
    formulas: list[BoundFormula]
    options: Options


class WithoutEachTerm(Procedure):
    """Of fixed models, the first of which has all the columns. `choose` is a `Subsets`."""

    def fit(self, training: Problem) -> Trained:
        assert isinstance(self.choose, Subsets)
        whole = self._afresh(training, [0])
        found: Trained | None = None
        if isinstance(whole, OwnColumns):
            found = _from_refit(whole, self.choose.terms)
        elif isinstance(whole, SharedColumns) and not np.isnan(whole.predictor.coef).any():
            found = self._from_shared(training, whole, self.choose.columns)
        return self._afresh(training, range(self.models)) if found is None else found

    def _afresh(self, training: Problem, chosen: Sequence[int]) -> Trained:
        assert isinstance(self.choose, Subsets)
        columns = [self.choose.columns[place] for place in chosen]
        formulas = [self.choose.formulas[place] for place in chosen]
        procedure = Procedure(*self)._replace(
            choose=FixedColumns(columns, columns),
            models=len(columns),
            refit=partial(fit_together, formulas, self.choose.options),
        )
        return procedure.fit(training)

    def _from_shared(
        self, training: Problem, whole: SharedColumns, models: list[Ints]
    ) -> Trained | None:
        shifted, learned = whole.predictor.shifted, training
        if whole.encoder is not None:
            learned = Problem(partial(training.source.derive, whole.encoder.refreshed), shifted)
        is_gone = columns_of_new_references(shifted.layout, whole.counts or {})
        assert is_gone is not None
        is_dropped = _left_out(models, len(is_gone))
        pays = np.array([DROPPED_COLUMNS.pays_at(own.mean()) for own in is_dropped])

        coef = np.full((len(models), shifted.width), np.nan)
        if pays[1:].any():
            scaled, weight = learned.unit_scaled(), float(learned.stats.weight)
            coef[pays] = by_dropping(shifted, scaled, weight, is_dropped[pays] | is_gone)
        coef[0] = whole.predictor.coef[0]
        if left := np.flatnonzero(np.isnan(coef).any(axis=1)).tolist():
            others = self._afresh(training, left)
            if not isinstance(others, SharedColumns):
                return None
            coef[left] = others.predictor.coef
        return whole._replace(predictor=whole.predictor._replace(coef=coef))


class _OnOwnColumns(NamedTuple):
    """Models on the columns of one that was fitted from the training rows' raw columns."""

    whole: OwnColumns
    coef: Floats  # (models, width)

    @property
    def plain(self) -> None:
        return None

    def predictions(self, rows: Rows) -> Floats:
        return self._each(LinearPredictor.predictions, rows)

    def errors(self, rows: Rows) -> Floats:
        return self._each(LinearPredictor.errors, rows)

    def deviations(self, rows: Rows) -> Floats:
        return self.whole.deviations(rows)

    def is_unseen(self, rows: Rows) -> Bools:
        return self.whole.is_unseen(rows)

    def _each(self, compute: Callable[[LinearPredictor, Rows], Floats], rows: Rows) -> Floats:
        (model,), unseen = self.whole
        encoder = model.design.encoder
        read = encoder.read_new(list(encoder.variables), unseen, None, as_raw(rows))
        values = np.full((len(self.coef), len(rows)), np.nan)
        values[:, read.at] = compute(predictor_for(model, unseen)._replace(coef=self.coef), read)
        return values


def _from_refit(whole: OwnColumns, subsets: list[Terms]) -> Trained | None:
    """None unless each model is just some of the whole one's columns."""
    (model,) = whole.models
    assert isinstance(model, Model)
    design, solution = model.design, model.solution
    pool = make_pool(design, frozenset())
    if pool.names != design.coding.names or not design.formula.intercept:
        return None
    models = [pool.candidates.columns_of(terms) for terms in subsets]
    is_dropped = _left_out(models, len(solution.coef))
    shifted, weight = solution.predictor.shifted, float(solution.sums.weight)
    coef = by_dropping(shifted, solution.unit_scaled(), weight, is_dropped)
    return None if np.isnan(coef).any() else _OnOwnColumns(whole, coef)


def _left_out(models: list[Ints], columns: int) -> Bools:
    is_dropped = np.ones((len(models), columns), bool)
    for row, own in zip(is_dropped, models, strict=True):
        row[own] = False
    return is_dropped
