"""What was given to `compare`, as labelled recipes with their options.

Formulas of one response share a single pass (`comparison.py`). Anything else is a `contest`.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from pdreg.errors import PdregError, listing
from pdreg.fitting import read_formula
from pdreg.formula.environment import Environment
from pdreg.model import ONE_COLUMN_OPTIONS, Options
from pdreg.model_selection.comparison import Compared, compare
from pdreg.model_selection.contest import contest, shares_response
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.recipes import Recipe, fit_recipe
from pdreg.row_options import GivenOptions, reserved_by, with_changed_options, with_options
from pdreg.rows import Source


@runtime_checkable
class Repeatable(Protocol):
    """A result whose whole procedure can be done again."""

    def _recipe(self) -> Recipe: ...


def compare_any(
    source: Source,
    models: object,
    given: GivenOptions,
    folds: FoldOptions,
    scale: str,
    environment: Environment,
) -> Compared:
    source, options = with_options(source, given)
    reserved = reserved_by(options, folds.groups, folds.stratify, folds.folds)
    entrants = _labelled(models)
    recipes = {}
    for label, entrant in entrants.items():
        if isinstance(entrant, str):
            bound = read_formula(source, entrant, reserved, environment)
            recipes[label] = fit_recipe(bound, options)
        else:
            changes = _changes(given, options)
            source, own = with_changed_options(source, entrant.options, changes, is_same_data=False)
            recipes[label] = entrant._replace(options=own)

    are_formulas = all(isinstance(entrant, str) for entrant in entrants.values())
    if are_formulas and scale == "model" and shares_response(list(recipes.values())):
        return compare(source, {label: own.bound for label, own in recipes.items()}, options, folds)
    if given.time is False:
        folds = replace(folds, time=False)
    shared = _shared(options, [recipe.options for recipe in recipes.values()], folds)
    return contest(source, recipes, shared, folds, scale)


def _labelled(models: object) -> dict[Hashable, str | Recipe]:
    found: dict[Hashable, str | Recipe] = {}
    if isinstance(models, Mapping) and not hasattr(models, "tidy"):
        found = {label: _entrant(model) for label, model in models.items()}
    elif isinstance(models, str | Mapping) or not isinstance(models, Iterable):
        raise PdregError("compare() takes a list of formulas or fits, or a dict of them by label.")
    else:
        entrants = list(map(_entrant, models))
        texts = [entrant for entrant in entrants if isinstance(entrant, str)]
        if len(set(texts)) < len(texts):
            raise PdregError("A formula is listed twice. List each once, or label them in a dict.")
        seen: Counter[str] = Counter()
        for entrant in entrants:
            name = entrant if isinstance(entrant, str) else _name_of(entrant)
            seen[name] += 1
            found[name if seen[name] == 1 else f"{name} ({seen[name]})"] = entrant
    if not found:
        raise PdregError("There are no formulas to compare. Give at least one.")
    return found


def _entrant(model: object) -> str | Recipe:
    if isinstance(model, str):
        return model
    if isinstance(model, Repeatable):
        return model._recipe()
    fix = " For fits with by=, compare within one group's rows." if hasattr(model, "keys") else ""
    raise PdregError(
        "A model to compare must be a formula's text, or the result of fit, select, ridge or "
        f"lasso; not {type(model).__name__}.{fix}"
    )


def _name_of(recipe: Recipe) -> str:
    text = recipe.bound.formula.text
    return f"{text} ({recipe.kind})" if recipe.kind else text


def _changes(given: GivenOptions, options: Options) -> dict[str, object]:
    """The options that were given to `compare`, which replace a result's own."""
    changes = {name: getattr(given, name) for name in ("cov_type", "cluster", "lags")}
    changes |= {name: getattr(options, name) for name in ONE_COLUMN_OPTIONS}
    return {name: value for name, value in changes.items() if value is not None}


def _shared(given: Options, each: Sequence[Options], folds: FoldOptions) -> Options:
    """The weights of the scores; and the clusters and time of the folds, if any model has them."""
    if len({own.frequency for own in each}) > 1:
        raise PdregError("The models count the rows differently. Pass one frequency= to compare().")
    weights = each[0].weights if len({own.weights for own in each}) == 1 else None
    shared = replace(given, weights=weights, frequency=each[0].frequency)
    for own in each:
        if folds.time_for(own) is not None:
            _check_agree("time", [shared.time, own.time])
            shared = replace(shared, time=own.time)
    if given.estimator.cluster_column is None and folds.groups is None and shared.time is None:
        clustered = [own.estimator for own in each if own.estimator.cluster_column is not None]
        _check_agree("groups", [estimator.cluster_column for estimator in clustered])
        shared = replace(shared, estimator=clustered[0]) if clustered else shared
    return shared


def _check_agree(option: str, columns: Sequence[str | None]) -> None:
    named = list(dict.fromkeys(column for column in columns if column is not None))
    if len(named) > 1:
        raise PdregError(
            f"The models would make their folds by different columns ({listing(named)}). "
            f"Pass one {option}= to compare()."
        )
