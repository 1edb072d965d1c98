"""`impute` against columns that were filled beforehand."""

import numpy as np
import pandas as pd
import pytest

from tests.support import close, refuses


@pytest.mark.parametrize("dtype", ["float64", "Float64", "Int64"])
@pytest.mark.parametrize("method", ["median", "mean"])
def test_numbers_are_filled_from_the_rows_in_use(data, dtype, method):
    frame = data.assign(c=data.c.astype(dtype).mask(data.b), y=data.y.mask(data.c > 20))
    value = frame.c[frame.y.notna()].astype(float).agg(method)
    filled = frame.assign(c=frame.c.astype(float).fillna(value))
    fit, expected = frame.reg.fit(f"y ~ impute(c, '{method}')"), filled.reg.fit("y ~ c")
    assert fit.nobs == frame.y.count()
    close(fit.tidy(), expected.tidy())
    close(fit.predict({"c": [None]}), expected.predict({"c": [value]}))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_factor_gets_its_commonest_level(data, dtype):
    frame = data.assign(h=data.h.mask(data.b).astype(dtype))
    (commonest,) = frame.h.mode()
    fit = frame.reg.fit("y ~ impute(h)")
    expected = frame.fillna({"h": commonest}).reg.fit("y ~ h")
    close(fit.coef, expected.coef)
    close(fit.predict({"h": [np.nan]}), expected.predict({"h": [commonest]}))


def test_booleans_and_declared_numbers_are_factors(data):
    is_gap = data.x > 7
    frame = data.assign(
        b=data.b.astype("boolean").mask(is_gap), k=(data.c % 3).astype("Int64").mask(is_gap)
    )
    filled = frame.fillna({"b": frame.b.mode()[0], "k": frame.k.mode()[0]})
    fit = frame.reg.fit("y ~ impute(b) + impute(C(k))")
    close(fit.fitted, filled.reg.fit("y ~ b + C(k)").fitted)
    close(fit.predict(frame), fit.fitted)


def test_an_undefined_value_is_no_gap(df):
    fit = df.assign(z=df.z.mask(df.x == 3)).reg.fit("y ~ impute(log(z))")
    with refuses("undefined"):
        fit.predict(pd.DataFrame({"z": [-1.0, np.nan]}))
    with refuses("undefined"):
        df.reg.fit("y ~ impute(log(e))")


def test_filled_rows_are_not_missing(df):
    frame = df.assign(z=df.z.mask(df.x == 3))
    assert frame.reg.fit("y ~ impute(z)", missing="raise").nobs == 12
    assert frame.reg.fit("y ~ poly(impute(z), 2) + z.isna()").nobs == 12


@pytest.mark.parametrize(
    ("term", "message"),
    [("impute(z, 'mode')", "median"), ("impute(none)", "lacks"), ("impute(C(g, Sum))", "outside")],
)
def test_bad_calls(df, term, message):
    with refuses(message):
        df.assign(none=np.nan).reg.fit(f"y ~ {term}")
