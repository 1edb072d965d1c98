"""HC0 to HC3."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pdreg
from tests.support import close, printed, random_frame, warns_once


def test_a_row_that_decides_a_coefficient(df):
    with warns_once(r"g\[T.solo\] is NaN"):
        fit = df.assign(g=df.g.mask(df.x == 12, "solo")).reg.fit("y ~ x + g", cov_type="HC3")
    assert fit.se.isna().tolist() == [False] * 4 + [True]
    assert fit.se["x"] == printed(0.283314)
    with warns_once("singular"):
        assert np.isnan(fit.f_test("g").f_value)
    assert fit.augment().iloc[-1, -4:].tolist() == pytest.approx(
        [np.nan, np.nan, 1, np.nan], nan_ok=True
    )


def by_refits(frame, formula, power, **options):
    """The root sum of squares of the leave-one-out changes, each times `(1 - h)**(1 - power/2)`."""
    fit = frame.reg.fit(formula, **options)
    changes = []
    for row in frame.index:
        others = frame.drop(row).reg.fit(formula, **options)
        mean = others.predict_interval(frame.loc[[row]], kind="confidence").iloc[0]
        weight = frame.w[row] if options else 1
        complement = 1 / (1 + weight * (mean.std_error / others.sigma) ** 2)
        changes.append((fit.coef - others.coef) * complement ** (1 - power / 2))
    return np.sqrt(np.square(changes).sum(axis=0))


@pytest.mark.parametrize(("kind", "power"), [("HC2", 1), ("HC3", 2)])
@pytest.mark.parametrize(("column", "value"), [("x", 999_999_999), ("x", 1e5), ("w", 1e12)])
def test_a_row_of_leverage_near_one_counts_as_its_refit(column, value, kind, power):
    frame = random_frame(100)
    frame.loc[7, column] = value
    options = {"weights": "w"} if column == "w" else {}
    fit = frame.reg.fit("y ~ x + z", cov_type=kind, **options)
    close(fit.se, by_refits(frame, "y ~ x + z", power, **options), rtol=1e-6)
    close(np.diag(fit.vcov) ** 0.5, fit.se)
    close(fit.f_test("z").f_value, fit.t_values["z"] ** 2, rtol=1e-6)


def test_rows_of_leverage_one_beside_one_that_is_only_near_it():
    frame = random_frame(60).assign(g=lambda d: d.g.mask(d.index < 3, "solo" + d.index.astype(str)))
    frame.loc[9, "x"] = 1e9
    with warns_once("one row decides"):
        fit = frame.reg.fit("y ~ x + g", cov_type="HC3")
    close(fit.se.dropna(), by_refits(frame[3:], "y ~ x + g", power=2), rtol=1e-6)


def test_more_constraints_than_residual_degrees_of_freedom(df):
    frame = df[:6].assign(all=1)
    expected = smf.ols("y ~ x + z + e", frame).fit(cov_type="HC1").fvalue
    close(frame.reg.fit("y ~ x + z + e", cov_type="HC1").f_value, expected)
    close(frame.reg.fit("y ~ x + z + e", cov_type="HC1", by="all").glance().f_value, expected)


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ 0 + g"])
def test_residuals_that_are_all_zero_give_no_p_value(data, formula):
    frame = data.assign(y=data.y.mask(data.g == "g000", 0.1))
    with warns_once("0 but for rounding"):
        fit = frame.reg.fit(formula, cov_type="HC1")
    assert fit.p_values.isna().tolist() == [True, False, False, False]


def test_variances_of_very_different_sizes(data):
    frame = data.assign(y=data.y * np.where(data.g == "g000", 1e-7, 1))
    fit = frame.reg.fit("y ~ 0 + g", cov_type="HC2")
    close(fit.se, frame.groupby("g").y.sem(), rtol=1e-7)


def with_certain_levels(seed, count):
    """A response of 0 or 1, which is always 0 in the reference level and in the last."""
    rng = np.random.default_rng(seed)
    g = np.arange(count).repeat(rng.integers(5, 12, count))
    y = np.where((g == 0) | (g == count - 1), 0, rng.permutation(len(g)) % 2)
    starts = np.flatnonzero(np.diff(g))[:-1] + 1
    y[starts], y[starts + 1] = 0, 1
    return pd.DataFrame({"g": g, "y": y})


def errors_of_means(frame):
    """HC0's, of each level's mean; NaN where its residuals are all 0."""
    by_level = frame.groupby("g").y
    return np.sqrt(by_level.var(ddof=0) / by_level.size()).replace(0, np.nan).to_numpy()


@pytest.mark.parametrize("seed", range(10))
def test_a_variance_of_zero_spoils_no_other(seed):
    frame = with_certain_levels(seed, 5)
    with warns_once("0 but for rounding"):
        fit = frame.reg.fit("y ~ C(g)", cov_type="HC0")
    close(fit.se, errors_of_means(frame))


@pytest.mark.parametrize("count", [5, 210])
@pytest.mark.parametrize("has_blind_row", [False, True])
def test_no_interval_where_the_residuals_are_all_zero(count, has_blind_row, tmp_path):
    frame = with_certain_levels(0, count)
    if has_blind_row:
        frame.loc[len(frame)] = [count, 1]
    with warns_once("0 but for rounding"):
        fit = frame.reg.fit("y ~ C(g)", cov_type="HC0")
    fit.save(tmp_path / "fit.json")
    for own in fit, pdreg.load(tmp_path / "fit.json"):
        with warns_once(f"No interval for {2 + has_blind_row} rows"):
            found = own.predict_interval(frame.drop_duplicates("g"), kind="confidence")
        close(found.std_error, errors_of_means(frame))
