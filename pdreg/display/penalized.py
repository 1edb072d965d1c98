"""What a penalised fit says: how it was chosen, what it kept, and the path that led there."""

import math

import numpy as np

from pdreg.display.content import absorbed_factors, data_notes, one_line
from pdreg.display.formats import count, fraction, number, percent, printable
from pdreg.display.report import Report, TextColumn, TextTable
from pdreg.errors import counted
from pdreg.penalized.model import PenalizedModel
from pdreg.penalized.warnings import penalized_warnings

_PENALTIES_SHOWN = 8


def penalized_report(model: PenalizedModel) -> Report:
    sums, formula = model.solution.sums, model.design.formula
    title = model.name.capitalize()
    if 0 < model.choice.l1_ratio < 1:
        title += f" (l1_ratio {model.choice.l1_ratio:g})"
    answer = "R² is undefined"
    if not math.isnan(r2 := float(sums.r2)):
        answer = (
            f"Explains {percent(r2)} of the variance of {formula.response_name}: R² {fraction(r2)}"
        )
    notes = [*data_notes(model), *penalized_warnings(model)]
    caution = "Coefficients are shrunk toward 0, and have no p-values."
    if len(model.path.penalties) > 1:
        caution += " The best CV MSE flatters the fit: cv() chooses the penalty again in each fold."
    details = [
        _how_chosen(model),
        f"{counted(int(sums.nobs), 'row')}; {_size(model)}; RMSE {number(float(sums.rmse))}",
    ]
    if formula.absorbed:
        details.append(absorbed_factors(model))
        notes.insert(0, "Absorbed effects are not penalised, and deviations are within them.")
    tables = [_coefficients(model)] if model.design.coding.names else []
    return Report(
        f"{title}: {one_line(formula.text)}",
        answer,
        details,
        [caution, *notes],
        [*tables, _path(model)],
    )


def _how_chosen(model: PenalizedModel) -> str:
    choice, tried = model.choice, len(model.path.penalties)
    if tried == 1:
        return f"Penalty {number(model.penalty)}, as given"
    rule = "the largest within one standard error of the best" if choice.one_se else "the best"
    return f"Penalty {number(model.penalty)}: {rule} of {tried} ({choice.folds})"


def _size(model: PenalizedModel) -> str:
    df, columns = model.path.df[model.choice.place], sum(map(len, model.design.coding.term_columns))
    if model.choice.l1_ratio:
        return f"{int(df):,} of {counted(columns, 'column')} kept"
    return f"{counted(columns, 'column')}, {df:.1f} effective"


def _coefficients(model: PenalizedModel) -> TextTable:
    """Any intercept, and then the others that are not 0, the strongest first."""
    coef, names = model.solution.coef, model.design.coding.names
    per_sd = coef * model.solution.column_sizes
    order = np.argsort(-np.abs(per_sd), kind="stable")
    slopes = order[per_sd[order] != 0].tolist()
    intercept = [0] if model.design.formula.has_intercept_column else []
    shown = [*intercept, *slopes]
    columns = [
        TextColumn("term", [names[at] for at in shown], printable),
        TextColumn("estimate", coef[shown], number),
        TextColumn("per std dev", [*("" for _ in intercept), *map(number, per_sd[slopes])], str),
    ]
    which = "Coefficients" if len(shown) == len(names) else "Coefficients that are not 0"
    return TextTable.of(f"{which}, strongest first", columns, "tidy()")


def _path(model: PenalizedModel) -> TextTable:
    path, chosen = model.path, model.choice.place
    tried = len(path.penalties)
    spaced = np.linspace(0, tried - 1, _PENALTIES_SHOWN).round().astype(int)
    shown = np.union1d(spaced, [chosen])
    marked = [
        number(path.penalties[at]) + (" (chosen)" if at == chosen and tried > 1 else "")
        for at in shown.tolist()
    ]
    columns = [
        TextColumn("penalty", marked, str),
        TextColumn("df", path.df[shown], count if model.choice.l1_ratio else "{:.1f}".format),
        TextColumn("R²", path.r2[shown], fraction),
        TextColumn("CV MSE", path.cv_mse[shown], number),
        TextColumn("std error", path.cv_mse_se[shown], number),
    ]
    part = "" if len(shown) == tried else f" ({len(shown)} of {tried}; .path has them all)"
    return TextTable.of(f"Path{part}", columns)
