"""Each row's prediction from a fit that did not see it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from pdreg.arrays import Bools, Floats, Numbers, as_column
from pdreg.deletion import leave_one_out_errors, needs_refit
from pdreg.linalg import FittedBatch, Solution, errors_by_label
from pdreg.model_selection.folds import Split
from pdreg.model_selection.trained import SharedColumns, Trained
from pdreg.rows import POSITION, ColumnKey, Rows, role

# What `Stored` reads, besides the errors.
ACTUAL = role("actual")
DEVIATION = role("deviation")
UNSEEN = role("unseen")


class HeldOut(Protocol):
    """One repeat. Its methods are those of `Trained`, with NaN where there is no answer."""

    def predictions(self, rows: Rows) -> Floats: ...

    def errors(self, rows: Rows) -> Floats: ...

    def deviations(self, rows: Rows) -> Floats: ...

    def is_unseen(self, rows: Rows) -> Bools: ...

    def is_tested(self, rows: Rows) -> Bools | None:
        """None if every row is."""


class ByFold(NamedTuple):
    split: Split
    models: int
    trained: list[Trained]  # without each fold

    def predictions(self, rows: Rows) -> Floats:
        return self._by_fold(lambda fold, part: fold.predictions(part), rows, self.models)

    def errors(self, rows: Rows) -> Floats:
        plain = [fold.plain for fold in self.trained if fold.plain is not None]
        if len(plain) == len(self.trained):
            return errors_by_label(plain, rows, self.split.label)
        return self._by_fold(lambda fold, part: fold.errors(part), rows, self.models)

    def deviations(self, rows: Rows) -> Floats:
        shared = [fold for fold in self.trained if isinstance(fold, SharedColumns)]
        if len(shared) < len(self.trained) or any(fold.encoder for fold in shared):
            return self._by_fold(lambda fold, part: fold.deviations(part), rows, 1).ravel()
        means = np.array([*(fold.response_mean for fold in shared), np.nan])
        own_means: Floats = means.take(rows[self.split.label])
        return shared[0].predictor.layout.response_of(rows) - own_means

    def is_unseen(self, rows: Rows) -> Bools:
        is_unseen = np.zeros(len(rows), bool)
        if any(fold.plain is None or fold.plain.has_aliasing for fold in self.trained):
            for fold, places, part in rows.split(rows[self.split.label]):
                is_unseen[places] = self.trained[fold].is_unseen(part)
        return is_unseen

    def is_tested(self, rows: Rows) -> Bools | None:
        return None if self.split.tests_every_row else rows[self.split.label] >= 0

    def _by_fold(self, compute: Callable[[Trained, Rows], Floats], rows: Rows, k: int) -> Floats:
        values = np.full((k, len(rows)), np.nan)
        for fold, places, part in rows.split(rows[self.split.label]):
            values[:, places] = compute(self.trained[fold], part)
        return values


class Stored(NamedTuple):
    """One repeat whose answers have been written beside the rows."""

    split: Split
    repeat: int
    models: int

    def predictions(self, rows: Rows) -> Floats:
        return rows[ACTUAL] - self.errors(rows)

    def errors(self, rows: Rows) -> Floats:
        return np.array([rows[error_key(model, self.repeat)] for model in range(self.models)])

    def deviations(self, rows: Rows) -> Floats:
        return rows[DEVIATION].copy()

    def is_unseen(self, rows: Rows) -> Bools:
        return rows[UNSEEN]

    def is_tested(self, rows: Rows) -> Bools | None:
        return None if self.split.tests_every_row else rows[self.split.label] >= 0


def error_key(model: int, repeat: int) -> ColumnKey:
    return role(f"errors of model {model}", repeat)


class Refit(NamedTuple):
    """A row for which the closed form of leave-one-out will not do."""

    predicted: float
    error: float
    is_unseen: bool


class LeaveOneOut(NamedTuple):
    """By the closed form. Rows for which it will not do are NaN until their refits are given."""

    solutions: list[Solution]
    refits: list[Mapping[int, Refit]] | None = None  # for each model, by the row's position
    is_stored: bool = False  # the rows come from `with_closed_form`

    def with_closed_form(self, rows: Rows) -> Rows:
        """The rows with each model's errors beside them, so that leverages are found once."""
        models = range(len(self.solutions))
        return rows.adding({_closed_form_key(at): self.closed_form(at, rows) for at in models})

    def needs_refit(self, model: int, rows: Rows) -> Bools:
        return np.isnan(self.closed_form(model, rows))

    def closed_form(self, model: int, rows: Rows, out: Floats | None = None) -> Floats:
        out = np.empty(len(rows)) if out is None else out
        if self.is_stored:
            out[:] = rows[_closed_form_key(model)]
        else:
            closed_form_errors(self.solutions[model], rows, out)
        return out

    def predictions(self, rows: Rows) -> Floats:
        actual = self.solutions[0].layout.response_of(rows)
        return self._with_refits(actual - self.errors(rows), rows, lambda refit: refit.predicted)

    def errors(self, rows: Rows) -> Floats:
        errors = np.empty((len(self.solutions), len(rows)))
        for model, out in enumerate(errors):
            self.closed_form(model, rows, out)
        return self._with_refits(errors, rows, lambda refit: refit.error)

    def deviations(self, rows: Rows) -> Floats:
        first = self.solutions[0]
        return from_mean_of_others(first.deviations(rows), rows.copy_weights, first.sums.weight)

    def is_unseen(self, rows: Rows) -> Bools:
        if self.refits is None:
            return np.zeros(len(rows), bool)
        unseen = [at for model in self.refits for at, refit in model.items() if refit.is_unseen]
        return np.isin(rows[POSITION], unseen)

    def is_tested(self, rows: Rows) -> None:
        return None

    def _with_refits(self, values: Floats, rows: Rows, pick: Callable[[Refit], float]) -> Floats:
        for out, refits in zip(values, self.refits or (), strict=False):
            places = np.flatnonzero(np.isin(rows[POSITION], list(refits)))
            out[places] = [pick(refits[at]) for at in rows[POSITION][places].tolist()]
        return values


def _closed_form_key(model: int) -> ColumnKey:
    return role("errors by the closed form", model)


def closed_form_errors(solution: Solution, rows: Rows, out: Floats) -> None:
    """Fill `out`, of shape (..., rows), with `e / (1 - h)`; NaN where a row needs a refit."""

    def fill(batch: FittedBatch) -> None:
        errors = leave_one_out_errors(batch, out[..., batch.span])
        if (is_delicate := needs_refit(solution, batch)).any():
            errors[is_delicate] = np.nan

    solution.map_fitted(rows, fill)


def from_mean_of_others(deviations: Floats, weights: Floats | None, total: Numbers) -> Floats:
    """Each value less the mean of the others, from its deviation from the mean of all."""
    whole = as_column(total)
    return deviations * (whole / (whole - (1.0 if weights is None else weights)))
