"""The formula language against patsy's own matrices, and what we add to it."""

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pdreg
from tests.support import close, printed, random_frame, refuses, small_frame

GRID = """
x + z; 0 + x; x - 1 + z; x * z; x:z:v; g; 0 + g; 0 + g + h; g * h; g:h; 0 + g:h; h + g:h; g / h
g / x; g * x; x:g; 0 + x:g; x + x:g; g * h * x; (x + g + h) ** 2; (x + z) * (g + h) - z:h
g:x + h:x; b; b * x; C(c); C(c % 3); C(g, Sum); C(g, Helmert) * x; C(g, Diff) + C(h, Poly)
0 + C(g, Sum) * C(h, Helmert); C(g, Treatment('g002')):x; C(h, levels=['c', 'a', 'b'])
C(h, [[1, 2], [0, 1], [3, 0]]); C(g, Sum):h; center(x) * standardize(z)
scale(x, ddof=1) + scale(z, center=False); bs(x, df=5); bs(x, df=4):h; h:bs(x, df=4)
bs(x, knots=[5, 6], degree=2); 0 + bs(x, df=6, include_intercept=True); 0 + cr(x, df=4)
cr(x, df=4, constraints='center'); 0 + cc(x, df=4); 0 + te(cr(x, df=3), cr(z, df=3))
bs(x, 3):bs(z, 3); te(cr(x, df=3), cc(z, df=3), constraints='center'); I(x ** 2) + np.log(z)
I(x > 6); Q('x') + Q("z"); np.column_stack([x, z]); center(np.log(x)) + bs(center(z), df=4)
I(x + z):b; np.where(b, x, z)
"""


@pytest.mark.parametrize("rows", [300, 6000])  # on the second, wide factors stay codes
@pytest.mark.parametrize(
    "right", [one.strip() for one in GRID.strip().replace("\n", ";").split(";")]
)
def test_columns_are_patsys(right, rows):
    frame = random_frame(rows, levels=10)
    response, design = patsy.dmatrices(f"y ~ {right}", frame, return_type="dataframe")
    fit = frame.reg.fit(f"y ~ {right}")
    assert sorted(fit.coef.index) == sorted(design.columns)
    expected = np.linalg.lstsq(design[fit.coef.index], response.y, rcond=None)[0]
    close(fit.coef, expected, atol=1e-10 * np.abs(expected).max())
    close(fit.predict(frame[:20]), design[fit.coef.index][:20] @ expected)


def test_terms_keep_the_order_written(df):
    assert df.reg.fit("y ~ x:h + z + g + x").terms == ["z", "g", "x", "x:h"]


def test_poly_is_rs(df):
    # coef(lm(y ~ poly(x, 3))) is the response along the QR of the centred powers.
    columns, upper = np.linalg.qr(np.vander(df.x - 6.5, 4, increasing=True))
    close(
        df.reg.fit("y ~ poly(x, 3)").coef.iloc[1:], (df.y @ columns * np.sign(upper.diagonal()))[1:]
    )
    close(df.reg.fit("y ~ poly(x, 2, raw=True)").coef, np.polyfit(df.x, df.y, 2)[::-1])
    with refuses("distinct values"):
        df.reg.fit("y ~ poly(w, 4)")


def test_splines_continue_beyond_their_bounds(df):
    new = pd.DataFrame({"x": [-3, 20]})
    close(df.reg.fit("y ~ bs(x, df=3)").predict(new), np.polyval(np.polyfit(df.x, df.y, 3), new.x))


def test_powers_and_arithmetic(df):
    assert df.reg.fit("q ~ x + I(x^2)").coef["I(x ** 2)"] == printed(0.479645)
    close(df.reg.fit("y ~ I(2 * x^2 + 1)").r2, df.reg.fit("y ~ I(x**2)").r2)
    assert df.reg.fit("y ~ (x + z)^2").terms == ["x", "z", "x:z"]
    assert df.reg.fit("y - z ~ x").coef["x"] == printed(0.893357)
    count = df.assign(n=(df.x > 3) * 1 + (df.z > 2))
    close(df.reg.fit("y ~ I((x > 3) + (z > 2))").coef, count.reg.fit("y ~ n").coef)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("q ~ x + x**2", r"I\(x\*\*2\) or poly\(x, 2\)"),
        ("q ~ x + x^2", r"I\(x\*\*2\)"),
        ("q ~ x + x:x", r"I\(x\*\*2\)"),
        ("y ~ x + y", "also a predictor"),
        ("y ~ x | g", "by="),
        ("y ~ x + (1 | g)", "by="),
        ("y + x", "'~'"),
        ("~ x", "response"),
        ("y ~", "missing"),
        ("y ~ x z", "operator"),
        ("y ~ (x + z", "never closed"),
        ("y ~ 2 * x", r"I\(\)"),
        ("y ~ 0", "no terms"),
        ("y ~ xx", "Did you mean 'x'"),
        ("y ~ x - zz", "no column 'zz'"),
        ("y ~ lg(x)", "no function 'lg'"),
        ("y ~ ln(x)", r"log\(x\)"),
        ("y ~ sin(x)", "np.sin"),
        ("y ~ x, z", "commas"),
        ("y ~ 'x'", "no column"),
        ("y ~ C(g, Treatment('zzz'))", "zzz"),
        ("y ~ I(x.sum())", "one value for each"),
        ("y ~ I(z.sort_values())", "reorders"),
        ("g ~ x", "must be numeric"),
        (None, "text"),
    ],
)
def test_bad_formulas(df, formula, message):
    with refuses(message):
        df.reg.fit(formula)


@pytest.mark.parametrize(
    "name", ["unit price", "class", "Sepal.Width", "2020", "\N{MICRO SIGN}g", 7, "a-b", "x.1"]
)
def test_awkward_names(df, name):
    frame = df[["y", "x"]].rename(columns={"x": name})
    for formula in (f"y ~ `{name}`", "y ~ .", f"y ~ I(`{name}` + 0)", f"y ~ Q('{name}')"):
        assert frame.reg.fit(formula).coef.iloc[1] == printed(0.960490)
    for formula in (f"y ~ {name}", f"y ~ log({name})", f"{name} ~ y"):
        with refuses(f"`{name}`"):
            frame.reg.fit(formula)


def test_a_name_that_reads_as_a_formula(df):
    with refuses("`x-z`"):
        df.assign(**{"x-z": df.e}).reg.fit("y ~ x-z")


def test_dot(df):
    frame = df[["y", "x", "z", "w", "g"]].rename(columns={"z": "a b"})
    assert frame.reg.fit("log(y) ~ . - Q('a b')", weights="w", cluster="g").terms == ["x"]
    assert frame.reg.fit("y - w ~ (. - g)^2").terms == ["x", "`a b`", "x:`a b`"]


def test_long_formulas():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1300, 1201))).add_prefix("x")
    typed = frame.reg.fit("x0 ~ " + " + ".join(frame.columns[1:]))
    assert typed.terms == frame.reg.fit("x0 ~ .").terms == list(frame.columns[1:])


@pytest.mark.parametrize(
    "name", ["__import__('os').abort()", "a` + exit() + `b", "<b>x</b>", "Intercept", "", "a\nb"]
)
def test_names_are_never_run(df, name):
    frame = df[["y", "x", "z"]].rename(columns={"x": name})
    chosen = frame.reg.select("y ~ .")
    close(frame.reg.fit(chosen.formula).coef, df.reg.fit("y ~ x + z").coef)
    close(chosen.update(". ~ . - z").coef, df.reg.fit("y ~ x").coef)


def test_names_shared_with_functions(df):
    C = I = scale = 3  # noqa: E741, F841
    frame = df.assign(C=df.x, I=df.z, Q=df.e, scale=df.w)
    fit = frame.reg.fit("y ~ C + I(I) + Q('Q') + scale(scale) + C(g)")
    close(fit.r2, df.reg.fit("y ~ x + z + e + w + g").r2)
    close(df.reg.fit("y ~ I(x * scale) + C(g)").r2, df.reg.fit("y ~ x + g").r2)


@pytest.mark.parametrize(
    ("formula", "culprit"),
    [
        ("y ~ x + id", "id"),
        ("y ~ x + C(a):C(b)", r"C\(a\):C\(b\)"),
        ("y ~ poly(x, 1000000)", "poly"),
        ("y ~ bs(x, df=1000000)", "bs"),
        ("y ~ bs(x, df=6000) + bs(a, 6000)", r"bs\(a, 6000\) takes"),
        ("y ~ poly(x, 9000):poly(a, degree=400)", "poly.* takes"),
        ("y ~ cr(x, df=1000000)", "cr"),
        ("y ~ (" + " + ".join(f"I(x + {i})" for i in range(40)) + ") ** 20", r"I\(x \+ 0\)"),
        ("y ~ " + " * ".join(f"I(x + {i})" for i in range(40)), r"I\(x \+ 0\)"),
        ("y ~ " + ":".join(f"I(x > {i})" for i in range(40)), r"I\(x > 0\)"),
        ("y ~ " + "(" * 5000 + "x" + ")" * 5000, "nested"),
        ("y ~ I(" + "-" * 50000 + "x)", "nested"),
        ("y ~ I(" + "x + " * 50000 + "x)", "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_limits(formula, culprit):
    rows = np.arange(200_000)
    frame = pd.DataFrame({"y": rows % 7, "x": rows, "a": rows % 499, "b": rows % 503})
    with refuses(culprit):
        frame.assign(id=np.char.add("id", rows.astype(str))).reg.fit(formula)


PIECES = [
    *"xzgy01+-*/:^~().,`'\" []|#\\=",
    "**",
    "I(",
    "C(",
    "log(",
    "poly(",
    "Q(",
    "2",
    "np.",
    "\n",
    "é",
    "lambda",
]


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@settings(max_examples=1500)
@given(
    st.sampled_from(["y ~ ", "y ~ x", ""]),
    st.lists(st.sampled_from(PIECES), max_size=9) | st.lists(st.characters(), max_size=4),
)
def test_any_text_fits_or_is_refused(start, pieces):
    try:
        outcome = small_frame().reg.fit(start + "".join(pieces)).nobs
    except pdreg.PdregError as error:
        outcome = str(error)
    assert outcome
