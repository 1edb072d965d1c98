"""What each result says: the answer first, then what qualifies it, then the tables."""

import math
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from pdreg.arrays import Floats
from pdreg.covariance import Wald
from pdreg.display.columns import known_columns
from pdreg.display.formats import count, fixed, fraction, number, p_value, percent, printable
from pdreg.display.report import Report, TextColumn, TextTable
from pdreg.errors import counted, listing
from pdreg.formula.design import Design
from pdreg.groups.fitting import Groups
from pdreg.inference.distributions import f_pvalue
from pdreg.inference.undefined import dropped_rows, fit_warnings
from pdreg.linalg import AbsorbedSolution, SumsOfSquares
from pdreg.model import LinearModel, Model, Options
from pdreg.model_selection.comparison import Compared, best_row
from pdreg.model_selection.selection import SearchRecord
from pdreg.model_selection.validation import Validation
from pdreg.options import described

_CRITERIA = {
    "bic": "BIC",
    "aic": "AIC",
    "aicc": "AICc",
    "adj_r2": "adjusted R²",
    "cv": "cross-validation",
}
_METHODS = {
    "best": "best subsets",
    "forward": "forward search",
    "backward": "backward search",
}
_HELD_OUT_ERRORS = {
    "RMSE": "rmse",
    "MAE": "mae",
    "MSE": "mse",
    "std error of MSE": "mse_se",
    "PRESS": "press",
}


def fit_report(model: Model, overall: Wald, tidy: Mapping[str, Floats]) -> Report:
    sums, formula = model.solution.sums, model.design.formula
    answer = "R² is undefined"
    if not math.isnan(sums.r2):
        whole = "variance" if sums.df_constant else "uncentred sum of squares"
        answer = (
            f"Explains {percent(float(sums.r2))} of the {whole} of {formula.response_name}: "
            f"R² {fraction(float(sums.r2))}, adjusted {fraction(float(sums.adj_r2))}"
        )
    sigma, rmse = (number(float(value)) for value in (sums.sigma, sums.rmse))
    aic, bic, loglik = (fixed(1)(float(value)) for value in (sums.aic, sums.bic, sums.loglik))
    details = [f"{counted(int(sums.nobs), 'row')}; sigma {sigma}, RMSE {rmse}"]
    if formula.absorbed:
        details.append(absorbed_factors(model))
    if not math.isnan(overall.f_value):
        details.append(
            _overall_test(float(overall.f_value), int(sums.df_slopes), float(overall.df))
        )
    details.append(f"AIC {aic}, BIC {bic}, log-likelihood {loglik}")
    coefficients = known_columns("term", model.design.coding.names, tidy)
    tables = [_sums_table(sums)]
    if model.design.coding.names:
        tables.insert(0, TextTable.of("Coefficients", coefficients, "tidy()", optional=2))
    return Report(
        f"Linear regression: {one_line(formula.text)}",
        answer,
        details,
        [
            *data_notes(model),
            *_covariance_notes(model.options),
            *_absorbed_notes(model),
            *model.covariance.notes,
            *fit_warnings(model),
        ],
        tables,
    )


def absorbed_factors(model: LinearModel) -> str:
    factors = model.design.encoder.absorbed.values()
    sizes = [f"{factor.name} ({counted(factor.factor.size, 'level')})" for factor in factors]
    return (
        f"Absorbed: {', '.join(sizes)}; within R² {fraction(float(model.solution.sums.within_r2))}"
    )


def _absorbed_notes(model: Model) -> list[str]:
    solution, notes = model.solution, []
    if not isinstance(solution, AbsorbedSolution):
        return []
    if singletons := solution.singletons.nobs:
        note = (
            f"{counted(singletons, 'singleton')}: a row that its own effect fits changes no slope"
        )
        clusters = model.covariance.n_clusters
        if clusters < model.options.estimator.fewest_clusters:
            note += f", and only {clusters:,} clusters have other rows"
        notes.append(f"{note}.")
    if solution.predictor.level_relation is not None:
        notes.append(
            "Some absorbed levels are not connected, or repeat others, so not all their effects "
            "can be compared."
        )
    return notes


def _overall_test(f_value: float, df_num: int, df_den: float) -> str:
    p = float(f_pvalue(f_value, df_num, df_den))
    shown = "< 0.001" if p < 0.001 else f"= {p_value(p)}"
    degrees = f"{df_num}, {round(df_den, 1):.12g}"
    return f"Test that every slope is 0: F({degrees}) = {number(f_value)}, p {shown}"


def _sums_table(sums: SumsOfSquares) -> TextTable:
    total = "Total (TSS)" if sums.df_constant else "Total (uncentred)"
    squares = [sums.ess, sums.rss, sums.tss]
    dfs = [sums.df_model, sums.df_resid, sums.df_total]
    means = [ss / df if df else math.nan for ss, df in zip(squares, dfs, strict=True)]

    def share(value: float) -> str:
        return "NaN" if math.isnan(value) else f"{value:.1%}"

    columns = [
        TextColumn("source", ["Explained (ESS)", "Residual (RSS)", total], str),
        TextColumn("df", dfs, count),
        TextColumn("sum of squares", squares, number),
        TextColumn("mean square", means, number),
        TextColumn("share", [sums.r2, 1 - sums.r2, 1.0], share),
    ]
    return TextTable.of("Sums of squares", columns)


def selection_report(fit: Report, selected: SearchRecord, chosen: tuple[str, ...]) -> Report:
    path, offered = selected.path, selected.offered
    method = _METHODS[selected.method]
    method = f"exact {method}" if selected.is_exact else f"{method} (not exact)"
    how = (
        f"Chosen by {_CRITERIA[selected.criterion]} with {method}: "
        f"{len(chosen)} of {counted(offered, 'term')}"
    )
    caution = (
        "p-values after a search are too small, and R² is too high. "
        "For an honest R², cv() repeats the search in each fold."
    )
    changes = []
    before: tuple[str, ...] = ()
    for terms in path["terms"]:
        added = [f"+{term}" for term in terms if term not in before]
        removed = [f"-{term}" for term in before if term not in terms]
        changes.append(" ".join(added + removed) + ("  (chosen)" if terms == chosen else ""))
        before = terms
    score = "cv_mse" if selected.criterion == "cv" else selected.criterion
    columns = known_columns("df", path.index, path[["r2", score]])
    columns.append(TextColumn("change in terms", changes, printable))
    table = TextTable.of("Best model found of each size", columns, ".path", wraps=3)
    return replace(
        fit,
        details=[how, *fit.details],
        notes=[caution, *_of_the_budget(selected), *fit.notes, *selected.warnings],
        tables=[*fit.tables, table],
    )


def _of_the_budget(selected: SearchRecord) -> list[str]:
    if selected.method != "best" or (selected.is_exact and selected.is_path_exact):
        return []
    doubt = "The chosen model is the best of all, but other sizes may have better models"
    if not selected.is_exact:
        doubt = "A better model may exist"
    return [f"{doubt}: the search used up its budget of work. method='best' has no such limit."]


def validation_report(validation: Validation) -> Report:
    target = validation.target
    scores = {name: float(value) for name, value in validation.scores.of_first_model().items()}
    notes = [*data_notes(target.model, validation.column), *validation.notes, *validation.warnings]
    if scores["r2"] < 0:
        against_training = fraction(scores["r2_train_mean"])
        verdict = "worse" if scores["r2_train_mean"] < 0 else "better"
        notes.append(
            f"The model predicts {verdict} than the mean of its training rows does: "
            f"against that, R² is {against_training} (r2_train_mean)."
        )
    subject = one_line(target.designs[0].formula.text)
    if target.procedure.is_search:
        subject = f"the {target.method_name} in {subject}"
    held_out, in_sample = fraction(scores["r2"]), fraction(scores["train_r2"])
    scored = counted(int(scores["nobs"]), "row")
    columns = [
        TextColumn("score", list(_HELD_OUT_ERRORS), str),
        TextColumn("value", [scores[name] for name in _HELD_OUT_ERRORS.values()], number),
    ]
    return Report(
        f"Cross-validation of {subject}",
        f"R² on held-out rows {held_out}, against {in_sample} in the sample",
        [f"{validation.folds.description.capitalize()}; {scored} scored"],
        notes,
        [TextTable.of("Held-out errors", columns)],
    )


def comparison_report(compared: Compared) -> Report:
    table, labels, column = compared.table, compared.labels, compared.column
    answer, details = "No model could be cross-validated", []
    if table["cv_mse"].notna().any():
        best, simple = (best_row(compared, "cv", one_se) for one_se in (False, True))
        r2 = fraction(table["cv_r2"].iloc[best])
        answer = f"Best on held-out rows: {_model_name(labels[best])} (R² {r2})"
        details.append(f"Smallest within one standard error of it: {_model_name(labels[simple])}")
    folds = compared.folds.capitalize()
    nobs, scored = int(table["nobs"].iloc[0]), int(compared.scores.tally.scored)
    rows = f"{counted(nobs, 'row')} common to all"
    details.append(f"{folds}; {rows}" + (f", {scored:,} of them scored" if scored < nobs else ""))

    def p_if_nested(value: float) -> str:
        return "" if math.isnan(value) else p_value(value)

    scores = ["cv_r2", "cv_mse", "cv_mse_diff", "cv_mse_diff_se"]
    held_out = known_columns("model", labels, table[scores])
    in_sample = known_columns("model", labels, table[["df_model", "r2", "adj_r2", "aic", "bic"]])
    in_sample.append(TextColumn("p", table["p_value"].to_numpy(), p_if_nested))
    caption = "In the sample (p is of the F test against the row above, if nested)"
    response = column or compared.design.formula.response_name
    return Report(
        f"Comparison of {counted(len(labels), 'model')} for {response}",
        answer,
        details,
        [
            *data_notes(compared, column),
            *_covariance_notes(compared.options),
            *compared.notes,
            *compared.warnings,
        ],
        [
            TextTable.of("On held-out rows", held_out, ".table"),
            TextTable.of(caption, in_sample, ".table"),
        ],
    )


def groups_report(groups: Groups, glance: pd.DataFrame, coef: pd.DataFrame) -> Report:
    answer = counted(len(glance), "fit")
    if len(r2 := glance["r2"].dropna()):
        lowest, median, highest = map(fraction, r2.quantile([0, 0.5, 1]))
        answer += f": R² from {lowest} to {highest}, median {median}"
    dropped = int(glance["n_dropped"].sum() + (groups.grouping.codes < 0).sum())
    notes = [dropped_rows(dropped, groups.together.gaps, groups.options)] if dropped else []
    notes += _scale_notes(groups.design, groups.options)
    across = [TextColumn("term", coef.columns, printable)]
    for heading, share in (("lowest", 0), ("median", 0.5), ("highest", 1)):
        across.append(TextColumn(heading, coef.quantile(share).to_numpy(), number))
    shown = glance[["nobs", "r2", "adj_r2", "rmse", "f_pvalue"]]
    by = ", ".join(groups.grouping.by)
    return Report(
        f"Linear regression by {by}: {one_line(groups.design.formula.text)}",
        answer,
        [counted(int(glance["nobs"].sum()), "row")],
        [*notes, *_covariance_notes(groups.options), *groups.warnings],
        [
            TextTable.of("Coefficients across groups", across, ".coef"),
            TextTable.of("Groups", known_columns("group", glance.index, shown), "glance()"),
        ],
    )


def learning_report(formula: str, table: pd.DataFrame, repeats: int) -> Report:
    last = table.iloc[-1]
    columns = known_columns("rows", table.index, table)
    return Report(
        f"Learning curve of {formula}",
        f"With {counted(int(table.index[-1]), 'row')}: R² {fraction(last['test_r2'])} "
        f"on the other rows, {fraction(last['train_r2'])} on its own",
        [f"Means and standard deviations over {counted(repeats, 'random split')}"],
        tables=[TextTable.of("By training size", columns, ".table")],
    )


def bootstrap_report(formula: str, draws: int, noun: str, table: pd.DataFrame) -> Report:
    clear = table.index[(table["conf_low"] > 0) | (table["conf_high"] < 0)].tolist()
    columns = known_columns("term", table.index, table)
    return Report(
        f"Bootstrap of {formula}",
        f"95% intervals that exclude 0: {listing(clear, 6, str) or 'none'}",
        [f"{counted(draws, 'draw')} of {noun}, with replacement; percentile intervals"],
        tables=[TextTable.of("Coefficients", columns, "conf_int()")],
    )


def data_notes(model: LinearModel | Compared, column: str | None = None) -> list[str]:
    notes = [dropped_rows(model.n_dropped, model.gaps, model.options)] if model.n_dropped else []
    return [*notes, *_scale_notes(model.design, model.options, column)]


def _scale_notes(design: Design, options: Options, column: str | None = None) -> list[str]:
    """`column` is the one in whose units the scores are, if those are not the model's."""
    formula, notes = design.formula, []
    if options.weights is not None:
        notes.append(f"Weighted by {described(options.weights)}.")
    if options.frequency is not None:
        notes.append(f"Each row is counted as often as in {described(options.frequency)}.")
    variables = design.encoder.variables.values()
    if scaled := [own.expression.name for own in variables if own.scaling is not None]:
        notes.append(f"In standard deviations from the mean: {listing(scaled, 8, str)}.")
    if column is not None:
        notes.append(f"Predictions and scores are in the units of {column}, by Duan's smearing.")
    elif formula.expressions[formula.response].code is not None:
        notes.append(f"Predictions and scores are on the scale of {formula.response_name}.")
    for key, kind in design.encoder.kinds.items():
        if unit := getattr(kind, "unit", None):
            notes.append(f"{formula.expressions[key].name} is counted in {unit}.")
    return notes


def _covariance_notes(options: Options) -> list[str]:
    note = options.estimator.describe()
    return [] if note is None else [note]


def _model_name(label: object) -> str:
    return printable(label) if isinstance(label, str) else f"model {printable(label)}"


def one_line(text: str) -> str:
    return " ".join(text.split())
