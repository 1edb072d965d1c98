"""Ridge and the lasso, from the frame to a penalty chosen among 100.

R's cv.glmnet is given the matrix ready made. The lassos draw other folds, so only the ridges'
answers must agree.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold

import pdreg
from tests.benchmarks import r
from tests.benchmarks.harness import Job, Measured, numbers, with_factors
from tests.support import r_data


def hitters():
    return r_data("ISLR", "Hitters").dropna().rename(columns={"Salary": "y"})


def ames():
    houses = r_data("modeldata", "ames").dropna(axis=1)
    return houses.assign(y=np.log(houses.pop("Sale_Price")))


def wide():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2_000))).add_prefix("x")
    return frame.assign(y=frame.iloc[:, :10] @ rng.normal(size=10) + rng.normal(size=200))


def postcodes():
    return with_factors(numbers(4_000, 10), postcode=400)


def standardized(frame):
    """The columns that pdreg penalises."""
    columns = frame.drop(columns="y")
    text = columns.select_dtypes(exclude="number")
    if len(text.columns):
        mirrors = [f"{name}_{text[name].min()}" for name in text if text[name].nunique() == 2]
        columns = pd.get_dummies(columns, dtype=float).drop(columns=mirrors)
    x = columns.to_numpy(float)
    return (x - x.mean(axis=0)) / x.std(axis=0)


def in_r(frame):
    matrix = np.column_stack([standardized(frame), frame.y])
    with tempfile.NamedTemporaryFile() as file:
        matrix.T.tofile(file.name)
        [seconds] = r.run(Path(__file__).with_name("glmnet.R"), file.name, str(matrix.shape[1]))
    return Measured(seconds)


def lasso(make, against=("LassoCV", "R's glmnet"), is_same_path=True):
    frame = make()
    # On wide data, pdreg's path and glmnet's stop sooner than LassoCV's default does.
    reach = 1e-2 if is_same_path and frame.shape[1] > len(frame) else 1e-3
    model = LassoCV(eps=reach, cv=KFold(10, shuffle=True, random_state=0))
    peers = {"LassoCV": lambda: model.fit(standardized(frame), frame.y).alpha_}
    if r.has("glmnet"):
        peers["R's glmnet"] = partial(in_r, frame)
    wanted = {name: peer for name, peer in peers.items() if name in against}
    return lambda: pdreg.lasso(frame, "y ~ .").penalty, wanted or peers


def ridge(make):
    frame = make()
    model = RidgeCV(pdreg.ridge(frame, "y ~ .").path.index.to_numpy() * len(frame))
    peers = {"RidgeCV": lambda: -model.fit(standardized(frame), frame.y).best_score_}
    return lambda: pdreg.ridge(frame, "y ~ .").path.cv_mse.min(), peers


tall = partial(numbers, 200_000, 60)
JOBS = [
    Job("lasso, Hitters", partial(lasso, hitters), 2, None),
    Job("lasso, Ames", partial(lasso, ames), 3, None),
    Job("lasso, 200,000 by 60", partial(lasso, tall), 15, None),
    Job("lasso, 200 by 2,000, default paths", partial(lasso, wide, ["LassoCV"], False), 5, None),
    Job("lasso, 200 by 2,000, same path", partial(lasso, wide, ["LassoCV"]), 5, None),
    Job("lasso, 200 by 2,000, beside glmnet", partial(lasso, wide, ["R's glmnet"]), 1, None),
    Job("lasso, 4,000 rows and 400 levels", partial(lasso, postcodes, ["LassoCV"]), 3, None),
    Job("ridge, Hitters", partial(ridge, hitters), 2),
    Job("ridge, Ames", partial(ridge, ames), 3),
    Job("ridge, 200,000 by 60", partial(ridge, tall), 10),
    Job("ridge, 4,000 rows and 400 levels", partial(ridge, postcodes), 3),
]
