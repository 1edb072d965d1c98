"""Several formulas on common rows and common folds, from one pass over all their columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.errors import PdregError, counted, listing
from pdreg.fitting import BoundFormula, PreparedData, fit_together, prepare_data
from pdreg.formula.design import Design
from pdreg.inference.nesting import (
    by_rank,
    cosines,
    have_same_effects,
    nested_by_squares,
    nested_test,
)
from pdreg.inference.undefined import NO_PREDICTORS, fit_warnings
from pdreg.linalg import Problem, ShiftedLayout, SumsOfSquares
from pdreg.model import Model, Options
from pdreg.model_selection import tolerances
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.procedure import FixedColumns, Procedure
from pdreg.model_selection.scoring import Scores
from pdreg.model_selection.validation import Validation, ValidationTarget, cross_validate
from pdreg.references import without_spare_references
from pdreg.rows import Source
from pdreg.sample import Sample

_MOST_WARNINGS = 3


class Compared(NamedTuple):
    labels: list[Hashable]
    samples: list[Sample]
    validation: Validation
    table: pd.DataFrame

    @property
    def models(self) -> list[Model]:
        return [sample.model for sample in self.samples]

    @property
    def warnings(self) -> list[str]:
        sentences = [
            f"Model {label!r}: {sentence}"
            for label, model in zip(self.labels, self.models, strict=True)
            for sentence in fit_warnings(model)
            if sentence != NO_PREDICTORS  # a baseline is meant to have none
        ]
        if (more := len(sentences) - _MOST_WARNINGS) > 0:
            sentences[_MOST_WARNINGS:] = [f"And {counted(more, 'more note')} of this kind."]
        return [*sentences, *self.validation.warnings]


def labelled(formulas: Iterable[str] | Mapping[Hashable, str]) -> dict[Hashable, str]:
    found: dict[Hashable, str]
    if isinstance(formulas, Mapping):
        found = dict(formulas)
    elif isinstance(formulas, str) or not isinstance(formulas, Iterable):
        raise PdregError("compare() takes a list of formulas, or a dict of label to formula.")
    else:
        texts = list(formulas)
        found = {text if isinstance(text, str) else place: text for place, text in enumerate(texts)}
        if len(found) < len(texts):
            raise PdregError("A formula is listed twice. List each once, or label them in a dict.")
    if not found:
        raise PdregError("There are no formulas to compare. Give at least one.")
    return found


def compare(
    source: Source, formulas: Mapping[Hashable, BoundFormula], options: Options, folds: FoldOptions
) -> Compared:
    responses = list(dict.fromkeys(bound.formula.response for bound in formulas.values()))
    if len(responses) > 1:
        raise PdregError(
            f"The formulas have different responses ({listing(responses, show=str)}), whose "
            "scores are not on one scale. Give them all the same response."
        )
    data = prepare_data(source, list(formulas.values()), options)
    data = data._replace(designs=[_as_fitted(design, data.source) for design in data.designs])
    layouts = [design.shifted_layout for design in data.designs]
    together = Problem.of(data.source, ShiftedLayout.union(layouts))
    samples = [
        data.fit(design, together.restricted_to(layout))
        for design, layout in zip(data.designs, layouts, strict=True)
    ]
    models = [sample.model for sample in samples]
    procedure = _procedure(data, together.shifted, layouts, models)
    validation = cross_validate(
        ValidationTarget(procedure, samples, data.source, data.designs), folds
    )

    table = _table(models, validation.scores)
    tests = [_test_if_nested(together, pair) for pair in pairwise(samples)]
    table["f_value"], table["p_value"] = np.array([(np.nan, np.nan), *tests]).T
    table.index = pd.Index(list(formulas), name="model", tupleize_cols=False)
    return Compared(list(formulas), samples, validation, table)


def best_row(compared: Compared, criterion: str, one_se: bool) -> int:
    """The best model; of equals, or of those within a standard error, the smallest."""
    table = compared.table
    if one_se and criterion != "cv":
        raise PdregError("one_se=True needs criterion='cv': only that has a standard error.")
    if criterion == "cv":
        losses, slack = compared.validation.scores.scaled_mse, tolerances.TIED_AT_ZERO
    else:
        scores = table[criterion].to_numpy()
        losses, slack = -scores if criterion == "adj_r2" else scores.copy(), 0.0
        # A perfect fit has no likelihood, and beats any other.
        losses[[model.solution.sums.sigma == 0 for model in compared.models]] = np.finfo(float).min
    if np.isnan(losses).all():
        raise PdregError(f"No model has a {criterion} score. Use more rows or smaller models.")
    lowest = np.nanmin(losses)
    is_near = losses <= lowest + tolerances.TIED * abs(lowest) + slack
    if one_se:
        is_near |= (table["cv_mse_diff"] <= table["cv_mse_diff_se"]).to_numpy()
    near = np.flatnonzero(is_near)
    sizes = table["df_model"].to_numpy()[near]
    smallest = near[sizes == sizes.min()]
    return int(smallest[losses[smallest].argmin()] if one_se else smallest[0])


def _as_fitted(design: Design, source: Source) -> Design:
    return without_spare_references(design, Problem.of(source, design.shifted_layout))[0]


def _procedure(
    data: PreparedData,
    union: ShiftedLayout,
    layouts: Sequence[ShiftedLayout],
    models: Sequence[Model],
) -> Procedure:
    """One procedure that fits all the models, each from its own columns among the union's."""
    relearns = any(design.span_depends_on_rows for design in data.designs)
    choose = FixedColumns.of(models, [union.locate(layout) for layout in layouts])
    encoder = None
    if relearns:
        encoders = [design.encoder for design in data.designs]
        variables = {key: own for each in encoders for key, own in each.variables.items()}
        kinds = {key: own for each in encoders for key, own in each.kinds.items()}
        encoder = replace(encoders[0], variables=variables, kinds=kinds)
    is_well_conditioned = all(model.solution.whitening.is_well_conditioned for model in models)
    refit = partial(fit_together, list(map(BoundFormula.of, data.designs)), data.options)
    shares_columns = all(layout.layout.absorbed == union.layout.absorbed for layout in layouts)
    return Procedure(
        union, choose, len(models), is_well_conditioned, encoder, refit, shares_columns
    )


def _test_if_nested(together: Problem, pair: tuple[Sample, Sample]) -> tuple[float, float]:
    """F and its p-value; NaN unless one model spans the other."""
    small, large = by_rank(*pair)
    if small.model.solution.sums.rank == large.model.solution.sums.rank:
        return np.nan, np.nan
    if have_same_effects(large, small):
        between = together.cosines(large.model.solution, small.model.solution)
        test = nested_test(large.model, cosines(large, small) if between is None else between)
    else:
        test = nested_by_squares(large, small) if large.model.covariance.is_classical else None
    return (np.nan, np.nan) if test is None else (test.f_value, test.p_value)


def _table(models: Sequence[Model], scores: Scores) -> pd.DataFrame:
    by_field = zip(*(model.solution.sums for model in models), strict=True)
    own = SumsOfSquares(*map(np.array, by_field))
    about_mean = own._replace(total_norm=models[0].solution.sums.spread_norm, df_constant=1)
    best = int(np.argmin(np.nan_to_num(scores.scaled_mse, nan=np.inf)))
    each = np.eye(len(models))
    return pd.DataFrame(
        {
            "nobs": own.nobs,
            "df_model": own.df_model,
            "r2": np.where(own.df_constant, own.r2, 1 - about_mean.unexplained),
            "adj_r2": about_mean.adj_r2,
            "aic": own.aic,
            "bic": own.bic,
            "cv_r2": scores.r2,
            "cv_mse": scores.mse,
            "cv_mse_diff": scores.mse - scores.mse[best],
            "cv_mse_diff_se": scores.standard_errors(each - each[best]),
        }
    )
