"""HAC."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.covariance.support import STATES_MODEL, states, stored_answers
from tests.support import close, printed, r_data, random_frame, refuses, warns_once


def by_definition(frame, times, lags):
    design = np.column_stack([np.ones(len(frame)), frame.x])
    influence = np.linalg.pinv(design) * frame.reg.fit("y ~ x").resid.to_numpy()
    kernel = np.maximum(1 - np.abs(np.subtract.outer(times, times)) / (lags + 1), 0)
    return influence @ kernel @ influence.T * len(frame) / (len(frame) - 2)


def test_frozen_juice():
    frame = r_data("AER", "FrozenJuice")
    frame["change"] = 100 * np.log(frame.price / frame.ppi).diff()
    fit = frame.reg.fit("change ~ fdd", cov_type="HAC", lags=7)
    assert (fit.coef["fdd"], fit.se["fdd"]) == (printed(0.467238), printed(0.133281))
    assert "HAC, 5 lags" in " ".join(str(frame.reg.fit("change ~ fdd", cov_type="HAC")).split())


def test_against_sandwich():
    juice = r_data("AER", "FrozenJuice")
    fit = juice.reg.fit("price ~ ppi + fdd", weights=1 / juice.ppi, cov_type="HAC", lags=5)
    close(fit.se, stored_answers()["HAC"])
    panel = states().reg.fit(STATES_MODEL, cov_type="HAC", lags=2, time="year")
    close(panel.se, stored_answers()["panel_HAC"])
    assert panel.f_test("unemp").df_den == 6


@pytest.mark.parametrize("lags", [0, 1, 12])
def test_many_batches_against_statsmodels(lags):
    frame = random_frame(40_000, levels=30)
    fit = frame.reg.fit("y ~ x + g", cov_type="HAC", lags=lags)
    options = {"maxlags": lags, "use_correction": True}
    theirs = smf.ols("y ~ x + g", frame).fit(cov_type="HAC", cov_kwds=options, use_t=True)
    close(fit.p_values, theirs.pvalues[fit.coef.index], 1e-7)


def test_times_order_the_rows_and_keep_their_gaps(data):
    steps = np.random.default_rng(0).choice(400, len(data)) + 1000 * (data.index > 200)
    months = pd.PeriodIndex.from_ordinals(steps, freq="M")
    for times in (steps, 5.0 * steps, months):
        fit = data.assign(t=times).reg.fit("y ~ x", cov_type="HAC", lags=3, time="t")
        close(fit.vcov, by_definition(data, steps, 3))
    dated = data.assign(t=months.to_timestamp()).reg.fit("y ~ x", cov_type="HAC", lags=3, time="t")
    close(dated.vcov, by_definition(data, np.unique(steps, return_inverse=True)[1], 3))


def test_dropped_rows_leave_a_gap_only_in_time(data):
    data = data.assign(x=data.x.mask(data.c < 3), t=data.index)
    used = data.dropna()
    fit = data.reg.fit("y ~ x", cov_type="HAC", lags=4)
    close(fit.vcov, by_definition(used, np.arange(len(used)), 4))
    fit = data.reg.fit("y ~ x", cov_type="HAC", lags=4, time="t")
    close(fit.vcov, by_definition(used, used.t.to_numpy(), 4))


def test_what_one_row_or_time_decides(data):
    with warns_once("one row decides"):
        fit = data.assign(solo=data.index == 9).reg.fit("y ~ x + solo", cov_type="HAC")
    assert fit.se.isna().sum() == 1
    with warns_once("one time decides"):
        fit = data.reg.fit("y ~ x + C(c)", cov_type="HAC", time="c")
    assert list(fit.se.dropna().index) == ["x"]


def test_refusals(data):
    with refuses("reaches beyond the data, which spans 25 times"):
        data.reg.fit("y ~ x", cov_type="HAC", time="c", lags=25)
    with refuses("at least two times"):
        data.assign(t=1).reg.fit("y ~ x", cov_type="HAC", time="t")


def test_times_are_in_their_own_order_and_not_the_alphabet_s(df):
    months = pd.date_range("2020-01", periods=12, freq="MS").month_name()
    frame = df.assign(month=pd.Categorical(months, months, ordered=True)).sample(frac=1)
    close(
        frame.reg.fit("y ~ z", cov_type="HAC", time="month").se,
        df.reg.fit("y ~ z", cov_type="HAC").se,
    )
    with refuses("text has no order in time"):
        frame.astype({"month": str}).reg.fit("y ~ z", cov_type="HAC", time="month")


@pytest.mark.parametrize("pattern", ["%Y%m", "%Y%m%d", "%Y%q"])
@pytest.mark.parametrize(("terms", "cov_type"), [("z", "HAC"), ("lag(z)", None)])
def test_dates_written_as_numbers_are_refused(df, pattern, terms, cov_type):
    step = {"%Y%m": "M", "%Y%m%d": "D", "%Y%q": "Q"}[pattern]
    periods = pd.period_range("2020-10-25", periods=12, freq=step)
    with refuses("look like a year and a .* make them periods or dates"):
        df.reg.fit(f"y ~ {terms}", cov_type=cov_type, time=periods.strftime(pattern).astype(int))
    assert df.reg.fit(f"y ~ {terms}", cov_type=cov_type, time=periods).nobs >= 11


@pytest.mark.parametrize("options", [{"cov_type": "HAC"}, {"cluster": ["c", "g"]}], ids=str)
def test_the_bootstrap_would_ignore_the_correlation(data, options):
    with refuses("bootstrap.*not available with HAC errors or two-way clusters"):
        data.reg.fit("y ~ x", **options).bootstrap()
