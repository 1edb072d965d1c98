"""Every dtype has a meaning or a clear error, and so has every kind of gap."""

import datetime
import io
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support import close, printed, refuses, warns_once

NUMBERS = """int8 uint8 int32 uint64 float16 float32 longdouble Int8 UInt16 Float32 Float64 object
Sparse[int] int8[pyarrow] float[pyarrow]"""


@pytest.mark.parametrize("dtype", NUMBERS.split())
def test_numeric_dtypes(df, dtype):
    frame = df.assign(u=df.x.astype(dtype), age=(5 * df.x + 15).astype(dtype))
    assert frame.reg.fit("y ~ u").coef["u"] == printed(0.960490)
    assert frame.reg.fit("y ~ I(u - 6)").coef.iloc[1] == printed(0.960490)
    assert frame.reg.fit("q ~ age + I(age**2)").coef.iloc[2] == printed(0.0191858)
    close(frame.reg.fit("y ~ u:age").coef, df.reg.fit("y ~ I(x * (5 * x + 15))").coef)


def test_large_integers_do_not_overflow(df):
    close(df.assign(t=df.x * 10**9).reg.fit("y ~ I(t**3)").r2, df.reg.fit("y ~ I(x**3)").r2)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
@pytest.mark.parametrize(
    "right",
    [
        "x + z + g + b",
        "C(c) + log(z)",
        "I(z > 9) + I(g == 'g001')",
        "np.where(b, x, 0) + np.where(g == 'g000', 1, 0)",
        "poly(z, 2):b",
    ],
)
def test_nullable_frames_equal_plain_ones(data, backend, right):
    plain, nullable = data.copy(), data.convert_dtypes(dtype_backend=backend)
    for row, name in enumerate(["y", "x", "z", "g", "b", "c"]):
        nullable.loc[row, name] = pd.NA
        if name == "y" or name in pd.Series([right]).str.findall(r"\b\w\b")[0]:
            plain = plain.drop(row)
    fit = nullable.reg.fit(f"y ~ {right}")
    pd.testing.assert_frame_equal(fit.tidy(), plain.reg.fit(f"y ~ {right}").tidy(), rtol=1e-9)
    close(fit.predict(nullable[10:]), fit.fitted[10:])


@pytest.mark.parametrize(
    "convert",
    [
        lambda z: z.astype(object),
        lambda z: z.map(lambda v: Decimal(str(v))),
        lambda z: z.map(lambda v: Fraction(str(v))),
        lambda z: z.map(lambda v: Decimal(str(v)) if v > 3 else v),
        lambda z: z.map(lambda v: Decimal(str(v))).astype(pd.ArrowDtype(pa.decimal128(4, 1))),
    ],
)
def test_numbers_held_as_objects(df, convert):
    assert df.assign(z=convert(df.z)).reg.fit("y ~ z").coef["z"] == printed(1.25723)


@pytest.mark.parametrize(
    "convert",
    [
        lambda z: z.astype(str).mask(z == 5, "?"),
        lambda z: z.astype(object).mask(z == 5, "?"),
        lambda z: z.astype(str).str.replace(".", ","),
        lambda z: z.map(lambda v: f"${v * 1000:,.0f}"),
        lambda z: z.map(lambda v: f"{v}%"),
        lambda z: (z * 10).astype(int).astype(str),
    ],
)
def test_numbers_read_as_text(df, convert):
    frame = df.assign(z=convert(df.z))
    for formula in ("y ~ z", "y ~ log(z)"):
        with refuses(r"z is text.*pd\.to_numeric.*C\(z\)"):
            frame.reg.fit(formula)
    with warns_once("degrees of freedom"):
        assert frame.reg.fit("y ~ C(z)").df_model == 11


def test_other_text_that_was_not_meant_as_levels(df):
    with refuses("pd.to_datetime"):
        df.assign(d=[f"2024-03-{day:02}" for day in df.x]).reg.fit("y ~ d")
    for retyped in ("Süd ", "süd", "Süd.", "Su\N{COMBINING DIAERESIS}d"):
        frame = df.assign(g=df.g.replace("a", "Süd").mask(df.x == 1, retyped))
        with refuses("differ only in"):
            frame.reg.fit("y ~ g")
        assert frame.reg.fit("y ~ C(g)").df_model == 3
    with refuses(r"\('#DIV/0!'\)"):
        df.assign(y=df.y.astype(str).mask(df.x == 9, "#DIV/0!")).reg.fit("y ~ x")
    with refuses("sep="):
        pd.read_csv(io.StringIO(df.to_csv(sep=";"))).reg.fit("y ~ x")


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "2", "3+"],
        ["nan", "NA", "None"],
        [b"a", b"b", b"c"],
        ["a", 1, "b"],
        ["AA", "Aa", "aa"],
    ],
)
def test_ordinary_levels(df, levels):
    fit = df.assign(g=df.g.map(dict(zip("abc", levels, strict=True)))).reg.fit("y ~ g")
    assert (fit.nobs, fit.r2) == (12, printed(0.452408))


@pytest.mark.parametrize(
    "dtype",
    [
        object,
        "string",
        "category",
        pd.ArrowDtype(pa.string()),
        pd.ArrowDtype(pa.large_string()),
        pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())),
    ],
)
def test_unused_levels_go(df, dtype):
    fit = df.astype({"g": dtype}).query("x not in (1, 2, 4, 7)").reg.fit("y ~ g")
    assert (fit.coef["g[T.c]"], fit.p_values["g[T.c]"]) == (printed(2.075), printed(0.398062))


def test_a_categorical_keeps_its_order(df):
    frame = df.assign(w=pd.Categorical(df.w * 0.5, [2.0, 0.5, 1.5, 1.0]))
    assert frame.reg.fit("y ~ w").coef.index[1:].tolist() == ["w[T.0.5]", "w[T.1.5]", "w[T.1.0]"]


DAYS = pd.Series(pd.date_range("2024-01-01", periods=12))


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        DAYS.astype("datetime64[s]"),
        DAYS.dt.tz_localize("Asia/Tokyo"),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.astype("timestamp[us][pyarrow]"),
        DAYS.dt.tz_localize("UTC").astype(pd.ArrowDtype(pa.timestamp("s", "Asia/Tokyo"))),
        DAYS.dt.date.astype("date32[pyarrow]"),
        DAYS - DAYS[0],
        (DAYS - DAYS[0]).astype("duration[ms][pyarrow]"),
        (DAYS - DAYS[0]).astype(object),
    ],
    ids=lambda times: str(times.dtype),
)
def test_times_count_days(df, times):
    frame = df.assign(t=times)
    fit = frame.reg.fit("y ~ t")
    assert fit.coef["t"] == printed(0.960490)
    assert "counted in days" in str(fit)
    close(frame.reg.fit("y ~ poly(t, 2)").r2, df.reg.fit("y ~ poly(x, 2)").r2)
    assert frame.assign(t=times.where(df.x != 3)).reg.fit("y ~ t").nobs == 11
    with refuses("in the fit"):
        fit.predict({"t": 3})


def test_dates_in_expressions(df):
    frame = df.assign(t=DAYS, start=DAYS[0])
    for term in ("t.dt.day", "I(t - start)"):
        assert frame.reg.fit(f"y ~ {term}").coef.iloc[1] == printed(0.960490)


@pytest.mark.parametrize(
    "values",
    [
        [1j] * 12,
        [[1]] * 12,
        [datetime.time(1)] * 12,
        pd.array([[1]] * 12, pd.ArrowDtype(pa.list_(pa.int8()))),
        pd.array([{"a": 1}] * 12, pd.ArrowDtype(pa.struct([("a", pa.int8())]))),
        pd.array([None] * 12, pd.ArrowDtype(pa.null())),
        [np.nan] * 12,
    ],
)
def test_columns_without_a_meaning(df, values):
    with refuses("odd"):
        df.assign(odd=values).reg.fit("y ~ x + odd")


@pytest.mark.parametrize("dtype", [bool, "boolean", object, "bool[pyarrow]"])
def test_boolean_response(df, dtype):
    assert df.assign(b=(df.y > 17).astype(dtype)).reg.fit("b ~ x").coef["x"] == printed(0.118881)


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


def test_unusable_frames(df):
    with refuses("no rows"):
        df[:0].reg.fit("y ~ x + g")
    twice = pd.concat([df, df.z], axis=1)
    with refuses("More than one column is named 'z'"):
        twice.reg.fit("y ~ z")
    assert twice.reg.fit("y ~ x").nobs == 12


def test_memory_layouts(data):
    numbers = data[["y", "x", "z"]]
    row_major = pd.DataFrame(np.ascontiguousarray(numbers), columns=numbers.columns, copy=False)
    close(row_major[::-2].reg.fit("y ~ .").coef, numbers[::-2].copy().reg.fit("y ~ .").coef)


def test_a_csv_with_spaces_after_commas(df):
    frame = pd.read_csv(io.StringIO(df.to_csv(index=False).replace(",", ", ")))
    with refuses("column ' x'"):
        frame.reg.fit("y ~ x")


def test_integers_stay_exact_and_never_overflow(df):
    frame = df.assign(
        n=df.x * 10**5, t0=1_700_000_000 * 10**9 + df.x * 10**9, t1=lambda d: d.t0 + 50 * d.x
    )
    for term, same in [
        ("I(n**4 * w.astype(float))", "I(1e20 * x**4 * w)"),
        ("I(n.astype(int)**4)", "I(1e20 * x**4)"),
        ("C(n * n * n * n > 1e23)", "I(x > 5)"),
        ("I(t1 - t0)", "I(50 * x)"),
        ("I(t0 * t1)", "I(t0 * 1.0 * t1)"),
    ]:
        close(frame.reg.fit(f"y ~ {term}").coef, frame.reg.fit(f"y ~ {same}").coef)
    assert df.reg.fit("y ~ C(x // 10 * 10)").coef.index[1] == "C(x // 10 * 10)[T.10]"


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_float32_in_expressions(df, dtype):
    plain = df.assign(v=[0.1, 0.2, 0.3] * 4, p=df.x / (df.x + df.z), r=df.z / (df.x + df.z))
    narrow = plain.astype(dict.fromkeys("vpr", dtype))
    for term in ("I(v > 0.1)", "I(v == 0.2)", "v.between(0.1, 0.2)", "C(v)"):
        fit = narrow.reg.fit(f"y ~ {term}")
        pd.testing.assert_series_equal(fit.coef, plain.reg.fit(f"y ~ {term}").coef)
        close(fit.predict(plain), fit.fitted)
    with warns_once("Aliased"):
        assert narrow.reg.fit("y ~ I(100 * p) + I(100 * r)").aliased == ["I(100 * r)"]


def test_failed_arithmetic_is_not_a_gap_and_a_gap_is_not_false(df):
    for term in ("np.log(e).astype(float)", "np.where(x > 1, np.log(e), 0)"):
        with refuses("undefined"):
            df.reg.fit(f"y ~ {term}")
    holed = df.assign(z=df.z.mask(df.x < 4), e=df.e.mask(df.x < 3))
    terms = ["np.where(x > 2, w, np.nan)", "I(z.fillna(e) > 2)", "I((z > 2) + z.fillna(0))"]
    assert [holed.reg.fit(f"y ~ {term}").nobs for term in terms] == [10, 10, 9]


def test_equal_texts_in_separate_objects_are_one_level(df):
    frame = pd.concat([df] * 300, ignore_index=True)
    copies = {level: [f"level {level}" for _ in range(2)] for level in "abc"}
    mixed = pd.Series(
        [copies[level][row % 7 % 2] for row, level in enumerate(frame.g)], dtype=object
    )
    fit = frame.assign(g=mixed.mask(frame.index < 12)).reg.fit("y ~ g")
    assert (fit.n_dropped, fit.r2) == (12, printed(0.452408))


def test_a_date_is_compared_with_dates(df):
    frame = df.assign(t=DAYS)
    for term, same in [
        ("I(t > '2024-01-05')", "I(x > 5)"),
        ("bs(t, knots=['2024-01-05'])", "bs(x, knots=[5])"),
        (
            "0 + cr(t, knots=[pd.Timestamp('2024-01-05')], lower_bound='2023-12-31')",
            "0 + cr(x, knots=[5], lower_bound=0)",
        ),
    ]:
        close(frame.reg.fit(f"y ~ {term}").coef, df.reg.fit(f"y ~ {same}").coef)
    for term in ("I(t > 2024)", "bs(t, knots=[2024])", "pd.cut(t, [0, 2024, 1e5])"):
        with refuses("are dates|could not be computed"):
            frame.reg.fit(f"y ~ {term}")
    with refuses("pd.to_datetime"):
        frame.reg.fit("y ~ t").predict({"t": "2024-01-05"})
    with refuses("reset_index"):
        frame.set_index("t").reg.fit("y ~ t")


def test_the_columns_that_cost_rows_are_named(df):
    with warns_once(r"^10 rows dropped for a missing value \(z: 10\)"):
        fit = df.assign(z=df.z[:2]).reg.fit("y ~ x + z")
    assert "(z: 10)" in str(fit)
