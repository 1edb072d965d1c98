"""A fit against statsmodels, and the rules that hold for every result."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pdreg
from tests.support import close, printed, r_data, refuses, warns_once

THEIR_NAMES = {
    **{name: name for name in ("nobs", "df_model", "df_resid", "ess", "aic", "bic", "f_pvalue")},
    "rss": "ssr",
    "tss": "centered_tss",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "loglik": "llf",
    "f_value": "fvalue",
}


def agree(ours, theirs):
    for mine, name in THEIR_NAMES.items():
        close(getattr(ours, mine), getattr(theirs, name))
        close(ours.glance()[mine], getattr(theirs, name))
    names = ours.coef.index
    assert sorted(names) == sorted(theirs.params.index)
    table = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int(0.1)]
    close(ours.tidy(0.9), pd.concat(table, axis=1).loc[names], atol=1e-30)
    close(ours.vcov, theirs.cov_params().loc[names, names], atol=1e-12 * ours.vcov.max().max())
    close(ours.fitted.dropna(), theirs.fittedvalues, atol=1e-9 * ours.sigma)
    close(ours.resid.dropna(), theirs.resid, atol=1e-9 * ours.sigma)
    close(ours.sigma**2, theirs.scale)


@pytest.mark.parametrize(
    "formula",
    [
        "body_mass_g ~ flipper_length_mm",
        "body_mass_g ~ bill_length_mm * species + sex + island",
        "np.log(body_mass_g) ~ C(year) + sex:species + center(bill_depth_mm)",
        "body_mass_g ~ 0 + species + sex",
    ],
)
def test_agrees_with_statsmodels(penguins, formula):
    complete = penguins.dropna() if "sex" in formula else penguins
    agree(penguins.reg.fit(formula), smf.ols(formula, complete).fit())


def test_agrees_on_many_rows_and_levels():
    frame = r_data("ggplot2", "diamonds").assign(w=lambda d: 1 / d.carat)
    frame.loc[::97, "color"] = None
    formula = "price ~ carat * clarity + cut * color + depth"
    agree(frame.reg.fit(formula, weights="w"), smf.wls(formula, frame, weights=frame.w).fit())


def test_without_a_constant_sums_are_about_zero(df):
    fit = df.reg.fit("y ~ 0 + x")
    assert fit.r2 == printed(0.907516)
    close(fit.adj_r2, smf.ols("y ~ 0 + x", df).fit().rsquared_adj)
    assert "uncentred" in str(fit)


@pytest.mark.parametrize("formula", ["y ~ 0 + g", "y ~ 0 + C(g, Sum)", "y ~ 0 + a + b + c"])
def test_columns_that_span_a_constant_are_centred(df, formula):
    fit = df.join(pd.get_dummies(df.g, dtype=float)).reg.fit(formula)
    assert (fit.r2, fit.f_value, fit.df_model) == (printed(0.452408), printed(3.7178), 2)


def test_per_row_results_keep_the_whole_index(df):
    frame = df.assign(x=df.x.where(df.x != 3)).set_axis([7] * 6 + [1] * 6)
    fit = frame.reg.fit("y ~ x")
    assert (fit.nobs, fit.n_dropped) == (11, 1)
    for values in (fit.resid, fit.fitted, fit.loo().predictions, fit.cv().fold_ids):
        assert values.index.equals(frame.index)
        assert np.flatnonzero(values.isna()).tolist() == [2]
    with refuses("x is missing in 1 row"):
        frame.reg.fit("y ~ x", missing="raise")


def test_neither_frame_nor_result_can_change_the_other(df):
    before, weights = df.copy(), df.w.to_numpy(float, copy=True)
    fit = df.reg.fit("y ~ x + center(z) + g", weights=weights)
    expected = before.reg.fit(fit.formula, weights="w")
    pd.testing.assert_frame_equal(df, before)
    df.loc[0, ["y", "x", "z"]] = 99
    df["g"], weights[:] = "a", 1
    coef = fit.coef
    coef.iloc[0], coef.index.name = 0, "other"
    pd.testing.assert_frame_equal(fit.augment(), expected.augment())
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy())
    assert fit.coef.index.name == "term"
    with pytest.raises(AttributeError):
        fit.r2 = 1


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("params", "coef"), ("bse", "se"), ("rsquared", "r2"), ("ssr", "rss"), ("coef_", "coef")],
)
def test_foreign_names_point_to_ours(df, theirs, ours):
    with pytest.raises(AttributeError, match=rf"\.{ours}$"):
        getattr(df.reg.fit("y ~ x"), theirs)


def test_bad_options(df):
    with pytest.raises(TypeError):
        df.reg.fit("y ~ x", robust=True)
    with refuses("'HC3'"):
        df.reg.fit("y ~ x", cov_type="HC9")
    with refuses("0.95"):
        df.reg.fit("y ~ x").conf_int(0.05)
    with refuses("DataFrame"):
        pdreg.fit("y ~ x", df)


def test_update(df):
    fit = df.reg.fit("y ~ 0 + x", weights="w")
    assert fit.update(". ~ . + z").formula == "y ~ 0 + x + z"
    assert fit.update("log(.) ~ z + . + 1").formula == "log(y) ~ z + x"
    assert df.reg.fit("y ~ x * g").update("~ . - x:g").terms == ["x", "g"]
    assert df.reg.fit("y ~ 1 + x").update("q ~ z").formula == "q ~ z"
    close(fit.update(data=df[:8]).coef, df[:8].reg.fit("y ~ 0 + x", weights="w").coef)
    with refuses("Make it a column"):
        df.reg.fit("y ~ x", weights=df.w).update(data=df)


def test_a_pickle_predicts_the_same_in_a_new_process(df, tmp_path):
    def bend(values):
        return np.abs(values - knee)

    knee = 4
    fit = df.reg.fit("y ~ bend(x) + bs(z, df=3) + C(g, Sum) + cr(e, df=2, constraints='center')")
    (tmp_path / "fit").write_bytes(pickle.dumps((fit, df, fit.predict(df))))
    script = "import pickle; f, d, p = pickle.load(open('fit','rb')); assert f.predict(d).equals(p)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_pickle_holds_only_the_columns_in_use(data):
    frame = data.assign(secret="do not ship")
    fit, comparison = frame.reg.fit("y ~ x + g", cluster="c"), frame.reg.compare(["y ~ x", "y ~ z"])
    results = [
        fit,
        fit.cv(),
        fit.loo(),
        fit.bootstrap(5),
        fit.learning_curve([99]),
        fit.summary(),
        comparison,
    ]
    for result in [*results, frame.reg.select("y ~ x + z"), frame.reg.fit("y ~ x", by="g")]:
        stored = pickle.dumps(result)
        assert b"do not ship" not in stored
        assert repr(pickle.loads(stored)) == repr(copy.deepcopy(result)) == repr(result)
    loaded = pickle.loads(pickle.dumps(fit))
    assert list(loaded.augment().columns[:5]) == ["x", "g", "c", "y", "fitted"]
    assert "z" not in pickle.loads(pickle.dumps(comparison.fits["y ~ x"])).augment()
    close(loaded.cv().r2, fit.cv().r2)
    for needs_another in (lambda: loaded.update(". ~ . + z"), lambda: loaded.cv(groups="h")):
        with refuses("pickle"):
            needs_another()
    assert copy.deepcopy(fit).update(". ~ . + z").terms == ["x", "g", "z"]


def test_threads_do_not_disturb_each_other(data):
    def job(seed):
        fit = data.sample(200, random_state=seed).reg.fit(f"y ~ poly(x, {seed % 3 + 1}) + g")
        return fit.cv().r2, fit.r2

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(job, range(48))) == [job(seed) for seed in range(48)]


def test_import_is_light():
    heavy = "{'matplotlib', 'dask', 'scipy.stats', 'sklearn', 'tqdm'}"
    script = f"import sys, pdreg; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_help_teaches_the_api(df):
    assert "formula" in df.reg.fit.__doc__
    for name in pdreg.__all__:
        public = getattr(pdreg, name)
        members = [getattr(public, m) for m in dir(public) if m[0] != "_" and name[:5] != "Pdreg"]
        assert public.__doc__
        assert all(member.__doc__ for member in members)


class TestDegenerate:
    def test_constant_response(self, df):
        with warns_once("constant"):
            fit = df.assign(y=0.7).reg.fit("y ~ x")
        assert np.isnan([fit.r2, fit.f_value, *fit.p_values, fit.cv().r2]).all()
        assert fit.coef.tolist() == [0.7, 0]

    @pytest.mark.parametrize("slope", [2, 0.1, 1e-7 / 3])
    def test_perfect_fit(self, df, slope):
        with warns_once("perfect"):
            fit = df.assign(y=1 + slope * df.x).reg.fit("y ~ x + e", cov_type="HC3")
        assert fit.r2 == 1
        assert np.isnan([*fit.t_values, *fit.p_values, fit.f_pvalue]).all()
        close(fit.loo().r2, 1)

    def test_no_residual_degrees_of_freedom(self, df):
        with warns_once("degrees of freedom"):
            fit = df[:2].reg.fit("y ~ x")
        close(fit.coef, [12.8, -0.7])
        assert np.isnan([*fit.se, *fit.p_values, fit.sigma, fit.adj_r2]).all()

    def test_more_columns_than_rows(self, df):
        with warns_once("Aliased.*e, w.*degrees of freedom"):
            fit = df[:3].reg.fit("y ~ x + z + e + w")
        close(fit.fitted, df.y[:3])

    def test_intercept_only(self, df):
        with warns_once("no predictors"):
            fit = df.reg.fit("y ~ 1")
        close(fit.tidy().iloc[0, :2], [df.y.mean(), df.y.sem()])
        assert (fit.r2, np.isnan(fit.f_value)) == (0, True)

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
    def test_every_call_answers_or_explains(self, df, formula, rows, options):
        frame, answered = df.assign(k=0.7)[:rows], 0
        calls = [
            *(f"fit.{name}" for name in ("vcov", "resid", "fitted")),
            *(
                f"fit.{name}()"
                for name in ("tidy", "glance", "augment", "vif", "diagnostics", "_repr_html_")
            ),
            *(f"fit.{name}(frame)" for name in ("predict", "predict_interval", "evaluate")),
            *(f"fit.anova({kind})" for kind in (1, 2, 3)),
            *(
                f"fit.{call}.{part}"
                for call in ("loo()", "cv(2)")
                for part in ("folds", "coef", "summary", "resid")
            ),
            "fit.bootstrap(5), fit.learning_curve(repeats=2), fit.t_test('Intercept = 1')",
            "fit.f_test(fit.terms)",
        ]
        for call in [*calls, "frame.reg.select(formula)", "frame.reg.compare([formula], k=2)"]:
            try:
                names = {
                    "fit": frame.reg.fit(formula, **options),
                    "frame": frame,
                    "formula": formula,
                }
                answered += bool(repr(eval(call.removesuffix(".summary"), names)))
            except pdreg.PdregError:
                continue
        assert answered > 8 or ("cluster" in options and rows < 4)
