"""Each library's quickest way from a frame to coefficients and their tests.

Each returns the coefficient of the first numeric predictor. All start from the pandas frame,
unless a job says otherwise. scikit-learn is excused the tests that it does not have.
"""

import numpy as np  # noqa: F401 (formulas use it)
import pandas as pd
import polars as pl
import polars_ds
import polars_ols  # noqa: F401
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression

import pdreg  # noqa: F401


def ours(frame, formula, name, **options):
    def call():
        fit = frame.reg.fit(formula, **options)
        return (fit.coef, fit.p_values, fit.r2, fit.f_value, fit.f_pvalue)[0][name]

    return call


def _tested(fit, name):
    return (fit.params, fit.pvalues, fit.rsquared, fit.fvalue)[0][name]


def statsmodels_formula(frame, formula, name):
    return lambda: _tested(smf.ols(formula, frame).fit(), name)


def fixest(frame, formula, name, **options):
    def call():
        fit = pyfixest.feols(formula, frame, lean=True, **{"vcov": "iid", **options})
        return (fit.coef(), fit.pvalue())[0][name]

    return call


def estimating(frame, response, numeric, factors=()):
    """The peers that estimate every coefficient of an additive model."""
    used = [*numeric, *factors, response]
    has_gaps = frame[used].isna().any().any()

    def matrices():
        rows = frame[used].dropna() if has_gaps else frame
        if not factors:
            return rows[numeric], rows[response]
        return pd.get_dummies(
            rows[[*numeric, *factors]], columns=list(factors), drop_first=True, dtype=float
        ), rows[response]

    def statsmodels():
        design, y = matrices()
        return _tested(
            sm.OLS(y.to_numpy(float), sm.add_constant(design.to_numpy(float), prepend=False)).fit(),
            0,
        )

    def scikit_learn():
        return LinearRegression().fit(*matrices()).coef_[0]

    def polars_rows():
        table = pl.from_pandas(frame if len(used) == frame.shape[1] else frame[used])
        rows = table.drop_nulls() if has_gaps else table
        rows = rows.to_dummies(list(factors), drop_first=True) if factors else rows
        return rows, [name for name in rows.columns if name != response]

    def by_polars_ols():
        rows, columns = polars_rows()
        found = rows.select(
            pl.col(response).least_squares.ols(*columns, add_intercept=True, mode="statistics")
        )
        return found.item()["coefficients"][0]

    def by_polars_ds():
        rows, columns = polars_rows()
        exactly = map(pl.col, columns)  # it would parse names that have spaces
        found = rows.select(polars_ds.lin_reg_report(*exactly, target=response, add_bias=True))
        return found.to_series()[0]["beta"]

    in_polars = {"polars-ols": by_polars_ols, "polars-ds": by_polars_ds}
    return {"statsmodels": statsmodels, "scikit-learn": scikit_learn, **in_polars}
