import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from tests.interpretation.support import R
from tests.support import close, r_data, refuses, warns_once


@pytest.fixture(scope="module")
def wages():
    return r_data("wooldridge", "wage1").reg.fit("lwage ~ educ + exper + I(exper^2)")


def test_the_delta_method_is_that_of_car(wages):
    table = wages.t_test(
        ["-exper / (2 * I(exper^2)), 100 * (np.exp(educ) - 1)", "sqrt(educ) * log(exper)^2"]
    )
    close(table.iloc[:, :2], [R["turning_point"], R["percent"], R["root"]])
    close(table.iloc[0, :2], [28.7355, 1.5788], atol=5e-5)
    assert table.index[0] == "-exper / (2 * I(exper ** 2)) = 0"


def test_either_side_may_hold_the_constant(wages):
    ratio, product = wages.t_test("2 = educ / exper"), wages.t_test("educ * exper = exper^2")
    assert ratio.index[0] == "educ / exper = 2"
    close(ratio.t_value, (ratio.estimate - 2) / ratio.std_error)
    close(product, wages.t_test("exper * (educ - exper)"))


def test_a_coefficient_named_as_a_function_is_that_coefficient(data):
    fit = data.reg.fit("y ~ x + log(x)")
    close(fit.t_test("log(x) * x").estimate, fit.coef["x"] * fit.coef["log(x)"])


def test_what_is_undefined_is_nan(wages):
    with warns_once("undefined at the estimates"):
        assert wages.t_test("log(I(exper^2))").isna().all(axis=None)


@pytest.mark.parametrize(
    "text",
    [
        "educ *",
        "educ / exper = 1 = 2",
        "exp(educ, 2)",
        "educ(exper)",
        "educ * exper, 3",
        "educ * exper = 9^9^9",
    ],
)
def test_nonsense(wages, text):
    with refuses("not a (hypothesis|coefficient)"):
        wages.t_test(text)


def test_joint_tests_stay_linear(wages):
    with refuses("not a linear hypothesis.*Only t_test"):
        wages.f_test("educ / exper = 1")


@pytest.mark.parametrize("adjust", ["holm", "bonferroni"])
def test_a_list_of_tests_is_adjusted(data, adjust):
    fit, tests = data.reg.fit("y ~ x + z + v + w + c"), ["v, w", "c / x", "z = -0.4"]
    table = fit.t_test(tests, adjust=adjust, level=0.8)
    close(table.p_value, multipletests(fit.t_test(tests).p_value, method=adjust)[1])
    close(table.conf_low, fit.t_test(tests).conf_low)
    assert np.isfinite(table).all(axis=None)
