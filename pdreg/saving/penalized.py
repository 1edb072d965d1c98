"""The whole record of a ridge, lasso or elastic net fit."""

from pdreg.formula.environment import Environment
from pdreg.formula.every_level import code_every_level
from pdreg.linalg import (
    PenalizedSolution,
    SumsOfSquares,
    predictor_of,
    shifted_by,
)
from pdreg.linalg.layout import Layout
from pdreg.penalized.method import Method
from pdreg.penalized.model import Choice, Path, PenalizedModel
from pdreg.saving.covariance import options_facts, read_options
from pdreg.saving.design import design_facts, read_design
from pdreg.saving.effects import effects_facts, read_effects
from pdreg.saving.fields import Facts, Fields, spelled
from pdreg.saving.folds import can_be_saved, folds_facts, read_folds
from pdreg.saving.model import dropped_facts, read_dropped, read_smearing, smearing_facts

_SCORES = ("df", "r2", "cv_mse", "cv_mse_se")


def penalized_facts(model: PenalizedModel, method: Method | None) -> Facts:
    path, choice = model.path, model.choice
    return {
        **design_facts(model.design, code_every_level),
        "options": options_facts(model.options),
        **dropped_facts(model.n_dropped, model.gaps),
        "smearing": smearing_facts(model.smearing),
        "solution": _solution_facts(model.solution),
        "path": {
            "penalties": spelled(path.penalties),
            **{name: spelled(getattr(path, name)) for name in _SCORES},
            "coefficients": spelled(path.coef),
        },
        "choice": {
            "place": int(choice.place),
            "l1_ratio": choice.l1_ratio,
            "one_se": choice.one_se,
            "folds": choice.folds,
            "default_path": choice.is_default_path,
        },
        "procedure": method and _method_facts(method),
    }


def read_penalized(fields: Fields, env: Environment) -> PenalizedModel:
    design = read_design(fields, env, code_every_level)
    fields.require(design.formula.intercept or design.formula.absorbed, "intercept", "true")
    path = _read_path(fields.part("path"), len(design.coding.names))
    part = fields.part("choice")
    choice = Choice(
        place=part.count("place", 0, len(path.penalties) - 1),
        l1_ratio=part.size("l1_ratio"),
        one_se=part.flag("one_se"),
        folds=part.text("folds"),
        is_default_path=part.flag("default_path"),
    )
    part.require(choice.l1_ratio <= 1, "l1_ratio", "at most 1")
    layout, df = design.coding.layout, path.df[choice.place]
    solution = _read_solution(fields.part("solution"), layout, df)
    options = read_options(fields.part("options"))
    return PenalizedModel(
        design, options, solution, path, choice, *read_dropped(fields), read_smearing(fields)
    )


def _method_facts(method: Method) -> Facts | None:
    if not can_be_saved(method.folds):
        return None
    return {"folds": folds_facts(method.folds), "default_folds": method.has_default_folds}


def read_method(fields: Fields, model: PenalizedModel) -> Method | None:
    if not fields.has("procedure"):
        return None
    part, choice = fields.part("procedure"), model.choice
    penalties = None if choice.is_default_path else model.path.penalties
    folds = read_folds(part.part("folds"))
    return Method(choice.l1_ratio, penalties, choice.one_se, folds, part.flag("default_folds"))


def _read_path(fields: Fields, columns: int) -> Path:
    penalties = fields.floats("penalties", None)
    count = len(penalties)
    scores = {name: fields.floats(name, count, finite=name == "df") for name in _SCORES}
    return Path(penalties=penalties, coef=fields.floats("coefficients", count, columns), **scores)


def _solution_facts(solution: PenalizedSolution) -> Facts:
    sums = solution.sums
    return {
        "shifts": spelled(solution.predictor.shifted.column_shifts),
        "coefficients": spelled(solution.predictor.coef),
        "response_mean": solution.shifted_mean,
        "deviations": spelled(solution.column_sizes),
        "nobs": int(sums.nobs),
        "weight": spelled(sums.weight),
        "root_rss": spelled(sums.resid_norm),
        "root_ess": spelled(sums.explained_norm),
        "root_tss": spelled(sums.total_norm),
        "effects": _effects_facts(solution),
    }


def _effects_facts(solution: PenalizedSolution) -> Facts | None:
    effects, relation = solution.predictor.shifted.effects, solution.predictor.level_relation
    return effects and {
        **effects_facts(effects, relation),
        "df_absorbed": int(solution.sums.df_absorbed),
        "root_ss_slopes": spelled(solution.sums.slopes_norm),
        "root_ss_within": spelled(solution.sums.within_norm),
    }


def _read_solution(fields: Fields, layout: Layout, df: float) -> PenalizedSolution:
    shifted = shifted_by(layout, fields.floats("shifts", layout.width))
    total_norm, weight = fields.size("root_tss"), fields.number("weight")
    fields.require(weight > 0, "weight", "positive")
    sums = SumsOfSquares(
        nobs=fields.count("nobs", 1),
        rank=df + 1,
        resid_norm=fields.size("root_rss"),
        df_constant=1,
        explained_norm=fields.size("root_ess"),
        total_norm=total_norm,
        spread_norm=total_norm,
        weight=weight,
    )
    relation = None
    if layout.absorbed:
        part = fields.part("effects")
        effects, relation = read_effects(part, layout)
        shifted, df_absorbed = shifted.with_effects(effects), part.count("df_absorbed")
        sums = sums._replace(
            rank=sums.rank + df_absorbed,
            df_absorbed=df_absorbed,
            slopes_norm=part.size("root_ss_slopes"),
            within_norm=part.size("root_ss_within"),
        )
    return PenalizedSolution(
        predictor_of(shifted, fields.floats("coefficients", layout.width), relation),
        sums,
        fields.number("response_mean"),
        fields.floats("deviations", layout.response),
    )
