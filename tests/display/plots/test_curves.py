"""The fit, added-variable and means plots."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.display.plots.drawn import bands, bars, clouds, legend, line, panel, ticks, title
from tests.support import close, refuses, warns_once


def test_other_predictors_are_held_at_typical_values(df):
    fit = df.reg.fit("y ~ poly(x, 2) + z + h")
    ax = fit.plot("fit", x="x")
    curve, mean = ax.get_lines()
    close(curve.get_ydata(), fit.predict({"x": curve.get_xdata(), "z": 2.6, "h": "u"}))
    close(mean.get_ydata(), df.y.mean())
    assert "z = 2.600, h = u" in title(ax)
    dated = df.assign(day=pd.date_range("2024-01-01", periods=12)).reg.fit("y ~ day + C(w)")
    assert [len(line(dated.plot("fit", x=x), "Fit")[0]) for x in ("day", "w")] == [12, 4]
    with refuses("predictor"):
        fit.plot("fit", x="e")
    with refuses("both x"):
        fit.plot("fit", x="x", by="x")


def test_one_predictor_shows_the_raw_data(df):
    ax = df.reg.fit("y ~ log(x)").plot("fit")
    close(clouds(ax)[0], df[["x", "y"]])
    assert "adjusted" not in title(ax)


def test_each_level_has_its_curve_and_its_adjusted_points():
    frame = panel().iloc[1:]
    frame = frame.assign(y=frame.y.where(frame.unit != 3))
    ax = frame.reg.fit("y ~ x * g + z", weights="w").plot("fit")
    frame = frame.dropna()
    theirs, z = smf.wls("y ~ x * g + z", frame, weights=frame.w).fit(), frame.z.median()
    assert legend(ax) == ["a", "b", "c", "Mean"]
    assert "adjusted" in title(ax)
    for (level, own), points, band in zip(frame.groupby("g"), clouds(ax), bands(ax), strict=True):
        close(points[:, 0], own.x)
        close(points[:, 1], theirs.predict(own.assign(z=z)) + theirs.resid[own.index])
        x, y = line(ax, level)
        close(x[[0, -1]], [own.x.min(), own.x.max()])
        expected = theirs.get_prediction(pd.DataFrame({"x": x, "g": level, "z": z}))
        close(y, expected.predicted_mean)
        close(band, expected.conf_int())


@pytest.mark.parametrize(
    ("formula", "by", "labels"),
    [
        ("y ~ x + g", None, ["Adjusted data", "Fit"]),
        ("y ~ x + g", "g", ["a", "b", "c"]),
        ("y ~ x * g", False, ["Adjusted data", "Fit"]),
        ("y ~ x * z + x:treated", None, ["0", "1"]),
    ],
)
def test_the_choice_of_by(formula, by, labels):
    assert legend(panel().reg.fit(formula).plot("fit", by=by))[:-1] == labels


def test_a_number_as_by_is_cut_into_thirds():
    frame = panel()
    theirs = smf.ols("y ~ x * z", frame).fit()
    ax = frame.reg.fit("y ~ x * z").plot("fit", by="z")
    thirds = frame.groupby(pd.qcut(frame.z, 3), observed=True)
    for (_, own), points in zip(thirds, clouds(ax), strict=True):
        held = own.assign(z=own.z.quantile(0.5, interpolation="lower"))
        close(points[:, 1], theirs.predict(held) + theirs.resid[own.index])
    assert "adjusted" in title(ax)


def test_levels_as_x_leave_out_an_empty_cell():
    frame = panel().query("not (g == 'c' and treated == 1)")
    with warns_once("Aliased"):
        fit = frame.reg.fit("y ~ g * C(treated)")
    ax, cells = fit.plot("fit"), frame.groupby(["treated", "g"]).y.mean()
    assert ticks(ax.xaxis) == ["a", "b", "c"]
    for level in (0, 1):
        close(line(ax, str(level))[1], cells[level])
    assert "aliased" not in title(ax)


@pytest.mark.parametrize("cluster", [None, "unit"])
def test_points_are_adjusted_for_absorbed_effects(cluster):
    frame = panel()
    fit = frame.reg.fit("y ~ x | unit + period", cluster=cluster)
    theirs = smf.ols("y ~ x + C(unit) + C(period)", frame).fit()
    ax = fit.plot("fit")
    along = frame.y.mean() + theirs.params.x * (frame.x - frame.x.mean())
    close(clouds(ax)[0][:, 1], along + theirs.resid)
    assert "mean effect of unit, period" in title(ax)
    if cluster:
        (band,) = bands(ax)
        width = np.ptp(fit.conf_int().to_numpy()) * np.abs(band.index - frame.x.mean())
        close(band["max"] - band["min"], width)
        assert "in its slopes" in title(ax)


def test_an_absorbed_by_keeps_its_effects_and_marks_the_levels_left_out():
    frame = panel().query("unit >= 16 or period > -3")
    ax = frame.reg.fit("y ~ x:C(unit) | unit").plot("fit")
    assert "the 16 levels of unit" in title(ax)
    for unit, points in zip(range(16, 24), clouds(ax), strict=True):
        own = frame[frame.unit == unit]
        close(points, own[["x", "y"]])
        x, y = line(ax, str(unit))
        close(y, np.polyval(np.polyfit(own.x, own.y, 1), x))


def test_aliased_columns(df):
    with warns_once("Aliased"):
        fit = df.assign(twice=2 * df.x).reg.fit("y ~ x + twice")
    for kind in ("fit", "added"):
        with refuses("twice is aliased"):
            fit.plot(kind, x="twice")
    ax = fit.plot("fit")
    close(clouds(ax)[0], df[["x", "y"]])
    assert "aliased" in title(ax)
    close(clouds(fit.plot("added"))[0][:, 0], df.x - df.x.mean())


def test_x_is_by_default_the_first_predictor_with_an_effect():
    with warns_once("Aliased"):
        fit = panel().reg.fit("y ~ treated + x | unit")
    assert fit.plot("fit").get_xlabel() == "x"
    assert fit.plot("added").get_xlabel() == "x, given the others"


def test_a_term_that_holding_leaves_undefined(df):
    with refuses("undefined for some values of x"):
        df.assign(z=df.x - df.w / 5).reg.fit("y ~ log(x - z)").plot("fit")


@pytest.mark.parametrize("kind", ["fit", "residuals"])
@pytest.mark.parametrize("dtype", [None, object, "timestamp[us, Asia/Tokyo][pyarrow]"])
def test_zoned_times_are_on_their_own_clock(df, kind, dtype):
    times = pd.Series(pd.date_range("2024-03-01 09:00", periods=12, freq="h", tz="Asia/Tokyo"))
    if isinstance(dtype, str):
        dtype = pd.ArrowDtype(pytest.importorskip("pyarrow").timestamp("us", "Asia/Tokyo"))
    frame = df.assign(when=times if dtype is None else times.astype(dtype))
    ax = frame.reg.fit("y ~ when").plot(kind, x="when")
    assert ax.get_xlabel() == "when (Asia/Tokyo)"
    noon = clouds(ax)[0][3, 0]
    labels = dict(zip(ticks(ax.xaxis), ax.get_xticks(), strict=True))
    close(labels["12:00"], noon, 1e-12)


@pytest.mark.parametrize("effects", ["+ C(unit) + C(period)", "| unit + period"])
@pytest.mark.parametrize("name", ["x", "g[T.b]"])
def test_added_variable(effects, name):
    frame = panel()
    ax = frame.reg.fit(f"y ~ x + g + z {effects}", weights="w").plot("added", x=name)
    frame = frame.assign(b=1.0 * (frame.g == "b"), c=1.0 * (frame.g == "c"))
    own, other = ("x", "b") if name == "x" else ("b", "x")
    others = f"{other} + c + z + C(unit) + C(period)"
    left = [smf.wls(f"{one} ~ {others}", frame, weights=frame.w).fit().resid for one in (own, "y")]
    close(clouds(ax)[0].T, left, atol=1e-9)
    x, y = line(ax, "Fit")
    close(y, x * smf.wls(f"y ~ {own} + {others}", frame, weights=frame.w).fit().params[own])


def test_added_needs_one_slope(df):
    with refuses(r"one of 'g\[T.b\]', 'g\[T.c\]'"):
        df.reg.fit("y ~ g").plot("added", x="g")
    with warns_once("no predictors"):
        fit = df.reg.fit("y ~ 1")
    with refuses("there is none"):
        fit.plot("added")


def test_means():
    frame = panel()
    fit, theirs = frame.reg.fit("y ~ x + g * treated"), smf.ols("y ~ x + g * treated", frame).fit()
    ax = fit.plot("means", by="treated")
    assert (ticks(ax.xaxis), legend(ax)) == (["a", "b", "c"], ["0", "1"])
    for treated, (points, ends) in enumerate(zip(ax.lines, bars(ax), strict=True)):
        grid = pd.DataFrame({"g": list("abc"), "treated": treated, "x": frame.x.mean()})
        close(points.get_ydata(), theirs.predict(grid))
        close(ends[:, :, 1], theirs.get_prediction(grid).conf_int())

    ax = fit.plot("means", x="x", at={"x": [4, 0, 1], "g": "b"})
    close(ax.lines[0].get_xdata(), [0, 1, 4])
    expected = [theirs.predict(frame.assign(x=x, g="b")).mean() for x in (0, 1, 4)]
    close(ax.lines[0].get_ydata(), expected)
    assert "g = b" in title(ax)


def test_means_that_cannot_be_drawn():
    frame = panel()
    with refuses("no factor"):
        frame.reg.fit("y ~ x").plot("means")
    fit = frame.reg.fit("y ~ g + C(unit) + x")
    with refuses("24 levels"):
        fit.plot("means", by="unit")
    with refuses("two columns"):
        fit.plot("means", by="unit", at={"x": [0, 1]})
    with refuses("both g"):
        fit.plot("means", x="g", by="g")
