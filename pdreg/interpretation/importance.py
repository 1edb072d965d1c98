"""Which terms matter: their shares of R², what each adds to the others, and the same held out."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, Ints, positive
from pdreg.errors import PdregError, warn
from pdreg.fitting import BoundFormula, fit_together
from pdreg.inference.anova import recoded
from pdreg.interpretation import tolerances
from pdreg.interpretation.shapley import shapley
from pdreg.interpretation.without_terms import Subsets, WithoutEachTerm
from pdreg.linalg import Problem, Solution, with_threads_for
from pdreg.model import Model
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
    pool, solution = make_pool(model.design, frozenset()), model.solution
    if pool.names != model.design.coding.names or not formula.intercept:
        solution = Problem.of(sample.source(), pool.columns).solve()
    margins, columns = pool.candidates.margins, pool.candidates.columns
    # Without a term go those that contain it.
    others = [
        [own for own in range(len(margins)) if own != term and term not in margins[own]]
        for term in range(len(margins))
    ]

    root = _root_after_intercept(solution, pool) / positive(float(sums.total_norm))
    widths = [len(own) for own in columns]
    shares = with_threads_for(
        root.size, partial(shapley, np.nan_to_num(root), widths, margins, seed)
    )
    unique = [_gain_over(solution, columns, kept) for kept in others]
    table = pd.DataFrame(
        np.transpose(
            [
                shares.gains,
                unique,
                _held_out_drops(sample, model, pool, others, folds),
                shares.errors,
            ]
        ),
        pd.Index(formula.term_names, name="term"),
        list(COLUMNS),
    )
    if not sums.total_norm:
        return table * np.nan
    if formula.absorbed:  # they are in every model, and so enter first
        between = float(sums.r2) - shares.gains.sum()
        table.loc[formula.absorbed_text.strip()] = [between, np.nan, np.nan, 0.0]
    return table


def _root_after_intercept(solution: Solution, pool: Pool) -> Floats:
    """Of each term's columns in turn, and then of the response in its own units."""
    scaled, candidates = solution.unit_scaled(), pool.candidates
    order = candidates.columns_of(frozenset(range(len(candidates.columns))))
    separations = tolerances.SEPARATION * np.eye(len(scaled.is_kept) + 1)[:-1][~scaled.is_kept]
    matrix = np.vstack([np.column_stack([scaled.columns, scaled.response]), separations])
    matrix = np.pad(matrix, ((0, max(matrix.shape[1] - len(matrix), 0)), (0, 0)))
    intercept = matrix[:, candidates.intercept]  # of length 1, if there is one
    root = matrix[:, np.append(order[len(candidates.intercept) :], -1)]
    root -= intercept @ (intercept.T @ root)
    root[:, -1] *= scaled.response_scale
    return root


def _gain_over(solution: Solution, columns: Sequence[Ints], kept: list[int]) -> float:
    """The share of the total squares that all the terms explain and these do not."""
    dropped = [own for term, own in enumerate(columns) if term not in kept]
    along = solution.effects() @ solution.added_by(np.concatenate(dropped))
    return float(np.square(along / positive(solution.sums.total_norm)).sum())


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
        Subsets(columns, columns, list(map(frozenset, subsets)), bound, model.options),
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
