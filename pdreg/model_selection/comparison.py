"""Several formulas on common rows and common folds, from one pass over all their columns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Numbers
from pdreg.errors import PdregError, counted
from pdreg.fitting import BoundFormula, PreparedData, fit_together, prepare_data
from pdreg.formula.design import Design
from pdreg.inference.nesting import (
    by_rank,
    have_same_effects,
    nested_by_squares,
    nested_test,
)
from pdreg.linalg import Problem, ShiftedLayout, SumsOfSquares
from pdreg.model import Model, Options
from pdreg.model_selection import tolerances
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.procedure import FixedColumns, Procedure
from pdreg.model_selection.recipes import model_warnings
from pdreg.model_selection.scoring import Scores
from pdreg.model_selection.validation import ValidationTarget, cross_validate
from pdreg.references import without_spare_references
from pdreg.rows import Source
from pdreg.sample import Sample

_MOST_WARNINGS = 3


class Compared(NamedTuple):
    results: list[object]  # as in `Entry`
    table: pd.DataFrame
    scores: Scores
    is_perfect: list[bool]
    # The rest is for the summary.
    design: Design  # the first model's
    options: Options
    column: str | None  # the one in whose units all are scored, if those are not the models'
    n_dropped: int
    gaps: Mapping[str, int]
    folds: str
    notes: list[str]
    warnings: list[str]

    @property
    def labels(self) -> list[Hashable]:
        return self.table.index.tolist()


def labelled_warnings(labels: Sequence[Hashable], each: Sequence[Sequence[str]]) -> list[str]:
    pairs = zip(labels, each, strict=True)
    sentences = [f"Model {label!r}: {sentence}" for label, own in pairs for sentence in own]
    if (more := len(sentences) - _MOST_WARNINGS) > 0:
        sentences[_MOST_WARNINGS:] = [f"And {counted(more, 'more note')} of this kind."]
    return sentences


def compare(
    source: Source, formulas: Mapping[Hashable, BoundFormula], options: Options, folds: FoldOptions
) -> Compared:
    """The formulas have one response."""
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

    own = sums_by_model([model.solution.sums for model in models])
    about_mean = own._replace(total_norm=models[0].solution.sums.spread_norm, df_constant=1)
    r2 = np.where(own.df_constant, own.r2, 1 - about_mean.unexplained)
    tests = [nested_f_test(*pair, together) for pair in pairwise(samples)]
    labels = list(formulas)
    warnings = labelled_warnings(labels, list(map(model_warnings, samples)))
    return Compared(
        results=list(samples),
        table=table_of(labels, own.df_model, r2, about_mean, own, validation.scores, tests),
        scores=validation.scores,
        is_perfect=[bool(model.solution.sums.sigma == 0) for model in models],
        design=models[0].design,
        options=models[0].options,
        column=None,
        n_dropped=models[0].n_dropped,
        gaps=models[0].gaps,
        folds=validation.folds.description,
        notes=validation.notes,
        warnings=[*warnings, *validation.warnings],
    )


def check_one_se(one_se: bool, criterion: str) -> None:
    if one_se and criterion != "cv":
        raise PdregError("one_se=True needs criterion='cv': only that has a standard error.")


def best_row(compared: Compared, criterion: str, one_se: bool) -> int:
    """The best model; of equals, or of those within a standard error, the smallest."""
    table = compared.table
    check_one_se(one_se, criterion)
    if criterion == "cv":
        losses, slack = compared.scores.scaled_mse, tolerances.TIED_AT_ZERO
    else:
        scores = table[criterion].to_numpy()
        losses, slack = -scores if criterion == "adj_r2" else scores.copy(), 0.0
        # A perfect fit has no likelihood, and beats any other.
        losses[compared.is_perfect] = np.finfo(float).min
    if np.isnan(losses).all():
        raise PdregError(
            f"No model has a score by {criterion!r}. Use more rows or smaller models; or 'cv', "
            "the only score of ridge and the lasso."
        )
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


def nested_f_test(
    first: Sample, second: Sample, together: Problem | None = None
) -> tuple[float, float]:
    """F and its p-value; NaN unless one model spans the other."""
    small, large = by_rank(first, second)
    if small.model.solution.sums.rank == large.model.solution.sums.rank:
        return np.nan, np.nan
    if have_same_effects(large, small):
        test = nested_test(large, small, together)
    else:
        test = nested_by_squares(large, small) if large.model.covariance.is_classical else None
    return (np.nan, np.nan) if test is None else (test.f_value, test.p_value)


def sums_by_model(each: Sequence[SumsOfSquares]) -> SumsOfSquares:
    return SumsOfSquares(*map(np.array, zip(*each, strict=True)))


def table_of(
    labels: Sequence[Hashable],
    df_model: Numbers,
    r2: Numbers,
    about_mean: SumsOfSquares,
    own: SumsOfSquares,
    scores: Scores,
    tests: Sequence[tuple[float, float]],
) -> pd.DataFrame:
    """`about_mean` is on the scale of the scores, and `own` gives each model's likelihood."""
    f_values, p_values = np.array([(np.nan, np.nan), *tests]).T
    columns = {
        "nobs": about_mean.nobs,
        "df_model": df_model,
        "r2": r2,
        "adj_r2": about_mean.adj_r2,
        "aic": own.aic,
        "bic": own.bic,
        "cv_r2": scores.r2,
        "cv_mse": scores.mse,
        "cv_mse_diff": scores.mse - scores.mse[scores.best],
        "cv_mse_diff_se": scores.errors_from_best,
        "f_value": f_values,
        "p_value": p_values,
        "aicc": own.aicc,
    }
    return pd.DataFrame(columns, pd.Index(list(labels), name="model", tupleize_cols=False))
