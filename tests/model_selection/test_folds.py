"""Which rows are held out together."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as splitters

from tests.support import close, random_frame, refitted, refuses


def test_folds_are_shuffled_even_and_repeatable(data):
    fit = data.reg.fit("y ~ x")
    cv = fit.cv(7)
    assert set(cv.folds.n_test) == {42, 43}
    assert cv.r2 == fit.cv(7).r2 != fit.cv(7, random_state=1).r2
    assert (
        fit.cv(random_state=np.random.default_rng(3)).r2
        == fit.cv(random_state=np.random.default_rng(3)).r2
    )
    repeated = fit.cv(7, repeats=3)
    close(repeated.predictions, cv.predictions)
    close(repeated.press, (repeated.folds.mse * repeated.folds.n_test).sum() / 3)
    assert len(repeated.coef) == 21
    assert np.ptp(random_frame(140_003).reg.fit("y ~ x").cv(10).folds.n_test) == 1


def test_groups_and_strata(data):
    fit = data.reg.fit("y ~ x")
    for options in ({}, {"stratify": "h"}):
        assert (fit.cv(groups="c", **options).fold_ids.groupby(data.c).nunique() == 1).all()
    assert np.ptp(pd.crosstab(data.h, fit.cv(stratify="h").fold_ids).to_numpy(), axis=1).max() <= 1
    assert (pd.crosstab(pd.qcut(data.y, 10), fit.cv(stratify="y").fold_ids) == 6).all().all()
    expected = refitted(data, data.c, lambda rows: rows.reg.fit("y ~ x"))
    for cv in (
        fit.loo(groups="c"),
        fit.cv(folds=data.c),
        fit.cv(folds=splitters.LeaveOneGroupOut(), groups="c"),
    ):
        close(cv.predictions, expected)
        close(cv.fold_ids, data.c)
        losses = (cv.resid**2 - cv.mse).groupby(data.c).sum()
    close(cv.mse_se, losses.std() * 25**0.5 / 300)


def test_clusters_stay_whole():
    rng, cluster = np.random.default_rng(0), np.arange(600) // 20
    frame = (
        pd.DataFrame(rng.normal(size=(30, 11))[cluster]).rename(columns={0: "y"}).assign(c=cluster)
    )
    fit = frame.assign(y=frame.y + rng.normal(0, 0.1, 600)).reg.fit("y ~ .", cluster="c")
    assert max(fit.cv().r2, fit.loo().r2, fit.learning_curve([400]).table.test_r2.max()) < 0.05
    assert min(fit.cv(groups=False).r2, fit.loo(groups=False).r2) > 0.2


def test_a_time_series_splitter(data):
    splitter = splitters.TimeSeriesSplit(4, gap=5)
    cv = data.reg.fit("y ~ bs(x, df=4) + z").cv(folds=splitter)
    expected = np.full(300, np.nan)
    for train, test in splitter.split(data):
        expected[test] = data.iloc[train].reg.fit("y ~ bs(x, df=4) + z").predict(data.iloc[test])
    close(cv.predictions, expected)
    assert (cv.nobs, cv.n_unscored, cv.folds.n_train[0]) == (240, 0, 55)
    close(cv.r2, 1 - cv.mse / data.y[60:].var(ddof=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "at least 2"),
        ({"k": 2.5}, "whole number"),
        ({"k": 13}, "k=12"),
        ({"groups": "g"}, "k=3"),
        ({"k": splitters.KFold()}, "folds="),
        ({"folds": 5}, "k=5"),
        ({"repeats": 0}, "repeats"),
        ({"k": "loo", "repeats": 2}, "same folds"),
        ({"random_state": None}, "random_state"),
        ({"folds": np.zeros(12)}, "one fold"),
        ({"folds": "g", "groups": "h"}, "splits a group"),
        ({"folds": [([0, 1, 2], [2, 3])]}, "not on those it tests"),
        ({"folds": [([0, 1, 2], [12])]}, "positions among the frame's 12 rows"),
        ({"folds": iter([])}, "only once"),
        ({"unseen": "raise"}, "'mean', 'nan'"),
        ({"folds": splitters.GroupKFold(2)}, "groups="),
        ({"groups": [None] + [1] * 11}, "missing"),
    ],
)
def test_impossible_folds(df, options, message):
    with refuses(message):
        df.reg.fit("y ~ x").cv(**options)
