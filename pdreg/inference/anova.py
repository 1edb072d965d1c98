"""Analysis of variance. Each term's sum of squares is the response's length along a subspace."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg

from pdreg.arrays import Array
from pdreg.errors import PdregError, listing, warn
from pdreg.formula.coding import with_sum_contrasts
from pdreg.formula.design import Design
from pdreg.inference.covariance import Covariance, covariance_of
from pdreg.inference.hypotheses import SINGULAR
from pdreg.inference.statistics import Sums, f_pvalue, positive
from pdreg.linalg.decompose import as_scales, norms
from pdreg.linalg.relations import relations
from pdreg.linalg.solve import least_squares
from pdreg.model import Model


def anova(model: Model, covariance: Covariance, kind: int) -> pd.DataFrame:
    if kind == 1 and model.options.cov_type != "classical":
        raise PdregError(
            "Type 1 ANOVA is a split of the classical sums of squares, and has no robust form. "
            "Use type=2, or fit without cov_type= and cluster=."
        )
    sums, coded = Sums.of(model.solution), recoded(model, sum_to_zero=kind == 3)
    if coded is not model:
        covariance = covariance_of(coded)
    effects, names = coded.solution.effects, model.design.formula.term_names
    rows, singular = [], []
    for name, (given, own) in zip(names, _subspaces(coded, kind), strict=True):
        count, both = own.shape[1], np.hstack([given, own])
        t_values = covariance.standardised(both, effects @ both)[given.shape[1] :]
        f = np.square(t_values).sum() / positive(count)
        if count and np.isnan(f) and covariance.sigma > 0:
            singular.append(name)
        rows.append((count, np.square(effects @ own).sum(), f, f_pvalue(f, count, covariance.df)))
    if singular:
        warn(f"The test of {listing(singular, show=str)} is NaN because {SINGULAR}")
    return pd.DataFrame(
        [*rows, (sums.df_resid, sums.rss, np.nan, np.nan)],
        index=pd.Index(
            [*(f"`{name}`" if name == "Residual" else name for name in names), "Residual"],
            name="term",
        ),
        columns=["df", "ss", "f_value", "p_value"],
    )


def recoded(model: Model, sum_to_zero: bool = False) -> Model:
    """The same fit with an intercept if it spans a constant, and perhaps with other contrasts."""
    design, formula, encoder = model.design, model.design.formula, model.design.encoder
    crossed = any(len(term) > 1 and any(map(design.is_categorical, term)) for term in formula.terms)
    if sum_to_zero and crossed:
        if len(model.solution.parts.null):
            raise PdregError(
                "Type 3 ANOVA is not defined for interactions with aliased coefficients, which "
                "empty cells cause. Use type=2."
            )
        encoder = replace(encoder, kinds=with_sum_contrasts(encoder.kinds))
    if model.solution.centred and not formula.intercept:
        formula = formula.with_terms(formula.terms, intercept=True)
    if formula is design.formula and encoder is design.encoder:
        return model
    design = Design.of(formula, encoder, design.typical)
    return replace(
        model, design=design, solution=least_squares(model.source, design.shifted_layout)
    )


def _subspaces(model: Model, kind: int) -> list[tuple[Array, Array]]:
    """For each term, orthonormal directions: those set aside before its test, and its own."""
    solution, terms = model.solution, model.design.formula.terms
    columns, kept = model.design.coding.term_columns, solution.parts.kept
    nothing = np.empty((solution.rank, 0))
    if kind == 1:
        factor = solution.basis.real_columns(solution.parts.factor)[: solution.rank, kept]
        directions, place = np.linalg.qr(factor / norms(factor.T))[0], kept.cumsum() - 1
        return [(nothing, directions[:, place[at[kept[at]]]]) for at in columns]
    root, lengths = solution.real_root, solution.parts.lengths
    null = relations(solution.parts, solution.weight, solution.basis)

    def beyond_the_rest(at: Array) -> Array:
        """What these columns add to all the others."""
        vectors = root[at] * as_scales(lengths[at, None])
        if (involved := null[:, at]).any():
            vectors = linalg.null_space(involved, rcond=1e-9).T @ vectors
        return np.linalg.qr(vectors.T)[0] if len(vectors) else nothing

    subspaces = []
    for term, at in zip(terms, columns, strict=True):
        above = [
            c
            for other, c in zip(terms, columns, strict=True)
            if kind == 2 and set(term) < set(other)
        ]
        if not above:
            subspaces.append((nothing, beyond_the_rest(at)))
            continue
        given, both = (beyond_the_rest(np.concatenate(part)) for part in (above, [*above, at]))
        rotation = np.linalg.qr(both.T @ given, "complete")[0]
        subspaces.append((given, both @ rotation[:, given.shape[1] :]))
    return subspaces
