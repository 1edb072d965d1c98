"""An absorbed fit is the fit with dummies, in all that follows it too."""

import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdreg
import pdreg.dask
from tests.support import close, r_data, refitted, refuses, warns_once

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")

SLOPES = ["x", "z"]
# By name: what is absorbed, and the same as dummies.
FACTORS = {
    "one": ("worker", "C(worker)"),
    "two": ("worker + year", "C(worker) + C(year)"),
    "smaller first": ("year + worker", "C(year) + C(worker)"),
    "unconnected": ("worker + firm", "C(worker) + C(firm)"),
    "three": ("worker + firm + year", "C(worker) + C(firm) + C(year)"),
    "nested": ("worker + year + region:year", "C(worker) + C(year) + C(region_year)"),
    "age, period and cohort": ("year + cohort + age", "C(year) + C(cohort) + C(age)"),
}


def panel(seed=0, workers=40, years=6, kept=0.85):
    """Unbalanced. Workers keep to the firms of their region, of which there are three."""
    rng = np.random.default_rng(seed)
    worker, year = np.divmod(np.arange(workers * years), years)
    region, cohort = worker % 3, worker % 7
    firm = 4 * region + rng.integers(4, size=len(worker))
    frame = pd.DataFrame(
        {"worker": worker, "year": 2000 + year, "region": region, "cohort": cohort}
    ).assign(
        firm=[f"f{code:02}" for code in firm],
        age=year - cohort,
        region_year=10 * region + year,
        g=rng.choice(list("abc"), len(worker)),
        w=rng.uniform(0.3, 3, len(worker)),
        copies=rng.integers(1, 4, len(worker)),
    )
    ability, pay = rng.normal(size=workers)[worker], rng.normal(size=12)[firm]
    x = 100 + ability + rng.normal(size=len(frame))
    z = pay + 0.3 * year + rng.normal(size=len(frame))
    y = 50 + x - 0.5 * z + 2 * ability + pay + 0.1 * year**2 + rng.normal(size=len(frame))
    frame = frame.assign(x=x, z=z, y=y, ability=ability)
    return frame.sample(frac=kept, random_state=seed)


def with_singletons(frame):
    """Three workers of one row. Without one of them, a fourth row is alone in its firm."""
    extra = frame.head(4).assign(worker=[900, 901, 902, frame.worker.iloc[3]], y=[1.0, 5, 300, 7])
    extra["firm"] = [*extra.firm.iloc[:2], "new", "new"]
    return pd.concat([frame, extra], ignore_index=True)


def both(frame, name, terms="x + z", **options):
    absorbed, dummies = FACTORS[name]
    return (
        frame.reg.fit(f"y ~ {terms} | {absorbed}", **options),
        frame.reg.fit(f"y ~ {terms} + {dummies}", **options),
    )


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"frequency": "copies"}], ids=str)
@pytest.mark.parametrize("name", FACTORS)
def test_it_is_the_fit_with_dummies(name, options):
    frame = with_singletons(panel())
    fit, dummies = both(frame, name, "x * g + z", **options)
    names = fit.coef.index
    assert list(names) == ["x", "g[T.b]", "g[T.c]", "z", "x:g[T.b]", "x:g[T.c]"]
    close(fit.tidy(), dummies.tidy().loc[names], 1e-8)
    same = fit.glance().columns.drop(["f_value", "f_pvalue", "within_r2"])
    close(fit.glance()[same], dummies.glance()[same])
    close(fit.f_value, dummies.f_test(fit.terms).f_value)
    close(fit.f_pvalue, dummies.f_test(fit.terms).p_value, 1e-7)
    close(fit.within_r2, 1 - fit.rss / dummies.update(". ~ . - x * g - z").rss)
    close(fit.augment().iloc[:, -6:], dummies.augment().iloc[:, -6:], 1e-7, 1e-9)
    close(fit.fitted + fit.resid, frame.y)
    close(fit.anova(), dummies.anova().loc[fit.anova().index], 1e-7)
    if not dummies.aliased:
        close(fit.anova(3), dummies.anova(3).loc[fit.anova().index], 1e-7)
    close(fit.diagnostics(), dummies.diagnostics(), 1e-6, 1e-12)


@pytest.mark.parametrize("name", FACTORS)
def test_the_effects_and_the_slopes_add_up_to_the_fitted_values(name):
    frame = panel()
    fit, _ = both(frame, name, weights="w")
    total = frame[SLOPES] @ fit.coef
    for term, effects in fit.fixed_effects.items():
        total += effects.reindex(frame.set_index(term.split(":")).index).to_numpy()
    close(total, fit.fitted)


def test_the_effects_are_measured_as_dummies_measure_them():
    fit, dummies = both(panel(), "unconnected")
    coef = dummies.coef.fillna(0)
    workers, firms = fit.fixed_effects["worker"], fit.fixed_effects["firm"]
    close(firms, [0, *coef.filter(like="firm")], atol=1e-9)
    close(workers, coef["Intercept"] + np.append(0, coef.filter(like="worker")))
    assert (firms.index.name, firms.index[0]) == ("firm", "f00")
    assert dummies.fixed_effects == {}
    assert np.isnan(dummies.within_r2)


@pytest.mark.parametrize("name", ["one", "two", "smaller first", "unconnected"])
@pytest.mark.parametrize("unseen", ["nan", "mean"])
def test_new_rows_are_predicted_as_by_dummies(name, unseen):
    frame = panel()
    fit, dummies = both(frame, name, weights="w")
    new = panel(1, workers=44, years=7).astype({"worker": float})
    new["firm"] = np.random.default_rng(0).permutation(new.firm)
    new.loc[new.index[:3], "worker"] = np.nan
    expected = dummies.predict_interval(new, unseen=unseen)
    assert expected.fitted.isna().any()
    close(fit.predict(new, unseen=unseen), expected.fitted)
    if name != "unconnected" or unseen == "nan":
        close(fit.predict_interval(new, unseen=unseen), expected, 1e-8)
        close(fit.evaluate(new, unseen=unseen), dummies.evaluate(new, unseen=unseen), 1e-8)


def test_rows_that_break_a_relation_among_three_factors_are_not_predicted():
    frame = panel()
    fit, dummies = both(frame, "age, period and cohort")
    new = frame.assign(age=frame.age.where(frame.index % 2 == 0, 0))
    assert 20 < dummies.predict(new).isna().sum() < 120
    close(fit.predict_interval(new), dummies.predict_interval(new), 1e-8)


def test_an_unseen_level_is_an_error_that_shows_it():
    fit = panel().reg.fit("y ~ x | worker + region:year")
    row = {"x": 1, "worker": 3, "region": 0, "year": 2001}
    with refuses(r"worker has 77, .*unseen='mean'"):
        fit.predict({**row, "worker": 77})
    with refuses(r"region:year has \(0, 1999\)"):
        fit.predict({**row, "year": 1999})
    as_text = {**row, "worker": "3", "year": " 2001"}
    close(fit.predict(as_text), fit.predict(row))


@pytest.mark.parametrize("name", ["one", "two", "smaller first", "unconnected"])
@pytest.mark.parametrize("unseen", ["nan", "mean"])
def test_cross_validation_is_that_of_dummies(name, unseen):
    fit, dummies = both(with_singletons(panel(kept=0.5)), name, weights="w")
    for k in (3, "loo"):
        mine, theirs = fit.cv(k, unseen=unseen), dummies.cv(k, unseen=unseen)
        assert mine.n_unseen
        close(mine.predictions, theirs.predictions, 1e-8)
        close(mine.glance(), theirs.glance(), 1e-8)
        close(mine.coef, theirs.coef[SLOPES], 1e-8)


@pytest.mark.parametrize("name", FACTORS)
@pytest.mark.parametrize("k", [4, "loo"])
def test_cross_validation_equals_refits(name, k):
    frame = with_singletons(panel(workers=15, kept=0.7))
    formula = f"y ~ center(x) + g + ability | {FACTORS[name][0]}"
    found = frame.reg.fit(formula).cv(k)
    expected = refitted(frame, found.fold_ids, lambda rows: rows.reg.fit(formula))
    close(found.predictions, expected, 1e-8)


def test_new_units_are_scored_when_they_are_the_clusters():
    fit, dummies = both(panel(), "two", cluster="worker")
    assert fit.cv().n_unseen == fit.nobs
    close(fit.cv().glance(), dummies.cv().glance(), 1e-8)
    close(fit.bootstrap(5).coef, dummies.bootstrap(5).coef[SLOPES], 1e-8)


def test_forward_folds_and_learning_curves_are_those_of_dummies():
    fit, dummies = both(panel(), "two", "lag(x) + z", time="year", unit="worker")
    close(fit.cv(3).glance(), dummies.cv(3).glance(), 1e-8)
    curves = [own.learning_curve([90, 120], repeats=2, time=False) for own in (fit, dummies)]
    close(curves[0].table, curves[1].table, 1e-7)


def test_a_predictor_that_the_effects_determine_is_aliased_and_the_factor_named():
    frame = panel().assign(trend=lambda d: 0.1 * d.year, mix=lambda d: d.x + 0.7 * d.ability)
    causes = (
        r"ability is determined by the effects of worker\. trend is determined by the effects of "
        r"year\. mix is determined by x(,| and) the effects of worker\."
    )
    with warns_once(causes):
        fit = frame.reg.fit("y ~ ability + x + trend + mix | worker + year")
    assert fit.aliased == ["ability", "trend", "mix"]
    plain = frame.reg.fit("y ~ x | worker + year")
    close(fit.tidy().loc[["x"]], plain.tidy())
    close(fit.predict(frame), plain.fitted)
    assert fit.predict(frame.assign(ability=9)).isna().all()


def test_a_slope_with_little_variation_within_levels_is_kept():
    frame = panel().assign(x=lambda d: 1e7 * d.ability + d.x, y=lambda d: d.y + 1e6 * d.region)
    fit, dummies = both(frame, "three")
    close(fit.tidy(), dummies.tidy().loc[SLOPES], 1e-6)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_units_do_not_matter(scale):
    frame = panel()
    fit = frame.reg.fit("y ~ x + z | worker + firm")
    scaled = fit.update(data=frame.assign(y=frame.y * scale, x=frame.x * scale))
    close(scaled.t_values, fit.t_values)
    close([scaled.r2, scaled.within_r2], [fit.r2, fit.within_r2])


def test_effects_alone_and_perfect_fits():
    frame = panel()
    fit, dummies = both(frame, "two", "1")
    assert fit.coef.empty
    close([fit.r2, fit.aic, fit.loo().r2], [dummies.r2, dummies.aic, dummies.loo().r2])
    assert "Absorbed: worker (40 levels), year (6 levels)" in repr(fit)
    with warns_once("perfect"):
        exact = frame.assign(y=2 * frame.x + frame.ability).reg.fit("y ~ x | worker + firm")
    close([exact.coef["x"], exact.rss], [2, 0])
    with warns_once("no residual degrees"):
        frame.assign(row=range(len(frame))).reg.fit("y ~ x | row")
    with warns_once("response is constant"):
        frame.assign(y=0.1).reg.fit("y ~ x | worker + year")


def test_the_summary_counts_singletons_and_rows_without_a_level():
    frame = with_singletons(panel())
    frame.loc[:1, "firm"] = [None, " "]
    fit = frame.reg.fit("y ~ x | worker + firm")
    text = " ".join(repr(fit).split())
    assert (fit.nobs, fit.n_dropped) == (len(frame) - 2, 2)
    assert "4 singletons" in text
    assert "(firm: 2)" in text
    assert f"within R2 {fit.within_r2:.4f}" in text
    with refuses("firm is missing"):
        fit.update(missing="raise")


@pytest.mark.parametrize("treated", ["treated", "is_treated"])
@pytest.mark.parametrize("margin", [False, True])
def test_an_event_study_is_measured_from_its_stated_reference(treated, margin):
    frame = panel().assign(period=lambda d: d.year - 2003, is_treated=lambda d: d.worker < 20)
    frame["treated"] = frame.is_treated.astype(int)
    by_hand = {
        f"d{place}": frame.treated * (frame.period == k)
        for place, k in enumerate([-3, -2, 0, 1, 2])
    }
    expected = frame.assign(**by_hand).reg.fit(f"y ~ {'+'.join(by_hand)} | worker + period")
    terms = f"{treated} + " * margin + f"{treated}:C(period, Treatment(-1))"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if margin else "error")
        fit = frame.reg.fit(f"y ~ {terms} | worker + period")
    close(fit.tidy().dropna(), expected.tidy())


def test_compare_takes_formulas_that_absorb_different_factors():
    frame = with_singletons(panel())
    absorbed = ["y ~ x", "y ~ x | worker", "y ~ x + z | worker", "y ~ x + z | worker + year"]
    absorbed += ["y ~ x + z + C(worker) + C(year) + g", "y ~ x | firm"]
    dummies = [
        text.replace("| worker", "+ C(worker)").replace("+ year", "+ C(year)").replace("|", "+")
        for text in absorbed
    ]
    for chosen in (slice(None), slice(1, 3)):
        for k in (3, "loo"):
            mine, theirs = (
                frame.reg.compare(own[chosen], k=k).table for own in (absorbed, dummies)
            )
            close(mine, theirs, 1e-7, 1e-12)


def test_the_f_test_of_absorbed_effects():
    frame = panel()
    pooled, (fit, dummies) = frame.reg.fit("y ~ x"), both(frame, "two")
    close(fit.f_test(pooled), dummies.f_test(pooled))
    close(fit.f_test(fit.update(". ~ . - z")), dummies.f_test("z"))
    with refuses("not nested"):
        fit.f_test(frame.reg.fit("y ~ x | firm"))
    with refuses("only the classical F test"):
        fit.update(cluster="worker").f_test(pooled)


@pytest.mark.parametrize("method", ["best", "forward", "backward"])
@pytest.mark.parametrize("criterion", ["bic", "adj_r2", "cv"])
def test_select_keeps_the_effects_in_every_model(method, criterion):
    frame, options = panel(years=12, kept=1), {"method": method, "criterion": criterion}
    chosen = frame.reg.select("y ~ x * g + z + w | worker + year", **options)
    factors = ["C(worker)", "C(year)"]
    dummies = frame.reg.select("y ~ x * g + z + w + C(worker) + C(year)", keep=factors, **options)
    assert chosen.formula.endswith("| worker + year")
    assert chosen.terms == [term for term in dummies.terms if term not in factors]
    assert list(chosen.path.index) == list(dummies.path.index)
    close(chosen.path.drop(columns="terms"), dummies.path.drop(columns="terms"), 1e-8)
    close(chosen.cv(3).r2, dummies.cv(3).r2)


def test_each_group_absorbs_its_own_levels():
    frame = panel()
    fits = frame.reg.fit("y ~ x + z | worker + year", by="region", cluster="worker")
    alone = frame[frame.region == 1].reg.fit("y ~ x + z | worker + year", cluster="worker")
    close(fits.tidy().loc[1], alone.tidy())
    close(fits.glance().loc[[1]], alone.glance())
    close(fits.predict(frame)[frame.region == 1], alone.fitted)
    close(fits.cv(3).r2[1], alone.cv(3).r2)


def test_update_keeps_replaces_or_removes_the_factors():
    fit = panel().reg.fit("y ~ x | worker")
    edits = {
        ". ~ . + z": "y ~ x + z | worker",
        ". ~ . | . + region:year": "y ~ x | worker + region:year",
        "~ . | year": "y ~ x | year",
        ". ~ . | 0": "y ~ x",
        "y ~ z": "y ~ z",
    }
    assert {edit: fit.update(edit).formula for edit in edits} == edits


def test_a_pickle_gives_the_same_results():
    frame = panel()
    fit = frame.reg.fit("y ~ x | worker + region:year")
    loaded = pickle.loads(pickle.dumps(fit))
    close(loaded.predict_interval(frame), fit.predict_interval(frame))
    close(loaded.loo().r2, fit.loo().r2)
    close(loaded.update(cluster="worker").se, fit.update(cluster="worker").se)


def test_traffic_deaths_and_the_tax_on_beer():
    formula = "I(fatal / pop * 1e4) ~ beertax | state + year"
    fit = pdreg.fit(r_data("AER", "Fatalities"), formula, cluster="state")
    found = [fit.coef["beertax"], fit.se["beertax"], fit.within_r2]
    close(found, [-0.639980, 0.357078, 0.036065], atol=5e-7)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cov_type": "HC1"},
        {"cov_type": "HC3"},
        {"cluster": "worker", "weights": "w"},
        {"cluster": "cohort", "cov_type": "CR2"},
    ],
    ids=str,
)
def test_dask_gives_the_same(options):
    frame = with_singletons(panel()).sort_values("year", ignore_index=True)
    frame.loc[:40, "x"] = np.nan  # the first partition has no usable row
    lazy, formula = dd.from_pandas(frame, npartitions=6), "y ~ x + g | worker + firm + region:year"
    fit, expected = lazy.reg.fit(formula, **options), frame.reg.fit(formula, **options)
    close(fit.tidy(), expected.tidy(), 1e-8)
    close(fit.glance(), expected.glance(), 1e-8)
    close(fit.resid.compute(), expected.resid, 0, 1e-9)
    close(fit.predict(lazy, unseen="nan").compute(), expected.fitted)
    close(fit.cv(3).glance(), expected.cv(3).glance(), 1e-8)
    if not options:
        close(fit.loo().glance(), expected.loo().glance(), 1e-8)
        formulas = ["y ~ x", "y ~ x | worker"]
        close(lazy.reg.compare(formulas).table, frame.reg.compare(formulas).table, 1e-8)


@pytest.mark.parametrize("kind", ["diagnostics", "coef", "fit"])
def test_plots(kind):
    frame = panel()
    fit = frame.reg.fit("y ~ x + z | worker + year")
    drawn = fit.plot(kind)
    if kind == "fit":  # at the mean of the effects
        x, y = next(line for line in drawn.lines if line.get_label() == "Fit").get_data()
        held = frame.z.sort_values().iloc[(len(frame) - 1) // 2]
        close(
            y,
            frame.y.mean()
            + fit.coef.to_numpy() @ [x - frame.x.mean(), 0 * x + held - frame.z.mean()],
        )
    assert np.ravel(drawn)[0].has_data()
