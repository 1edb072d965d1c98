"""A cross-validation row by row and fold by fold. Each of these is computed when asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, Ints, positive
from pdreg.deletion import leave_one_out_errors, needs_refit, rows_not_at
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.linalg import FittedBatch, Solution
from pdreg.model_selection.folds import Folds, Split
from pdreg.model_selection.heldout import ByFold, HeldOut
from pdreg.model_selection.validation import Validation, ValidationTarget, fit_folds
from pdreg.rows import POSITION, Rows, Source, in_memory, with_positions


def held_out_predictions(validation: Validation) -> "pd.Series[float]":
    first = validation.held_out[0]
    return _per_row(_folds(validation), lambda rows: first.predictions(rows)[0], "predictions")


def held_out_errors(validation: Validation) -> "pd.Series[float]":
    first = validation.held_out[0]
    return _per_row(_folds(validation), lambda rows: first.errors(rows)[0], "resid")


def fold_ids(validation: Validation) -> "pd.Series[Any]":
    folds = _labelled(validation.folds)
    split = folds.splits[0]

    def numbers(rows: Rows) -> Floats:
        return np.where(rows[split.label] < 0, np.nan, rows[split.label])

    ids = _per_row(folds, numbers, "fold")
    if split.names is None:
        return ids
    names = pd.Series(split.names, index=np.arange(split.size, dtype=float))
    for_dask: dict[str, Any] = {"meta": ("fold", names.dtype)} if folds.source.partitioned else {}
    return ids.map(names, **for_dask)


def fold_table(validation: Validation) -> pd.DataFrame:
    folds, solution = _tabulated(validation), validation.target.model.solution
    unit = solution.response_unit
    repeats = []
    for split, held_out in zip(folds.splits, validation.held_out, strict=True):
        of_rows = partial(_fold_sums, split, held_out, solution)
        (n_test, press), spread = folds.source.reduce(of_rows, merge_pairs)
        n_train = solution.sums.nobs - n_test
        if split.train is not None:
            n_train = [len(train) for train in split.train]
        mse = press / positive(spread.weight) * unit * unit
        repeats.append([n_train, n_test, mse, 1 - press / positive(spread.squares)])
    table = dict(zip(("n_train", "n_test", "mse", "r2"), np.hstack(repeats), strict=True))
    return pd.DataFrame(table, index=_fold_index(folds)).astype({"n_train": int, "n_test": int})


def fold_coefficients(validation: Validation) -> pd.DataFrame:
    target, held_out, folds = validation.target, validation.held_out, _tabulated(validation)
    if target.procedure.relearn is None and target.designs[0].learns:
        # Predictions did not depend on where a transform put its centre, but coefficients do.
        held_out = fit_folds(folds, target.procedure._replace(relearn=target.designs[0].encoder))
    by_fold = [repeat for repeat in held_out if isinstance(repeat, ByFold)]
    if by_fold:
        coef = np.array(
            [target.coefficients(fold) for repeat in by_fold for fold in repeat.trained]
        )
    else:
        coef = _without_each_row(target, folds.source)
    return pd.DataFrame(coef, index=_fold_index(folds), columns=pd.Index(target.names, name="term"))


def _folds(validation: Validation) -> Folds:
    """The folds, if their rows are still those that were scored."""
    validation.target.samples[0].source()
    return validation.folds


def _tabulated(validation: Validation) -> Folds:
    if validation.folds.leaves_one_row:
        in_memory(validation.folds.source, "A table with a fold for every row")
    return _labelled(_folds(validation))


def _labelled(folds: Folds) -> Folds:
    if not folds.leaves_one_row:
        return folds
    return folds._replace(source=folds.source.numbered()[0].derive(with_positions))


def _per_row(folds: Folds, compute: Callable[[Rows], Floats], name: str) -> "pd.Series[float]":
    column: pd.Series[float] = folds.source.per_row(compute, name)
    return column


def _fold_index(folds: Folds) -> "pd.Index[Any]":
    names = folds.splits[0].names
    if names is not None:
        return names.rename("fold")
    return pd.RangeIndex(sum(split.size for split in folds.splits), name="fold")


def _fold_sums(
    split: Split, held_out: HeldOut, solution: Solution, rows: Rows
) -> tuple[Floats, Spread]:
    """By fold: the rows and their press, and the spread of the scored rows' response."""
    unit = solution.response_unit
    rows = rows.take(rows[split.label] >= 0)
    count = np.bincount(rows[split.label], minlength=split.size)
    errors = held_out.errors(rows)[0] / unit
    is_scored = ~np.isnan(errors)
    rows = rows.take(is_scored)
    labels = rows[split.label]
    press = np.bincount(labels, rows.weighted(np.square(errors[is_scored])), split.size)
    spread = Spread.by_label(solution.deviations(rows) / unit, rows.weights, labels, split.size)
    return np.array([count, press]), spread


def _without_each_row(target: ValidationTarget, source: Source) -> Floats:
    """`b - inv(X'WX) x w e / (1 - h)` for each row: shape (rows, columns)."""
    solution, rows = target.model.solution, in_memory(source)
    coef, vectors = np.empty((len(rows), len(target.names))), solution.whiten()

    def fill(batch: FittedBatch) -> Ints:
        pull = batch.rows.weighted(leave_one_out_errors(batch))
        displacements = solution.whitening.of_rows(batch.rows) * pull
        coef[batch.span] = solution.coef - (vectors @ displacements).T
        return batch.rows[POSITION][needs_refit(solution, batch)]

    for position in np.concatenate(solution.map_fitted(rows, fill)).tolist():
        others = target.procedure.on(source, partial(rows_not_at, [position]))
        coef[position] = target.coefficients(target.procedure.fit(others))
    return coef
