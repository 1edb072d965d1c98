"""A cross-validation row by row and fold by fold. Each of these is computed when asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, Ints, positive
from pdreg.deletion import leave_one_out_errors, needs_refit, rows_not_at
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.linalg import FittedBatch
from pdreg.model_selection.copies import first_copies
from pdreg.model_selection.folds import Folds, Split
from pdreg.model_selection.heldout import HeldOut
from pdreg.model_selection.in_sample import InSample
from pdreg.model_selection.validation import Validation, ValidationTarget, fit_folds
from pdreg.rows import POSITION, Rows, Source, in_memory, with_positions
from pdreg.sources.columns import FloatSeries, Index, Series


def held_out_predictions(validation: Validation) -> FloatSeries:
    first = partial(
        _first_tested, validation.held_out, lambda repeat, rows: repeat.predictions(rows)[0]
    )
    return _per_row(_folds(validation), first, "predictions")


def held_out_errors(validation: Validation) -> FloatSeries:
    first = partial(_first_tested, validation.held_out, lambda repeat, rows: repeat.errors(rows)[0])
    return _per_row(_folds(validation), first, "resid")


def fold_ids(validation: Validation) -> Series:
    folds = _labelled(validation.folds)
    splits, split = folds.splits, folds.splits[0]

    def numbers(rows: Rows) -> Floats:
        """Folds are numbered on through the repeats."""
        ids, earlier = np.full(len(rows), np.nan), 0
        for own in splits:
            is_first = np.isnan(ids) & (rows[own.label] >= 0)
            ids[is_first] = rows[own.label][is_first] + float(earlier)
            earlier += own.size
        return ids

    ids = _per_row(folds, numbers, "fold")
    if split.names is None:
        return ids
    names = pd.Series(split.names, index=np.arange(split.size, dtype=float))
    for_dask: dict[str, Any] = {"meta": ("fold", names.dtype)} if folds.source.partitioned else {}
    return ids.map(names, **for_dask)


def fold_table(validation: Validation) -> pd.DataFrame:
    folds, solution = _tabulated(validation), validation.in_sample
    unit = solution.response_unit
    repeats = []
    for split, held_out in zip(folds.splits, validation.held_out, strict=True):
        of_rows = partial(_fold_sums, split, held_out, solution)
        (n_test, press), spread = folds.source.reduce(of_rows, merge_pairs)
        n_train = solution.sums.nobs - n_test if split.n_train is None else split.n_train
        mse = press / positive(spread.weight) * unit * unit
        repeats.append([n_train, n_test, mse, 1 - press / positive(spread.squares)])
    table = dict(zip(("n_train", "n_test", "mse", "r2"), np.hstack(repeats), strict=True))
    return pd.DataFrame(table, index=_fold_index(folds)).astype({"n_train": int, "n_test": int})


def fold_coefficients(validation: Validation) -> pd.DataFrame:
    target, folds = validation.target, _tabulated(validation)
    procedure, design = target.procedure, target.designs[0]
    if design.learns:  # predictions may not depend on where a transform centres, but these do
        procedure = procedure._replace(relearn=design.encoder)
    if folds.leaves_one_row and not (design.learns or procedure.is_search):
        coef = _without_each_row(target, folds.source)
    else:  # fitted again, so that a fold that lacks a level still has the whole fit's columns
        repeats = fit_folds(folds, procedure)
        coef = np.array(
            [target.coefficients(fold) for repeat in repeats for fold in repeat.trained]
        )
    return pd.DataFrame(coef, index=_fold_index(folds), columns=pd.Index(target.names, name="term"))


def _first_tested(
    held_out: Sequence[HeldOut], compute: Callable[[HeldOut, Rows], Floats], rows: Rows
) -> Floats:
    """Each row's value in the first repeat that tests it."""
    values, is_left = np.full(len(rows), np.nan), np.ones(len(rows), bool)
    for repeat in held_out:
        is_tested = repeat.is_tested(rows)
        if is_tested is None:
            return compute(repeat, rows)
        values[is_left & is_tested] = compute(repeat, rows.take(is_left & is_tested))
        is_left &= ~is_tested
    return values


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


def _per_row(folds: Folds, compute: Callable[[Rows], Floats], name: str) -> FloatSeries:
    source = folds.source.derive(first_copies) if folds.is_written_out else folds.source
    column: FloatSeries = source.per_row(compute, name)
    return column


def _fold_index(folds: Folds) -> Index:
    names = folds.splits[0].names
    if names is not None:
        return names.rename("fold")
    return pd.RangeIndex(sum(split.size for split in folds.splits), name="fold")


def _fold_sums(
    split: Split, held_out: HeldOut, solution: InSample, rows: Rows
) -> tuple[Floats, Spread]:
    """By fold: the rows and their press, and the spread of the scored rows' response."""
    unit = solution.response_unit
    rows = rows.take(rows[split.label] >= 0)
    copies = None if split.label == POSITION else rows.frequencies  # one is left out at a time
    count = np.bincount(rows[split.label], copies, split.size)
    errors = held_out.errors(rows)[0] / unit
    is_scored = ~np.isnan(errors)
    rows = rows.take(is_scored)
    labels = rows[split.label]
    press = np.bincount(labels, rows.weighted(np.square(errors[is_scored])), split.size)
    spread = Spread.by_label(solution.deviations(rows) / unit, rows.weights, labels, split.size)
    return np.array([count, press]), spread


def _without_each_row(target: ValidationTarget, source: Source) -> Floats:
    """`b - inv(X'WX) x w e / (1 - h)` for each row: shape (rows, columns)."""
    solution, rows = target.least_squares[0].solution, in_memory(source)
    coef, vectors = np.empty((len(rows), len(target.names))), solution.whiten()

    def fill(batch: FittedBatch) -> Ints:
        pull = batch.rows.per_copy(batch.rows.weighted(leave_one_out_errors(batch)))
        displacements = solution.whitening.of_rows(batch.rows) * pull
        coef[batch.span] = solution.coef - (vectors @ displacements).T
        return batch.rows[POSITION][needs_refit(solution, batch)]

    for position in np.concatenate(solution.map_fitted(rows, fill)).tolist():
        others = target.procedure.on(source, partial(rows_not_at, [position]))
        coef[position] = target.coefficients(target.procedure.fit(others))
    return coef
