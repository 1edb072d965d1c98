"""Analysis of variance. A term's sum of squares is the fit's squared length along a subspace.

The types differ only in the subspace: what the term adds to the terms before it (1), to those that
do not contain it (2), or to all the others in sum-to-zero coding (3).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Floats, orthogonal_complement, orthonormal_columns, positive, unit_rows
from pdreg.errors import PdregError, listing, warn
from pdreg.formula.coding import with_sum_contrasts
from pdreg.formula.design import Design
from pdreg.inference.distributions import f_pvalue
from pdreg.inference.hypotheses import SINGULAR
from pdreg.linalg import Problem
from pdreg.model import Model
from pdreg.rows import Source


class _Subspace(NamedTuple):
    """Orthonormal columns, in whitened coordinates."""

    given: Floats  # what the terms that contain this one add; a robust test is conditional on it
    own: Floats


def anova(model: Model, rows: Callable[[], Source], kind: int) -> pd.DataFrame:
    """`rows` is called only if the model must be fitted again in another coding."""
    if kind == 1 and not model.options.estimator.is_classical:
        raise PdregError(
            "Type 1 ANOVA is a split of the classical sums of squares, and has no robust form. "
            "Use type=2, or fit without cov_type= and cluster=."
        )
    sums = model.solution.sums
    model = recoded(model, rows, sum_to_zero=kind == 3)
    covariance, effects = model.covariance, model.solution.effects()
    names = model.design.formula.term_names
    subspaces = _in_order(model) if kind == 1 else _after_the_others(model, kind)

    table, singular = [], []
    for name, (given, own) in zip(names, subspaces, strict=True):
        df = own.shape[1]
        both = np.hstack([given, own])
        f_value, df_den = covariance.wald(both, effects @ both, given.shape[1])
        if df and np.isnan(f_value) and covariance.sigma > 0:
            singular.append(name)
        squares = np.square(effects @ own).sum()
        table.append((df, squares, f_value, f_pvalue(f_value, df, df_den)))
    if singular:
        warn(f"The test of {listing(singular, show=str)} is NaN because {SINGULAR}")
    labels = [f"`{name}`" if name == "Residual" else name for name in names]
    rows_of_table = np.array([*table, (sums.df_resid, sums.rss, np.nan, np.nan)])
    dfs, all_squares, f_values, p_values = rows_of_table.T
    partial_eta2 = all_squares / positive(all_squares + sums.rss)
    partial_eta2[-1] = np.nan
    columns = {"df": dfs.astype(int), "ss": all_squares, "f_value": f_values, "p_value": p_values}
    columns |= {"ms": all_squares / positive(dfs), "partial_eta2": partial_eta2}
    return pd.DataFrame(columns, index=pd.Index([*labels, "Residual"], name="term"), copy=False)


def recoded(model: Model, rows: Callable[[], Source], sum_to_zero: bool = False) -> Model:
    """The same fit with an intercept if it spans a constant, and perhaps with other contrasts."""
    design = model.design
    formula, encoder = design.formula, design.encoder
    interactions = [term for term in formula.terms if len(term) > 1]
    if sum_to_zero and any(design.is_categorical(key) for term in interactions for key in term):
        if model.solution.is_aliased.any():
            raise PdregError(
                "Type 3 ANOVA is not defined for interactions with aliased coefficients, which "
                "empty cells cause. Use type=2."
            )
        encoder = replace(encoder, kinds=with_sum_contrasts(encoder.kinds))
    if model.solution.sums.df_constant and not formula.intercept:
        formula = formula.with_terms(formula.terms, intercept=True)
    if formula is design.formula and encoder is design.encoder:
        return model
    design, source = Design.of(formula, encoder, design.typical), rows()
    solution = Problem.of(source, design.shifted_layout).solve()
    covariance = model.options.estimator.estimate(solution, source)
    return replace(model, design=design, solution=solution, covariance=covariance)


def _in_order(model: Model) -> list[_Subspace]:
    solution = model.solution
    is_kept = ~solution.is_aliased
    directions = orthonormal_columns(unit_rows(solution.column_vectors(centred=False)[is_kept]))
    place = is_kept.cumsum() - 1
    return [
        _Subspace(directions[:, :0], directions[:, place[at[is_kept[at]]]])
        for at in model.design.coding.term_columns
    ]


def _after_the_others(model: Model, kind: int) -> list[_Subspace]:
    solution = model.solution
    terms = list(zip(model.design.formula.terms, model.design.coding.term_columns, strict=True))
    subspaces = []
    for term, at in terms:
        containing = [columns for other, columns in terms if set(term) < set(other)]
        if kind == 3 or not containing:
            subspaces.append(_Subspace(np.empty((solution.rank, 0)), solution.added_by(at)))
            continue
        given = solution.added_by(np.concatenate(containing))
        both = solution.added_by(np.concatenate([*containing, at]))
        subspaces.append(_Subspace(given, both @ orthogonal_complement(both.T @ given)))
    return subspaces
