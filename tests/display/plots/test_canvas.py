"""What holds for every plot."""

import pickle
import sys

import dask.dataframe as dd
import matplotlib.pyplot as plt
import pytest

import pdreg.dask
from tests.display.plots.drawn import clouds, legend, panel, ticks
from tests.display.results import all_results, with_nasty_names
from tests.support import close, random_frame, refuses

OF_ROWS = ("residuals", "qq", "scale", "leverage", "acf", "fit", "added")
KINDS = (*OF_ROWS, "coef", "means", "importance")


def test_every_plot_draws_on_given_axes(data, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show() was called"))
    fit, *others = all_results(with_nasty_names(data))
    plots = [
        *(lambda ax, kind=kind: fit.plot(kind, ax=ax) for kind in KINDS),
        lambda ax: fit.plot("fit", x="h", ax=ax),
        lambda ax: fit.plot("fit", by="h", ax=ax),
        lambda ax: fit.plot("residuals", x="h", ax=ax),
        lambda ax: others[4].plot("path", ax=ax),
        *(lambda ax, result=result: result.plot(ax=ax) for result in others[:4] + others[5:]),
    ]
    for plot in plots:
        figure, ax = plt.subplots()
        assert plot(ax) is ax
        assert ax.get_xlabel()
        assert ax.get_ylabel()
        figure.canvas.draw()  # fails if a $ is read as mathematics
        plt.close(figure)
    assert fit.plot().shape == (2, 2)


def test_odd_and_long_levels_stay_text_and_are_told_apart():
    long = "and so on " * 8
    names = {"a": "_first", "b": f"{long}$a_b$ {long}.", "c": f"{long}$c_d$ {long}."}
    frame = panel()
    fit = frame.assign(g=frame.g.map(names)).reg.fit("y ~ x * g")
    first, second, third, _ = legend(fit.plot("fit"))
    assert first == "_first"
    assert r"\$a_b\$" in second
    assert r"\$c_d\$" in third
    assert len(third) < 40
    assert len(set(ticks(fit.plot("coef").yaxis))) == 5


def test_thinning_keeps_outliers():
    frame = random_frame(50_000)
    frame.loc[123, "y"] = 60
    fit = frame.reg.fit("y ~ x")
    ax = fit.plot("residuals")
    (points,) = clouds(ax)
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
    assert fit.plot("residuals", x="`unit price`").get_xlabel() == "unit price"
    axes = data.reg.fit("y ~ x + I(x^2):z", by="h").plot(x="z:I(x^2)")
    assert axes.get_xlabel().startswith("Coefficient of I(x ** 2):z")


def test_an_option_of_another_kind_is_refused(df):
    fit = df.reg.fit("y ~ x + g")
    with refuses("'qq'"):
        fit.plot("histogram")
    for kind, option in [("qq", "x"), ("coef", "by"), ("fit", "keep"), ("fit", "at")]:
        with refuses(f"takes no {option}="):
            fit.plot(kind, **{option: "x"})


def test_dask_draws_estimates_and_refuses_rows():
    frame, formula = panel(), "y ~ g + treated * C(period, Treatment(-1))"
    fit, lazy = frame.reg.fit(formula), pdreg.fit(dd.from_pandas(frame, 2), formula)
    for kind in ("coef", "means", "importance"):
        close(lazy.plot(kind).lines[0].get_xydata(), fit.plot(kind).lines[0].get_xydata(), 1e-7)
    for kind in OF_ROWS:
        with refuses(rf"plot\('{kind}'\) is not available on a Dask frame"):
            lazy.plot(kind)


def test_after_a_pickle(df):
    fit = df.reg.fit("y ~ x + g")
    assert ticks(pickle.loads(pickle.dumps(fit.bootstrap(5))).plot(keep="x").yaxis) == ["x"]
    with refuses("pickle"):
        pickle.loads(pickle.dumps(fit)).plot("residuals", x="z")


def test_the_response_is_labelled_without_the_formulas_quotes():
    fit = random_frame().rename(columns={"y": "sale price"}).reg.fit("`sale price` ~ x + h")
    assert fit.plot("means", x="h").get_ylabel() == "Mean sale price"
