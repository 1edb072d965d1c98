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
from pdreg.covariance import Covariance, Wald
from pdreg.errors import PdregError, listing, warn
from pdreg.formula.coding import with_sum_contrasts
from pdreg.formula.design import Design
from pdreg.inference.distributions import f_pvalue
from pdreg.inference.hypotheses import SINGULAR
from pdreg.linalg import Problem, coefficient_vectors, spanned_without, written_out
from pdreg.model import Model
from pdreg.rows import Source


class _Subspace(NamedTuple):
    """Orthonormal columns, in whitened coordinates."""

    given: Floats  # what the terms that contain this one add; a robust test is conditional on it
    own: Floats

    @property
    def df(self) -> int:
        return int(self.own.shape[1])

    def squares(self, effects: Floats) -> float:
        return float(np.square(effects @ self.own).sum())

    def test(self, covariance: Covariance, effects: Floats) -> Wald:
        both = np.hstack([self.given, self.own])
        return covariance.wald(both, effects @ both, self.given.shape[1])


class _AllBut(NamedTuple):
    """The subspace of a large factor: all that is orthogonal to a few orthonormal columns."""

    others: Floats

    @property
    def df(self) -> int:
        return len(self.others) - int(self.others.shape[1])

    def squares(self, effects: Floats) -> float:
        own = effects - self.others @ (effects @ self.others)
        return float(own @ own) if self.df else 0.0

    def test(self, covariance: Covariance, effects: Floats) -> Wald:
        return covariance.wald_beside(self.others, effects)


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
    for name, subspace in zip(names, subspaces, strict=True):
        df, (f_value, df_den) = subspace.df, subspace.test(covariance, effects)
        if df and np.isnan(f_value) and covariance.sigma > 0:
            singular.append(name)
        table.append((df, subspace.squares(effects), f_value, f_pvalue(f_value, df, df_den)))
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


def _in_order(model: Model) -> list[_Subspace | _AllBut]:
    """The widest term has what is left by those before it and by those after it.

    The first columns span what they add in turn. So do the last coefficients' vectors, backwards.
    """
    solution = model.solution
    terms = [at[~solution.is_aliased[at]] for at in model.design.coding.term_columns]
    widest = max(terms, key=len, default=None)
    if widest is None or not len(widest):
        return [_AllBut(np.eye(solution.rank)) for _ in terms]
    kept = np.flatnonzero(~solution.is_aliased)
    before, after = kept[kept < widest[0]], kept[kept > widest[-1]][::-1]
    first = solution.column_vectors(before, centred=False)
    last = written_out(coefficient_vectors(solution)[after])
    directions = np.hstack([orthonormal_columns(unit_rows(rows)) for rows in (first, last)])
    place = np.zeros(len(solution.coef), int)
    place[np.concatenate([before, after])] = np.arange(directions.shape[1])
    return [
        _AllBut(directions)
        if at is widest
        else _Subspace(directions[:, :0], directions[:, place[at]])
        for at in terms
    ]


def _after_the_others(model: Model, kind: int) -> list[_Subspace | _AllBut]:
    solution = model.solution
    terms = list(zip(model.design.formula.terms, model.design.coding.term_columns, strict=True))
    subspaces: list[_Subspace | _AllBut] = []
    for term, at in terms:
        containing = [columns for other, columns in terms if set(term) < set(other)]
        if kind == 3 or not containing:
            if (others := spanned_without(solution, at)) is not None:
                subspaces.append(_AllBut(others))
            else:
                subspaces.append(_Subspace(np.empty((solution.rank, 0)), solution.added_by(at)))
            continue
        given = solution.added_by(np.concatenate(containing))
        both = solution.added_by(np.concatenate([*containing, at]))
        subspaces.append(_Subspace(given, both @ orthogonal_complement(both.T @ given)))
    return subspaces
