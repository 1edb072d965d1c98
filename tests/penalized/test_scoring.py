import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

import pdreg.dask
from pdreg.model_selection import tuning
from tests.penalized.support import made, standardized
from tests.support import close, r_data, refitted

GLMNET = json.loads((Path(__file__).parents[1] / "r/penalized.json").read_text())
PENALTIES = [0.5, 0.05, 0.005]


@pytest.fixture(scope="module")
def players():
    return r_data("ISLR", "Hitters").dropna()


@pytest.mark.parametrize("case", ["lasso", "weighted"])
def test_the_lasso_and_its_choice_are_glmnets(players, case):
    theirs = GLMNET[case]
    options = {"penalty": theirs["penalty"], "folds": np.arange(len(players)) % 5}
    if case == "weighted":
        options["weights"] = 1 + players.Years % 3
    fit = players.reg.lasso("Salary ~ .", **options)
    close(fit.coef_path[["Intercept", *_as_in_r(fit, players)]], theirs["coef"], 1e-6, 1e-7)
    for column in fit.path:
        close(fit.path[column], theirs[column], 1e-7)
    assert fit.penalty == theirs["best"]
    assert players.reg.lasso("Salary ~ .", one_se=True, **options).penalty == theirs["one_se"]


@pytest.mark.parametrize(("case", "l1_ratio"), [("elastic", 0.4), ("ridge", 0)])
def test_the_elastic_net_and_ridge_are_glmnets(players, case, l1_ratio):
    theirs = GLMNET[case]
    players = players.assign(Salary=players.Salary / players.Salary.std(ddof=0))
    fit = players.reg.lasso("Salary ~ .", penalty=theirs["penalty"], l1_ratio=l1_ratio)
    close(fit.coef_path[["Intercept", *_as_in_r(fit, players)]], theirs["coef"], 1e-6, 1e-9)
    close(fit.path.r2, theirs["r2"], 1e-7)


def _as_in_r(fit, players):
    by_column = {name.partition("[")[0]: name for name in fit.coef.index}
    return [by_column[name] for name in players if name != "Salary"]


@pytest.mark.parametrize("shape", [(70, 9), (30, 50)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_ridge_leaves_one_out_as_refits_on_the_same_columns_do(shape, is_weighted):
    frame = made(*shape)
    weights = np.random.default_rng(0).uniform(1, 5, len(frame)) if is_weighted else None
    z, *_ = standardized(frame.drop(columns="y"), weights)
    w = np.ones(len(z)) if weights is None else weights
    x, y = np.column_stack([np.ones(len(z)), z]), frame.y.to_numpy()
    path = frame.reg.ridge("y ~ .", penalty=PENALTIES, weights=weights).path
    for penalty, row in path.iterrows():
        ridge = np.diag([0, *[penalty * w.sum()] * z.shape[1]])
        losses = np.empty(len(z))
        for at in range(len(z)):
            others = x.T * np.where(np.arange(len(z)) == at, 0, w)
            losses[at] = (y[at] - x[at] @ np.linalg.solve(others @ x + ridge, others @ y)) ** 2
        mse = np.average(losses, weights=w)
        close(row.cv_mse, mse)
        close(row.cv_mse_se, (w * (losses - mse)).std(ddof=1) * len(z) ** 0.5 / w.sum())
        close(row.df + 1, np.trace(np.linalg.solve(x.T * w @ x + ridge, x.T * w @ x)))


def test_ridge_chooses_as_scikit_learn_does():
    frame = made(90, 20)
    fit = frame.reg.ridge("y ~ .")
    z, *_ = standardized(frame.drop(columns="y"))
    theirs = RidgeCV(fit.path.index.to_numpy() * len(z)).fit(z, frame.y)
    close(fit.penalty, theirs.alpha_ / len(z))
    close(fit.fitted, theirs.predict(z))


@pytest.fixture
def rare(data):
    """`r` has three levels, and one fold lacks the first. So does `s`, of two."""
    data = data.iloc[:90].assign(fold=np.arange(90) % 3)
    is_rare = data.index.isin([3, 6])
    return data.assign(r=np.where(is_rare, "a", np.where(data.b, "b", "c")), s=is_rare.astype(str))


FORMULAS = [
    "y ~ x + z + g",
    "y ~ x * r + s + g:r",
    "y ~ poly(x, 3) + bs(z, df=4) + r",
    "y ~ impute(x) + cut(z, 3) + lump(r, min_count=3) + ns(v, df=3)",
    "y ~ x + C(c):g + r",  # wide
    "I(x - z) ~ x + z",  # its errors cancel in the summaries
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(("l1_ratio", "unseen"), [(0.5, "mean"), (0, "mean"), (0.5, "nan")])
def test_the_paths_errors_are_those_of_refits(rare, formula, l1_ratio, unseen):
    options = {"l1_ratio": l1_ratio, "weights": "w"}
    fit = rare.reg.lasso(formula, penalty=[0.2, 1e-3], folds="fold", unseen=unseen, **options)
    for penalty, mse in fit.path.cv_mse.items():
        predicted = refitted(
            rare,
            rare.fold,
            lambda rows, penalty=penalty: rows.reg.lasso(formula, penalty=penalty, k=2, **options),
            unseen,
        )
        squares = ((fit.fitted + fit.resid - predicted) ** 2).dropna()
        close(mse, np.average(squares, weights=rare.w[squares.index]), 1e-8)


@pytest.mark.parametrize(
    "folds",
    [
        {"k": 3, "repeats": 2},
        {"k": 3, "groups": "c"},
        {"k": 3, "time": "c", "gap": 1},
        {"k": 3, "stratify": "h"},
        {"folds": KFold(3)},
    ],
)
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + C(c):g"])
def test_every_kind_of_fold_is_that_of_cv(rare, folds, formula):
    fit = rare.reg.lasso(formula, penalty=0.05, l1_ratio=0.5, **folds)
    close(fit.path.cv_mse, fit.cv(**folds).mse)


def test_folds_too_many_to_hold_give_the_same_path(data, monkeypatch):
    expected = data.reg.lasso("y ~ x + z + g").path
    monkeypatch.setattr(tuning, "FOLD_STATS_NUMBERS", 200)
    close(data.reg.lasso("y ~ x + z + g").path, expected, 1e-9, 1e-14)


@pytest.mark.parametrize("method", ["ridge", "lasso"])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + C(c):g", "y ~ poly(x, 2)"])
def test_a_frequency_is_the_rows_repeated(rare, method, formula):
    rare = rare.assign(f=rare.c % 3)
    options = {"penalty": PENALTIES, "weights": "w"}
    ours = getattr(rare.reg, method)(formula, frequency="f", **options)
    theirs = getattr(rare.loc[rare.index.repeat(rare.f)].reg, method)(formula, **options)
    close(ours.path.drop(columns="df"), theirs.path.drop(columns="df"), 1e-8, 1e-14)
    close(ours.cv(2).mse, theirs.cv(2).mse, 1e-8)
    assert ours.nobs == theirs.nobs


@pytest.mark.parametrize("method", [pdreg.ridge, pdreg.lasso])
@pytest.mark.parametrize("formula", ["y ~ x + r", "y ~ center(x)"])
def test_dask_gives_the_same_fit(rare, method, formula):
    rare = rare.assign(x=rare.x.mask(rare.index == 8))
    options = {"penalty": PENALTIES, "weights": "w"} | ({"k": 2} if method is pdreg.lasso else {})
    ours = method(dd.from_pandas(rare, npartitions=2), formula, **options)
    theirs = method(rare, formula, **options)
    close(ours.path, theirs.path, 1e-8, 1e-14)
    close(ours.cv(2).mse, theirs.cv(2).mse)
    pd.testing.assert_series_equal(ours.resid.compute(), theirs.resid)
    assert ours.n_dropped == 1
