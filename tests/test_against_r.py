"""The penguins, against values from R's lm, car, sandwich and lmtest (see r/answers.R)."""

from functools import partial

import numpy as np
import pytest

from tests import support
from tests.support import warns_once

R = support.r_answers()
LARGE = "body_mass_g ~ flipper_length_mm + bill_length_mm + species * sex"
ROWS = [0, 1, 49, 199, 332]
close = partial(support.close, rtol=1e-8)
R_ANOVA = ["df", "ss", "f_value", "p_value"]


@pytest.fixture
def birds(penguins):
    return penguins.dropna().assign(w=lambda d: d.bill_depth_mm / 10, nest=np.arange(1, 334) % 23)


@pytest.fixture(params=[None, "w"])
def weights(request):
    return request.param


def test_classical(birds, weights):
    fit, r = birds.reg.fit(LARGE, weights=weights), R["weighted" if weights else "plain"]
    close(fit.tidy(), r["tidy"])
    close([fit.r2, fit.adj_r2, fit.sigma, fit.loglik], r["scalars"])
    for kind in (1, 2, 3):
        close(fit.anova(kind)[R_ANOVA], r[f"anova{kind}"])
    new = birds.iloc[ROWS]
    close(fit.predict_interval(new, level=0.9).drop(columns="std_error"), r["prediction"])
    close(fit.predict_interval(new, kind="confidence").drop(columns="std_error"), r["confidence"])
    close(fit.augment().iloc[ROWS, -4:], r["influence"])
    close(fit.vif(), r["vif"])


@pytest.mark.parametrize("kind", ["classical", "HC0", "HC1", "HC2", "HC3", "cluster"])
def test_covariances(birds, weights, kind):
    options = {"cluster": "nest"} if kind == "cluster" else {"cov_type": kind}
    fit = birds.reg.fit(LARGE, weights=weights, **options)
    r = R["weighted" if weights else "plain"]["covariances"][kind]
    small = fit.update(". ~ flipper_length_mm + species")
    close(fit.se, r["se"])
    close(np.diag(fit.vcov) ** 0.5, r["se"])
    close(fit.f_value, r["overall"])
    close([fit.f_test(small).f_value, small.f_test(fit).f_value], r["nested"])
    close(
        fit.f_test("flipper_length_mm = 2 * bill_length_mm, sex[T.male] = 500").f_value, r["joint"]
    )
    close(fit.anova(2).f_value[:-1], r["type2"])
    close(fit.anova(3).f_value[:-1], r["type3"])
    assert fit.f_test("species").df_den == (22 if kind == "cluster" else 325)


@pytest.mark.filterwarnings("ignore:Aliased")
@pytest.mark.parametrize("case", R["awkward"].values())
def test_rank_deficient_and_nested_anova(birds, case):
    table = birds.reg.fit(case["formula"], weights="w").anova(2)[R_ANOVA]
    close(table.assign(ss=table.ss.where(table.df > 0)), case["anova2"])  # R has NA for our 0


def test_diagnostics(birds):
    table = birds.reg.fit(LARGE).diagnostics()
    close(table.iloc[:2], R["diagnostics"][:2])
    close(table.statistic["durbin_watson"], R["diagnostics"][2][0])


def test_poly(birds):
    close(birds.reg.fit("body_mass_g ~ poly(flipper_length_mm, 4)").coef, R["poly"])


def test_type_3_needs_every_cell(birds):
    with warns_once("Aliased"):
        fit = birds.reg.fit("body_mass_g ~ species * island")
    with support.refuses("type=2"):
        fit.anova(3)
