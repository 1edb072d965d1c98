"""Text that was not meant as categories is refused."""

import io

import pandas as pd
import pytest

from tests.support import printed, refuses, warns_once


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
    for retyped in ("süd", "Süd.", "\N{FULLWIDTH LATIN CAPITAL LETTER S}üd"):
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
