"""`compare`, for what cannot share one pass: searches, penalties, or responses on several scales.

1. Find the rows that every recipe can use, and run each recipe on those.
2. Make the folds once, and fit each entry without each fold.
3. Write every entry's errors beside the rows, on one scale, and score them together.

Entries share nothing but the raw rows and their folds. So `poly(x, d)` may mean another thing in
each, and each may have weights of its own.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Array, Floats
from pdreg.errors import PdregError, listing
from pdreg.formula.encoder import Encoder
from pdreg.formula.gaps import are_close
from pdreg.formula.prepare import prepare
from pdreg.formula.response_scale import ResponseScale
from pdreg.formula.variable import Variable
from pdreg.formula.weights import read_weights
from pdreg.inference.original import WayBack
from pdreg.linalg import SumsOfSquares
from pdreg.model import Options
from pdreg.model_selection.comparison import (
    Compared,
    labelled_warnings,
    nested_f_test,
    sums_by_model,
    table_of,
)
from pdreg.model_selection.folds import FoldOptions, Folds, make_folds
from pdreg.model_selection.heldout import ACTUAL, DEVIATION, UNSEEN, HeldOut, Stored, error_key
from pdreg.model_selection.in_sample import Measured, OfRows
from pdreg.model_selection.leave_one_out import leave_one_out
from pdreg.model_selection.recipes import Entry, Recipe
from pdreg.model_selection.scoring import scores, tally
from pdreg.model_selection.smeared import smeared_folds, smeared_residuals
from pdreg.model_selection.validation import (
    ValidationTarget,
    fold_notes,
    fold_warnings,
    has_closed_form,
)
from pdreg.rows import FREQUENCY, WEIGHT, ColumnKey, Rows, Source, in_memory, role


class _ScaledEntry(NamedTuple):
    """An entry, with the way from the common rows to its errors on the common scale."""

    entry: Entry
    options: Options
    scale: ResponseScale | None  # if its response is to be undone

    @property
    def reader(self) -> Callable[[Rows], Rows]:
        return partial(_read, self.entry.design.encoder, self.options.weights)


class _Errors(NamedTuple):
    """How to find one entry's errors on a partition of the common rows."""

    read: Callable[[Rows], Rows]
    actual: OfRows
    residuals: OfRows
    held_out: Sequence[HeldOut]


def compare_separately(
    source: Source,
    recipes: Mapping[Hashable, Recipe],
    shared: Options,
    fold_options: FoldOptions,
    scale: str,
) -> Compared:
    """`shared` has the weights of the scores, and the clusters and the time of the folds."""
    column = _common_column(list(recipes.values()), scale)
    source, gaps = _common_rows(source, list(recipes.values()))
    source, fold_options = fold_options.settled(source, shared)
    entries = [recipe.run(source, recipe.options) for recipe in recipes.values()]
    scales = [ResponseScale.asked(one.design, "original" if column else "model") for one in entries]
    options = [recipe.options for recipe in recipes.values()]
    scaled = list(map(_ScaledEntry, entries, options, scales, strict=True))

    first = scaled[0]
    response = ColumnKey(first.entry.design.formula.response)
    folds = make_folds(source.derive(first.reader), fold_options, response)
    errors = [_errors_of(one, folds, fold_options) for one in scaled]
    folds = folds._replace(source=folds.source.derive(partial(_stored, errors, shared.weights)))

    actual = partial(_column, ACTUAL)
    in_sample = [
        Measured.of(folds.source, actual, partial(_column, role("resid", place)))
        for place in range(len(entries))
    ]
    held_out = [Stored(split, repeat, len(entries)) for repeat, split in enumerate(folds.splits)]
    found = tally(folds, held_out, first.entry.design.shifted_layout, in_sample[0].response_unit)
    scored = scores(folds, held_out, in_sample[0], found)

    likelihoods = [_likelihood(one) for one in scaled]
    about_mean = sums_by_model([measured.sums for measured in in_sample])
    about_mean = about_mean._replace(
        rank=sums_by_model(likelihoods).rank, total_norm=about_mean.spread_norm, df_constant=1
    )
    tests = [_test_if_nested(*pair) for pair in pairwise(scaled)]
    table = table_of(
        list(recipes),
        np.array([entry.df_model for entry in entries]),
        1 - about_mean.unexplained,
        about_mean,
        sums_by_model(likelihoods),
        scored,
        tests,
    )
    warnings = labelled_warnings(
        list(recipes), list(map(_warnings, scaled, likelihoods, strict=True))
    )
    nobs = int(in_sample[0].sums.nobs)
    return Compared(
        results=[entry.result for entry in entries],
        table=table,
        scores=scored,
        is_perfect=[bool(sums.sigma == 0) for sums in likelihoods],
        design=first.entry.design,
        options=shared,
        column=column,
        n_dropped=source.reduce(Rows.table_nobs) - nobs,
        gaps=gaps,
        folds=folds.description,
        notes=[*_notes(scaled, shared), *fold_notes(found, fold_options.unseen)],
        warnings=[*warnings, *fold_warnings(found, folds, fold_options.unseen)],
    )


def shares_response(recipes: Sequence[Recipe]) -> bool:
    responses = [_response_of(recipe) for recipe in recipes]
    keys = {response.expression.key for response in responses}
    return len(keys) == 1 and all(response.scaling is None for response in responses)


def _response_of(recipe: Recipe) -> Variable:
    return recipe.bound.variables[recipe.bound.formula.response]


def _common_column(recipes: Sequence[Recipe], scale: str) -> str | None:
    """The column in whose units all are scored; None if that is their one response as it is."""
    if scale == "model" and shares_response(recipes):
        return None
    responses = list(map(_response_of, recipes))
    found = list(map(ResponseScale.find, responses))
    columns = {None if one is None else one.column for one in found}
    if len(columns) > 1 or (None in columns and not shares_response(recipes)):
        names = list(dict.fromkeys(response.expression.name for response in responses))
        raise PdregError(
            f"The formulas have different responses ({listing(names, show=str)}), whose scores "
            "are not on one scale. Give them all the same response, or the log, log2, log10, "
            "log1p or sqrt of one column."
        )
    return responses[0].expression.column_names[0]


def _common_rows(source: Source, recipes: Sequence[Recipe]) -> tuple[Source, dict[str, int]]:
    """The source with only the rows in use that all can use, and how many lack each column."""
    gaps: dict[str, int] = {}
    for (formula, variables), options, _, _, folds in recipes:
        source = source.reading(() if folds is None else folds.columns)
        needs = options.requirements
        prepared = prepare(source, variables, formula.response, needs, formula.absorbed)
        source = prepared.source.derive(_unread)
        gaps |= prepared.gaps
    return source, gaps


def _unread(rows: Rows) -> Rows:
    counts = {FREQUENCY: rows.values[FREQUENCY]} if FREQUENCY in rows.values else {}
    return replace(rows, values=counts, kinds={})


def _weighted(weights: str | None, rows: Rows) -> Rows:
    """The rows with these weights in place of any others."""
    values = {key: own for key, own in rows.values.items() if key != WEIGHT}
    if weights is not None:
        values[WEIGHT] = read_weights(rows.table, weights).data * values.get(FREQUENCY, 1.0)
    elif FREQUENCY in values:
        values[WEIGHT] = values[FREQUENCY]
    return replace(rows, values=values)


def _read(encoder: Encoder, weights: str | None, rows: Rows) -> Rows:
    """The common rows as one entry sees them, still with their folds."""
    roles = {key: values for key, values in rows.values.items() if key.is_role}
    rows = _weighted(weights, replace(rows, values=roles, kinds={}))
    return encoder.read_new(list(encoder.variables), "raise", None, rows)


def _actual(response: str, scale: ResponseScale | None, own: Rows) -> Floats:
    return np.asarray(own[ColumnKey(response)], float) if scale is None else scale.actual(own)


def _errors_of(one: _ScaledEntry, folds: Folds, options: FoldOptions) -> _Errors:
    entry, _, scale = one
    read, residuals = one.reader, entry.residuals
    folds = folds._replace(source=folds.source.derive(read))
    entry.design.require_rowwise(folds.source, "in cross-validation")
    if scale is not None:
        back = WayBack(scale, scale.smearing(folds.source, residuals))
        residuals = partial(smeared_residuals, back, residuals)
    actual = partial(_actual, entry.design.formula.response, scale)

    if entry.is_plain and entry.sample is not None and not folds.is_written_out:
        target = ValidationTarget.of(entry.sample)._replace(source=folds.source)
        if has_closed_form(target, options, scale):
            folds, closed, _ = leave_one_out(
                target.least_squares, target.source, options.unseen, scale
            )
            rows = in_memory(folds.source)
            return _Errors(lambda _: rows, actual, residuals, closed)
    held_out = entry.fit_folds(folds, options.unseen)
    if scale is not None:
        held_out = smeared_folds(scale, folds, held_out)
    return _Errors(read, actual, residuals, held_out)


def _stored(entries: Sequence[_Errors], weights: str | None, rows: Rows) -> Rows:
    """The rows with the scores' weights, and with all that `Stored` reads."""
    added: dict[ColumnKey, Array] = {DEVIATION: np.zeros(len(rows))}  # no table shows its score
    added[UNSEEN] = np.zeros(len(rows), bool)
    for place, entry in enumerate(entries):
        own = entry.read(rows)
        actual = entry.actual(own)
        if not are_close(added.setdefault(ACTUAL, actual), actual):
            raise PdregError(
                "The models' responses are written alike, but have other values: a function or "
                "parameter differs. Assign the response as a column first."
            )
        added[role("resid", place)] = entry.residuals(own)
        for repeat, held_out in enumerate(entry.held_out):
            (added[error_key(place, repeat)],) = held_out.errors(own)
            added[UNSEEN] |= held_out.is_unseen(own)
    return _weighted(weights, rows).adding(added)


def _column(key: ColumnKey, rows: Rows) -> Floats:
    return rows[key]


def _likelihood(one: _ScaledEntry) -> SumsOfSquares:
    """Its sums, whose likelihood is that of the common response; NaN if it has none.

    The density of the column `y` is that of the response `t`, times the Jacobian `|dt / dy|`.
    """
    sample, scale = one.entry.sample, one.scale
    if sample is None:
        return SumsOfSquares(np.nan, np.nan, np.nan)
    sums = sample.model.solution.sums
    if scale is None:
        return sums
    jacobian = sample.source().reduce(partial(_log_jacobian, scale))
    return sums._replace(log_jacobian=jacobian if np.isfinite(jacobian) else np.nan)


def _log_jacobian(scale: ResponseScale, rows: Rows) -> float:
    logs = -np.log(scale.slope(np.asarray(rows[ColumnKey(scale.key)], float)))
    return float(logs.sum() if rows.frequencies is None else logs @ rows.frequencies)


def _test_if_nested(first: _ScaledEntry, second: _ScaledEntry) -> tuple[float, float]:
    small, large = first.entry, second.entry
    are_alike = (
        small.design.formula.response == large.design.formula.response
        and first.scale == second.scale
        and first.options.weights == second.options.weights
    )
    if not (are_alike and small.is_plain and large.is_plain and small.sample and large.sample):
        return np.nan, np.nan
    return nested_f_test(small.sample, large.sample)


def _warnings(one: _ScaledEntry, likelihood: SumsOfSquares) -> list[str]:
    sentences = list(one.entry.warnings)
    if np.isnan(likelihood.log_jacobian):
        sentences.append("AIC and BIC are NaN, since the root of 0 has no finite Jacobian.")
    return sentences


def _notes(scaled: Sequence[_ScaledEntry], shared: Options) -> list[str]:
    notes = []
    if any(one.options.weights != shared.weights for one in scaled):
        notes.append("Each model is fitted with its own weights, and all are scored without any.")
    if not all(one.entry.is_plain for one in scaled):
        notes.append("Each search or choice of penalty is repeated inside every fold.")
    return notes
