"""The numbers of a fit, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.support import close, printed, r_data, refuses

THEIR_NAMES = {
    **{name: name for name in ("nobs", "df_model", "df_resid", "ess", "aic", "bic", "f_pvalue")},
    "rss": "ssr",
    "tss": "centered_tss",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "loglik": "llf",
    "f_value": "fvalue",
}


def agree(ours, theirs):
    for mine, name in THEIR_NAMES.items():
        close(getattr(ours, mine), getattr(theirs, name))
        close(ours.glance()[mine], getattr(theirs, name))
    names = ours.coef.index
    assert sorted(names) == sorted(theirs.params.index)
    table = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int(0.1)]
    close(ours.tidy(0.9), pd.concat(table, axis=1).loc[names], atol=1e-30)
    close(ours.vcov, theirs.cov_params().loc[names, names], atol=1e-12 * ours.vcov.max().max())
    close(ours.fitted.dropna(), theirs.fittedvalues, atol=1e-9 * ours.sigma)
    close(ours.resid.dropna(), theirs.resid, atol=1e-9 * ours.sigma)
    close(ours.sigma**2, theirs.scale)


@pytest.mark.parametrize(
    "formula",
    [
        "body_mass_g ~ flipper_length_mm",
        "body_mass_g ~ bill_length_mm * species + sex + island",
        "np.log(body_mass_g) ~ C(year) + sex:species + center(bill_depth_mm)",
        "body_mass_g ~ 0 + species + sex",
    ],
)
def test_agrees_with_statsmodels(penguins, formula):
    complete = penguins.dropna() if "sex" in formula else penguins
    agree(penguins.reg.fit(formula), smf.ols(formula, complete).fit())


def test_agrees_on_many_rows_and_levels():
    frame = r_data("ggplot2", "diamonds").assign(w=lambda d: 1 / d.carat)
    frame.loc[::97, "color"] = None
    formula = "price ~ carat * clarity + cut * color + depth"
    agree(frame.reg.fit(formula, weights="w"), smf.wls(formula, frame, weights=frame.w).fit())


def test_without_a_constant_sums_are_about_zero(df):
    fit = df.reg.fit("y ~ 0 + x")
    assert fit.r2 == printed(0.907516)
    close(fit.adj_r2, smf.ols("y ~ 0 + x", df).fit().rsquared_adj)
    assert "uncentred" in str(fit)


@pytest.mark.parametrize("formula", ["y ~ 0 + g", "y ~ 0 + C(g, Sum)", "y ~ 0 + a + b + c"])
def test_columns_that_span_a_constant_are_centred(df, formula):
    fit = df.join(pd.get_dummies(df.g, dtype=float)).reg.fit(formula)
    assert (fit.r2, fit.f_value, fit.df_model) == (printed(0.452408), printed(3.7178), 2)


def test_per_row_results_keep_the_whole_index(df):
    frame = df.assign(x=df.x.where(df.x != 3)).set_axis([7] * 6 + [1] * 6)
    fit = frame.reg.fit("y ~ x")
    assert (fit.nobs, fit.n_dropped) == (11, 1)
    for values in (fit.resid, fit.fitted, fit.loo().predictions, fit.cv().fold_ids):
        assert values.index.equals(frame.index)
        assert np.flatnonzero(values.isna()).tolist() == [2]
    with refuses("x is missing in 1 row"):
        frame.reg.fit("y ~ x", missing="raise")
