"""Units, offsets and codings change no fit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import close, fingerprint, printed, random_frame

seeds = st.integers(0, 10**6)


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


@pytest.mark.filterwarnings("ignore:Aliased")
@pytest.mark.parametrize("values", [[5, 5, 5], [1, 9, 4], [3, 8, 0]])
def test_a_shift_does_not_decide_which_column_is_aliased(df, values):
    """It is the last that the real columns' relation has, as in R."""
    frame = df.assign(of_g=df.g.map(dict(zip("abc", values, strict=True))))
    coef = frame.reg.fit("y ~ 0 + of_g + g").coef
    design = np.column_stack([frame.of_g, *(frame.g == level for level in "abc")])
    aliased = 1 + np.flatnonzero(values)[-1]
    assert np.flatnonzero(coef.isna()).tolist() == [aliased]
    close(coef.dropna(), np.linalg.lstsq(np.delete(design, aliased, 1), frame.y, rcond=None)[0])
