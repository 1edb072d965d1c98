"""Every form of split that scikit-learn takes as `cv=`, pooled over all the predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as splitters

from tests.support import close, random_frame

FRAME = random_frame(60).assign(x=lambda d: d.x.mask(d.index % 17 == 3)).set_axis(range(100, 160))


def by_refits(frame, pairs):
    """Each prediction's row, error, and the error of its training mean."""
    tables = []
    for train, test in pairs:
        train, test = frame.iloc[train].dropna(), frame.iloc[test].dropna()
        fit = train.reg.fit("y ~ x + z", weights="w")
        mean = np.average(train.y, weights=train.w)
        tables.append(test.assign(e=test.y - fit.predict(test), d=test.y - mean))
    return pd.concat(tables)


def assert_pooled(cv, expected):
    press = (expected.w * expected.e**2).sum()
    spread = expected.y - np.average(expected.y, weights=expected.w)
    close(cv.mse, press / expected.w.sum())
    close(cv.mae, np.average(expected.e.abs(), weights=expected.w))
    close(cv.r2, 1 - press / (expected.w * spread**2).sum())
    close(cv.r2_train_mean, 1 - press / (expected.w * expected.d**2).sum())
    first = expected.e[~expected.index.duplicated()]
    close(cv.resid, first.reindex(FRAME.index))
    assert (cv.nobs, cv.n_unscored, cv.folds.n_test.sum()) == (len(first), 0, len(expected))
    assert cv.fold_ids.notna().equals(cv.resid.notna())


SPLITTERS = [
    splitters.ShuffleSplit(6, test_size=0.2, random_state=0),
    splitters.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    splitters.KFold(4),
    splitters.TimeSeriesSplit(3),
]


@pytest.mark.parametrize("splitter", SPLITTERS, ids=lambda splitter: type(splitter).__name__)
def test_splitters_and_their_splits(splitter):
    fit, used = FRAME.reg.fit("y ~ x + z", weights="w"), FRAME.dropna()
    assert_pooled(fit.cv(folds=splitter), by_refits(used, splitter.split(used)))
    pairs = list(splitter.split(FRAME))
    masks = [[np.isin(np.arange(60), side) for side in pair] for pair in pairs]
    lists = [[side.tolist() for side in pair] for pair in pairs]
    for folds in (splitter.split(FRAME), pairs, tuple(pairs), masks, lists):
        cv = pickle.loads(pickle.dumps(fit.cv(folds=folds)))
        assert_pooled(cv, by_refits(FRAME, pairs))


def test_a_splitter_made_for_the_whole_frame():
    splitter = splitters.PredefinedSplit(np.arange(60) % 4 - 1)
    cv = FRAME.reg.fit("y ~ x + z", weights="w").cv(folds=splitter)
    assert_pooled(cv, by_refits(FRAME, splitter.split()))


def test_splits_serve_comparisons_searches_and_groups():
    pairs = list(splitters.ShuffleSplit(4, random_state=0, test_size=0.3).split(FRAME))
    expected = FRAME.reg.fit("y ~ x + z").cv(folds=pairs)
    comparison = FRAME.reg.compare(["y ~ x", "y ~ x + z"], folds=iter(pairs))
    close(comparison.table.cv_mse.iloc[1], expected.mse)
    assert f"56 rows common to all, {expected.nobs} of them scored" in str(comparison)
    chosen = FRAME.reg.select("y ~ x + z", criterion="cv", folds=iter(pairs))
    close(chosen.path.cv_mse.loc[2], expected.mse)
    assert chosen.cv(3).nobs == 56
    by_group = FRAME.reg.fit("y ~ x", by="b").cv(folds=iter(pairs))
    own = [[np.isin(np.flatnonzero(FRAME.b), side) for side in pair] for pair in pairs]
    close(by_group.mse[True], FRAME[FRAME.b].reg.fit("y ~ x").cv(folds=own).mse)


def test_a_trend_is_judged_against_the_training_mean():
    step = np.arange(144.0)
    noise = np.random.default_rng(0).normal(size=144)
    fit = pd.DataFrame({"t": step, "y": (step / 30) ** 2 + noise}).reg.fit("y ~ t")
    cv = fit.cv(folds=splitters.TimeSeriesSplit(2, test_size=15))
    assert cv.r2 < 0 < 0.8 < cv.r2_train_mean
    assert "predicts better than the mean of its training rows" in str(cv)
