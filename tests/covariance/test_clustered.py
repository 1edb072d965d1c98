"""CR1."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.support import close, printed, r_data, random_frame, warns_once


def test_dummies_that_pick_out_clusters(data):
    for right, unknown, counted in (("x + I(c == 3)", 1, 3), ("x + C(c)", 25, 2)):
        with warns_once("one cluster decides"):
            fit = data.reg.fit(f"y ~ {right}", cluster="c")
        theirs = smf.ols(f"y ~ {right}", data).fit(cov_type="cluster", cov_kwds={"groups": data.c})
        assert fit.se.isna().sum() == unknown
        close(fit.se["x"], theirs.bse["x"] * (theirs.df_resid / (300 - counted)) ** 0.5)


def test_effects_of_many_clusters():
    frame = random_frame(4500, levels=90).assign(firm=lambda d: d.g.str[:3])
    for right, cluster in (("g + x + z", "g"), ("0 + g + x + z", "firm")):
        with warns_once("one cluster decides"):
            fit = frame.reg.fit(f"y ~ {right}", cluster=cluster, weights="w")
        groups = {"groups": pd.factorize(frame[cluster])[0]}
        theirs = smf.wls(f"y ~ {right}", frame, weights=frame.w).fit(
            cov_type="cluster", cov_kwds=groups
        )
        nested = theirs.df_resid / (4500 - 3)  # statsmodels counts every dummy in n - K
        close(
            fit.vcov.dropna(how="all").dropna(axis=1),
            theirs.cov_params().loc[["x", "z"], ["x", "z"]] * nested,
        )
        close(fit.f_test("x, z = 1").f_value, theirs.f_test("x, z = 1").fvalue / nested)
        with warns_once("No interval"):
            assert fit.predict_interval(frame[:3]).low.isna().all()


def test_fewer_clusters_than_constraints(data):
    with warns_once("F test is NaN"):
        fit = data.reg.fit("y ~ x + z + v", cluster="h")
    assert np.isnan(fit.f_value)
    assert fit.se.notna().all()
    assert fit.f_test("x, z").f_value > 0


@pytest.mark.parametrize(
    "effects", ["state + C(year)", "C(year) + C(state, Sum)", "0 + C(year) + state"]
)
def test_nested_effects_count_only_as_the_constant(effects):
    frame = r_data("AER", "Fatalities").assign(rate=lambda d: d.fatal / d["pop"] * 1e4)
    ends = frame[frame.year.isin([1982, 1988])]
    for rows, error in ((frame, 0.357078), (ends, 0.354966)):
        with warns_once("one cluster decides"):
            fit = rows.reg.fit(f"rate ~ beertax + {effects}", cluster="state")
        assert fit.se["beertax"] == printed(error)
