"""A cross-validation row by row and fold by fold. Each of these is computed when asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.inference.deletion import is_delicate
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.inference.statistics import positive
from pdreg.linalg.evaluate import response_of, with_leverage
from pdreg.linalg.solve import Solution
from pdreg.model_selection.folds import Folds, Split
from pdreg.model_selection.heldout import ByFold, HeldOut
from pdreg.model_selection.training import Training
from pdreg.model_selection.validation import Validation, fit_folds
from pdreg.rows import POSITION, Rows, in_memory, with_positions, without_label


def _column(folds: Folds, compute: Callable[[Rows], Array], name: str) -> "pd.Series[Any]":
    column: pd.Series[Any] = folds.source.per_row(compute, name)
    return column


def held_out_predictions(validation: Validation) -> "pd.Series[float]":
    first = validation.held_out[0]
    return _column(validation.folds, lambda rows: first.predictions(rows)[0], "predictions")


def held_out_errors(validation: Validation) -> "pd.Series[float]":
    first = validation.held_out[0]
    return _column(validation.folds, lambda rows: first.errors(rows)[0], "resid")


def fold_ids(validation: Validation) -> "pd.Series[Any]":
    folds = _labelled(validation.folds)
    label, _, names, _ = folds.splits[0]
    ids = _column(folds, lambda rows: np.where(rows[label] < 0, np.nan, rows[label]), "fold")
    if names is None:
        return ids
    lookup = pd.Series(names, index=np.arange(len(names), dtype=float))
    lazily: Any = {"meta": ("fold", lookup.dtype)} if folds.source.partitioned else {}
    return ids.map(lookup, **lazily)


def _labelled(folds: Folds) -> Folds:
    if not folds.leaves_one_row:
        return folds
    return folds._replace(source=folds.source.numbered()[0].derive(with_positions))


def _fold_index(folds: Folds) -> "pd.Index[Any]":
    names = folds.splits[0].names
    count = sum(split.size for split in folds.splits)
    return pd.RangeIndex(count, name="fold") if names is None else names.rename("fold")


def fold_table(validation: Validation) -> pd.DataFrame:
    if validation.folds.leaves_one_row:
        in_memory(validation.folds.source, "A table with a fold for every row")
    folds, solution = _labelled(validation.folds), validation.subject.models[0].solution
    columns = []
    for split, held_out in zip(folds.splits, validation.held_out, strict=True):
        step = partial(_fold_sums, split, held_out, solution)
        (count, press), (weight, _, squares) = folds.source.reduce(step, merge_pairs)
        train = solution.nobs - count if split.train is None else [len(one) for one in split.train]
        mse = press / positive(weight) * solution.unit * solution.unit
        columns.append([train, count, mse, 1 - press / positive(squares)])
    table = dict(zip(("n_train", "n_test", "mse", "r2"), np.hstack(columns), strict=True))
    return pd.DataFrame(table, index=_fold_index(folds)).astype({"n_train": int, "n_test": int})


def _fold_sums(
    split: Split, held_out: HeldOut, solution: Solution, rows: Rows
) -> tuple[Array, Spread]:
    """By fold: the rows and their press, and the spread of the scored rows' response."""
    rows = rows.take(rows[split.label] >= 0)
    count = np.bincount(rows[split.label], minlength=split.size)
    errors = held_out.errors(rows)[0] / solution.unit
    rows, errors = rows.take(~np.isnan(errors)), errors[~np.isnan(errors)]
    press = np.bincount(rows[split.label], rows.weighted(errors * errors), split.size)
    actual = response_of(rows, solution.basis) / solution.unit
    return np.array([count, press]), Spread.by_label(
        actual, rows.weights, rows[split.label], split.size
    )


def fold_coefficients(validation: Validation) -> pd.DataFrame:
    subject, held_out = validation.subject, validation.held_out
    if validation.folds.leaves_one_row:
        in_memory(validation.folds.source, "A table with a fold for every row")
    folds, procedure = _labelled(validation.folds), subject.procedure
    if procedure.relearn is None and subject.designs[0].learns:
        # Predictions did not depend on where a transform put its centre, but coefficients do.
        held_out = fit_folds(folds, procedure._replace(relearn=subject.designs[0].encoder))
    predictors = [
        one for repeat in held_out if isinstance(repeat, ByFold) for one in repeat.predictors
    ]
    if predictors:
        coef = np.array([subject.coefficients(predictor) for predictor in predictors])
    else:
        coef = folds.source.first(partial(_without_each_row, validation, folds))
    return pd.DataFrame(
        coef, index=_fold_index(folds), columns=pd.Index(subject.names, name="term")
    )


def _without_each_row(validation: Validation, folds: Folds, rows: Rows) -> Array:
    subject, solution = validation.subject, validation.subject.models[0].solution
    coef, root = np.empty((len(rows), len(subject.names))), solution.real_root
    for block, resid, leverage in with_leverage(rows, solution):
        weights = block.rows.weights
        pull = block.rows.weighted(resid / (1 - leverage))
        coef[block.span] = solution.coef - (root @ (block.dot(solution.parts.root.T) * pull)).T
        delicate = is_delicate(solution, resid, leverage, weights)
        for position in () if delicate is None else block.rows[POSITION][delicate]:
            others = partial(folds.source.derive, partial(without_label, POSITION, position))
            coef[position] = subject.coefficients(
                subject.procedure.fit(Training(others, solution.basis))
            )
    return coef
