"""Tests of the assumptions: a right shape, an even spread, normal and independent errors."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from pdreg.arrays import Array
from pdreg.errors import warn
from pdreg.inference.covariance import covariance_of
from pdreg.inference.hypotheses import warned_wald
from pdreg.inference.statistics import Sums, positive
from pdreg.linalg.blocks import walk
from pdreg.linalg.evaluate import block_residuals
from pdreg.linalg.solve import Solution, least_squares
from pdreg.model import Model
from pdreg.rows import WEIGHT, ColumnKey, Rows, Source, in_memory, role

_TESTS = ("reset", "breusch_pagan", "jarque_bera", "durbin_watson")
_FITTED, _RESID = role("fitted"), role("resid")
_Result = tuple[float, float]


def diagnostics(model: Model) -> pd.DataFrame:
    in_memory(model.source, "diagnostics()")
    results: list[_Result] = [(np.nan, np.nan)] * len(_TESTS)
    if model.solution.resid_norm:
        source = model.source.derive(lambda rows: rows.adding(_scaled_parts(model.solution, rows)))
        resid = source.first(lambda rows: rows[_RESID])
        results = [_reset(model, source), _breusch_pagan(model, source), *_of_residuals(resid)]
    else:
        warn("The fit leaves no residuals to test, so every diagnostic is NaN.")
    return pd.DataFrame(
        results, index=pd.Index(_TESTS, name="test"), columns=["statistic", "p_value"]
    )


def _scaled_parts(solution: Solution, rows: Rows) -> dict[ColumnKey, Array]:
    """Fitted values and weighted residuals, both near unit size."""
    fitted, resid = np.empty(len(rows)), np.empty(len(rows))
    centre = solution.shifted_mean * solution.centred
    scale = solution.explained_norm / solution.weight**0.5 or np.inf
    for block in walk(rows, solution.basis):
        errors = block.rows.root_weighted(block_residuals(block, solution))
        np.divide(block.dot(solution.parts.coef) - centre, scale, out=fitted[block.span])
        np.divide(errors, solution.resid_norm / solution.nobs**0.5, out=resid[block.span])
    return {_FITTED: fitted, _RESID: resid}


def _reset(model: Model, source: Source) -> _Result:
    """Ramsey's test: do the square and the cube of the fitted values add anything?"""
    basis = model.solution.basis.regression([(_FITTED,) * 2, (_FITTED,) * 3])
    wider = least_squares(source, basis)
    added = np.arange(basis.layout.response - 2, basis.layout.response)
    added = added[wider.parts.kept[added]]
    if not len(added) or wider.nobs == wider.rank:
        return np.nan, np.nan
    if not wider.resid_norm:
        return np.inf, 0.0
    covariance = covariance_of(replace(model, solution=wider, source=source))
    directions = np.linalg.qr(wider.parts.root[added].T)[0]
    return warned_wald(covariance, directions, wider.effects @ directions)[:2]


def _breusch_pagan(model: Model, source: Source) -> _Result:
    """Koenker's form: n times the R² of the squared residuals on the design."""

    def squared_and_unweighted(rows: Rows) -> Rows:
        rows = rows.adding({_RESID: np.square(rows[_RESID]) - 1})
        return replace(rows, values={v: x for v, x in rows.values.items() if v != WEIGHT})

    basis = model.solution.basis.regression([()] * (not model.solution.centred), _RESID)
    sums = Sums.of(least_squares(source.derive(squared_and_unweighted), basis))
    is_defined = sums.df_model and sums.total_norm > 1e-10 * sums.nobs**0.5
    statistic = sums.nobs * sums.r2 if is_defined else np.nan
    return statistic, float(special.chdtrc(positive(sums.df_model), statistic))


def _of_residuals(resid: Array) -> tuple[_Result, _Result]:
    """Jarque-Bera, and Durbin-Watson, whose distribution depends on the design and is not given."""
    count, steps = len(resid), np.diff(resid)
    durbin_watson = float(steps @ steps / (resid @ resid))
    centred = resid - resid.mean()
    squares = centred * centred
    variance = squares.sum() / count
    skewness = squares @ centred / count / variance**1.5
    kurtosis = squares @ squares / count / variance**2
    jarque_bera = float(count / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4))
    return (jarque_bera, float(special.chdtrc(2, jarque_bera))), (durbin_watson, np.nan)
