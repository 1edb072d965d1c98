"""The plots of residuals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.tsa.stattools import acf

from pdreg.linalg import tolerances
from tests.display.plots.drawn import bands, clouds, legend, panel, ticks
from tests.support import close, refuses


def test_the_four_panels(data):
    theirs = smf.ols("y ~ x + h", data).fit()
    influence = theirs.get_influence()
    standard = influence.resid_studentized_internal
    quantiles = stats.norm.ppf((stats.rankdata(standard) - 0.5) / len(data))
    expected = [
        (theirs.fittedvalues, theirs.resid),
        (quantiles, standard),
        (theirs.fittedvalues, np.sqrt(np.abs(standard))),
        (influence.hat_matrix_diag, standard),
    ]
    for ax, points in zip(data.reg.fit("y ~ x + h").plot().flat, expected, strict=True):
        close(clouds(ax)[0].T, points)


def test_copies_take_their_ranks_in_the_qq_plot(df):
    (points,) = clouds(df.reg.fit("y ~ x", frequency="w").plot("qq"))
    repeated = df.loc[df.index.repeat(df.w)]
    ranks = smf.ols("y ~ x", repeated).fit().resid.round(9).rank().groupby(level=0).first()
    close(points[:, 0], stats.norm.ppf((ranks - 0.5) / len(repeated)))


def test_a_balanced_design_has_a_plain_leverage_axis():
    ax = panel(10).reg.fit("y ~ C(period)").plot("leverage")
    close(clouds(ax)[0][:, 0], 0.1)
    assert ax.get_xlim()[0] == 0
    assert 0.1 < ax.get_xlim()[1] < 0.2
    assert float(ticks(ax.xaxis)[-1]) <= 0.11
    assert not ax.xaxis.get_offset_text().get_text()


def test_rows_of_leverage_1_are_marked(data):
    frame = data.assign(alone=data.index == 7).set_axis([f"r{at}" for at in data.index])
    _, qq, scale, leverage = frame.reg.fit("y ~ x + alone").plot().flat
    assert legend(leverage) == ["Leverage 1, at index r7"]
    close(leverage.lines[-1].get_xydata(), [[1, 0]])
    assert leverage.get_xlim()[1] > 1
    for ax in (qq, scale):
        assert ax.texts[-1].get_text() == "Left out: 1 row of leverage 1"


def test_along_any_column(data):
    frame = data.assign(y=data.y.where(data.index > 4), v=data.v.where(data.index < 290))
    fit, resid = frame.reg.fit("y ~ x"), smf.ols("y ~ x", frame).fit().resid
    for x in ("v", frame.v, frame.v.to_numpy()):
        ax = fit.plot("residuals", x=x)
        close(clouds(ax)[0].T, [frame.v[5:290], resid[:285]])
        assert "10 rows with no" in ax.texts[-1].get_text()
    ax = fit.plot("residuals", x="h")
    assert ticks(ax.xaxis) == ["a", "b", "c"]
    close(ax.lines[0].get_ydata(), resid.groupby(frame.h).mean())
    with refuses("no column 'vv' for x="):
        fit.plot("residuals", x="vv")


def test_residuals_need_no_leverages(monkeypatch):
    monkeypatch.setattr(tolerances, "MOST_LEVELS_FOR_LEVERAGE", 2)
    frame = panel()
    fit = frame.reg.fit("y ~ x | unit + period")
    theirs = smf.ols("y ~ x + C(unit) + C(period)", frame).fit()
    close(clouds(fit.plot("residuals"))[0][:, 1], theirs.resid)
    with refuses("need leverages"):
        fit.plot("leverage")


@pytest.mark.parametrize("weights", [None, "w"])
def test_acf_is_in_the_order_of_time(data, weights):
    theirs = smf.wls("y ~ x", data, weights=1.0 if weights is None else data.w).fit()
    expected = acf(theirs.wresid, nlags=24)[1:]
    shuffled = data.assign(t=pd.date_range("2024", periods=300)).sample(frac=1, random_state=0)
    for frame, time in [(data, None), (shuffled, "t")]:
        ax = frame.reg.fit("y ~ x", weights=weights, time=time).plot("acf")
        close(ax.lines[0].get_data(), [range(1, 25), expected])


def test_acf_pairs_rows_within_units_and_not_across_gaps():
    frame = panel().iloc[20:]
    ax = frame.reg.fit("y ~ x", time="period", unit="unit").plot("acf")
    wide = frame.assign(e=smf.ols("y ~ x", frame).fit().resid).pivot(
        index="period", columns="unit", values="e"
    )
    sums = [np.nansum(wide * wide.shift(lag)) for lag in range(6)]
    close(ax.lines[0].get_ydata(), np.array(sums[1:]) / sums[0])
    assert ax.get_xlabel() == "Lag, in steps of period, within unit"


def test_the_acf_band_holds_independent_errors_in_a_short_panel():
    frame = panel(3000, 4)
    frame["y"] = np.random.default_rng(0).normal(frame.unit)
    ax = frame.reg.fit("y ~ x | unit", time="period", unit="unit").plot("acf")
    outline = ax.collections[0].get_paths()[0]
    assert all(map(outline.contains_point, ax.lines[0].get_xydata()))
    assert bands(ax)[0]["max"].max() < 0


def test_acf_needs_an_order():
    frame = panel()
    with refuses("unit="):
        frame.reg.fit("y ~ x", time="period").plot("acf")
    with refuses("frequency="):
        frame.assign(n=2).reg.fit("y ~ x", frequency="n").plot("acf")
