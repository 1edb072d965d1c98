"""R's and Stata's habits get an error with our spelling."""

import re

import pytest

from tests.support import refuses


@pytest.mark.parametrize(
    ("typed", "ours"),
    [
        ("poly(x, 2, raw=TRUE)", "write True"),
        ("as.factor(w)", "C(x)"),
        ("is.na(z)", "x.isna()"),
        ("I(!is.na(z))", "x.notna()"),
        ("I(g %in% c('a', 'b'))", "g.isin("),
        ("I(x > 1 && z > 1)", "(a > 0) & (b > 0)"),
        ("I(x > 1 & z > 1)", "(a > 0) & (b > 0)"),
        ("I(x > 1 and z > 1)", "(a > 0) & (b > 0)"),
        ("relevel(g, 'b')", "Treatment('b')"),
        ("ifelse(x > 1, 1, 0)", "np.where("),
        ("log(x, 2)", "log2(x)"),
        ("log(x, base=2)", "log2(x)"),
        ("C(g, ref='b')", "Treatment('b')"),
        ("C(g, contr.sum)", "C(g, Sum)"),
        ("cut(x, breaks=3)", "cut(x, 4)"),
        ("i.g", "C(g)"),
        ("ib2.w", "C(w, Treatment(2))"),
        ("L.x", "lag(x)"),
        ("x##z", "a * b"),
        ("c.x#c.z", "a:b"),
        ("x, robust", "cov_type='HC1'"),
        ("poly(x, 2, simple=1)", "poly() takes x, degree, raw:"),
        ("I(x, z)", "I() takes x:"),
    ],
)
def test_a_habit_gets_our_spelling(df, typed, ours):
    with refuses(re.escape(ours)) as caught:
        df.reg.fit(f"y ~ {typed}")
    assert not re.search(r"__init__|declare|identity|_pdreg", str(caught.value))


def test_a_habit_in_quotes_is_none(df):
    with refuses("no column 'xx'"):
        df.reg.fit("y ~ I(g == 'a && b') + xx")
