"""The plots of coefficients: by term, along time and by group."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pdreg
from tests.display.plots.drawn import bars, line, panel, ticks, title
from tests.support import close, refuses, warns_once

PERIOD = "C(period, Treatment(-1))"


def quietly(frame, formula, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pdreg.PdregWarning)
        return frame.reg.fit(formula, **options)


def test_slopes_of_like_size_share_an_axis():
    frame = panel()
    ax, theirs = frame.reg.fit("y ~ x + z").plot("coef"), smf.ols("y ~ x + z", frame).fit()
    assert ticks(ax.yaxis) == ["x", "z"]
    close(ax.lines[0].get_xdata(), theirs.params[1:])
    close(bars(ax)[0][:, :, 0], theirs.conf_int()[1:])
    assert not title(ax)


@pytest.mark.parametrize("draws", [0, 200])
def test_no_strong_slope_is_a_dot_when_units_differ(draws):
    frame = panel().eval("x = x * 1e6")
    fit, theirs = frame.reg.fit("y ~ x + z"), smf.ols("y ~ x + z", frame).fit()
    ax = fit.bootstrap(draws).plot() if draws else fit.plot("coef")
    ends = (fit.bootstrap(draws).conf_int() if draws else theirs.conf_int()).to_numpy()[1:]
    points, drawn = ax.lines[0].get_xdata(), bars(ax)[0][:, :, 0]
    assert (points > 0.3 * np.ptp(ax.get_xlim())).all()
    close(drawn / points[:, None], ends / theirs.params.to_numpy()[1:, None])
    close([float(text.get_text().split()[0]) for text in ax.texts], theirs.params[1:], 1e-3)
    assert ticks(ax.xaxis) == ["0"]
    assert "own scale" in title(ax)
    assert len(ax.patches) == (2 if draws else 0)


def test_every_row_is_named_and_the_rest_are_marked():
    fit = panel(100).reg.fit("y ~ C(unit) + x + g")
    ax = fit.plot("coef")
    assert ticks(ax.yaxis) == ["x", "g[T.b]", "g[T.c]"]
    assert "keep=): C(unit)" in title(ax)
    assert len(ticks(fit.plot("coef", keep="C(unit)").yaxis)) == 99

    ax = fit.plot("coef", keep="C(unit)", ax=plt.subplots()[1])
    shown = len(ticks(ax.yaxis))
    assert shown == len(ax.lines[0].get_xdata())
    assert f"{99 - shown} of the 99 in C(unit)" in title(ax)
    places = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert places[0].y0 - places[1].y0 >= 0.9 * places[0].height


def test_keep():
    fit = panel().rename(columns={"z": "my z"}).reg.fit("y ~ x * g + I(x^2) + `my z`")
    keep = ["I( x ^2)", "g : x", "g[T.c]", "my z", "x:g[T.b]"]
    for ax in (fit.plot("coef", keep=keep), fit.bootstrap(20).plot(keep=keep)):
        assert ticks(ax.yaxis) == ["I(x ** 2)", "x:g[T.b]", "x:g[T.c]", "g[T.c]", "`my z`"]
        assert "Left out: x, g[T.b]." in title(ax)
    assert ticks(fit.plot("coef", keep="Intercept").yaxis) == ["Intercept"]
    with refuses("Did you mean 'x:g'"):
        fit.plot("coef", keep="x:gg")
    for wrong in ([], 3):
        with refuses("names of terms or coefficients"):
            fit.plot("coef", keep=wrong)


def test_slopes_without_an_estimate_or_an_error_are_marked():
    frame = panel().assign(twice=lambda d: 2 * d.x)
    ax = quietly(frame, "y ~ x + twice + C(unit)", cluster="unit").plot("coef")
    assert ticks(ax.yaxis) == ["x"]
    assert "(aliased): twice" in title(ax)
    assert "(one cluster decides): C(unit)" in title(ax)


def by_hand(frame, reference=-1):
    """Each other period's effect, from dummies made here."""
    periods = sorted(set(frame.period[frame.treated == 1]) - {reference})
    dummies = {f"d{at}": frame.treated * (frame.period == t) for at, t in enumerate(periods)}
    formula = f"y ~ {' + '.join(dummies)} + x + C(unit) + C(period)"
    theirs = smf.ols(formula, frame.assign(**dummies)).fit()
    return theirs.conf_int().assign(estimate=theirs.params).loc[list(dummies)].set_axis(periods)


def check_event_study(ax, expected, reference=-1):
    x, y = ax.lines[0].get_data()
    close(x, range(-3, 3))
    close(y, pd.concat([expected.estimate, pd.Series({reference: 0.0})]).reindex(range(-3, 3)))
    close(bars(ax)[0][bars(ax)[0][:, 0, 0] != reference][:, :, 1], expected[[0, 1]])
    close(line(ax, "Reference"), [[reference], [0]])


@pytest.mark.parametrize(
    "effects", ["| unit + period", "+ C(unit) + C(period)", f"+ {PERIOD} | unit"]
)
@pytest.mark.parametrize(
    "term", ["treated:{}", "{}:treated", "treated + treated:{}", "treated * {}"]
)
@pytest.mark.parametrize("dtype", [int, bool])
def test_event_study(effects, term, dtype):
    frame = panel()
    fit = quietly(frame.astype({"treated": dtype}), f"y ~ x + {term.format(PERIOD)} {effects}")
    ax = fit.plot("coef")
    check_event_study(ax, by_hand(frame))
    assert ax.get_xlabel() == "period"
    assert "Left out: x" in title(ax)


def test_an_event_study_goes_by_structure_and_not_by_names():
    frame = panel()
    renamed = frame.rename(columns={"treated": "a", "period": "b", "unit": "c"})
    check_event_study(quietly(renamed, "y ~ x + a:C(b) | c + b").plot("coef"), by_hand(frame, 2), 2)
    check_event_study(quietly(renamed, "y ~ x + a * C(b) | c").plot("coef"), by_hand(frame, -3), -3)
    since = frame.assign(s=frame.period.where(frame.treated == 1, -1))
    fit = since.reg.fit("y ~ x + C(s, Treatment(-1)) | unit + period")
    check_event_study(fit.plot("coef"), by_hand(frame))
    for formula in (
        f"y ~ {PERIOD} + x",
        f"y ~ x * {PERIOD}",
        "y ~ x:C(period) | unit + period",
        "y ~ treated * C(period)",
        "y ~ treated:g | unit",
        "y ~ x * C(period) + I(2 * x)",
        "y ~ treated:C(period, Sum) | unit + period",
    ):
        assert quietly(frame, formula).plot("coef").get_ylabel() == "Term", formula


def test_a_period_that_no_treated_row_has_is_a_gap():
    frame = panel().query("not (treated == 1 and period == 1)")
    ax = quietly(frame, f"y ~ x + treated:{PERIOD} | unit + period").plot("coef")
    check_event_study(ax, by_hand(frame))
    assert "Cannot be estimated: 1." in title(ax)


def test_no_estimated_period_is_drawn_at_0():
    frame = panel()
    ax = frame.reg.fit(f"y ~ treated:{PERIOD} | period").plot("coef")
    means = frame.groupby(["treated", "period"]).y.mean()
    close(ax.lines[0].get_ydata(), means[1] - means[0])
    assert "none is a reference" in title(ax)


def test_keep_chooses_between_time_and_rows():
    frame = panel()
    fit = frame.reg.fit(f"y ~ x + treated:{PERIOD} | unit + period")
    check_event_study(fit.plot("coef", keep="C(period,Treatment(-1)) : treated"), by_hand(frame))
    close(fit.plot("coef", keep=f"treated:{PERIOD}[2]").lines[0].get_xdata(), [-1, 2])
    assert ticks(fit.plot("coef", keep="x").yaxis) == ["x"]


def test_the_bootstrap_of_an_event_study():
    frame = panel()
    draws = frame.reg.fit(f"y ~ x + treated:{PERIOD} | unit + period", cluster="unit").bootstrap(50)
    low, high = np.quantile(draws.coef.drop(columns="x"), [0.025, 0.975], axis=0)
    expected = by_hand(frame)
    expected[0], expected[1] = low, high
    check_event_study(draws.plot(), expected)


def test_periods_that_are_ordered_text():
    frame, names = panel(), ["early", "before", "eve", "day", "after", "late"]
    frame["stage"] = pd.Categorical.from_codes(frame.period + 3, names, ordered=True)
    ax = quietly(frame, "y ~ x + treated:stage | unit + stage").plot("coef")
    assert ticks(ax.xaxis) == names
    close(ax.lines[0].get_ydata(), [*by_hand(frame, 2).estimate, 0])


def test_groups_keep_an_order_that_their_keys_have():
    frame = panel()
    slopes = {key: np.polyfit(own.x, own.y, 1)[0] for key, own in frame.groupby("period")}
    names = list("fedcba")
    for keys, labels in [
        (frame.period + 2003, [str(2000 + at) for at in range(6)]),
        (pd.Categorical.from_codes(frame.period + 3, names, ordered=True), names),
        (
            pd.to_datetime((frame.period + 2003).astype(str)).dt.tz_localize("Asia/Tokyo"),
            [f"{2000 + at}-01-01" for at in range(6)],
        ),
    ]:
        ax = frame.assign(key=keys).reg.fit("y ~ x", by="key").plot()
        assert ticks(ax.yaxis) == labels
        close(ax.lines[0].get_xdata(), list(slopes.values()))
    ax = frame.astype({"period": str}).reg.fit("y ~ x", by="period").plot()
    close(ax.lines[0].get_xdata(), sorted(slopes.values(), reverse=True))


def test_groups_say_what_is_not_shown():
    frame = panel(130)
    with warns_once("group"):
        fits = frame.assign(x=frame.x.where(frame.unit > 0, 1.0)).reg.fit("y ~ x", by="unit")
    assert "129 groups, of which one in 3 is named. Left out: 1 group" in title(fits.plot())
