"""Each row's prediction from a fit that did not see it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from pdreg.arrays import Bools, Floats
from pdreg.deletion import Deletions, leave_one_out_errors, needs_refit
from pdreg.linalg import FittedBatch, Solution, errors_by_label
from pdreg.model_selection.folds import Split
from pdreg.model_selection.procedure import Trained
from pdreg.rows import Rows


class HeldOut(Protocol):
    """Arrays have shape (models, rows), and NaN where there is no answer."""

    def errors(self, rows: Rows) -> Floats: ...

    def predictions(self, rows: Rows) -> Floats: ...


class ByFold(NamedTuple):
    split: Split
    trained: list[Trained]  # without each fold

    def errors(self, rows: Rows) -> Floats:
        if any(fold.encoder is not None for fold in self.trained):
            return self._by_fold(Trained.errors, rows)
        return errors_by_label([fold.predictor for fold in self.trained], rows, self.split.label)

    def predictions(self, rows: Rows) -> Floats:
        return self._by_fold(Trained.predictions, rows)

    def _by_fold(self, compute: Callable[[Trained, Rows], Floats], rows: Rows) -> Floats:
        values = np.full((len(self.trained[0].predictor.coef), len(rows)), np.nan)
        for fold, places, part in rows.split(rows[self.split.label]):
            values[:, places] = compute(self.trained[fold], part)
        return values


class LeaveOneOut(NamedTuple):
    """By the closed form. Rows for which it will not do are NaN until their refits are given."""

    solutions: list[Solution]
    refits: list[Deletions] | None = None

    def errors(self, rows: Rows) -> Floats:
        errors = np.empty((len(self.solutions), len(rows)))
        for solution, out in zip(self.solutions, errors, strict=True):
            closed_form_errors(solution, rows, out)
        return self._with_refits(errors, rows, "error")

    def predictions(self, rows: Rows) -> Floats:
        actual = self.solutions[0].layout.response_of(rows)
        return self._with_refits(actual - self.errors(rows), rows, "predicted")

    def _with_refits(self, values: Floats, rows: Rows, field: str) -> Floats:
        for out, deletions in zip(values, self.refits or (), strict=False):
            places, refitted = deletions.among(rows, field)
            out[places] = refitted
        return values


def closed_form_errors(solution: Solution, rows: Rows, out: Floats) -> None:
    """Fill `out`, of shape (..., rows), with `e / (1 - h)`; NaN where a row needs a refit."""

    def fill(batch: FittedBatch) -> None:
        errors = leave_one_out_errors(batch, out[..., batch.span])
        is_delicate: Bools = needs_refit(solution, batch)
        if is_delicate.any():
            errors[is_delicate] = np.nan

    solution.map_fitted(rows, fill)
