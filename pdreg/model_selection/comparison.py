"""Several formulas on common rows and common folds, from one summary of all their columns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Array
from pdreg.errors import PdregError, counted, listing
from pdreg.fitting import Request, set_up
from pdreg.inference.cautions import NO_PREDICTORS, cautions
from pdreg.inference.covariance import Covariance, covariance_of
from pdreg.inference.nesting import cosines, nested_test
from pdreg.inference.statistics import Sums
from pdreg.linalg.layout import union
from pdreg.linalg.summary import SufficientStats, cross_products
from pdreg.model import Model, Options
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.training import Fixed, Procedure
from pdreg.model_selection.validation import Validation, ValidationTarget, cross_validate
from pdreg.rows import Source


class Compared(NamedTuple):
    labels: list[Hashable]
    models: list[Model]
    covariances: list[Covariance]
    validation: Validation
    table: pd.DataFrame

    @property
    def cautions(self) -> list[str]:
        said = [
            f"Model {label!r}: {caution}"
            for label, model, covariance in zip(
                self.labels, self.models, self.covariances, strict=True
            )
            for caution in cautions(model, covariance)
            if caution != NO_PREDICTORS  # a baseline is meant to have none
        ]
        if len(said) > 3:
            said[3:] = [f"And {counted(len(said) - 3, 'more note')} of this kind."]
        return [*said, *self.validation.cautions]


def labelled(formulas: Any) -> dict[Hashable, Any]:
    if isinstance(formulas, Mapping):
        found = dict(formulas)
    elif isinstance(formulas, str) or not hasattr(formulas, "__iter__"):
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
    source: Source, requests: Mapping[Hashable, Request], options: Options, folds: FoldOptions
) -> Compared:
    responses = list(dict.fromkeys(one.formula.response for one in requests.values()))
    if len(responses) > 1:
        raise PdregError(
            f"The formulas have different responses ({listing(responses, show=str)}), whose "
            "scores are not on one scale. Give them all the same response."
        )
    setting = set_up(source, list(requests.values()), options)
    bases = [design.shifted_layout for design in setting.designs]
    basis, places = union(bases)
    gram = setting.source.reduce(partial(cross_products, basis=basis))
    models = [
        setting.fit(design, gram.take(at) if own.response_shift == basis.response_shift else None)
        for design, own, at in zip(setting.designs, bases, places, strict=True)
    ]
    relearns = any(design.span_depends_on_rows for design in setting.designs)
    columns = [
        at[: own.layout.response] if relearns else at[model.solution.parts.kept]
        for model, own, at in zip(models, bases, places, strict=True)
    ]
    factors = {key: one for d in setting.designs for key, one in d.encoder.variables.items()}
    kinds = {key: one for d in setting.designs for key, one in d.encoder.kinds.items()}
    encoder = replace(setting.designs[0].encoder, variables=factors, kinds=kinds)
    is_well_conditioned = sum(model.solution.is_well_conditioned for model in models) == len(models)
    procedure = Procedure(
        basis, Fixed(columns), len(models), is_well_conditioned, encoder if relearns else None
    )
    validation = cross_validate(
        ValidationTarget(procedure, models, setting.source, setting.designs), folds
    )
    covariances = [covariance_of(model) for model in models]
    shared = [
        at if m.solution.is_well_conditioned and m.solution.basis.shifts == b.shifts else None
        for m, b, at in zip(models, bases, places, strict=True)
    ]
    tests = [(np.nan, np.nan)] + [
        _against(models, covariances, gram, shared, (row - 1, row)) for row in range(1, len(models))
    ]
    table = _table(models, validation, tests)
    table.index = pd.Index(list(requests), name="model", tupleize_cols=False)
    return Compared(list(requests), models, covariances, validation, table)


def _against(
    models: Sequence[Model],
    covariances: Sequence[Covariance],
    gram: SufficientStats,
    places: Sequence[Array | None],
    pair: tuple[int, int],
) -> tuple[float, float]:
    small, large = sorted(pair, key=lambda row: models[row].solution.rank)
    mine, theirs, solution = places[large], places[small], models[large].solution
    if solution.rank == models[small].solution.rank:
        return np.nan, np.nan
    if mine is None or theirs is None:
        products = cosines(models[large], models[small])
    else:
        products = (
            solution.parts.root.T
            @ gram.matrix[np.ix_(mine, theirs)]
            @ models[small].solution.parts.root
        )
    test = nested_test(solution, covariances[large], products)
    return (np.nan, np.nan) if test is None else test[:2]


def _table(
    models: Sequence[Model], validation: Validation, tests: list[tuple[float, float]]
) -> pd.DataFrame:
    own = Sums(*map(np.array, zip(*(Sums.of(model.solution) for model in models), strict=True)))
    about_mean = own._replace(total_norm=models[0].solution.spread_norm, centred=True)
    scores = validation.scores
    best = int(np.argmin(np.nan_to_num(scores.scaled_mse, nan=np.inf)))
    differences = np.eye(len(models)) - np.eye(len(models))[best]
    f_values, p_values = zip(*tests, strict=True)
    return pd.DataFrame(
        {
            "nobs": own.nobs,
            "df_model": own.df_model,
            "r2": np.where(own.centred, own.r2, 1 - about_mean.unexplained),
            "adj_r2": about_mean.adj_r2,
            "aic": own.aic,
            "bic": own.bic,
            "cv_r2": scores.r2,
            "cv_mse": scores.mse,
            "cv_mse_diff": scores.mse - scores.mse[best],
            "cv_mse_diff_se": scores.standard_errors(differences),
            "f_value": f_values,
            "p_value": p_values,
        }
    )


def best_row(compared: Compared, criterion: str, one_se: bool) -> int:
    """The best model; of equals, or of those within a standard error, the smallest."""
    table = compared.table
    if one_se and criterion != "cv":
        raise PdregError("one_se=True needs criterion='cv': only that has a standard error.")
    if criterion == "cv":
        losses, slack = compared.validation.scores.scaled_mse, 1e-24
    else:
        losses, slack = table[criterion].to_numpy() * (-1 if criterion == "adj_r2" else 1), 0.0
        perfect = [
            not m.solution.resid_norm and m.solution.nobs > m.solution.rank for m in compared.models
        ]
        losses = np.where(perfect, -1e300, losses)
    if np.isnan(losses).all():
        raise PdregError(
            f"No model has a {criterion} score. Use more rows or smaller models; "
            "or groups=False, if a term names the groups."
        )
    lowest = np.nanmin(losses)
    near = losses <= lowest + 1e-12 * abs(lowest) + slack
    if one_se:
        near |= (table["cv_mse_diff"] <= table["cv_mse_diff_se"]).to_numpy()
    return int(
        min(
            np.flatnonzero(near),
            key=lambda row: (table["df_model"].iloc[row], losses[row] * one_se),
        )
    )
