"""The plots of R²."""

import statsmodels.formula.api as smf

from tests.display.plots.drawn import bands, line, panel, ticks
from tests.support import close


def test_the_learning_curves_band_stops_at_1(df):
    curve = df.reg.fit("y ~ x + e").learning_curve([4, 6])
    high = curve.table.train_r2 + curve.table.train_r2_std
    assert high.max() > 1
    train, test = bands(curve.plot())
    close(train["max"], high.clip(upper=1))
    assert test["max"].max() <= 1


def test_importance():
    frame = panel().eval("y = y - z / 2")
    fit = frame.reg.fit("y ~ z + x")
    ax = fit.plot("importance")
    x, z, both = (smf.ols(f"y ~ {terms}", frame).fit().rsquared for terms in ("x", "z", "x + z"))
    assert x > z
    assert ticks(ax.yaxis) == ["x", "z"]
    close([bar.get_width() for bar in ax.patches], [(x + both - z) / 2, (z + both - x) / 2])
    close(line(ax, "R² lost without it")[0], [both - z, both - x])
    drops = [fit.cv().r2 - frame.reg.fit(f"y ~ {other}").cv().r2 for other in "zx"]
    close(line(ax, "Held-out R² lost without it")[0], drops)
