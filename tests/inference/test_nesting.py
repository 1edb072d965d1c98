"""The F test between two fits."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from tests.support import close, forcing, random_frame, refuses


def test_fits_must_be_comparable(df):
    fit = df.reg.fit("y ~ x + z")
    for other, message in [
        (df[1:].reg.fit("y ~ x"), "rows"),
        (df.set_axis(range(1, 13)).reg.fit("y ~ x"), "rows"),
        (df.reg.fit("q ~ x"), "responses"),
        (df.reg.fit("y ~ x", weights="w"), "weights"),
        (df.reg.fit("y ~ e"), "not nested"),
        (df.assign(x=df.e).reg.fit("y ~ x"), "not nested"),
        (fit, "not nested"),
    ]:
        with refuses(message):
            fit.f_test(other)
    close(fit.f_test(df.reg.fit("y ~ 0 + x + z")).p_value, fit.p_values["Intercept"])


@pytest.mark.parametrize("is_fast", [False, True])
@pytest.mark.parametrize("cov_type", [None, "HC1"])
@pytest.mark.parametrize(
    ("smaller", "tested"),
    [("x + g", "z|v|h"), ("g + h + x + z", "v"), ("x + z + v + h", "g"), ("v", "x|z|g|h")],
)
def test_beside_a_large_factor(smaller, tested, cov_type, is_fast):
    frame, formula = random_frame(2_000, levels=60), "y ~ x + z + v + g + h"
    theirs = smf.wls(formula, frame, weights=frame.w).fit(cov_type=cov_type or "nonrobust")
    expected = theirs.f_test(np.eye(len(theirs.params))[theirs.params.index.str.match(tested)])
    options = {"weights": "w", "cov_type": cov_type}
    with forcing(is_fast):
        fit = frame.reg.fit(formula, **options)
        test = fit.f_test(frame.reg.fit(f"y ~ {smaller}", **options))
        table = frame.reg.compare([f"y ~ {smaller}", formula], **options).table
        with refuses("not nested"):
            fit.f_test(frame.reg.fit("y ~ g + I(x + z**2 / 1000)", **options))
    close([test.f_value, table.f_value.iloc[1]], [expected.fvalue] * 2)
