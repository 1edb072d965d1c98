"""t and F tests of constraints."""

import numpy as np
import statsmodels.formula.api as smf

from tests.support import close, refuses, warns_once


def test_t_test(data):
    formula = "y ~ x + z + I(x ** 2) + h"
    fit, theirs = data.reg.fit(formula), smf.ols(formula, data).fit()
    table = fit.t_test(["x = 2*z + 1", "I(x^2) + h[T.b] = 1"])
    expected = theirs.t_test("x = 2*z + 1, I(x ** 2) + h[T.b] = 1")
    assert table.index.tolist() == ["x - 2 * z = 1", "I(x ** 2) + h[T.b] = 1"]
    close(table, expected.summary_frame())
    less, greater = (
        fit.t_test("z = -0.5", alternative=side).iloc[0] for side in ("less", "greater")
    )
    both = fit.t_test("z = -0.5", level=0.9).iloc[0]
    close(
        [less.p_value + greater.p_value, 2 * min(less.p_value, greater.p_value)], [1, both.p_value]
    )
    close(
        [less.conf_low, less.conf_high, greater.conf_low], [-np.inf, both.conf_high, both.conf_low]
    )
    assert (less.p_value < 0.5) == (less.estimate < -0.5)


def test_hypotheses(df):
    fit = df.reg.fit("y ~ x + z + g")
    close(fit.f_test("x = 1, 2 * x = 2, z = 0, x + z = 1"), fit.f_test(["x = 1", "z"]))
    close(fit.f_test("g"), fit.f_test(df.reg.fit("y ~ z + I(2 * x + z)")))
    for text, message in [
        ("x = 0, x = 1", "contradict"),
        ("xx = 0", "Did you mean 'x'"),
        ("x * z = 0", "not a linear"),
        ("x = x", "not a linear"),
        ("x > 0", "alternative"),
        ([], "no hypothesis"),
        (3, "text"),
    ]:
        with refuses(message):
            fit.f_test(text)
    with warns_once("Aliased"):
        aliased = df.assign(k=2 * df.x).reg.fit("y ~ x + k")
    for test in (aliased.f_test, aliased.t_test):
        for text in ("k", "k = 1"):
            with refuses("aliased"):
                test(text)


def test_names_that_differ_only_in_spaces(df):
    fit = df.assign(g=df.g.map({"a": "a", "b": "a b", "c": "ab"})).reg.fit("y ~ g")
    close(fit.t_test("g[T.a b] + g[T.ab] = 0").estimate, fit.coef.iloc[1:].sum())
    with refuses("names no coefficient"):
        fit.f_test("")


def test_names_as_typed(data):
    fit = data.reg.fit("y ~ x * h + I(x^2):h + z")
    expected = fit.t_test("x:h[T.b] = I(x ** 2):h[a]")
    assert fit.t_test("h[T.b] : x = h[a]:I(x^2)").equals(expected)
    expected = fit.f_test(["x:h", "I(x ** 2):h", "z = 1"])
    assert expected.df_num == 6
    for typed in ("x:h, I(x^2):h, z = 1", "z=1,h:x , h : I( x ^ 2 )"):
        close(fit.f_test(typed), expected)
    assert "I(x ** 2):h" in data.reg.select(fit.formula, keep="h:I(x^2)").terms
