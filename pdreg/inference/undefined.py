"""What is undefined in a fit, and why: the sentences of its one warning."""

from collections import Counter
from collections.abc import Mapping
from itertools import compress

import numpy as np

from pdreg.arrays import Bools
from pdreg.errors import counted, listing, warn
from pdreg.formula.encoder import Factor
from pdreg.formula.parse import absorbed_name
from pdreg.inference.estimates import overall_test, standard_errors
from pdreg.linalg import AbsorbedSolution, coefficient_vectors
from pdreg.model import Model, Options

NO_PREDICTORS = "The model has no predictors, so there is no F test."
_MOST_NAMES = 8


def aliased_names(model: Model) -> list[str]:
    return _names(model, model.solution.is_aliased)


def blind_names(model: Model) -> list[str]:
    """The coefficients that one row or cluster decides, so that their robust error is unknown."""
    return _names(model, _is_blind(model))


def dropped_rows(count: int, gaps: Mapping[str, int], options: Options) -> str:
    """How many rows were dropped, and for gaps in which columns."""
    cause = "a missing value" if options.weights is None else "a missing value or a weight of 0"
    text = f"{counted(count, 'row')} dropped for {cause}"
    columns = [f"{name}: {rows:,}" for name, rows in Counter(gaps).most_common()]
    return f"{text} ({listing(columns, 3, str)})." if columns else f"{text}."


def warn_of(model: Model, sentences: list[str]) -> None:
    """A fit's one warning. If most rows were dropped, that is likely the cause, and comes first."""
    if sentences and model.n_dropped > model.solution.sums.nobs:
        sentences = [dropped_rows(model.n_dropped, model.gaps, model.options), *sentences]
    warn(*sentences)


def fit_warnings(model: Model) -> list[str]:
    sums = model.solution.sums
    sentences = [*_of_aliasing(model), *_of_single_levels(model)]
    if not sums.df_resid:
        sentences.append(
            f"There are no residual degrees of freedom ({counted(int(sums.nobs), 'row')} and as "
            "many coefficients), so errors and tests are NaN. Use more rows or fewer terms."
        )
    elif not sums.total_norm:
        sentences.append("The response is constant, so r2 and the tests are NaN.")
    elif not sums.resid_norm:
        sentences.append(
            "The fit is perfect but for rounding, so the tests and the likelihood are NaN."
        )
    elif not sums.df_slopes:
        sentences = sentences or [NO_PREDICTORS]
    elif not model.covariance.is_regular:
        sentences += _of_robust_errors(model)
    return sentences


def _names(model: Model, is_chosen: Bools) -> list[str]:
    return list(compress(model.design.coding.names, is_chosen.tolist()))


def _is_blind(model: Model) -> Bools:
    solution = model.solution
    if not model.covariance.has_blind_directions:
        return np.zeros_like(solution.is_aliased)
    return model.covariance.is_blind(coefficient_vectors(solution)) & ~solution.is_aliased


def _of_aliasing(model: Model) -> list[str]:
    if model.solution.rank == len(model.solution.coef):
        return []
    design, names = model.design, aliased_names(model)
    sentences = [
        f"Aliased, so NaN: {listing(names, _MOST_NAMES, str)}. The fit is that without "
        f"{'it' if len(names) == 1 else 'them'}.",
        *_of_relations(model),
    ]
    if not design.learns:  # as a spline does
        return sentences
    for term, at in zip(design.formula.terms, design.coding.term_columns, strict=True):
        if model.solution.is_aliased[at].any() and design.spline_spans_constant(term):
            name = design.formula.term_name(term)
            fix = "give cr, cc and te constraints='center', or bs no include_intercept"
            return [*sentences, f"The spline in {name} spans the intercept: {fix}."]
    return sentences


def _of_relations(model: Model) -> list[str]:
    """Which terms determine each aliased column. Columns with the same cause share a sentence."""
    design, solution = model.design, model.solution
    term_of = np.full(len(design.coding.names), -1)  # the intercept is no term
    for place, at in enumerate(design.coding.term_columns):
        term_of[at] = place
    is_maker = solution.determining()
    factors = [f"the effects of {absorbed_name(term)}" for term in design.formula.absorbed]
    has_effects = np.zeros((len(is_maker), len(factors)), bool)
    if isinstance(solution, AbsorbedSolution):
        has_effects = solution.factors_in_relations()

    def cause_of(relation: int) -> str:
        makers = np.unique(term_of[~solution.is_aliased][is_maker[relation]])
        terms = [design.formula.term_names[place] for place in makers[makers >= 0].tolist()]
        terms += compress(factors, has_effects[relation])
        if terms:
            return f"determined by {listing(terms, _MOST_NAMES, str)}"
        return "constant" if len(makers) or factors else "0 in every row"

    by_cause: dict[str, list[str]] = {}
    causes: dict[bytes, str] = {}  # on wide data, thousands of relations have the same members
    patterns = np.ascontiguousarray(np.hstack([is_maker, has_effects]))
    for relation, name in enumerate(aliased_names(model)):
        if (pattern := patterns[relation].tobytes()) not in causes:
            causes[pattern] = cause_of(relation)
        by_cause.setdefault(causes[pattern], []).append(name)
    return [
        f"{listing(names, 3, str)} {'is' if len(names) == 1 else 'are'} {cause}."
        for cause, names in list(by_cause.items())[:_MOST_NAMES]
    ]


def _of_single_levels(model: Model) -> list[str]:
    design = model.design
    single = [
        f"{design.formula.expressions[key].name} has only the level {kind.levels[0]!r}"
        for key, kind in design.encoder.kinds.items()
        if isinstance(kind, Factor) and len(kind.levels) == 1
    ]
    return [f"{listing(single, 3, str)}, and so no effect."] if single else []


def _of_robust_errors(model: Model) -> list[str]:
    solution, covariance = model.solution, model.covariance
    sentences = []
    is_blind = _is_blind(model)
    if is_blind.any():
        unit = model.options.estimator.unit
        sentences.append(
            f"The robust error of {listing(_names(model, is_blind), _MOST_NAMES, str)} is NaN: "
            f"one {unit} decides it alone, and leaves no residual."
        )
        sentences += _of_terms_that_factors_determine(model, is_blind)
    is_rounding = np.isnan(standard_errors(solution, covariance))
    if names := _names(model, is_rounding & ~is_blind & ~solution.is_aliased):
        reason = "the residuals that measure it are 0 but for rounding"
        if covariance.is_repaired:
            reason = "its two-way variance is not positive"
        sentences.append(
            f"The robust error of {listing(names, _MOST_NAMES, str)} is NaN: {reason}."
        )
    if np.isnan(overall_test(solution, covariance).f_value):
        reason = "its covariance is singular"
        if solution.sums.df_slopes > covariance.most_constraints:
            reason = "it has more constraints than clusters"
        elif covariance.satterthwaite is not None and not is_rounding.any():
            reason = "the clusters leave it no degrees of freedom"
        sentences.append(f"The overall F test is NaN: {reason}.")
    return sentences


def _of_terms_that_factors_determine(model: Model, is_blind: Bools) -> list[str]:
    """A term that is constant within a factor's levels keeps its coefficient if it comes first."""
    formula, term_columns = model.design.formula, model.design.coding.term_columns
    determined: dict[str, list[str]] = {}
    for relation in model.solution.relations():
        members = [
            (name, at)
            for name, at in zip(formula.term_names, term_columns, strict=True)
            if relation[at].any() and is_blind[at].any()
        ]
        if len(members) > 1:
            widest, _ = max(members, key=lambda member: len(member[1]))
            determined.setdefault(widest, []).extend(name for name, _ in members if name != widest)
    return [
        f"{factor} determines {listing(list(dict.fromkeys(terms)), _MOST_NAMES, str)}, "
        "so the effect of that cannot be told from the effects of its levels."
        for factor, terms in determined.items()
    ]
