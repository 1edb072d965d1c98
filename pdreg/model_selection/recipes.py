"""What `compare` asks of a result, so that it can do all over again on other rows.

A result takes part by having a method `_recipe()` that returns a `Recipe`. `compare` finds the
rows that every recipe can use, and runs each on those. From the `Entry` that comes back it gets
the errors in the sample and on each fold. An entry works on its model's own scale: undoing a
transformed response is left to `compare`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from pdreg.fitting import BoundFormula, fit_model
from pdreg.formula.design import Design
from pdreg.inference.undefined import NO_PREDICTORS, fit_warnings
from pdreg.model import Options
from pdreg.model_selection.folds import FoldOptions, Folds
from pdreg.model_selection.heldout import ByFold
from pdreg.model_selection.in_sample import OfRows
from pdreg.model_selection.procedure import Procedure
from pdreg.model_selection.selection import SearchOptions, select
from pdreg.model_selection.validation import fit_folds
from pdreg.rows import Source
from pdreg.sample import Sample


class Entry(NamedTuple):
    """A recipe, run on the common rows. Its functions get rows as `design`'s encoder reads them."""

    result: object  # what `Comparison.fits` gives; or a `Sample` or `Selected`, to make it of
    design: Design  # of all that it may use
    df_model: float  # effective, if it is penalised
    residuals: OfRows
    # The whole procedure without each fold, given `unseen=`: a `ByFold` for each of the splits.
    fit_folds: Callable[[Folds, str], Sequence[ByFold]]
    warnings: Sequence[str] = ()
    sample: Sample | None = None  # if it ends in least squares, and so has a likelihood
    is_plain: bool = False  # it is least squares with nothing chosen, which F tests need


class Recipe(NamedTuple):
    bound: BoundFormula  # of all that it may use
    options: Options
    # From raw rows, of which some may be out of use, and its options as `compare` has changed them.
    run: Callable[[Source, Options], Entry]
    kind: str = ""  # such as "lasso": it follows the formula in a label
    folds: FoldOptions | None = None  # its own, by which it chooses


def fit_recipe(bound: BoundFormula, options: Options) -> Recipe:
    def run(source: Source, options: Options) -> Entry:
        sample = fit_model(source, bound, options)
        entry = _least_squares(sample, sample, sample.model.design, Procedure.of(sample.model))
        return entry._replace(is_plain=True)

    return Recipe(bound, options, run)


def search_recipe(bound: BoundFormula, options: Options, wanted: SearchOptions) -> Recipe:
    folds = None if wanted.folds is None else wanted.folds.for_other_rows()

    def run(source: Source, options: Options) -> Entry:
        selected = select(source, bound, options, wanted._replace(folds=folds))
        target = selected.target
        return _least_squares(selected, selected.sample, target.designs[0], target.procedure)

    return Recipe(bound, options, run, "search", folds)


def model_warnings(sample: Sample) -> list[str]:
    """A baseline is meant to have no predictors."""
    return [sentence for sentence in fit_warnings(sample.model) if sentence != NO_PREDICTORS]


def _least_squares(result: object, sample: Sample, design: Design, procedure: Procedure) -> Entry:
    solution = sample.model.solution
    df_model, by_fold = int(solution.sums.df_model), partial(fit_folds_of, procedure)
    warnings = model_warnings(sample)
    return Entry(result, design, df_model, solution.residuals, by_fold, warnings, sample)


def fit_folds_of(procedure: Procedure, folds: Folds, unseen: str) -> list[ByFold]:
    return fit_folds(folds, procedure._replace(unseen=unseen))
