import html
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from pdreg.display.formats import number
from tests.support import close, random_frame, refuses

NASTY = "<img src=x onerror=1> $\\oops$ & a very long name indeed, which goes on and on and on"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def all_results(frame):
    fit = frame.reg.fit(f"`{NASTY}` ~ x + h", cov_type="HC3")
    return [
        fit,
        fit.cv(),
        fit.bootstrap(20),
        fit.learning_curve([100, 200], repeats=2),
        frame.reg.compare([fit.formula, f"`{NASTY}` ~ x"]),
        frame.reg.select(fit.formula),
        frame.reg.fit(f"`{NASTY}` ~ x", by="h"),
    ]


@pytest.fixture
def nasty(data):
    return data.assign(**{NASTY: data.y * 1e-17}, h=data.h.replace("b", f"b{NASTY}\x1b[31m"))


def test_text_fits_and_html_is_escaped(nasty):
    for result in all_results(nasty):
        assert max(map(len, repr(result).splitlines())) <= 80
        assert "\x1b" not in repr(result)
        assert "<img" not in result._repr_html_()
        assert html.escape(NASTY) in result._repr_html_()


def test_a_summary_reads_like_a_textbook(penguins):
    fit = penguins.reg.fit("log(body_mass_g) ~ flipper_length_mm", cov_type="HC3")
    assert str(fit) == str(fit.summary())
    for phrase in [
        "Explains 74.3%",
        "2 rows dropped",
        "scale of log(body_mass_g)",
        "HC3",
        "<0.001",
        "Residual (RSS)",
    ]:
        assert phrase in str(fit)
        assert html.escape(phrase) in fit._repr_html_()


def test_500_coefficients():
    text = str(random_frame(2000, levels=500).reg.fit("y ~ g"))
    assert len(text.splitlines()) < 60
    assert "tidy() has them all" in text


def test_numbers():
    values = [0, 1234567.8, 12.3456, 0.00123456, 9.99999, -1.5e-9, np.nan]
    assert list(map(number, values)) == [
        "0",
        "1,234,568",
        "12.35",
        "0.001235",
        "10.00",
        "-1.500e-09",
        "NaN",
    ]


def test_every_plot_draws_on_given_axes(nasty, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show() was called"))
    fit, *others = all_results(nasty)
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
