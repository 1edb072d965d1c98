"""Scores in the response's own units, and transforms that each fold learns, with the fit."""

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from tests.benchmarks.harness import Job, numbers, predictors


def skewed(rows):
    frame = numbers(rows, 10)
    return frame.assign(y=np.exp(frame.y / frame.y.std()), fold=np.arange(rows) % 5), predictors(
        frame
    )


def smeared_folds():
    frame, names = skewed(200_000)
    formula = "log(y) ~ " + " + ".join(names)

    def theirs():
        x, logs, predicted = (
            frame[names].to_numpy(),
            np.log(frame.y.to_numpy()),
            np.empty(len(frame)),
        )
        for train, test in PredefinedSplit(frame.fold).split():
            model = LinearRegression().fit(x[train], logs[train])
            factor = np.exp(logs[train] - model.predict(x[train])).mean()
            predicted[test] = np.exp(model.predict(x[test])) * factor
        return np.square(frame.y - predicted).mean()

    return lambda: frame.reg.fit(formula).cv(folds="fold", scale="original").mse, {
        "scikit-learn": theirs
    }


def smeared_leave_one_out():
    frame, names = skewed(200_000)
    formula = "log(y) ~ " + " + ".join(names)
    plain = {"on the log scale": lambda: frame.reg.fit(formula).loo().mse}
    return lambda: frame.reg.fit(formula).loo(scale="original").mse, plain


def imputed_folds():
    frame, names = skewed(200_000)
    frame[names] = frame[names].mask(frame[names] > frame[names].quantile(0.95))
    formula = "y ~ " + " + ".join(f"impute({name})" for name in names)

    def theirs():
        steps = make_pipeline(SimpleImputer(strategy="median"), LinearRegression())
        predicted = cross_val_predict(steps, frame[names], frame.y, cv=PredefinedSplit(frame.fold))
        return np.square(frame.y - predicted).mean()

    return lambda: frame.reg.fit(formula).cv(folds="fold").mse, {"scikit-learn": theirs}


JOBS = [
    Job("5-fold in original units, 200,000 rows", smeared_folds, 2),
    Job("leave-one-out in original units, 200,000 rows", smeared_leave_one_out, 0.1, None),
    Job("5-fold with impute, 200,000 rows", imputed_folds, 2),
]
