"""Tests of the assumptions, against statsmodels."""

import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats.stattools import jarque_bera

from tests.support import close, r_data


def test_diagnostics_expose_anscombes_curve():
    frame = r_data("datasets", "anscombe")
    line, curve = frame.reg.fit("y1 ~ x1"), frame.reg.fit("y2 ~ x2")
    assert round(line.r2, 2) == round(curve.r2, 2)
    assert curve.diagnostics().p_value["reset"] < 1e-10 < 0.1 < line.diagnostics().p_value["reset"]


def test_weighted_diagnostics(data):
    fit = data.reg.fit("y ~ x + h", weights="w", cov_type="HC1")
    frame = data.assign(f=fit.fitted, r=fit.resid * data.w**0.5)
    table = fit.diagnostics()
    wider = smf.wls("y ~ x + h + I(f**2) + I(f**3)", frame, weights=frame.w).fit(cov_type="HC1")
    close(table.statistic["reset"], wider.f_test("I(f ** 2), I(f ** 3)").fvalue, rtol=1e-5)
    close(table.statistic["breusch_pagan"], 300 * smf.ols("I(r**2) ~ x + h", frame).fit().rsquared)
    close(table.loc["jarque_bera"], jarque_bera(frame.r)[:2])
    close(table.statistic["durbin_watson"], sm.stats.durbin_watson(frame.r))


def test_durbin_watson_follows_time_within_units(data):
    frame = data.assign(t=data.groupby("g").cumcount()).sample(frac=1, random_state=0)
    fit = frame.reg.fit("y ~ x", time="t", unit="g")
    steps = frame.assign(e=fit.resid).sort_values("t").groupby("g").e.diff()
    close(fit.diagnostics().statistic["durbin_watson"], (steps**2).sum() / fit.rss)
