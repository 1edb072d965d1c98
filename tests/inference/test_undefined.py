"""Fits in which something is undefined: what they give, and what they say."""

import numpy as np
import pytest

from tests.support import close, refuses, warns_once


def test_constant_response(df):
    with warns_once("constant"):
        fit = df.assign(y=0.7).reg.fit("y ~ x")
    assert np.isnan([fit.r2, fit.f_value, *fit.p_values, fit.cv().r2]).all()
    assert fit.coef.tolist() == [0.7, 0]


@pytest.mark.parametrize("slope", [2, 0.1, 1e-7 / 3])
def test_perfect_fit(df, slope):
    with warns_once("perfect"):
        fit = df.assign(y=1 + slope * df.x).reg.fit("y ~ x + e", cov_type="HC3")
    assert fit.r2 == 1
    assert np.isnan([*fit.t_values, *fit.p_values, fit.f_pvalue]).all()
    close(fit.loo().r2, 1)


def test_no_residual_degrees_of_freedom(df):
    with warns_once("degrees of freedom"):
        fit = df[:2].reg.fit("y ~ x")
    close(fit.coef, [12.8, -0.7])
    assert np.isnan([*fit.se, *fit.p_values, fit.sigma, fit.adj_r2]).all()


def test_more_columns_than_rows(df):
    with warns_once("Aliased.*e, w.*degrees of freedom"):
        fit = df[:3].reg.fit("y ~ x + z + e + w")
    close(fit.fitted, df.y[:3])


def test_intercept_only(df):
    with warns_once("no predictors"):
        fit = df.reg.fit("y ~ 1")
    close(fit.tidy().iloc[0, :2], [df.y.mean(), df.y.sem()])
    assert (fit.r2, np.isnan(fit.f_value)) == (0, True)


def each_call(fit, frame, options):
    """Each call, the length of its answer, and the error that it must give instead, if any."""
    rows, terms, columns = len(frame), len(fit.terms), len(fit.coef)
    units = frame.h.nunique() if "cluster" in options else rows
    rank = columns - len(fit.aliased)
    has_intercept = "Intercept" in fit.coef
    too_few = "folds need at least 2" if units < 2 else None
    has_empty_cell = "g:h" in fit.terms and fit.aliased

    yield lambda: fit.vcov, columns, None
    yield lambda: fit.resid, rows, None
    yield lambda: fit.fitted, rows, None
    yield fit.tidy, columns, None
    yield fit.glance, 1, None
    yield fit.augment, rows, None
    yield fit.diagnostics, 4, None
    yield lambda: fit._repr_html_().split("Linear regression"), 2, None
    yield lambda: fit.predict(frame), rows, None
    yield lambda: fit.predict_interval(frame), rows, None
    yield lambda: fit.evaluate(frame), 8, None
    yield lambda: fit.bootstrap(5).coef, 5, None
    yield fit.vif, terms, None if rank > fit.df_model else "with an intercept"
    yield lambda: fit.anova(1), terms + 1, "no robust form" if options else None
    yield lambda: fit.anova(2), terms + 1, None
    yield lambda: fit.anova(3), terms + 1, "empty cells" if has_empty_cell else None
    yield lambda: fit.t_test("Intercept = 1"), 1, None if has_intercept else "not a coefficient"
    yield lambda: fit.loo().folds, units, too_few
    yield lambda: fit.loo().coef, units, too_few
    yield lambda: fit.loo().resid, rows, too_few
    yield lambda: str(fit.loo()).split("Cross-validation of"), 2, too_few
    yield lambda: fit.cv(2).folds, 2, too_few
    yield lambda: fit.cv(2).coef, 2, too_few
    yield lambda: fit.cv(2).resid, rows, too_few
    yield lambda: str(fit.cv(2)).split("Cross-validation of"), 2, too_few
    yield lambda: frame.reg.compare([fit.formula], k=2).table, 1, "at least 2" if rows < 2 else None
    yield (
        lambda: fit.learning_curve(repeats=2).table.columns,
        4,
        "too few" if min(int(0.8 * rows), rows - 2) <= rank else None,
    )
    yield (
        lambda: frame.reg.select(fit.formula).glance(),
        1,
        "No model fits" if rows < 2 or not rank else None,
    )
    has_idle_term = fit.aliased or (rows < 4 and "h" in fit.terms)  # aliased, or of one level
    nothing_to_test = "no effect to test" if has_idle_term else None
    yield lambda: fit.f_test(fit.terms), 4, nothing_to_test if terms else "no hypothesis"


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3"}, {"cluster": "h", "weights": "w"}])
@pytest.mark.parametrize("rows", [1, 2, 4, 12])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "k ~ x",
        "x ~ I(2 * x)",
        "y ~ k",
        "y ~ 0 + I(0 * k)",
        "y ~ x * g * h",
        "I(0 * y) ~ 0 + x",
    ],
)
def test_every_call_on_a_degenerate_fit(df, formula, rows, options):
    frame = df.assign(k=0.7)[:rows]
    if "cluster" in options and rows < 4:
        with refuses("one cluster"):
            frame.reg.fit(formula, **options)
        return
    for call, length, error in each_call(frame.reg.fit(formula, **options), frame, options):
        if error is None:
            assert len(call()) == length
        else:
            with refuses(error):
                call()


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("x + e + z + I(x - 2 * z)", r"I\(x - 2 \* z\) is determined by x, z\."),
        ("x + g + I(g == 'a')", r"\[T.True\] is determined by g\."),
        ("x + I(0 * z + 5)", "is constant"),
        ("x + I(0 * z)", "is 0 in every row"),
    ],
)
def test_an_aliased_column_has_its_cause(df, terms, cause):
    with warns_once(cause):
        df.reg.fit(f"y ~ {terms}")
