"""What is undefined in a fit, and why: the text of its one warning."""

from collections import Counter

import numpy as np

from pdreg.arrays import Array
from pdreg.errors import counted, listing, warn
from pdreg.formula.design import Design
from pdreg.formula.encoder import Factor
from pdreg.inference.covariance import Covariance, coefficient_errors, inverse_root
from pdreg.inference.hypotheses import overall_f
from pdreg.model import Model, Options
from pdreg.rows import Source, in_memory

NO_PREDICTORS = "The model has no predictors, so there is no F test."


def aliased_names(model: Model) -> list[str]:
    names = model.design.coding.names
    return [names[at] for at in np.flatnonzero(~model.solution.parts.kept[: len(names)])]


def blind_names(model: Model, covariance: Covariance) -> list[str]:
    """The coefficients whose robust error cannot be measured."""
    if covariance.visible is None:
        return []
    names = model.design.coding.names
    unknown = np.isnan(coefficient_errors(model.solution, covariance))
    return [names[at] for at in np.flatnonzero(unknown & model.solution.parts.kept[: len(names)])]


def dropped_rows(design: Design, source: Source, options: Options, count: int) -> str:
    """How many rows were dropped, and for gaps in which columns."""
    cause = (
        "a missing value"
        if options.requirements.weights is None
        else "a missing value or a weight of 0"
    )
    text = f"{counted(count, 'row')} dropped for {cause}"
    if source.partitioned:
        return f"{text}."
    table = in_memory(source).table
    gaps = Counter({name: int(table[name].isna().sum()) for name in design.formula.columns})
    named = [f"{name}: {missing:,}" for name, missing in gaps.most_common() if missing]
    return f"{text} ({listing(named, 3, str)})." if named else f"{text}."


def warn_of(model: Model, said: list[str]) -> None:
    """A fit's one warning. If most rows were dropped, that is likely the cause, and comes first."""
    dropped = model.solution.seen - model.solution.nobs
    if said and dropped > model.solution.nobs:
        said = [dropped_rows(model.design, model.source, model.options, dropped), *said]
    warn(*said)


def cautions(model: Model, covariance: Covariance) -> list[str]:
    solution, design, said = model.solution, model.design, []
    if len(solution.parts.null):
        said.append(
            f"Aliased, so NaN: {listing(aliased_names(model), 8, str)}. Such a column is constant "
            "or a combination of earlier ones, and the fit is that without it."
        )
        if any(name.startswith(("cr(", "cc(", "te(")) for name in aliased_names(model)):
            said.append("cr, cc and te span the intercept, unless given constraints='center'.")
    constant = [
        f"{design.formula.expressions[key].name} has only the level {kind.levels[0]!r}"
        for key, kind in design.encoder.kinds.items()
        if isinstance(kind, Factor) and len(kind.levels) == 1
    ]
    if constant:
        said.append(f"{listing(constant, 3, str)}, and so no effect.")
    if solution.nobs == solution.rank:
        said.append(
            f"There are no residual degrees of freedom ({counted(solution.nobs, 'row')} and as "
            "many coefficients), so errors and tests are NaN. Use more rows or fewer terms."
        )
    elif not solution.resid_norm and not solution.explained_norm:
        said.append("The response is constant, so R² and the tests are NaN.")
    elif not solution.resid_norm:
        said.append("The fit is perfect but for rounding, so the tests and the likelihood are NaN.")
    elif solution.rank == solution.centred:
        said = said or [NO_PREDICTORS]
    elif covariance.meat is not None:
        said += _robust_cautions(model, covariance, covariance.meat)

    return said


def _robust_cautions(model: Model, covariance: Covariance, meat: Array) -> list[str]:
    said = []
    if blind := blind_names(model, covariance):
        said.append(
            f"The robust error of {listing(blind, 8, str)} is NaN: one "
            f"{'cluster' if model.clusters else 'row'} decides it alone, and leaves no residual."
        )
    is_regular = covariance.visible is None and inverse_root(meat) is not None
    if not is_regular and np.isnan(overall_f(model.solution, covariance)):
        too_few = 0 < model.clusters <= model.solution.rank - model.solution.centred
        reason = (
            "it has more constraints than clusters" if too_few else "its covariance is singular"
        )
        said.append(f"The overall F test is NaN: {reason}.")
    return said
