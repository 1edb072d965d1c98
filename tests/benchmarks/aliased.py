"""Designs that lack full rank, as a whole or without some of their rows.

scikit-learn spreads an effect over the aliased columns, where pdreg leaves those out. So their
coefficients and held-out errors differ, and it only sets the scale.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict

from tests.benchmarks.harness import Job, numbers, with_factors
from tests.benchmarks.penalized import ames, wide


def dummies(frame):
    return pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float)


def fit(make, columns):
    frame = make()
    peers = {"scikit-learn": lambda: LinearRegression().fit(columns(frame), frame.y).intercept_}
    return lambda: frame.reg.fit("y ~ .").r2, peers


def ten_folds():
    frame, folds = ames(), KFold(10, shuffle=True, random_state=0)
    peers = {
        "cross_val_predict": lambda: cross_val_predict(
            LinearRegression(), dummies(frame), frame.y, cv=folds
        )
    }
    return lambda: frame.reg.fit("y ~ .").cv(10).mse, peers


def leave_one_out():
    frame = ames()
    peers = {"RidgeCV": lambda: -RidgeCV([1e-6]).fit(dummies(frame), frame.y).best_score_}
    return lambda: frame.reg.fit("y ~ .").loo().mse, peers


def two_row_levels():
    sizes = np.tile([20, 2], 100)
    frame = numbers(sizes.sum(), 1).assign(g=np.repeat(np.arange(len(sizes)), sizes))
    model = frame.reg.fit("y ~ C(g) * x0")
    return lambda: model.loo().mse, {"one fit": lambda: frame.reg.fit("y ~ C(g) * x0").r2}


def beside_a_factor(terms):
    frame = with_factors(numbers(60_000, 2), k=3_000)
    frame = frame.assign(total=frame.x0 + frame.x1, size=frame.groupby("k").x0.transform("mean"))
    peers = {"the fit without it": lambda: frame.reg.fit("y ~ x0 + x1 + k").r2}
    return lambda: frame.reg.fit(f"y ~ x0 + x1 + {terms}").r2, peers


JOBS = [
    Job("Ames, all columns, some aliased", partial(fit, ames, dummies), 2, None),
    Job("Ames, fit and 10-fold", ten_folds, 2, None),
    Job("Ames, fit and leave-one-out", leave_one_out, 2, None),
    Job("fit, 200 by 2,000", partial(fit, wide, lambda frame: frame.drop(columns="y")), 1, None),
    Job("leave-one-out, a slope for each of 100 pairs of rows", two_row_levels, 0.2, None),
    Job("an aliased total beside 3,000 dummies", partial(beside_a_factor, "total + k"), 0.5),
    Job("an aliased dummy among 3,000", partial(beside_a_factor, "size + k"), 0.5),
]
