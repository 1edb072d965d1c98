"""Beside a factor of many levels, against columns that are written out."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdreg.dask
from pdreg.linalg.cross_products import ArrowProducts
from pdreg.linalg.penalized.many_levels import ManyLevels
from tests.penalized.support import standardized, worst_violation
from tests.support import close, forcing

KINDS = ["postcodes", "balanced", "identifiers", "two identifiers", "nested", "outliers"]


def levelled(kind, rows=900):
    """`g` is the large factor, and `f` comes before it."""
    rng = np.random.default_rng(KINDS.index(kind))
    if "identifiers" in kind:
        rows //= 4
    shares = 1 / np.arange(1, 401)
    g = rng.choice(400, rows, p=shares / shares.sum())
    if kind == "balanced" or "identifiers" in kind:
        g = np.arange(rows) % 300
    f = g % 12 if kind == "nested" else rng.integers(4, size=rows)
    if kind == "two identifiers":
        f = np.minimum(g, rng.integers(150, 180, rows))
    x = rng.normal(size=(2, rows)) + rng.normal(size=400)[g]
    noise = rng.standard_cauchy(rows) if kind == "outliers" else rng.normal(size=rows)
    y = x[0] + rng.normal(size=400)[g] + f % 3 + noise
    columns = {"f": pd.Categorical(f, np.unique(f)), "x": x[0] + 1e4, "z": x[1] * 1e-5}
    return pd.DataFrame(columns).assign(g=pd.Categorical(g, np.arange(400)), y=y)


def columns_of(frame):
    parts = [
        pd.get_dummies(own.cat.remove_unused_categories(), dtype=float).rename(
            columns=f"{name}[{{}}]".format
        )
        if own.dtype == "category"
        else own
        for name, own in frame.drop(columns="y").items()
    ]
    return pd.concat(parts, axis=1)


def weights_for(frame, is_weighted):
    return np.random.default_rng(0).lognormal(size=len(frame)) if is_weighted else None


@pytest.fixture(autouse=True)
def _by_level():
    names = ["sparse levels with a border", "wide ridge by level", "wide lasso by level"]
    with forcing(True, *names, "a basis for the levels", "thresholded levels"):
        yield


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_ridge_is_the_dense_solution(kind, is_weighted):
    frame = levelled(kind)
    weights, columns = weights_for(frame, is_weighted), columns_of(frame)
    fit = frame.reg.ridge("y ~ .", penalty=[100, 1, 1e-3], weights=weights)
    z, _, scales = standardized(columns, weights)
    w = np.ones(len(z)) if weights is None else weights
    x, y = np.column_stack([np.ones(len(z)), z]), frame.y.to_numpy()
    for penalty, row in fit.path.iterrows():
        ridge = np.diag([0, *[penalty * w.sum()] * z.shape[1]])
        to_slopes = np.linalg.solve(x.T * w @ x + ridge, x.T * w)
        leverages, errors = (x * to_slopes.T).sum(axis=1), y - x @ (to_slopes @ y)
        close(fit.coef_path.loc[penalty, list(columns)] * scales, to_slopes[1:] @ y, 1e-8, 1e-9)
        close(row.df + 1, leverages.sum())
        close(row.cv_mse, np.average((errors / (1 - leverages)) ** 2, weights=w), 1e-8)
        close(1 - row.r2, w @ errors**2 / (w @ (y - np.average(y, weights=w)) ** 2), 1e-8, 1e-12)


@pytest.mark.parametrize("on", [True, False])
def test_leaving_one_out_keeps_its_digits_where_the_fit_all_but_passes_through_the_rows(on):
    frame, penalty = levelled("identifiers"), 1e-8
    z, *_ = standardized(columns_of(frame))
    inverse = np.linalg.inv((z @ z.T + 1) / len(z) + penalty * np.eye(len(z)))
    inverse -= np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
    with forcing(on, "wide ridge by level"):
        fit = frame.reg.ridge("y ~ .", penalty=penalty)
    close(fit.path.cv_mse, np.mean((inverse @ frame.y.to_numpy() / inverse.diagonal()) ** 2), 1e-10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("l1_ratio", "is_weighted"), [(1, False), (1, True), (0.5, True)])
def test_the_lasso_meets_its_optimality_conditions(kind, l1_ratio, is_weighted):
    frame = levelled(kind)
    weights = weights_for(frame, is_weighted)
    options = {"penalty": np.geomspace(3, 1e-6, 25), "l1_ratio": l1_ratio, "weights": weights}
    with forcing(is_weighted, "sparse border"):
        fit = frame.reg.lasso("y ~ .", k=2, **options)
    assert worst_violation(fit, columns_of(frame), frame.y, weights) < 1e-9


def test_of_a_level_and_its_copies_the_lasso_keeps_the_first():
    frame = levelled("postcodes")
    frame = frame.assign(late=(frame.g == 1) * 1.0, y=frame.y + 5 * frame.g.isin([0, 1]))
    frame.insert(0, "early", (frame.g != 0) * 3.0)
    fit = frame.reg.lasso("y ~ .", penalty=0.01, k=2)
    assert (fit.coef[["early", "g[0]", "g[1]", "late"]] != 0).tolist() == [True, False, True, False]
    assert worst_violation(fit, columns_of(frame), frame.y) < 1e-9


def test_a_column_that_is_nearly_a_copy_is_not_left_out():
    frame = levelled("postcodes").assign(near=lambda own: own.x + 1e-7 * own.y)
    fit = frame.reg.lasso("y ~ .", penalty=0.01, k=2)
    assert fit.coef["x"] == 0 < fit.coef["near"]


@pytest.mark.parametrize("kind", ["postcodes", "identifiers"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_folds_score_as_with_dense_columns(kind, l1_ratio):
    frame = levelled(kind)
    options = {"l1_ratio": l1_ratio, "weights": weights_for(frame, True), "k": 3}
    fit = frame.reg.lasso("y ~ .", penalty=[0.3, 0.03, 0.01], **options)
    with forcing(False):
        dense = frame.reg.lasso("y ~ .", penalty=[0.3, 0.03, 0.01], **options)
    close(fit.path, dense.path, 1e-8, 1e-12)
    close(fit.coef_path, dense.coef_path, 1e-7, 1e-9)


def test_frequencies_and_partitions_change_nothing():
    frame = levelled("identifiers").assign(n=lambda own: 1 + own.index % 2)
    formula, penalties = "y ~ f + x + g", [1, 1e-2, 1e-6]
    repeated = frame.loc[frame.index.repeat(frame.n)].reg.ridge(formula, penalty=penalties)
    parts = dd.from_pandas(frame, npartitions=2)
    close(pdreg.ridge(parts, formula, penalty=penalties, frequency="n").path, repeated.path, 1e-8)


@pytest.mark.parametrize("method", ["ridge", "lasso"])
@pytest.mark.parametrize("kind", ["postcodes", "identifiers"])
def test_no_matrix_has_an_entry_for_each_pair_of_levels(monkeypatch, method, kind):
    monkeypatch.delattr(ArrowProducts, "whole")
    monkeypatch.delattr(ManyLevels, "whole")
    frame = levelled(kind)
    fit = getattr(frame.reg, method)("y ~ .", k=2)
    assert worst_violation(fit, columns_of(frame), frame.y) < 1e-9
