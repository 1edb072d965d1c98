"""From a formula, a method and rows to a `PenalizedModel`: the steps of a penalised fit."""

from contextlib import suppress
from functools import partial

import numpy as np

from pdreg.arrays import positive
from pdreg.errors import PdregError
from pdreg.fitting import BoundFormula
from pdreg.linalg import PenalizedSolution, check_no_underflow, ridge_df, with_threads_for
from pdreg.model import Options
from pdreg.model_selection.folds import Folds, make_folds
from pdreg.model_selection.validation import make_folds_or_fewer
from pdreg.penalized.choosing import chosen_place, scored_path
from pdreg.penalized.method import Method
from pdreg.penalized.model import Choice, Path, PenalizedModel
from pdreg.penalized.scoring import ByFolds, Judge, RidgeLeaveOneOut, Unscored
from pdreg.penalized.training import Columns
from pdreg.rows import ColumnKey, Rows, Source
from pdreg.sample import Sample


def penalized_sample(
    source: Source, bound: BoundFormula, options: Options, method: Method
) -> tuple[Sample[PenalizedModel], Method]:
    """The fit beside its rows, and the method as it was settled on them."""
    source, method = method.settled(source, options, bound.formula)
    model, source = _fit_penalized(source, bound, options.for_predicting(), method, is_shown=True)
    return Sample(model, source, method.folds.columns), method


def _fit_penalized(
    source: Source, bound: BoundFormula, options: Options, method: Method, is_shown: bool
) -> tuple[PenalizedModel, Source]:
    """The record, and its rows. The method's folds are settled on this source.

    A single penalty is scored only if the result is to be shown.
    """
    columns = Columns.of(source, bound, options, method.l1_ratio)
    fit = partial(_fit, columns, options, method, is_shown)
    return with_threads_for(columns.rows * columns.shifted.width, fit), columns.data.source


def _fit(columns: Columns, options: Options, method: Method, is_shown: bool) -> PenalizedModel:
    judge = _judge(columns, method, is_shown)
    check_no_underflow(judge.whole, columns.data.source)
    penalties, scored = scored_path(judge, method)
    place = chosen_place(scored, method.one_se)

    whole, slopes, data = judge.whole, scored.slopes, columns.data
    if method.l1_ratio:
        df = np.count_nonzero(slopes, axis=1).astype(float)
    else:
        df = ridge_df(whole, penalties)
    r2 = 1 - whole.unexplained(slopes) / positive(whole.response_variance)
    coef = columns.shifted.real_coef(whole.coefficients(slopes))
    path = Path(penalties, df, r2, scored.mse, scored.mse_se, coef)

    solution = PenalizedSolution.of(whole, slopes[place], df[place], data.source)
    is_default_path = method.penalties is None
    choice = Choice(place, method.l1_ratio, method.one_se, judge.description, is_default_path)
    dropped = data.dropped(columns.design, data.source.reduce(Rows.table_nobs), whole.nobs)
    return PenalizedModel(columns.design, options, solution, path, choice, *dropped)


def refit_penalized(
    bound: BoundFormula, options: Options, method: Method, source: Source
) -> list[PenalizedModel]:
    """The whole method on other raw rows, as a `Procedure` repeats it."""
    model, _ = _fit_penalized(source, bound, options, method, is_shown=False)
    return [model]


def _judge(columns: Columns, method: Method, is_shown: bool) -> Judge:
    if method.chooses:
        return _cross_validating(columns, method)
    if is_shown and method.has_default_folds:
        with suppress(PdregError):  # the penalty is given, so the fit can do without its score
            return _cross_validating(columns, method)
    elif is_shown:
        return _cross_validating(columns, method)
    return Unscored(columns)


def _cross_validating(columns: Columns, method: Method) -> Judge:
    columns.design.require_rowwise(columns.data.source, "to choose a penalty")
    if method.folds.leaves_one_row and method.has_closed_form(columns.design.formula):
        return RidgeLeaveOneOut(columns)
    return ByFolds(columns, _folds(columns, method), method.folds.unseen)


def _folds(columns: Columns, method: Method) -> Folds:
    response = ColumnKey(columns.design.formula.response)
    make = make_folds_or_fewer if method.has_default_folds else make_folds
    return make(columns.data.source, method.folds, response)
