"""Folds that run forward, against real refits."""

import dask.dataframe as dd
import numpy as np
import pytest

import pdreg.dask  # noqa: F401
from tests.support import close, refuses


@pytest.fixture
def timed(data):
    years = np.delete(np.arange(1990, 2020, 2), 6)
    frame = data.assign(t=np.random.default_rng(0).choice(years, len(data)).astype(float))
    frame.loc[:2, "t"] = np.nan
    return frame


def forward(frame, fit, k, gap=0):
    """The predictions, and each fold's number of training rows."""
    predictions, sizes = frame.y * np.nan, []
    for run in np.array_split(np.unique(frame.t.dropna()), k + 1)[1:]:
        model = fit(frame[frame.t < run[0] - 2 * gap])
        predictions[frame.t.isin(run)] = model.predict(frame[frame.t.isin(run)], unseen="mean")
        sizes.append(model.nobs)
    return predictions, sizes


@pytest.mark.parametrize("gap", [0, 2])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ bs(x, df=5)", "y ~ x + C(t)"])
def test_equals_refits(timed, formula, gap):
    cv = timed.reg.fit(formula, weights="w", time="t", cluster="c").cv(3, gap=gap)
    predictions, sizes = forward(timed, lambda rows: rows.reg.fit(formula, weights="w"), 3, gap)
    close(cv.predictions, predictions, 1e-7)
    assert cv.folds.n_train.tolist() == sizes
    assert (cv.nobs, cv.n_unscored) == (predictions.count(), 0)
    scored = timed[predictions.notna()]
    close(cv.mse, np.average((scored.y - predictions.dropna()) ** 2, weights=scored.w), 1e-7)
    assert "forward in t" in repr(cv)


def test_time_is_a_fold_option(timed):
    plain = timed.reg.fit("y ~ x", cluster="c")
    fit = plain.update(time="t")
    assert plain.cv(time=timed.t).r2 == fit.cv().r2 == fit.cv(groups=False).r2 != plain.cv().r2
    assert fit.cv(time=False).r2 == plain.cv().r2
    assert fit.loo(time=False).r2 == plain.loo().r2
    assert fit.cv(folds="h").r2 == plain.cv(folds="h").r2
    assert fit.loo(groups="g").r2 == plain.loo(groups="g").r2
    assert fit.learning_curve(time=False, repeats=2).table.equals(
        plain.learning_curve(repeats=2).table
    )


def test_compare_select_groups_and_dask(timed):
    expected = timed.reg.fit("y ~ x + z", time="t").cv(3, gap=1)
    table = timed.reg.compare(["y ~ x", "y ~ x + z"], time="t", k=3, gap=1).table
    close(table.cv_mse.iloc[1], expected.mse)
    shuffled = timed.reg.compare(["y ~ x"], time=False).table
    close(shuffled.cv_mse, timed.reg.fit("y ~ x").cv().mse)

    def search(rows):
        return rows.reg.select("y ~ x + z", criterion="cv", time="t", k=3, gap=0)

    close(search(timed).path.cv_mse.iloc[-1], timed.reg.fit("y ~ x + z").cv(3, time="t").mse)
    close(search(timed).cv(2).predictions, forward(timed, search, 2)[0])
    fits = timed.reg.fit("y ~ x", time="t", by="h")
    close(fits.cv(3, gap=1).mse, [fit.cv(3, gap=1).mse for fit in fits.values()])
    on_dask = dd.from_pandas(timed, 3).reg.fit("y ~ x + z").cv(3, time="t", gap=1)
    close(on_dask.glance(), expected.glance())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": "loo"}, "time=False"),
        ({"repeats": 2}, "Leave repeats= out"),
        ({"stratify": "h"}, "Leave stratify= out"),
        ({"time": "t", "groups": "c"}, "makes the folds itself"),
        ({"time": False, "gap": 1}, "gap= is for folds that run forward"),
        ({"gap": -1}, "at least 0"),
        ({"gap": 3}, "nothing to train on"),
        ({"k": 14}, "at least 15 distinct times"),
    ],
)
def test_refusals(timed, options, message):
    with refuses(message):
        timed.reg.fit("y ~ x", time="t").cv(**options)


def test_a_learning_curve_does_not_ignore_time_unasked(timed):
    with refuses("time=False"):
        timed.reg.fit("y ~ x", time="t").learning_curve()
