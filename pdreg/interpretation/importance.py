"""Which terms matter: their shares of R², what each adds to the others, and the same held out."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, positive
from pdreg.errors import PdregError, warn
from pdreg.fitting import BoundFormula, fit_together
from pdreg.inference.anova import recoded
from pdreg.interpretation.shapley import shapley
from pdreg.interpretation.without_terms import Subsets, WithoutEachTerm
from pdreg.linalg import Problem, with_threads_for
from pdreg.model import Model
from pdreg.model_selection.branches import Branch, Branches
from pdreg.model_selection.candidates import Pool, make_pool
from pdreg.model_selection.folds import FoldOptions
from pdreg.model_selection.validation import ValidationTarget, cross_validate
from pdreg.sample import Sample

COLUMNS = ("shapley_r2", "unique_r2", "cv_r2_drop", "shapley_se")


def importance(sample: Sample, folds: FoldOptions, seed: int) -> pd.DataFrame:
    """It takes thousands of small decompositions, which BLAS's threads only delay."""
    solution = sample.model.solution
    numbers = float(solution.sums.nobs) * solution.layout.width
    return with_threads_for(numbers, partial(_importance, sample, folds, seed))


def _importance(sample: Sample, folds: FoldOptions, seed: int) -> pd.DataFrame:
    model = recoded(sample.model, sample.source)  # so that every subset has the constant
    formula, sums = model.design.formula, model.solution.sums
    if not formula.terms:
        raise PdregError("The model has no terms to share R2 among. Add some predictors.")
    pool = make_pool(model.design, frozenset())
    margins, columns = pool.candidates.margins, pool.candidates.columns
    # Without a term go those that contain it.
    others = [
        [own for own in range(len(margins)) if own != term and term not in margins[own]]
        for term in range(len(margins))
    ]

    branches = _branches(sample, model, pool)
    to_r2 = np.square(branches[0].space.response_scale / positive(float(sums.total_norm)))
    numbers = max(branch.space.columns.size for branch in branches)
    widths = [len(own) for own in columns]
    shares = with_threads_for(numbers, partial(shapley, branches, widths, seed))
    gains = shares.gains * to_r2
    unique = np.array([_gain_over(branches, kept) for kept in others]) * to_r2
    drops = _held_out_drops(sample, model, pool, others, folds)
    table = pd.DataFrame(
        np.transpose([gains, unique, drops, shares.errors * to_r2]),
        pd.Index(formula.term_names, name="term"),
        list(COLUMNS),
    )
    if not sums.total_norm:
        return table * np.nan
    if formula.absorbed:  # they are in every model, and so enter first
        between = float(sums.r2) - gains.sum()
        table.loc[formula.absorbed_text.strip()] = [between, np.nan, np.nan, 0.0]
    return table


def _branches(sample: Sample, model: Model, pool: Pool) -> list[Branch]:
    if pool.is_fitted_by(model) and not pool.large_factors:
        return [Branch.of_fit(model.solution.unit_scaled(), pool.candidates)]
    return Branches.of(Problem.of(sample.source(), pool.columns), pool).each


def _gain_over(branches: list[Branch], kept: list[int]) -> float:
    """The squares that all the terms explain and these do not."""
    first, full = branches[0], branches[0].space.full
    if first.factor is not None and first.factor not in kept:
        without = branches[1].space.full
        return max(without.rss[0] - full.rss[0], 0.0) if without.rank < full.rank else 0.0
    dropped = np.concatenate([first.candidates.columns[term] for term in first.terms - set(kept)])
    from_zero = replace(full.tracking(dropped), rss=np.zeros(1))  # so that a small gain has digits
    return float(from_zero.without_first(len(dropped)).rss[0])


def _held_out_drops(
    sample: Sample, model: Model, pool: Pool, others: list[list[int]], folds: FoldOptions
) -> Floats:
    """From one cross-validation of the whole model beside all those that lack a term."""
    design = model.design
    formula, variables = design.formula, design.encoder.variables
    subsets = [list(range(len(others))), *others]
    columns = [np.sort(pool.candidates.columns_of(frozenset(terms))) for terms in subsets]
    formulas = [formula.with_terms([formula.terms[term] for term in terms]) for terms in subsets]
    bound = [
        BoundFormula(own, {key: variables[key] for key in own.expressions}) for own in formulas
    ]
    procedure = WithoutEachTerm(
        pool.columns,
        Subsets(columns, columns, list(map(frozenset, subsets)), bound[0], model.options),
        len(subsets),
        model.solution.whitening.is_well_conditioned,
        design.encoder if pool.span_depends_on_rows else None,
        partial(fit_together, bound, model.options),
    )
    target = ValidationTarget(procedure, [sample], sample.source(), [design])
    try:
        validation = cross_validate(target, folds)
    except PdregError as error:
        warn(f"cv_r2_drop is NaN: {error}")
        return np.full(len(others), np.nan)
    warn(*validation.warnings)
    return np.asarray(validation.scores.r2[0] - validation.scores.r2[1:])
