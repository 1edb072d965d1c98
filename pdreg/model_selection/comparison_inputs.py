"""What was given to `compare`, as labelled recipes with their options.

Formulas of one response share a single pass (`comparison.py`). Others are fitted one by one
(`separate_comparison.py`).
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
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.recipes import Recipe, fit_recipe
from pdreg.model_selection.separate_comparison import compare_separately, shares_response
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
    listed = _labelled(models)
    recipes = {}
    for label, model in listed.items():
        if isinstance(model, str):
            bound = read_formula(source, model, reserved, environment)
            recipes[label] = fit_recipe(bound, options)
        else:
            changes = _changes(given, options)
            source, own = with_changed_options(source, model.options, changes, is_same_data=False)
            recipes[label] = model._replace(options=own)

    are_formulas = all(isinstance(model, str) for model in listed.values())
    if are_formulas and scale == "model" and shares_response(list(recipes.values())):
        return compare(source, {label: own.bound for label, own in recipes.items()}, options, folds)
    if given.time is False:
        folds = replace(folds, time=False)
    each = list(recipes.values())
    return compare_separately(
        source, recipes, *_with_folds(_shared(options, each), folds, each), scale
    )


def _labelled(models: object) -> dict[Hashable, str | Recipe]:
    found: dict[Hashable, str | Recipe] = {}
    if isinstance(models, Mapping) and not hasattr(models, "tidy"):
        found = {label: _formula_or_recipe(model) for label, model in models.items()}
    elif isinstance(models, str | Mapping) or not isinstance(models, Iterable):
        raise PdregError("compare() takes a list of formulas or fits, or a dict of them by label.")
    else:
        listed = list(map(_formula_or_recipe, models))
        texts = [model for model in listed if isinstance(model, str)]
        if len(set(texts)) < len(texts):
            raise PdregError("A formula is listed twice. List each once, or label them in a dict.")
        seen: Counter[str] = Counter()
        for model in listed:
            name = model if isinstance(model, str) else _name_of(model)
            seen[name] += 1
            found[name if seen[name] == 1 else f"{name} ({seen[name]})"] = model
    if not found:
        raise PdregError("There are no formulas to compare. Give at least one.")
    return found


def _formula_or_recipe(model: object) -> str | Recipe:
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


def _shared(given: Options, each: Sequence[Recipe]) -> Options:
    """With the weights and the frequencies of the scores."""
    first = each[0].options
    if any(own.options.frequency != first.frequency for own in each):
        raise PdregError("The models count the rows differently. Pass one frequency= to compare().")
    are_alike = all(own.options.weights == first.weights for own in each)
    return replace(given, weights=first.weights if are_alike else None, frequency=first.frequency)


def _with_folds(
    shared: Options, folds: FoldOptions, each: Sequence[Recipe]
) -> tuple[Options, FoldOptions]:
    """Unless `compare` was told otherwise, the folds of all follow any model's time or groups."""
    for own in each:
        if _groups_of(own) is None and folds.time_for(own.options) is not None:
            _check_agree("time", [shared.time, own.options.time])
            shared = replace(shared, time=own.options.time)
    is_told = folds.groups is not None or shared.estimator.cluster_column is not None
    if is_told or folds.time_for(shared) is not None:
        return shared, folds
    estimators = [own.options.estimator for own in each]
    clustered = [own for own in estimators if own.cluster_column is not None]
    groups = list(filter(None, map(_groups_of, each))) if folds.folds is None else []
    _check_agree("groups", [*(own.cluster_column for own in clustered), *groups])
    if groups:
        return shared, replace(folds, groups=groups[0])
    return replace(shared, estimator=clustered[0]) if clustered else shared, folds


def _groups_of(recipe: Recipe) -> str | None:
    """The column whose groups it keeps whole while it chooses."""
    groups = None if recipe.folds is None else recipe.folds.groups
    return groups if isinstance(groups, str) else None


def _check_agree(option: str, columns: Sequence[str | None]) -> None:
    named = list(dict.fromkeys(column for column in columns if column is not None))
    if len(named) > 1:
        raise PdregError(
            f"The models would make their folds by different columns ({listing(named)}). "
            f"Pass one {option}= to compare()."
        )
