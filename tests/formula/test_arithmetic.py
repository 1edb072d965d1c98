"""One rule for the types of operands. Expected values are Python's exact integers."""

import numpy as np
import pandas as pd
import pytest

from tests.formula.support import values_of
from tests.support import close, printed, refuses, warns_once


def test_powers_and_arithmetic(df):
    assert df.reg.fit("q ~ x + I(x^2)").coef["I(x ** 2)"] == printed(0.479645)
    close(df.reg.fit("y ~ I(2 * x^2 + 1)").r2, df.reg.fit("y ~ I(x**2)").r2)
    assert df.reg.fit("y ~ (x + z)^2").terms == ["x", "z", "x:z"]
    assert df.reg.fit("y - z ~ x").coef["x"] == printed(0.893357)
    count = df.assign(n=(df.x > 3) * 1 + (df.z > 2))
    close(df.reg.fit("y ~ I((x > 3) + (z > 2))").coef, count.reg.fit("y ~ n").coef)


def test_large_integers_do_not_overflow(df):
    close(df.assign(t=df.x * 10**9).reg.fit("y ~ I(t**3)").r2, df.reg.fit("y ~ I(x**3)").r2)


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


@pytest.mark.parametrize(
    ("dtype", "start"),
    [
        (dtype, 1_700_000_000 * 10**9)
        for dtype in ("int64", "uint64", "Int64", "UInt64", "int64[pyarrow]")
    ],
)
@pytest.mark.parametrize(
    "term",
    [
        "I(b - a)",
        "I(-a + b)",
        "I(-(a - b))",
        "np.abs(a - b)",
        "I(np.abs(b) - a)",
        "b.sub(a)",
        "I(b + 1 - a - True)",
        "I(np.where(y > 0, b, a) - a)",
    ],
)
def test_large_integers_cancel_exactly(df, dtype, start, term):
    starts = [start + 10**9 * x + x for x in range(12)]
    waits = [1 + x * x for x in range(12)]
    ends = [begin + wait for begin, wait in zip(starts, waits, strict=True)]
    frame = df.assign(a=pd.array(starts, dtype), b=pd.array(ends, dtype)).astype(
        {"a": dtype, "b": dtype}
    )
    assert values_of(frame, term) == waits
    if not isinstance(frame.a.dtype, np.dtype):
        frame.loc[0, "a"] = None
        assert values_of(frame, term) == waits[1:]


def test_integers_beyond_int64(df):
    frame = df.assign(a=np.full(12, 2**64 - 100, np.uint64))
    frame["b"] = frame.a + df.x.to_numpy(np.uint64)
    assert values_of(frame, "I(a - b)") == (-df.x).tolist()
    assert values_of(frame, "I(b % 10)") == [int(b) % 10 for b in frame.b]
    close(values_of(frame, "I(a + b)"), [2.0**65] * 12)


def test_methods_that_cannot_overflow_stay_exact(df):
    frame = df.assign(t=1_700_000_000 * 10**9 + df.x**2)
    assert values_of(frame, "I(t - t.min())") == (df.x**2 - 1).tolist()
    assert values_of(frame, "t.diff()") == list(range(3, 24, 2))


@pytest.mark.parametrize(
    "term",
    [
        "I(x ** 30)",
        "x.pow(30)",
        "np.power(x, 30)",
        "power(x)",
        "x.pipe(power)",
        "I(x ** 15 * x ** 15)",
    ],
)
def test_nothing_wraps_around(df, term):
    close(values_of(df, term, power=lambda values: values**30), [x**30 for x in range(1, 13)])


def test_what_is_no_integer_is_a_float(df):
    close(values_of(df, "I(x ** -1)"), 1 / df.x)
    for term in ("I(x // (x - 5))", "I(x % (x - 5))"):
        with refuses(r"undefined in 1 row \(index 4\)"):
            df.reg.fit(f"y ~ {term}")


def test_booleans_count(df):
    frame = df.assign(a=df.x > 3, b=df.z > 2)
    assert values_of(frame, "I(-a + b)") == (1 * frame.b - 1 * frame.a).tolist()
    assert values_of(frame, "np.add(a, b)") == (1 * frame.b + 1 * frame.a).tolist()
    assert frame.reg.fit("y ~ I(a * b)").coef.index[1] == "I(a * b)[T.True]"


def test_shifts_and_multiples_do_not_wrap_around(df):
    close(df.reg.fit("y ~ I(x << 61)").coef, df.reg.fit("y ~ I(x * 2**61)").coef)
    large = df.assign(a=df.x * 10**10 + 1, b=10**10)
    close(large.reg.fit("y ~ np.lcm(a, b)").coef, large.reg.fit("y ~ I(a * b)").coef)
