"""Tests of the assumptions: a right shape, an even spread, normal and independent errors."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pdreg.arrays import Floats, Ints, orthonormal_columns, positive
from pdreg.errors import warn
from pdreg.inference.autocorrelation import units_of
from pdreg.inference.hypotheses import wald_test
from pdreg.linalg import Solution
from pdreg.model import Model, Options
from pdreg.rows import WEIGHT, Rows, Source, in_memory, role
from pdreg.sources.timeline import read_times

_TESTS = ("reset", "breusch_pagan", "jarque_bera", "durbin_watson")
_FITTED = role("fitted")
_RESID = role("resid")
# Squared residuals, of mean 1, that vary by less than this are all equal but for rounding.
_EQUAL_SQUARES = 1e-10


class _Test(NamedTuple):
    statistic: float = math.nan
    p_value: float = math.nan


def diagnostics(model: Model, source: Source) -> pd.DataFrame:
    in_memory(source, "diagnostics()")
    tests = [_Test()] * len(_TESTS)
    if model.solution.sums.resid_norm:
        source = source.derive(partial(_with_fitted_and_resid, model.solution))
        rows = in_memory(source)
        tests = [
            _reset(model, source),
            _breusch_pagan(model.solution, source),
            _jarque_bera(rows),
            _durbin_watson(model.options, rows),
        ]
    else:
        warn("The fit leaves no residuals to test, so every diagnostic is NaN.")
    return pd.DataFrame(tests, index=pd.Index(_TESTS, name="test"), columns=list(_Test._fields))


def _with_fitted_and_resid(solution: Solution, rows: Rows) -> Rows:
    """The fitted values and the weighted residuals, each with a mean square of 1."""
    sums = solution.sums
    resid = solution.residuals(rows)
    if solution.layout.absorbed:
        fitted = solution.deviations(rows) - resid
    else:  # which loses no digit where the fit explains next to nothing
        (fitted,) = solution.whitening.along(solution.effects()[:, None]).of_rows(rows)
    fitted *= math.sqrt(sums.weight) / (sums.explained_norm or np.inf)
    resid = rows.copy_root_weighted(resid)
    resid /= sums.resid_norm / math.sqrt(sums.nobs)
    return rows.adding({_FITTED: fitted, _RESID: resid})


def _reset(model: Model, source: Source) -> _Test:
    """Ramsey's test: do the square and the cube of the fitted values add anything?"""
    wider = model.solution.refit(source, extra=[(_FITTED,) * 2, (_FITTED,) * 3])
    added = np.arange(len(model.solution.coef), len(wider.coef))
    added = added[~wider.is_aliased[added]]
    if not len(added) or not wider.sums.df_resid:
        return _Test()
    if not wider.sums.resid_norm:
        return _Test(np.inf, 0.0)
    covariance = model.options.estimator.estimate(wider, source)
    directions = orthonormal_columns(wider.whiten()[added])
    test = wald_test(covariance, directions, wider.effects() @ directions)
    return _Test(test.f_value, test.p_value)


def _breusch_pagan(solution: Solution, source: Source) -> _Test:
    """Koenker's form: n times the R² of the squared residuals on the design."""

    def squared_and_unweighted(rows: Rows) -> Rows:
        rows = rows.adding({_RESID: np.square(rows[_RESID]) - 1})
        if rows.frequencies is not None:
            return rows.adding({WEIGHT: rows.frequencies})
        values = {key: column for key, column in rows.values.items() if key != WEIGHT}
        return replace(rows, values=values)

    constant = [] if solution.sums.df_constant else [()]
    sums = solution.refit(source.derive(squared_and_unweighted), constant, _RESID).sums
    if not sums.df_model or not sums.total_norm > _EQUAL_SQUARES * math.sqrt(sums.nobs):
        return _Test()
    statistic = float(sums.nobs * sums.r2)
    return _Test(statistic, float(special.chdtrc(positive(sums.df_model), statistic)))


def _jarque_bera(rows: Rows) -> _Test:
    """`n / 6 * (skewness² + (kurtosis - 3)² / 4)`, on 2 degrees of freedom."""
    resid, count = rows[_RESID], rows.nobs
    centred = resid - _of_all_copies(resid, rows).sum() / count
    squares = centred * centred
    all_squares = _of_all_copies(squares, rows)
    variance = all_squares.sum() / count
    skewness = _dot(all_squares, centred) / count / variance**1.5
    kurtosis = _dot(all_squares, squares) / count / variance**2
    statistic = float(count / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4))
    return _Test(statistic, float(special.chdtrc(2, statistic)))


def _durbin_watson(options: Options, rows: Rows) -> _Test:
    """`sum(diff(e)²) / sum(e²)`, in the order of time and within each unit, if the fit has those.

    Its distribution depends on the design, and is not given.
    """
    units = units_of(options, rows)
    if options.time is not None or options.unit is not None:
        order = _in_time(options.time, rows)
        order = order[units[order].argsort(kind="stable")]
        rows, units = rows.take(order), units[order]
    resid = rows[_RESID]
    steps = np.diff(resid)  # those between a row's copies are 0
    if options.unit is not None:
        steps = steps[units[1:] == units[:-1]]
    return _Test(_dot(steps, steps) / _dot(_of_all_copies(resid, rows), resid))


def _in_time(time: str | None, rows: Rows) -> Ints:
    """The places of the rows that have a time, in its order."""
    if time is None:
        return np.arange(len(rows))
    times = read_times(rows.table, time)
    order = times.values[rows.at].argsort(kind="stable")
    return order if times.missing is None else order[~times.missing[rows.at][order]]


def _of_all_copies(values: Floats, rows: Rows) -> Floats:
    return values if rows.frequencies is None else values * rows.frequencies


def _dot(first: Floats, second: Floats) -> float:
    """Not by BLAS, whose threads would go on spinning through the next pass."""
    return float(np.einsum("i,i", first, second))
