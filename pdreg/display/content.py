"""What each result says: the answer first, then what qualifies it, then the tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pdreg.display.report import (
    Report,
    TextColumn,
    TextTable,
    count,
    fixed,
    fraction,
    number,
    p_value,
    percent,
    printable,
)
from pdreg.errors import counted, listing
from pdreg.formula.design import Design
from pdreg.groups.fitting import Groups
from pdreg.inference.cautions import dropped_rows
from pdreg.model import Model, Options
from pdreg.model_selection.comparison import Compared, best_row
from pdreg.model_selection.selection import Selected
from pdreg.model_selection.validation import Validation
from pdreg.rows import Source, is_held

_CRITERIA = {"bic": "BIC", "aic": "AIC", "adj_r2": "adjusted R²", "cv": "cross-validation"}
_METHODS = {
    "best": "exact best subsets",
    "forward": "forward search",
    "backward": "backward search",
}
_COLUMNS: dict[str, tuple[str, Any]] = {
    "estimate": ("estimate", number),
    "std_error": ("std error", number),
    "t_value": ("t", fixed(2)),
    "p_value": ("p", p_value),
    "conf_low": ("2.5%", number),
    "conf_high": ("97.5%", number),
    "nobs": ("rows", count),
    "df_model": ("df", count),
    "r2": ("R²", fraction),
    "adj_r2": ("adj R²", fraction),
    "rmse": ("RMSE", number),
    "aic": ("AIC", fixed(1)),
    "bic": ("BIC", fixed(1)),
    "f_pvalue": ("p of F", p_value),
    "cv_r2": ("CV R²", fraction),
    "cv_mse": ("CV MSE", number),
    "cv_mse_diff": ("over best", number),
    "cv_mse_diff_se": ("its std error", number),
    "train_r2": ("train R²", fraction),
    "test_r2": ("test R²", fraction),
    "train_r2_std": ("its spread", fraction),
    "test_r2_std": ("its spread", fraction),
}


def _columns(heading: str, labels: Any, values: Any, names: Sequence[str]) -> list[TextColumn]:
    known = [
        (_COLUMNS[name][0], getattr(values[name], "values", values[name]), _COLUMNS[name][1])
        for name in names
    ]
    return [(heading, labels, printable), *known]


def _argument(name: str) -> str:
    return "the values given" if is_held(name) else name


def _scale_notes(design: Design, source: Source, options: Options, dropped: int) -> list[str]:
    notes = []
    if dropped:
        notes.append(dropped_rows(design, source, options, dropped))
    if options.requirements.weights is not None:
        notes.append(f"Weighted by {_argument(options.requirements.weights)}.")
    if design.formula.expressions[design.formula.response].code is not None:
        notes.append(f"Predictions and scores are on the scale of {design.formula.response_name}.")
    for key, kind in design.encoder.kinds.items():
        if unit := getattr(kind, "unit", None):
            notes.append(f"{design.formula.expressions[key].name} is counted in {unit}.")
    return notes


def _notes(model: Model) -> list[str]:
    dropped = model.solution.seen - model.solution.nobs
    return _scale_notes(model.design, model.source, model.options, dropped)


def _covariance_notes(options: Options, clusters: int = 0) -> list[str]:
    if options.cov_type == "CR1":
        name = _argument(str(options.requirements.cluster))
        how_many = f", {clusters:,} clusters" if clusters else ""
        return [f"Errors and tests are clustered by {name} (CR1{how_many})."]
    robust = f"Errors and tests are robust to unequal variances ({options.cov_type})."
    return [] if options.cov_type == "classical" else [robust]


def fit_report(
    model: Model,
    s: Mapping[str, Any],
    tidy: Mapping[str, Any],
    df_tests: float,
    cautions: Sequence[str],
) -> Report:
    centred, response = model.solution.centred, model.design.formula.response_name
    explained = (
        f"the variance of {response}" if centred else f"the uncentred sum of squares of {response}"
    )
    answer = (
        f"Explains {percent(s['r2'])} of {explained}: "
        f"R² {fraction(s['r2'])}, adjusted {fraction(s['adj_r2'])}"
    )
    aic, bic, loglik = (fixed(1)(s[name]) for name in ("aic", "bic", "loglik"))
    details = [
        f"{counted(s['nobs'], 'row')}; sigma {number(s['sigma'])}, RMSE {number(s['rmse'])}",
        f"AIC {aic}, BIC {bic}, log-likelihood {loglik}",
    ]
    if not math.isnan(s["f_value"]):
        p = "< 0.001" if s["f_pvalue"] < 0.001 else f"= {p_value(s['f_pvalue'])}"
        test = f"F({s['df_model']}, {df_tests:.0f}) = {number(s['f_value'])}, p {p}"
        details.insert(1, f"Test that every slope is 0: {test}")
    squares, dfs = (
        [s["ess"], s["rss"], s["tss"]],
        [s["df_model"], s["df_resid"], s["nobs"] - centred],
    )
    sources = [
        "Explained (ESS)",
        "Residual (RSS)",
        "Total (TSS)" if centred else "Total (uncentred)",
    ]
    sums: list[TextColumn] = [
        ("source", sources, str),
        ("df", dfs, count),
        ("sum of squares", squares, number),
        (
            "mean square",
            [ss / df if df else math.nan for ss, df in zip(squares, dfs, strict=True)],
            number,
        ),
        (
            "share",
            [s["r2"], 1 - s["r2"], 1.0],
            lambda v: "NaN" if math.isnan(v) else f"{v:.1%}",
        ),
    ]
    return Report(
        f"Linear regression: {' '.join(model.design.formula.text.split())}",
        "R² is undefined" if math.isnan(s["r2"]) else answer,
        details,
        [*_notes(model), *_covariance_notes(model.options, model.clusters), *cautions],
        [
            TextTable.of(
                "Coefficients",
                _columns("term", model.design.coding.names, tidy, list(tidy)),
                "tidy()",
                optional=2,
            ),
            TextTable.of("Sums of squares", sums),
        ],
    )


def selection_report(fit: Report, selected: Selected) -> Report:
    path, offered = selected.path, len(selected.subject.designs[0].formula.terms)
    chosen = selected.model.design.formula.term_names
    how = (
        f"Chosen by {_CRITERIA[selected.criterion]} with {_METHODS[selected.method]}: "
        f"{len(chosen)} of {counted(offered, 'term')}"
    )
    caution = (
        "p-values after a search are too small, and R² is too high. "
        "For an honest R², cv() repeats the search in each fold."
    )
    score = "cv_mse" if selected.criterion == "cv" else selected.criterion
    terms = path["terms"].tolist()
    changes = [
        " ".join(
            [*(f"+{t}" for t in now if t not in before), *(f"-{t}" for t in before if t not in now)]
        )
        + ("  (chosen)" if now == chosen else "")
        for before, now in zip([(), *terms], terms, strict=False)
    ]
    columns = [
        *_columns("df", path.index, path, ["r2", score]),
        ("change in terms", changes, printable),
    ]
    return replace(
        fit,
        details=[how, *fit.details],
        notes=[caution, *fit.notes, *selected.cautions],
        tables=[
            *fit.tables,
            TextTable.of("Best model found of each size", columns, ".path", wraps=3),
        ],
    )


def validation_report(validation: Validation, s: Mapping[str, Any], searched: bool) -> Report:
    model, design = validation.subject.models[0], validation.subject.designs[0]
    notes = [*_notes(model), *validation.cautions]
    if s["r2"] < 0:
        notes.append("An R² below 0 means that the model predicts worse than the mean does.")
    subject = "the search in " if searched else ""
    shown = {
        "RMSE": "rmse",
        "MAE": "mae",
        "MSE": "mse",
        "std error of MSE": "mse_se",
        "PRESS": "press",
    }
    return Report(
        f"Cross-validation of {subject}{' '.join(design.formula.text.split())}",
        f"R² on held-out rows {fraction(s['r2'])}, against {fraction(s['train_r2'])} in the sample",
        [f"{validation.folds.description.capitalize()}; {counted(s['nobs'], 'row')} scored"],
        notes,
        [
            TextTable.of(
                "Held-out errors",
                [("score", list(shown), str), ("value", [s[k] for k in shown.values()], number)],
            )
        ],
    )


def _model_name(label: Any) -> str:
    return printable(label) if isinstance(label, str) else f"model {printable(label)}"


def comparison_report(compared: Compared) -> Report:
    table, labels, model = compared.table, compared.labels, compared.models[0]
    answer, details = "No model could be cross-validated", []
    if table["cv_mse"].notna().any():
        best, simple = (best_row(compared, "cv", one_se) for one_se in (False, True))
        r2 = fraction(table["cv_r2"].iloc[best])
        answer = f"Best on held-out rows: {_model_name(labels[best])} (R² {r2})"
        details.append(f"Smallest within one standard error of it: {_model_name(labels[simple])}")
    folds = compared.validation.folds.description.capitalize()
    details.append(f"{folds}; {counted(model.solution.nobs, 'row')} common to all")
    held_out = _columns(
        "model", labels, table, ["cv_r2", "cv_mse", "cv_mse_diff", "cv_mse_diff_se"]
    )
    in_sample = _columns(
        "model", labels, table, ["df_model", "r2", "adj_r2", "aic", "bic", "p_value"]
    )
    in_sample[-1] = (*in_sample[-1][:2], lambda value: "" if math.isnan(value) else p_value(value))
    return Report(
        f"Comparison of {counted(len(labels), 'model')} for {model.design.formula.response_name}",
        answer,
        details,
        [*_notes(model), *_covariance_notes(model.options, model.clusters), *compared.cautions],
        [
            TextTable.of("On held-out rows", held_out, ".table"),
            TextTable.of(
                "In the sample (p is of the F test against the row above, if nested)",
                in_sample,
                ".table",
            ),
        ],
    )


def groups_report(groups: Groups, glance: pd.DataFrame, coef: pd.DataFrame) -> Report:
    r2, by = glance["r2"].dropna(), ", ".join(groups.grouping.by)
    spread = (
        f": R² from {fraction(r2.min())} to {fraction(r2.max())}, median {fraction(r2.median())}"
    )
    dropped = int(glance["n_dropped"].sum() + (groups.grouping.codes < 0).sum())
    summary = coef.quantile([0, 0.5, 1])
    across: list[TextColumn] = [
        (h, row, number)
        for h, row in zip(("lowest", "median", "highest"), summary.to_numpy(), strict=True)
    ]
    return Report(
        f"Linear regression by {by}: {' '.join(groups.design.formula.text.split())}",
        counted(len(glance), "fit") + (spread if len(r2) else ""),
        [counted(int(glance["nobs"].sum()), "row")],
        [
            *_scale_notes(groups.design, groups.raw, groups.options, dropped),
            *_covariance_notes(groups.options),
            *groups.cautions,
        ],
        [
            TextTable.of(
                "Coefficients across groups", [("term", coef.columns, printable), *across], ".coef"
            ),
            TextTable.of(
                "Groups",
                _columns(
                    "group", glance.index, glance, ["nobs", "r2", "adj_r2", "rmse", "f_pvalue"]
                ),
                "glance()",
            ),
        ],
    )


def learning_report(formula: str, table: pd.DataFrame, repeats: int) -> Report:
    last = table.iloc[-1]
    return Report(
        f"Learning curve of {formula}",
        f"With {counted(int(table.index[-1]), 'row')}: R² {fraction(last['test_r2'])} "
        f"on the other rows, {fraction(last['train_r2'])} on its own",
        [f"Means and standard deviations over {counted(repeats, 'random split')}"],
        tables=[
            TextTable.of(
                "By training size",
                _columns("rows", table.index, table, list(table.columns)),
                ".table",
            )
        ],
    )


def bootstrap_report(formula: str, draws: int, noun: str, table: pd.DataFrame) -> Report:
    clear = table.index[(table["conf_low"] > 0) | (table["conf_high"] < 0)].tolist()
    return Report(
        f"Bootstrap of {formula}",
        f"95% intervals that exclude 0: {listing(clear, 6, str) or 'none'}",
        [f"{counted(draws, 'draw')} of {noun}, with replacement; percentile intervals"],
        tables=[
            TextTable.of(
                "Coefficients",
                _columns("term", table.index, table, list(table.columns)),
                "conf_int()",
            )
        ],
    )
