"""Weights, robust errors, hypotheses and ANOVA on awkward inputs."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats.stattools import jarque_bera

from tests.support import close, printed, r_data, random_frame, refuses, warns_once


def test_a_weight_of_zero_is_no_row(df):
    weights = (df.x > 4) * 1
    fit = df.reg.fit("y ~ x", weights=weights)
    assert (fit.nobs, fit.n_dropped, fit.p_values["x"]) == (8, 4, printed(0.009457))
    assert df.reg.fit("y ~ x", weights=weights, cov_type="HC1").se["x"] == printed(0.236983)


def test_weights_are_matched_by_index(df):
    assert df.sort_values("z").reg.fit("y ~ x", weights=df.w).coef["x"] == printed(0.867436)


def test_bad_weights_and_clusters(df):
    for options, message in [
        ({"weights": df.e}, "negative"),
        ({"weights": df.w * np.inf}, "infinite"),
        ({"weights": "g"}, "numeric"),
        ({"weights": "ww"}, "Did you mean 'w'"),
        ({"weights": df.w[1:]}, "lacks the index"),
        ({"weights": df.w.set_axis([0] * 12)}, "duplicate"),
        ({"weights": [1, 2]}, "12 values"),
        ({"weights": df.w * 0}, "No row"),
        ({"cluster": np.ones(12)}, "one cluster"),
        ({"cluster": "g", "cov_type": "HC3"}, "Leave cov_type"),
    ]:
        with refuses(message):
            df.reg.fit("y ~ x", **options)


def test_missing_clusters_are_dropped(df):
    fit = df.reg.fit("y ~ x", cluster=df.g.where(df.x > 2))
    close(fit.tidy(), df[2:].reg.fit("y ~ x", cluster="g").tidy())


def test_robust_tests_use_the_t_distribution(df):
    assert df.reg.fit("y ~ z", cov_type="HC3").p_values["z"] == printed(0.101272)


@pytest.mark.parametrize("last", ["z", "I(x + 1e-5 * z)"])
@pytest.mark.parametrize("start", ["g * x", "C(g, Sum) + x"])
@pytest.mark.parametrize("kind", ["HC1", "HC3", "cluster"])
def test_robust_errors_with_a_large_factor(start, last, kind):
    frame = random_frame(5000, levels=40)
    options = {"cluster": frame.index % 500} if kind == "cluster" else {"cov_type": kind}
    fit = frame.reg.fit(f"y ~ {start} + {last}", weights="w", **options)
    extra = {"groups": frame.index % 500} if kind == "cluster" else None
    # statsmodels is only accurate on the well-conditioned form of the same model.
    theirs = smf.wls(f"y ~ {start} + z", frame, weights=frame.w).fit(cov_type=kind, cov_kwds=extra)
    close(fit.se[last], theirs.bse["z"] * (1 if last == "z" else 1e5))
    close(
        fit.predict_interval(frame, kind="confidence").std_error,
        theirs.get_prediction(frame).se_mean,
    )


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


def test_dummies_that_pick_out_clusters(data):
    for right, unknown, counted in (("x + I(c == 3)", 1, 3), ("x + C(c)", 25, 2)):
        with warns_once("one cluster decides"):
            fit = data.reg.fit(f"y ~ {right}", cluster="c")
        theirs = smf.ols(f"y ~ {right}", data).fit(cov_type="cluster", cov_kwds={"groups": data.c})
        assert fit.se.isna().sum() == unknown
        close(fit.se["x"], theirs.bse["x"] * (theirs.df_resid / (300 - counted)) ** 0.5)


def test_effects_of_many_clusters():
    frame = random_frame(4500, levels=90).assign(firm=lambda d: d.g.str[:3])
    for right, cluster in (("g + x + z", "g"), ("0 + g + x + z", "firm")):
        with warns_once("one cluster decides"):
            fit = frame.reg.fit(f"y ~ {right}", cluster=cluster, weights="w")
        groups = {"groups": pd.factorize(frame[cluster])[0]}
        theirs = smf.wls(f"y ~ {right}", frame, weights=frame.w).fit(
            cov_type="cluster", cov_kwds=groups
        )
        nested = theirs.df_resid / (4500 - 3)  # statsmodels counts every dummy in n - K
        close(
            fit.vcov.dropna(how="all").dropna(axis=1),
            theirs.cov_params().loc[["x", "z"], ["x", "z"]] * nested,
        )
        close(fit.f_test("x, z = 1").f_value, theirs.f_test("x, z = 1").fvalue / nested)
        with warns_once("No interval"):
            assert fit.predict_interval(frame[:3]).low.isna().all()


def test_fewer_clusters_than_constraints(data):
    with warns_once("F test is NaN"):
        fit = data.reg.fit("y ~ x + z + v", cluster="h")
    assert np.isnan(fit.f_value)
    assert fit.se.notna().all()
    assert fit.f_test("x, z").f_value > 0


def test_t_test(data):
    formula = "y ~ x + z + I(x ** 2) + h"
    fit, theirs = data.reg.fit(formula), smf.ols(formula, data).fit()
    table = fit.t_test(["x = 2*z + 1", "I(x^2) + h[T.b] = 1"])
    expected = theirs.t_test("x = 2*z + 1, I(x ** 2) + h[T.b] = 1")
    assert table.index.tolist() == ["x - 2 * z = 1", "I(x ** 2) + h[T.b] = 1"]
    close(table, expected.summary_frame())
    less, greater = (
        fit.t_test("z = -0.5", alternative=side).iloc[0] for side in ("less", "greater")
    )
    both = fit.t_test("z = -0.5", level=0.9).iloc[0]
    close(
        [less.p_value + greater.p_value, 2 * min(less.p_value, greater.p_value)], [1, both.p_value]
    )
    close(
        [less.conf_low, less.conf_high, greater.conf_low], [-np.inf, both.conf_high, both.conf_low]
    )
    assert (less.p_value < 0.5) == (less.estimate < -0.5)


def test_hypotheses(df):
    fit = df.reg.fit("y ~ x + z + g")
    close(fit.f_test("x = 1, 2 * x = 2, z = 0, x + z = 1"), fit.f_test(["x = 1", "z"]))
    close(fit.f_test("g"), fit.f_test(df.reg.fit("y ~ z + I(2 * x + z)")))
    for text, message in [
        ("x = 0, x = 1", "contradict"),
        ("xx = 0", "Did you mean 'x'"),
        ("x * z = 0", "not a linear"),
        ("x = x", "not a linear"),
        ("x > 0", "alternative"),
        ([], "no hypothesis"),
        (3, "text"),
    ]:
        with refuses(message):
            fit.f_test(text)
    with warns_once("Aliased"):
        aliased = df.assign(k=2 * df.x).reg.fit("y ~ x + k")
    for test in (aliased.f_test, aliased.t_test):
        for text in ("k", "k = 1"):
            with refuses("aliased"):
                test(text)


def test_fits_must_be_comparable(df):
    fit = df.reg.fit("y ~ x + z")
    for other, message in [
        (df[1:].reg.fit("y ~ x"), "rows"),
        (df.set_axis(range(1, 13)).reg.fit("y ~ x"), "rows"),
        (df.reg.fit("q ~ x"), "responses"),
        (df.reg.fit("y ~ x", weights="w"), "weights"),
        (df.reg.fit("y ~ e"), "not nested"),
        (df.assign(x=df.e).reg.fit("y ~ x"), "not nested"),
        (fit, "not nested"),
    ]:
        with refuses(message):
            fit.f_test(other)
    close(fit.f_test(df.reg.fit("y ~ 0 + x + z")).p_value, fit.p_values["Intercept"])


def test_anova(df):
    assert df.reg.fit("y ~ x + g").anova(1).loc["g", ["ss", "p_value"]].tolist() == [
        printed(1.9572),
        printed(0.707584),
    ]
    assert df.reg.fit("y ~ g + x", weights="w").anova(1).ss["g"] == printed(116.189)
    assert df.reg.fit("y ~ g * h").anova(3).loc["g", ["ss", "p_value"]].tolist() == [
        printed(33.1817),
        printed(0.246374),
    ]
    with warns_once("Aliased"):
        fit = df.query("not (g == 'a' and h == 'v')").reg.fit("y ~ g * h")
    assert fit.anova().loc["g:h", ["df", "ss"]].tolist() == [1, printed(13.6504)]
    close(fit.anova(1).ss.sum(), fit.tss)
    with refuses("type=2"):
        df.reg.fit("y ~ x", cov_type="HC3").anova(1)
    with refuses("1, 2, 3"):
        fit.anova(4)


@pytest.mark.filterwarnings("ignore:Aliased")
@pytest.mark.parametrize(
    "right",
    [
        "g * x + z + k + m",
        "0 + g + h * x",
        "g + I(g == 'g001') + x * h",
        "x + I(2 * x) + x:z + z",
        "m + h * x",
    ],
)
def test_type_2_is_a_difference_of_refits(data, right):
    frame = data.assign(k=data.z * 2 + 1, m=(data.h == "b") * 1.0)
    fit = frame.reg.fit(f"y ~ {right}", weights="w")
    for term, row in fit.anova(2)[:-1].iterrows():
        others = [t for t in fit.terms if not set(term.split(":")) <= set(t.split(":"))]
        without, with_it = (
            fit.update(f"y ~ {' + '.join(['1', *terms])}") for terms in (others, [*others, term])
        )
        assert row.df == with_it.df_model - without.df_model
        close(row.ss, without.rss - with_it.rss, atol=1e-9)


def test_diagnostics_expose_anscombes_curve():
    frame = r_data("datasets", "anscombe")
    line, curve = frame.reg.fit("y1 ~ x1"), frame.reg.fit("y2 ~ x2")
    assert round(line.r2, 2) == round(curve.r2, 2)
    assert curve.diagnostics().p_value["reset"] < 1e-10 < 0.1 < line.diagnostics().p_value["reset"]


def test_weighted_diagnostics(data):
    fit = data.reg.fit("y ~ x + h", weights="w", cov_type="HC1")
    frame = data.assign(f=fit.fitted, r=fit.resid * data.w**0.5)
    table = fit.diagnostics()
    wider = smf.wls("y ~ x + h + I(f**2) + I(f**3)", frame, weights=frame.w).fit(cov_type="HC1")
    close(table.statistic["reset"], wider.f_test("I(f ** 2), I(f ** 3)").fvalue, rtol=1e-5)
    close(table.statistic["breusch_pagan"], 300 * smf.ols("I(r**2) ~ x + h", frame).fit().rsquared)
    close(table.loc["jarque_bera"], jarque_bera(frame.r)[:2])
    close(table.statistic["durbin_watson"], sm.stats.durbin_watson(frame.r))


def test_augment(df):
    with refuses("prefix"):
        df.assign(resid=0).reg.fit("y ~ x").augment()
    wild = df.assign(y=df.y.mask(df.x == 5, 1e12), resid=0)
    others = wild.query("x != 5").reg.fit("y ~ x")
    mean = others.predict_interval(wild[4:5]).iloc[0]
    expected = (1e12 - mean.fitted) / np.hypot(mean.std_error, others.sigma)
    close(wild.reg.fit("y ~ x").augment("fit_").fit_student_resid[4], expected)


@pytest.mark.parametrize("kind", ["classical", "HC3", "cluster"])
def test_intervals_cover_and_tests_hold_their_size(kind):
    rng, rows, draws = np.random.default_rng(5), 120, 1000
    cluster, outcomes = np.arange(rows) // 2, []
    for _ in range(draws):
        x, z, noise = rng.normal(size=(3, rows))
        weights = rng.uniform(0.5, 2, rows)
        if kind == "cluster":
            x, noise = x[cluster], noise + rng.normal(size=rows)[cluster]
        noise = noise / weights**0.5 * (1 + np.abs(x) * (kind == "HC3") / 2)
        frame = pd.DataFrame({"x": x, "z": z, "w": weights, "c": cluster, "y": 1 + 2 * x + noise})
        fit = frame[1:].reg.fit(
            "y ~ x + z",
            weights="w",
            **({"cluster": "c"} if kind == "cluster" else {"cov_type": kind}),
        )
        low, high = fit.conf_int().loc["x"]
        outcomes.append(
            [
                low < 2 < high,
                fit.f_test("x = 2, z = 0").p_value > 0.05,
                fit.evaluate(frame[:1]).coverage,
            ]
        )
    close(np.mean(outcomes, axis=0), 0.95, atol=0.025)


def test_names_that_differ_only_in_spaces(df):
    fit = df.assign(g=df.g.map({"a": "a", "b": "a b", "c": "ab"})).reg.fit("y ~ g")
    close(fit.t_test("g[T.a b] + g[T.ab] = 0").estimate, fit.coef.iloc[1:].sum())
    with refuses("names no coefficient"):
        fit.f_test("")
