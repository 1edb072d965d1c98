"""Rank: which columns are aliased."""

import numpy as np
import pandas as pd
import pytest

from tests.support import close, printed, random_frame, warns_once


def test_the_dummy_trap(df):
    with warns_once("Aliased, so NaN: f"):
        fit = df.assign(m=(df.h == "u") * 1, f=lambda d: 1 - d.m).reg.fit("y ~ x + m + f")
    assert (fit.coef["m"], fit.p_values["m"]) == (printed(-1.19979), printed(0.203988))
    assert fit.aliased == ["f"]
    assert fit.tidy().loc["f"].isna().all()


@pytest.mark.parametrize(
    "column",
    [
        lambda d: d.z / (d.z + d.x) + d.x / (d.z + d.x),
        lambda d: 0.1,
        lambda d: 0,
        lambda d: d.x / 3 + d.z * 0.7,
        lambda d: (d.x / 3 + d.z * 0.7).astype("float32"),
        lambda d: (d.x / 3 + d.z / 7).map(lambda v: float(f"{v:.15g}")),
        lambda d: 1e9 + d.z,
    ],
)
@pytest.mark.parametrize("term", ["s", "center(s)", "standardize(s)"])
def test_rounding_is_not_information(df, column, term):
    with warns_once("Aliased"):
        fit = df.assign(s=column).reg.fit(f"y ~ x + z + {term} + e")
    assert fit.aliased == [term]
    close(fit.tidy().dropna(), df.reg.fit("y ~ x + z + e").tidy())


def test_a_factor_with_one_level(df):
    with warns_once("k has only the level 'one'"):
        assert df.assign(k="one").reg.fit("y ~ x + k").r2 == printed(0.848113)


def test_an_aliased_margin(df):
    frame = df.assign(m=(df.h == "v") * 1.0)
    with warns_once(r"h\[T.v\]"):
        fit = frame.reg.fit("y ~ m + h * x")
    close(fit.coef.dropna(), frame.reg.fit("y ~ h * x").coef)


def test_nested_large_factors():
    frame = random_frame(6000, levels=120)
    frame = frame.assign(region=frame.g.str[:3], size=frame.g.str[1:].astype(int) ** 0.5)
    with warns_once("Aliased"):
        fit = frame.reg.fit("y ~ g + region + size + x")
    assert len(fit.aliased) == 12
    close(fit.tidy().dropna(), frame.reg.fit("y ~ g + x").tidy(), rtol=1e-8)
    design = np.column_stack([np.ones(6000), pd.get_dummies(frame.g).iloc[:, 1:], frame.x])
    close(fit.coef.dropna(), np.linalg.lstsq(design, frame.y, rcond=None)[0], atol=1e-11)
