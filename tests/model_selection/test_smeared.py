"""Cross-validation in the column's own units, against real refits."""

import pickle

import numpy as np
import pytest

from tests.support import close, forcing, random_frame


def refits(frame, fit, pairs):
    """Each tested row's prediction, and its training rows' mean."""
    predicted, means = np.full((2, len(frame)), np.nan)
    for train, test in pairs:
        model = fit(frame.iloc[train])
        predicted[test] = model.predict(frame.iloc[test], scale="original", unseen="mean")
        means[test] = np.average(frame.y.iloc[train], weights=frame.w.iloc[train])
    return predicted, means


def check(cv, frame, fit, pairs):
    predicted, means = refits(frame, fit, pairs)
    close(cv.predictions, predicted)
    rows = frame.assign(held=frame.y - predicted, baseline=frame.y - means).dropna(subset="held")
    rows["own"] = rows.y - fit(frame).predict(rows, scale="original")
    rows["spread"] = rows.y - np.average(rows.y, weights=rows.w)
    squares = rows.w @ rows[["held", "baseline", "own", "spread"]] ** 2
    close(cv.press, squares.held)
    close([cv.r2, cv.train_r2], 1 - squares[["held", "own"]] / squares.spread)
    close(cv.r2_train_mean, 1 - squares.held / squares.baseline)


@pytest.mark.parametrize(
    "formula", ["log(y) ~ x + C(c)", "sqrt(y) ~ 0 + qcut(x, 3):z", "log1p(y) ~ x | c"]
)
def test_k_fold(formula):
    def fit(rows):
        return rows.reg.fit(formula, weights="w")

    frame = random_frame(80)
    cv = fit(frame).cv(3, scale="original")
    check(
        cv,
        frame,
        fit,
        [(np.flatnonzero(cv.fold_ids != k), np.flatnonzero(cv.fold_ids == k)) for k in range(3)],
    )
    close(cv.folds.mse @ frame.w.groupby(cv.fold_ids).sum(), cv.press)
    assert "units of y" in repr(pickle.loads(pickle.dumps(cv)))


def test_a_search_on_forward_and_given_folds():
    def fit(rows):
        return rows.reg.select("log(y) ~ x + z + v + h", weights="w")

    frame = random_frame(90).assign(t=np.arange(90))
    pairs = [(np.arange(end), np.arange(end, end + 30)) for end in (30, 60)]
    check(fit(frame).cv(2, time="t", scale="original"), frame, fit, pairs)
    check(fit(frame).cv(folds=pairs, scale="original"), frame, fit, pairs)


@pytest.mark.parametrize("formula", ["log10(y) ~ x + g", "sqrt(y) ~ 0 + x", "log(y) ~ x | g"])
def test_leave_one_out(formula):
    def fit(rows):
        return rows.reg.fit(formula, weights="w")

    frame = random_frame(30)
    frame.loc[3, "g"], frame.loc[5, "y"] = "alone", 1e4
    pairs = [(np.delete(np.arange(30), row), [row]) for row in range(30)]
    for on in (True, False):
        with forcing(on, "smear leave-one-out by a series"):
            check(fit(frame).loo(scale="original"), frame, fit, pairs)


@pytest.mark.parametrize("response", ["log(y)", "sqrt(y)"])
def test_the_series_is_the_sum_over_pairs(response):
    fit = random_frame(3000).reg.fit(f"{response} ~ x + z + h")
    with forcing(False, "smear leave-one-out by a series"):
        expected = fit.loo(scale="original").predictions
    close(fit.loo(scale="original").predictions, expected, rtol=1e-12)


def test_leave_one_out_leaves_one_copy():
    frame = random_frame(40)
    counted = frame.reg.fit("log(y) ~ x", frequency=frame.c % 3)
    copies = frame.loc[frame.index.repeat(frame.c % 3)].reg.fit("log(y) ~ x")
    close(counted.loo(scale="original").glance(), copies.loo(scale="original").glance())
