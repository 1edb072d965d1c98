"""Comparisons, against separate fits."""

import numpy as np
import pytest

import pdreg
from tests.support import close, r_data, random_frame, refuses


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cov_type": "HC3"}, {"cluster": "c"}])
@pytest.mark.parametrize("k", [5, "loo"])
@pytest.mark.parametrize(
    "last", ["y ~ 0 + x", "y ~ bs(x, df=4)", "y ~ poly(x, 2) + z + h + I((x + 500)**3)"]
)
def test_a_comparison_equals_separate_fits(last, k, options):
    frame = random_frame(90)
    formulas = ["y ~ x", "y ~ x * h", "y ~ x + h", "y ~ poly(x, 2) + z + h", last]
    comparison = frame.reg.compare(formulas, k=k, **options)
    table, fits = comparison.table, [frame.reg.fit(formula, **options) for formula in formulas]
    for formula, fit in zip(formulas, fits, strict=True):
        cv, row = fit.cv(k), table.loc[formula]
        close(
            row[["df_model", "r2", "aic", "bic", "cv_r2", "cv_mse"]],
            [fit.df_model, cv.train_r2, fit.aic, fit.bic, cv.r2, cv.mse],
        )
        close(comparison.fits[formula].tidy(), fit.tidy(), rtol=1e-7)
    for row in range(1, 5):
        try:
            expected = fits[row].f_test(fits[row - 1])[:2]
        except pdreg.PdregError:
            expected = [np.nan, np.nan]
        close(table.iloc[row][["f_value", "p_value"]], expected, rtol=1e-7)
    assert table.f_value[:4].notna().tolist() == [False, True, True, True]
    if not options:
        paired = fits[0].cv(k).resid ** 2 - comparison.best().cv(k).resid ** 2
        close(table.iloc[0][["cv_mse_diff", "cv_mse_diff_se"]], [paired.mean(), paired.sem()])


def test_common_rows(df):
    frame = df.assign(z=df.z.mask(df.x < 3))
    table = frame.reg.compare({"line": "y ~ x", "plane": "y ~ x + z"}).table
    assert table.nobs.tolist() == [10, 10]
    close(table.aic["line"], df[2:].reg.fit("y ~ x").aic)


def test_best():
    comparison = r_data("ISLR", "Auto").reg.compare(
        {d: f"mpg ~ poly(horsepower, {d})" for d in range(8, 0, -1)}, k="loo"
    )
    assert [comparison.best(c).df_model for c in ("cv", "aic", "bic", "adj_r2")] == [7, 7, 2, 7]
    table = comparison.table
    assert (
        comparison.best(one_se=True).df_model
        == table.index[table.cv_mse_diff <= table.cv_mse_diff_se].min()
        < 7
    )


def test_bad_comparisons(df):
    for formulas, message in [
        (["y ~ x", "log(z) ~ x"], "different responses"),
        ("y ~ x", "list"),
        ([], "no formulas"),
        (["y ~ x"] * 2, "twice"),
    ]:
        with refuses(message):
            df.reg.compare(formulas)
