import numpy as np
import pytest

from tests.penalized.support import made
from tests.support import close, refuses, warns_once


def test_the_lassos_path_starts_where_the_first_column_is_about_to_enter():
    path = made(60, 30).reg.lasso("y ~ .").path
    assert len(path) == 100
    assert path.df.iloc[0] == 0 < path.df.iloc[1]
    assert path.index.is_monotonic_decreasing


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_a_best_penalty_at_the_end_extends_the_path(method):
    frame = made(100, 6)
    frame["y"] = frame.x0 + 1e-4 * frame.x1 + 1e-5 * frame.y.sample(frac=1, random_state=0).values
    fit = getattr(frame.reg, method)("y ~ .")
    assert fit.penalty < fit.path.index[99]
    close(fit.coef["x1"], 1e-4, 0.05)
    close(np.diff(np.log(fit.path.index), 2), 0, atol=1e-9)


def test_ridge_on_noise_extends_its_path_upward():
    frame = made(40, 3)
    fit = frame.assign(y=frame.reg.fit("y ~ .").resid).reg.ridge("y ~ .")
    assert fit.penalty > 1e3
    assert fit.path.index.is_monotonic_decreasing


def test_a_list_is_not_extended_and_may_be_in_any_order():
    fit = made(100, 4).reg.lasso("y ~ .", penalty=[0.5, 2, 1, 2])
    assert fit.path.index.tolist() == [2, 1, 0.5]
    assert fit.penalty == 0.5


def test_the_default_folds_are_fewer_where_rows_or_groups_are(df):
    close(df.iloc[:7].reg.lasso("y ~ x").path, df.iloc[:7].reg.lasso("y ~ x", k=7).path)
    assert "3 groups kept whole" in " ".join(repr(df.reg.ridge("y ~ x", groups="g")).split())
    close(df.reg.ridge("y ~ z", time="w").path, df.reg.ridge("y ~ z", time="w", k=3).path)
    with refuses("20 folds need"):
        df.reg.lasso("y ~ x", k=20)


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_nothing_to_explain_or_to_explain_it_with(df, method):
    fit = getattr(df.assign(one=0.1).reg, method)
    close(fit("y ~ 1").coef, [df.y.mean()])
    close(fit("y ~ one").coef, [df.y.mean(), 0])
    with warns_once("one is constant"):
        close(fit("one ~ x").coef, [0.1, 0])


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_one_row_cannot_choose(df, method):
    with refuses("Use more"):
        getattr(df.iloc[:1].reg, method)("y ~ x")


@pytest.mark.parametrize(("scale", "fault"), [(1e200, "overflow"), (1e-200, "underflow")])
def test_a_column_that_cannot_be_squared_is_refused(df, scale, fault):
    with refuses(fault):
        df.assign(x=df.x * scale).reg.lasso("y ~ x + z")
