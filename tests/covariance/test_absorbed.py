import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.support import close, forcing, r_data, random_frame, refuses, warns_once
from tests.test_absorbed import FACTORS, SLOPES, both, panel, with_singletons

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")

ERRORS = [
    {"cov_type": "HC0"},
    {"cov_type": "HC1"},
    {"cov_type": "HC2"},
    {"cov_type": "HC3"},
    {"cluster": "worker"},
    {"cluster": "firm"},
    {"cluster": "cohort"},
    {"cluster": ["worker", "year"]},
    {"cluster": "worker", "cov_type": "CR2"},
    {"cluster": "firm", "cov_type": "CR2"},
    {"cluster": "worker", "cov_type": "CR3"},
    {"cluster": "firm", "cov_type": "CR3"},
    {"cov_type": "HAC", "lags": 2},
    {"cov_type": "HAC", "time": "year", "lags": 1},
]
CASES = list(product(["one", "two", "three", "nested"], ERRORS))
# The firms' dummies make that covariance indefinite, and repairing it changes the slopes' too.
CASES.remove(("three", {"cluster": ["worker", "year"]}))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("name", "errors"), CASES, ids=str)
def test_robust_errors_are_those_of_dummies(name, errors, weights):
    fit, dummies = both(panel(), name, weights=weights, **errors)
    assert fit.se.notna().all()
    close(fit.tidy(), dummies.tidy().loc[SLOPES], 1e-7)
    close([fit.f_value, fit.f_pvalue], dummies.f_test(SLOPES).iloc[:2], 1e-7)


@pytest.mark.parametrize("errors", ERRORS, ids=str)
def test_singletons_change_no_standard_error(errors):
    frame = panel()
    fit = frame.reg.fit("y ~ x + z | worker + firm", **errors)
    more = fit.update(data=with_singletons(frame))
    assert (more.nobs, more.n_clusters) == (fit.nobs + 4, fit.n_clusters)
    close(more.tidy(), fit.tidy(), 1e-8)


@pytest.mark.parametrize("errors", [own for own in ERRORS if own != ERRORS[-2]], ids=str)
@pytest.mark.parametrize("absorbed", ["", " | worker + year"])
def test_frequencies_give_the_errors_of_repeated_rows(errors, absorbed):
    frame, formula = panel(), f"y ~ x + z{absorbed}"
    repeated = frame.loc[frame.index.repeat(frame.copies)].reg.fit(formula, weights="w", **errors)
    fit = frame.reg.fit(formula, weights="w", frequency="copies", **errors)
    close(fit.tidy(), repeated.tidy(), 1e-8)


def test_copies_have_no_order_in_time():
    with refuses("HAC.*frequency= needs time="):
        panel().reg.fit("y ~ x", cov_type="HAC", frequency="copies")


@pytest.mark.parametrize("name", FACTORS)
def test_the_wild_bootstrap_is_that_of_dummies(name):
    frame = panel()
    fit, dummies = both(frame, name, cluster="cohort")
    expected = dummies.wild_test("z = -0.4", n=499)
    close(fit.wild_test("z = -0.4", n=499), expected, 1e-7)


def states(count, treated, rows=20):
    """Noise, and a policy in the first few states from the middle year on."""
    state, year = np.divmod(np.arange(count * rows), rows)
    y, x = np.random.default_rng(count).normal(size=(2, len(state)))
    policy = 1.0 * ((state < treated) & (year >= rows // 2))
    return pd.DataFrame({"y": y, "x": x, "state": state, "year": year, "policy": policy})


@pytest.mark.parametrize("cov_type", [None, "CR2", "CR3"])
@pytest.mark.parametrize("absorbed", ["state", "state + year", "year"])
@pytest.mark.parametrize("count", [4, 51, 2_000])
def test_one_treated_state_has_no_clustered_error(count, absorbed, cov_type):
    formula, options = f"y ~ x + policy | {absorbed}", {"cluster": "state", "cov_type": cov_type}
    with warns_once("policy is NaN: one cluster decides it"):
        fit = states(count, 1).reg.fit(formula, **options)
    assert np.isnan(fit.se["policy"])
    assert states(count, 2).reg.fit(formula, **options).se.notna().all()


@pytest.mark.parametrize("cov_type", ["HC1", "HC3"])
@pytest.mark.parametrize("on", [False, True])
def test_a_slope_that_one_row_decides_has_no_robust_error(cov_type, on):
    frame = states(1_000, 500).assign(strike=lambda d: 1.0 * (d.index == 777))
    with forcing(on, "small witnesses against blindness"), warns_once("strike is NaN: one row"):
        fit = frame.reg.fit("y ~ x + strike | state + year", cov_type=cov_type)
    without = frame.drop(777).reg.fit("y ~ x | state + year", cov_type=cov_type)
    assert np.isnan(fit.se["strike"])
    close(fit.se["x"], without.se["x"], 1e-4)


@pytest.mark.parametrize("on", [False, True])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("absorbed", ["state + year", "year", "state + year + firm"])
def test_many_dummies_that_single_states_decide(absorbed, weights, on):
    frame = states(30, 0, rows=12).assign(
        event=lambda d: (d.state + 1) * ((d.state < 8) & (d.year > d.state)),
        shared=lambda d: 1.0 * (d.state.isin([10, 11]) & (d.year > 5)),
        # With the years' effects, this is one state's dummy too.
        all_but_one=lambda d: 1.0 * ((d.state != 12) & (d.year > 7)),
        nearly=lambda d: ((d.state == 13) & (d.year > 3)) + 1e-3 * d.x**2,
        firm=lambda d: np.where(d.event == 3, 7, d.index % 7),
        w=lambda d: 1 + d.index % 3,
    )
    slopes, options = "x + C(event) + shared + all_but_one + nearly", {"cluster": "state"}
    with forcing(on, "plainly blind directions first"):
        fit = frame.reg.fit(f"y ~ {slopes} | {absorbed}", weights=weights, **options)
    dummies = " + ".join(f"C({name})" for name in absorbed.split(" + "))
    expected = frame.reg.fit(f"y ~ {dummies} + {slopes}", weights=weights, **options)
    assert list(fit.se.dropna().index) == ["x", "shared", "nearly"]
    close(fit.se.dropna(), expected.se[["x", "shared", "nearly"]], 1e-7)


def test_many_levels_that_cross_the_clusters_are_refused_by_name():
    frame = states(4_000, 2_000, rows=4)
    with refuses("cov_type='CR2' is not available when the absorbed factors that cross 4 clusters"):
        frame.reg.fit("y ~ x | state", cluster="year", cov_type="CR2")
    with refuses("wild_test is not available when the absorbed"):
        frame.reg.fit("y ~ x | state", cluster="year").wild_test("x")


def test_intervals_of_predictions_need_classical_errors():
    frame = panel()
    fit = frame.reg.fit("y ~ x | worker", cov_type="HC1")
    with warns_once("robust errors do not cover absorbed effects"):
        table = fit.predict_interval(frame)
    close(table.fitted, fit.fitted)
    assert table.low.isna().all()
    assert fit.update(cov_type="classical").predict_interval(frame).low.notna().all()


FIXEST = {
    "classical": ("nr + year", {}),
    "hc1": ("nr + year", {"cov_type": "HC1"}),
    "nested": ("nr + year", {"cluster": "nr"}),
    "weighted": ("nr + year", {"cluster": "nr", "weights": "weight"}),
    "crossing": ("nr + year", {"cluster": "industry"}),
    "two_way": ("nr + year", {"cluster": ["nr", "year"]}),
    "three": ("nr + industry + occupation:year", {"cluster": "nr"}),
}


@pytest.mark.parametrize("case", FIXEST)
def test_against_fixest(case):
    """`r/absorbed.R` made the answers."""
    expected = json.loads((Path(__file__).parents[1] / "r/absorbed.json").read_text())[case]
    wages = r_data("plm", "Males").assign(weight=lambda d: 1 + d.school % 3)
    wages = wages[(wages.index + 1) % 7 != 0].query("nr > 200 or year == 1984")
    absorbed, options = FIXEST[case]
    fit = wages.reg.fit(f"wage ~ I(exper^2) + union + married | {absorbed}", **options)
    close([fit.coef, fit.se, fit.p_values], [expected[name] for name in ("coef", "se", "p")], 1e-6)
    close(fit.within_r2, expected["within_r2"], 1e-7)


@pytest.mark.parametrize("cov_type", ["HC0", "HC1"])
def test_no_copy_of_a_row_decides_a_slope_alone(cov_type):
    frame = random_frame(60).assign(own=lambda d: (d.index == 7) * 1.0, f=lambda d: 1 + d.index % 3)
    repeated = frame.loc[frame.index.repeat(frame.f)]
    fit = frame.reg.fit("y ~ x + own | g", frequency="f", cov_type=cov_type)
    peer = smf.ols("y ~ x + own + g", repeated).fit(cov_type=cov_type)
    close(fit.se, peer.bse[["x", "own"]])
