"""Digits against exact fractions; rank; and what must not change a fit."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from pdreg.linalg import tuning
from tests.support import close, exact_fit, printed, random_frame, refuses, warns_once

seeds = st.integers(0, 10**6)


def conditioned(rows, columns, condition, noise, seed):
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(size, columns)))[0] for size in (rows, columns))
    design = (
        left
        * np.geomspace(1, 1 / condition, columns)
        @ right
        * 10.0 ** rng.integers(-5, 5, columns)
    )
    response = design @ (rng.uniform(1, 2, columns) / np.abs(design).max(axis=0))
    return design, response + noise * rng.normal(size=rows)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [30, 1500])
@pytest.mark.parametrize("noise", [1, 1e-3, 1e-7, 1e-12])
@pytest.mark.parametrize("condition", [1, 1e2, 1e3, 1e5, 1e7, 1e9])
def test_digits_against_fractions(condition, noise, rows, weighted):
    design, response = conditioned(rows, 4, condition, noise, seed=rows)
    weights = np.random.default_rng(1).uniform(0.1, 9, rows) if weighted else None
    frame = pd.DataFrame(design).assign(y=response + 3)
    for formula, columns in (
        ("y ~ .", np.column_stack([np.ones(rows), design])),
        ("y ~ 0 + .", design),
    ):
        fit = frame.reg.fit(formula, weights=weights)
        coef, rss = exact_fit(columns, frame.y, weights)
        close(fit.coef, coef, rtol=1e-10)
        close(fit.rss, rss, rtol=1e-9)


@pytest.mark.parametrize(
    ("condition", "noise"), [(1, 1e-3), (30, 1), (300, 0.1), (1e4, 1), (1e6, 1e-2)]
)
def test_digits_on_many_rows(condition, noise):
    design, response = conditioned(25_000, 3, condition, noise, seed=1)
    frame = pd.DataFrame(design).assign(y=response + 3, null=np.cos(np.arange(25_000)))
    fit = frame.reg.fit("y ~ .")
    coef, rss = exact_fit(np.column_stack([np.ones(25_000), design, frame.null]), frame.y)
    close([*fit.coef, fit.rss], [*coef, rss], rtol=1e-10)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_gap_among_many_rows_is_found(value):
    frame = random_frame(30_000)
    expected = frame.drop(12_345).reg.fit("y ~ x + g")
    frame.loc[12_345, ["x", "g"]] = value, "only here"
    if np.isnan(value):
        close(frame.reg.fit("y ~ x + g").tidy(), expected.tidy())
        close(expected.predict(frame), expected.fitted.reindex(frame.index))
    else:
        for call in (
            lambda: frame.reg.fit("y ~ x"),
            lambda: expected.predict(frame.assign(g="g000")),
        ):
            with refuses("index 12345"):
                call()


def test_the_careful_path_with_a_large_factor():
    frame = random_frame(400, levels=36).assign(yr=lambda d: 2000 + d.c)
    fit = frame.reg.fit("y ~ g + yr + I(yr**2) + I(yr**3)", weights="w")
    powers = np.vander(frame.yr, 4, increasing=True)
    design = np.column_stack([powers[:, 0], pd.get_dummies(frame.g).iloc[:, 1:], powers[:, 1:]])
    coef, rss = exact_fit(design, frame.y, frame.w)
    close([*fit.coef, fit.rss], [*coef, rss], rtol=1e-12)
    easy = frame.reg.fit("y ~ g + poly(yr, 3)", weights="w")
    close(fit.se[1:36], easy.se[1:36], rtol=1e-7)
    close(fit.loo().press, easy.loo().press, rtol=1e-7)
    close(fit.cv().press, easy.cv().press, rtol=1e-7)


def test_scales_and_offsets(df):
    fit = df.assign(t=1_700_000_000 + df.x).reg.fit("y ~ t")
    assert (fit.coef["t"], fit.r2) == (printed(0.960490), printed(0.848113))
    fit = df.assign(gdp=df.x * 1e6, rate=df.z / 100).reg.fit("y ~ gdp + rate")
    assert (fit.coef["rate"], fit.r2) == (printed(93.039), printed(0.991311))
    fit = df.assign(c=df.e * 1e-9).reg.fit("y ~ c")
    assert (fit.coef["c"], fit.p_values["c"]) == (printed(5.17737e8), printed(0.708616))
    for dtype in (int, "float32"):
        fit = df.assign(yr=(2010 + df.x).astype(dtype)).reg.fit("y ~ yr + I(yr**2) + I(yr**3)")
        assert (fit.coef.iloc[3], fit.r2) == (printed(0.00304325), printed(0.852357))


@pytest.mark.parametrize(
    "formula", ["y ~ h * x", "y ~ h / x", "y ~ 0 + h + x", "y ~ 0 + h / x", "y ~ z * x"]
)
def test_a_timestamp_in_any_term(df, formula):
    plain, moved = (
        df.assign(z=(df.z * 10).round(), x=df.x + by).reg.fit(formula) for by in (0, 1.7e9)
    )
    close([moved.r2, moved.coef.iloc[-1]], [plain.r2, plain.coef.iloc[-1]], rtol=1e-11)
    close(
        [moved.p_values.iloc[-1], moved.loo().r2],
        [plain.p_values.iloc[-1], plain.loo().r2],
        rtol=1e-6,
    )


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


def fingerprint(fit):
    return [fit.r2, fit.f_pvalue, fit.p_values["z"], fit.loo().r2]


@given(seeds, st.sampled_from("xzyw"), st.integers(-150, 150), st.sampled_from([None, "HC3"]))
def test_units_change_nothing(seed, name, exponent, cov_type):
    frame = random_frame(60, seed)
    both = (frame, frame.assign(**{name: frame[name] * 10.0**exponent}))
    fits = [one.reg.fit("y ~ x * h + z", weights="w", cov_type=cov_type) for one in both]
    close(*([*fingerprint(fit), fit.cv(10).r2] for fit in fits))


@given(seeds, st.sampled_from("xzy"), st.integers(0, 40))
def test_shifts_change_nothing(seed, name, exponent):
    frame = random_frame(60, seed)
    frame[name] = (frame[name] * 256).round() / 256  # so that the shift is exact
    both = (frame, frame.assign(**{name: frame[name] + 2.0**exponent}))
    close(*(fingerprint(one.reg.fit("y ~ x * h + z")) for one in both))


@given(seeds, st.sampled_from(["Sum", "Helmert", "Diff", "Poly", "Treatment(2)"]))
def test_order_dtype_and_coding_change_nothing(seed, contrast):
    frame = random_frame(80, seed)
    fit = frame.reg.fit("y ~ g * x + z")
    other = (
        frame.sample(frac=1, random_state=seed)
        .convert_dtypes()
        .reg.fit(f"y ~ C(g, {contrast}) * x + z")
    )
    close(fingerprint(other), fingerprint(fit))
    close(other.anova(3), fit.anova(3))
    close([fit.rss + fit.ess, fit.tss], frame.y.var() * 79)


@pytest.mark.parametrize("size", [7, 64, 1001])
@pytest.mark.parametrize(
    "formula", ["y ~ g * x + z + C(c)", "y ~ I(x + 900) + I((x + 900)**3) + I((x + 900)**2) + z"]
)
def test_block_size_changes_nothing(monkeypatch, formula, size):
    frame = random_frame(4100, levels=11)
    expected = fingerprint(frame.reg.fit(formula, weights="w", cov_type="HC2"))
    monkeypatch.setattr(tuning, "BATCH_ROWS", size)
    close(fingerprint(frame.reg.fit(formula, weights="w", cov_type="HC2")), expected, rtol=1e-6)


def test_blas_gets_its_threads_back():
    before, frame = threadpool_info(), random_frame(40_000)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: frame.reg.fit("y ~ x + z").loo().r2, range(8)))) == 1
    assert threadpool_info()[: len(before)] == before


def test_the_design_is_never_held_whole():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500_000, 11))).add_prefix("x")
    with pd.option_context(
        *(("mode.copy_on_write", True) if pd.__version__ < "3" else ("display.width", 80))
    ):
        tracemalloc.start()
        frame.reg.fit("x0 ~ .", cov_type="HC3").loo()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < frame.memory_usage().sum() / 4
