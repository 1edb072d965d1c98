"""Two-way clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.covariance.support import STATES_MODEL, states, stored_answers
from tests.support import close, printed, r_data, warns_once


def test_petersen():
    frame = r_data("sandwich", "PetersenCL")
    fit = frame.reg.fit("y ~ x", cluster=["firm", "year"])
    assert fit.se["x"] == printed(0.053558)
    assert (fit.n_clusters, fit.f_test("x").df_den) == (10, 9)
    assert "firm and by year (CR1, 500 and 10 clusters)" in " ".join(str(fit).split())
    groups = {"groups": frame[["firm", "year"]].to_numpy()}
    close(fit.vcov, smf.ols("y ~ x", frame).fit(cov_type="cluster", cov_kwds=groups).cov_params())


def test_against_fixest():
    expected, options = (
        stored_answers()["two_way"],
        {"weights": "pop", "cluster": ["state", "year"]},
    )
    close(states().reg.fit(STATES_MODEL, **options).se, expected["plain"], 1e-7)
    with warns_once("one cluster decides"):
        fit = states().reg.fit("rate ~ beertax + unemp + state + C(year)", **options)
    close(fit.se.dropna(), expected["effects"], 1e-7)


def test_a_way_within_the_other_adds_nothing(data):
    fit = data.reg.fit("y ~ x + z", cluster=[data.c, data.c // 3])
    close(fit.tidy(), data.reg.fit("y ~ x + z", cluster=data.c // 3).tidy())


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
def test_the_repair_does_not_depend_on_units(data):
    fit = data.reg.fit("y ~ x + z + v", cluster=["g", "h"])
    assert "negative eigenvalues" in " ".join(str(fit).split())
    assert np.linalg.eigvalsh(fit.vcov).min() > -1e-12
    other = data.reg.fit("y ~ I(1e6 * x + 5) + z + v", cluster=["g", "h"])
    close(other.t_values[1:], fit.t_values[1:], 1e-7)


def test_a_negative_variance_is_not_a_p_value_of_0():
    frame = pd.DataFrame([(a, b, (-1) ** (a + b)) for a in range(4) for b in range(4)])
    frame.columns = ["a", "b", "x"]
    with warns_once("two-way variance is not positive"):
        fit = frame.assign(y=frame.x + 1).reg.fit("y ~ 0 + x", cluster=["a", "b"])
    assert fit.p_values.isna().all()
