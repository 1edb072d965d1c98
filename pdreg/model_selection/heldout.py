"""Each row's prediction from a fit that did not see it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from pdreg.arrays import Array
from pdreg.inference.deletion import Deleted, deletions_among, is_delicate
from pdreg.linalg.blocks import walk
from pdreg.linalg.evaluate import response_of, with_leverage
from pdreg.linalg.solve import Solution
from pdreg.model_selection.folds import Split
from pdreg.model_selection.training import Predictor
from pdreg.rows import Rows


class HeldOut(Protocol):
    """Arrays have a row per model and a column per row of data, NaN where there is no answer."""

    def errors(self, rows: Rows) -> Array: ...

    def predictions(self, rows: Rows) -> Array: ...


class ByFold(NamedTuple):
    split: Split
    predictors: list[Predictor]

    def errors(self, rows: Rows) -> Array:
        first, folds = self.predictors[0], len(self.predictors)
        is_plain = all(one.encoder is None and not len(one.null) for one in self.predictors)
        if (
            not is_plain
            or self.split.train
            or folds * len(first.coef) > 20
            or first.basis.layout.has_factors
        ):
            return self._each(Predictor.errors, rows)
        # Applying every fold's coefficients is quicker than fetching each fold's scattered rows.
        coef = first.basis.layout.for_residuals(np.stack([one.coef for one in self.predictors], 1))
        errors = np.empty((len(coef), len(rows)))
        for block in walk(rows, first.basis, spare=folds):
            count = len(block.rows)
            own = block.rows[self.split.label].astype(np.intp) * count + np.arange(count)
            for model, row in zip(coef, errors, strict=True):
                row[block.span] = block.dot(model).take(own)
        return errors

    def predictions(self, rows: Rows) -> Array:
        return self._each(Predictor.predictions, rows)

    def _each(self, compute: Callable[[Predictor, Rows], Array], rows: Rows) -> Array:
        values = np.full((len(self.predictors[0].coef), len(rows)), np.nan)
        for fold, places, part in rows.split(rows[self.split.label]):
            for row, computed in zip(values, compute(self.predictors[fold], part), strict=True):
                row[places] = computed
        return values


class ClosedForm(NamedTuple):
    """Leave-one-out as `e / (1 - h)`. Delicate rows are NaN until their refits are given."""

    solutions: list[Solution]
    deleted: list[dict[int, Deleted]] | None = None

    def errors(self, rows: Rows) -> Array:
        errors = np.empty((len(self.solutions), len(rows)))
        for solution, row in zip(self.solutions, errors, strict=True):
            for block, resid, leverage in with_leverage(rows, solution):
                delicate = is_delicate(solution, resid, leverage, block.rows.weights)
                if delicate is not None:
                    resid[delicate] = np.nan
                np.divide(resid, np.subtract(1, leverage, out=leverage), out=row[block.span])
        return self._patched(errors, rows, "error")

    def predictions(self, rows: Rows) -> Array:
        actual = response_of(rows, self.solutions[0].basis)
        return self._patched(actual - self.errors(rows), rows, "predicted")

    def _patched(self, values: Array, rows: Rows, field: str) -> Array:
        for row, deleted in zip(values, self.deleted or (), strict=False):
            places, found = deletions_among(rows, deleted)
            row[places] = found[Deleted._fields.index(field)]
        return values
