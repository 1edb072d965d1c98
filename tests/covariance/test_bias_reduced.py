"""CR2, and its degrees of freedom."""

import numpy as np
import pytest

from tests.covariance.support import STATES_MODEL, states, stored_answers
from tests.support import close, forcing, printed, r_data, refuses, warns_once

SLOPES = ["beertax", "unemp", "spirits"]


def assert_as_stored(fit, case):
    expected = stored_answers()["CR2"][case]
    close(fit.se[SLOPES], expected["se"], 1e-7)
    close(fit.p_values[SLOPES], expected["p"], 1e-7)
    close(fit.tidy().p_value[SLOPES], expected["p"], 1e-7)
    close(fit.f_test(SLOPES), expected["joint"], 1e-7)
    close(fit.t_test("beertax = 2 * unemp").p_value, expected["difference"], 1e-7)


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize(
    ("case", "weights", "cluster"),
    [("plain", None, "region"), ("weighted", "pop", "region"), ("many", "pop", "state")],
)
def test_against_clubsandwich(case, weights, cluster, fast):
    with forcing(fast):
        fit = states().reg.fit(STATES_MODEL, weights=weights, cluster=cluster, cov_type="CR2")
        assert_as_stored(fit, case)
        close([fit.f_value, fit.f_pvalue], stored_answers()["CR2"][case]["joint"][:2], 1e-7)


def test_nested_effects_against_clubsandwich():
    with warns_once("one cluster decides"):
        fit = states().reg.fit(
            f"{STATES_MODEL} + state + C(year)", cluster="region", cov_type="CR2"
        )
    assert_as_stored(fit, "effects")


def test_grunfeld():
    fit = r_data("AER", "Grunfeld").reg.fit(
        "invest ~ value + capital", cluster="firm", cov_type="CR2"
    )
    assert fit.p_values["capital"] == printed(0.135579)


def test_clusters_of_one_row_give_hc2(data):
    fit = data.reg.fit("y ~ x + h", cluster=data.index, cov_type="CR2")
    close(fit.vcov, data.reg.fit("y ~ x + h", cov_type="HC2").vcov)


def test_every_caller_uses_the_same_degrees_of_freedom(data):
    fit = data.reg.fit("y ~ x * h", cluster="c", cov_type="CR2")
    close(fit.f_test("x").p_value, fit.p_values["x"])
    close(fit.anova().p_value["x:h"], fit.f_test("x:h").p_value)
    close(fit.f_test(fit.update("y ~ x + h")), fit.f_test("x:h"))
    interval = fit.predict_interval({"x": [3.0], "h": ["a"]}, kind="confidence")
    close(interval[["low", "high"]], fit.t_test("Intercept + 3 * x").iloc[:, -2:])


def test_a_cluster_that_nearly_decides_a_coefficient(data):
    """The degrees of freedom by their definition, from the n by n matrix of residuals."""
    data["near"] = (data.c == 3) + 3e-5 * data.v
    fit = data.reg.fit("y ~ x + near", cluster="c", cov_type="CR2")
    design = np.column_stack([np.ones(len(data)), data.x, data.near])
    basis = np.linalg.qr(design, "complete")[0][:, 3:]
    influence, parts = np.linalg.pinv(design)[2], []
    for rows in data.groupby("c").indices.values():
        left, _, right = np.linalg.svd(basis[rows], full_matrices=False)
        parts.append(influence[rows] @ left @ right)
    parts = np.array(parts)
    between = parts @ parts.T
    close(fit.se["near"], np.linalg.norm(parts @ basis.T @ data.y), 1e-6)
    close(fit.f_test("near").df_den, between.trace() ** 2 / np.square(between).sum(), 1e-6)


def test_a_joint_test_without_degrees_of_freedom(data):
    sizes = np.minimum(np.arange(len(data)) // 4, 5)
    with warns_once("no degrees of freedom"):
        fit = data.reg.fit("y ~ x + z + v + w + b", cluster=sizes, cov_type="CR2")
    assert np.isnan(fit.f_pvalue)
    assert fit.p_values.notna().all()


def test_too_many_matrices(data, monkeypatch):
    monkeypatch.setattr("pdreg.covariance.tuning.MOST_CLUSTER_PRODUCTS", 100)
    with refuses("25 clusters by 2 coefficients"):
        data.reg.fit("y ~ x", cluster="c", cov_type="CR2")
