"""Plots."""

import sys

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from tests.display.results import all_results, with_nasty_names
from tests.support import close, random_frame, refuses


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_every_plot_draws_on_given_axes(data, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show() was called"))
    fit, *others = all_results(with_nasty_names(data))
    plots = [
        *(
            lambda ax, kind=kind: fit.plot(kind, ax=ax)
            for kind in ("residuals", "qq", "scale", "leverage", "fit", "coef")
        ),
        lambda ax: fit.plot("fit", x="h", ax=ax),
        lambda ax: others[4].plot("path", ax=ax),
        *(lambda ax, result=result: result.plot(ax=ax) for result in others[:4] + others[5:]),
    ]
    for plot in plots:
        figure, ax = plt.subplots()
        assert plot(ax) is ax
        assert ax.get_xlabel()
        assert ax.get_ylabel()
        figure.canvas.draw()  # fails if a $ is read as mathematics
    assert fit.plot().shape == (2, 2)


def test_the_fit_plot_holds_other_predictors_at_typical_values(df):
    fit = df.reg.fit("y ~ poly(x, 2) + z + h")
    curve, mean = fit.plot("fit", x="x").get_lines()
    close(curve.get_ydata(), fit.predict({"x": curve.get_xdata(), "z": 2.6, "h": "u"}))
    close(mean.get_ydata(), df.y.mean())
    dated = df.assign(day=pd.date_range("2024-01-01", periods=12)).reg.fit("y ~ day + C(w)")
    assert [len(dated.plot("fit", x=x).get_lines()[0].get_xdata()) for x in ("day", "w")] == [12, 4]
    with refuses("predictor"):
        fit.plot("fit", x="e")
    with refuses("'qq'"):
        fit.plot("histogram")


def test_thinning_keeps_outliers():
    frame = random_frame(50_000)
    frame.loc[123, "y"] = 60
    fit = frame.reg.fit("y ~ x")
    ax = fit.plot("residuals")
    points = ax.collections[0].get_offsets()
    assert len(points) < 10_000
    close(points[:, 1].max(), fit.resid.max())
    assert "123" in [text.get_text() for text in ax.texts]


def test_without_matplotlib(df, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pdreg\[plot\]"):
        df.reg.fit("y ~ x").plot()


def test_names_as_typed(data):
    frame = data.rename(columns={"z": "unit price"})
    fit = frame.reg.fit("y ~ x + I(`unit price`^2)")
    for typed in ("unit price", "`unit price`", "I(`unit price`^2)"):
        assert fit.plot("fit", x=typed).get_xlabel() == "unit price"
    axes = data.reg.fit("y ~ x + I(x^2):z", by="h").plot(x="z:I(x^2)")
    assert axes.get_xlabel().startswith("Coefficient of I(x ** 2):z")
