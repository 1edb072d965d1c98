"""Missing rows are dropped, undefined ones are errors, and a call's behaviour tells which."""

import numpy as np
import pandas as pd
import pytest

from tests.formula.support import values_of
from tests.support import close, refuses


@pytest.mark.parametrize("gap", ["z", "y"])
@pytest.mark.parametrize(
    "term",
    [
        "center(z)",
        "standardize(z)",
        "bs(z, df=4)",
        "poly(z, 2)",
        "I(z > 2)",
        "C(z.astype(int) // 3)",
    ],
)
def test_a_gap_drops_only_its_row(df, term, gap):
    holed = df.assign(**{gap: df[gap].where(df.x != 4)})
    pd.testing.assert_frame_equal(
        holed.reg.fit(f"y ~ {term}").tidy(), df.query("x != 4").reg.fit(f"y ~ {term}").tidy()
    )


def test_expressions_that_handle_gaps(df):
    holed = df.assign(z=df.z.where(df.x % 4 > 0))
    for term in ("z.fillna(0)", "z.isna()", "np.where(z.isna(), 0, z)", "log(z).fillna(0)"):
        assert holed.reg.fit(f"y ~ {term}").nobs == 12
    for term in ("z.shift(1)", "I(z.shift(1) > 2)", "center(z.shift(1))"):
        lagged = holed.assign(z=holed.z.shift(1)).reg.fit(f"y ~ {term.replace('.shift(1)', '')}")
        close(holed.reg.fit(f"y ~ {term}").coef, lagged.coef)


@pytest.mark.parametrize(
    ("value", "term"),
    [(0, "log(z)"), (-1, "log(z)"), (np.inf, "z"), (0, "I(1 / z)"), (0, "poly(log(z), 2)")],
)
def test_undefined_values(df, value, term):
    frame = df.assign(z=df.z.mask(df.x == 5, value))
    with refuses(rf"{term[:1]}.* in 1 row \(index 4\)"):
        frame.reg.fit(f"y ~ {term}")
    assert frame.assign(y=df.y.mask(df.x == 5)).reg.fit(f"y ~ {term}").nobs == 11


def test_failed_arithmetic_is_not_a_gap_and_a_gap_is_not_false(df):
    for term in ("np.log(e).astype(float)", "np.where(x > 1, np.log(e), 0)"):
        with refuses("undefined"):
            df.reg.fit(f"y ~ {term}")
    holed = df.assign(z=df.z.mask(df.x < 4), e=df.e.mask(df.x < 3))
    terms = ["np.where(x > 2, w, np.nan)", "I(z.fillna(e) > 2)", "I((z > 2) + z.fillna(0))"]
    assert [holed.reg.fit(f"y ~ {term}").nobs for term in terms] == [10, 10, 9]


@pytest.mark.parametrize("name", ["lag", "previous"])
def test_a_users_lag(name):
    frame = pd.DataFrame({"y": [1, 3, 2, 5, 4, 7]})
    fit = frame.reg.fit(f"y ~ {name}(y)", env={name: lambda values: values.shift(1)})
    close(fit.coef, [3.0, 0.4])  # by hand: 3 2 5 4 7 on 1 3 2 5 4


@pytest.mark.parametrize(
    "recode",
    [
        lambda z: z.mask(z == 99),
        lambda z: z.replace(99, np.nan),
        lambda z: np.where(z == 99, np.nan, z),
        lambda z: [None if value == 99 else value for value in z],
        lambda z: (z.where(z < 99) ** 0.5).pow(2),
    ],
)
def test_a_function_may_make_gaps(df, recode):
    fit = df.assign(z=df.z.mask(df.x == 4, 99)).reg.fit("y ~ recode(z)")
    close(fit.coef, df[df.x != 4].reg.fit("y ~ z").coef)


@pytest.mark.parametrize(
    ("term", "function"),
    [
        ("f(e)", lambda e: np.log(e)),
        ("f(e)", lambda e: e**0.5),
        ("f(e)", lambda e: (e - e.abs()) / (e - e.abs())),
        ("f(e)", lambda e: np.sqrt(e.clip(upper=1))),
        ("f(e)", lambda e: e.clip(upper=1).shift(1) ** 0.5),
        ("f(e)", lambda e: e.pow(e.abs() / 7)),
        ("f(e)", lambda e: np.sqrt(e.to_numpy())),
        ("e.apply(f)", np.sqrt),
        ("e.map(f)", np.sqrt),
        ("e.pipe(f)", lambda e: e**0.5),
        ("f(log(e))", lambda e: e + 1),
        ("f(log(e))", lambda e: e.shift(1)),
    ],
)
def test_failed_arithmetic_in_or_before_a_call_is_undefined(df, term, function):
    with refuses("undefined"):
        df.reg.fit(f"y ~ {term}", env={"f": function})


def test_an_undefined_value_may_be_turned_into_a_gap(df):
    close(values_of(df, "log(e).where(e > 0)"), np.log(df.e[df.e > 0]))


def test_a_value_from_other_rows_keeps_its_row():
    frame = pd.DataFrame(
        {"y": [1, 2, 5, 6, 9, 10], "g": list("aabbcc"), "x": [1, 2, 3, None, 7, 9]}
    )
    expected = np.polyfit([1.5, 1.5, 3, 3, 8, 8], frame.y, 1)[::-1]
    env = {"means": lambda x, g: x.groupby(g).transform("mean")}
    for term in ("x.groupby(g).transform('mean')", "means(x, g)"):
        fit = frame.reg.fit(f"y ~ {term}", env=env)
        assert fit.nobs == 6
        close(fit.coef, expected)


@pytest.mark.parametrize(
    "term",
    [
        "z.gt(2)",
        "above(z)",
        "fillna(z)",
        "np.where(z > 2, 'high', 'low')",
        "np.select([z > 4, z > 2], [2, 1], 0)",
        "I((z > 2).astype(int))",
        "I([value > 2 for value in z])",
        "g.str.contains('a')",
        "pd.get_dummies(g, drop_first=True)",
        "I(e.isna() | (z > 2))",
    ],
)
def test_a_gap_behind_a_value_drops_its_row(df, term):
    env = {"above": lambda z: z > 2, "fillna": lambda z: np.where(z > 2, z, 0)}
    holed = df.assign(z=df.z.mask(df.x == 4), g=df.g.mask(df.x == 4), e=df.e.mask(df.x == 4))
    close(
        holed.reg.fit(f"y ~ {term}", env=env).coef,
        df[df.x != 4].reg.fit(f"y ~ {term}", env=env).coef,
    )


@pytest.mark.parametrize(
    "term",
    [
        "np.where(z.isna(), 0, log(z))",
        "np.where(pd.isna(z), 0, z.clip(1, 4))",
        "np.select([np.isnan(z), z > 2], [0, 1], 2)",
        "I(z.notna() & (z > 2))",
        "I((z > 2).fillna(False))",
    ],
)
def test_an_expression_that_asks_about_gaps_keeps_their_rows(df, term):
    assert df.assign(z=df.z.mask(df.x == 4)).reg.fit(f"y ~ {term}").nobs == 12


def test_a_gap_moves_with_a_lag(df):
    holed = df.assign(z=df.z.mask(df.x == 4))
    fit = holed.reg.fit("y ~ I((z > 2).shift(1))")
    assert np.flatnonzero(fit.fitted.isna()).tolist() == [0, 4]
