"""Any text is a formula, or gets an error that says what to change."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pdreg
from tests.support import refuses, small_frame


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("q ~ x + x**2", r"I\(x\*\*2\) or poly\(x, 2\)"),
        ("q ~ x + x^2", r"I\(x\*\*2\)"),
        ("q ~ x + x:x", r"I\(x\*\*2\)"),
        ("y ~ x + y", "also a predictor"),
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


def fit_or_refusal(text):
    try:
        return small_frame().reg.fit(text)
    except pdreg.PdregError as error:
        return error


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@settings(max_examples=1500)
@given(
    st.sampled_from(["y ~ ", "y ~ x", ""]),
    st.lists(st.sampled_from(PIECES), max_size=9) | st.lists(st.characters(), max_size=4),
)
def test_any_text_fits_or_is_refused(start, pieces):
    """A refusal is ours, in the user's words. A fit is the fit of the terms that it lists."""
    text = start + "".join(pieces)
    outcome = fit_or_refusal(text)
    if isinstance(outcome, pdreg.PdregError):
        assert len(str(outcome).split()) >= 5
        assert "_pdreg_" not in str(outcome)
        assert str(fit_or_refusal(text)) == str(outcome)
    else:
        assert outcome.nobs == 12
        assert np.isfinite(outcome.fitted).all()
        pd.testing.assert_series_equal(outcome.update(". ~ .").coef, outcome.coef)
