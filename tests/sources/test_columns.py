"""Every dtype has a meaning or a clear error."""

import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.sources.support import sparse_total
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


def test_memory_layouts(data):
    numbers = data[["y", "x", "z"]]
    row_major = pd.DataFrame(np.ascontiguousarray(numbers), columns=numbers.columns, copy=False)
    close(row_major[::-2].reg.fit("y ~ .").coef, numbers[::-2].copy().reg.fit("y ~ .").coef)


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
@pytest.mark.parametrize("order", ["scattered", "first", "last"])
def test_a_sparse_float32_total_is_aliased_in_any_order(dtype, order):
    frame = sparse_total().astype(dict.fromkeys("abt", dtype))
    if order != "scattered":
        frame = frame.sort_values("t", ascending=order == "last")
    with warns_once("Aliased"):
        assert frame.reg.fit("y ~ a + b + t").aliased == ["t"]
