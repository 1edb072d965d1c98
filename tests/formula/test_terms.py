"""The algebra of terms, and what we add to patsy's."""

import numpy as np
import pandas as pd


def test_terms_keep_the_order_written(df):
    assert df.reg.fit("y ~ x:h + z + g + x").terms == ["z", "g", "x", "x:h"]


def test_dot(df):
    frame = df[["y", "x", "z", "w", "g"]].rename(columns={"z": "a b"})
    assert frame.reg.fit("log(y) ~ . - Q('a b')", weights="w", cluster="g").terms == ["x"]
    assert frame.reg.fit("y - w ~ (. - g)^2").terms == ["x", "`a b`", "x:`a b`"]


def test_long_formulas():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1300, 1201))).add_prefix("x")
    typed = frame.reg.fit("x0 ~ " + " + ".join(frame.columns[1:]))
    assert typed.terms == frame.reg.fit("x0 ~ .").terms == list(frame.columns[1:])
