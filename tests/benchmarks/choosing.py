"""Cross-validation, model choice, resampling and groups."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import model_selection
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, RidgeCV

from tests.benchmarks import r
from tests.benchmarks.harness import Job, Measured, formula_of, numbers, predictors

MILLION = 1_000_000
LEAPS = """
d <- read.csv(commandArgs(TRUE)[1])
time <- system.time(s <- leaps::regsubsets(y ~ ., d, nvmax = ncol(d) - 1, really.big = TRUE))
cat(sprintf("%.17g", c(time[["elapsed"]], summary(s)$rss)))
"""


def k_fold(rows):
    frame = numbers(rows, 10)
    formula, columns = formula_of(frame), predictors(frame)
    folds = model_selection.PredefinedSplit(frame.reg.fit(formula).cv(10).fold_ids)

    def scikit_learn():
        predicted = model_selection.cross_val_predict(
            LinearRegression(), frame[columns], frame.y, cv=folds
        )
        return np.mean((frame.y - predicted) ** 2)

    return lambda: frame.reg.fit(formula).cv(10).mse, {"cross_val_predict": scikit_learn}


def leave_one_out(rows):
    frame = numbers(rows, 10)
    formula, columns = formula_of(frame), predictors(frame)
    ridge = RidgeCV(alphas=[1e-6])
    return lambda: frame.reg.fit(formula).loo().mse, {
        "RidgeCV": lambda: -ridge.fit(frame[columns], frame.y).best_score_
    }


def forward():
    frame = numbers(2_000, 25)
    search = partial(frame.reg.select, "y ~ .", method="forward", criterion="cv")
    selector = SequentialFeatureSelector(
        LinearRegression(), n_features_to_select=search().df_model, cv=5
    )
    return search, {
        "SequentialFeatureSelector": lambda: selector.fit(frame[predictors(frame)], frame.y)
    }


def best_subsets(noise):
    frame = numbers(2_000, 40)
    frame["y"] += np.random.default_rng(4).normal(0, noise * frame.y.std(), len(frame))

    def leaps():
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder, "data.csv"), index=False)
            seconds, *rss = r.run("-e", LEAPS, path)
        return Measured(seconds, rss)

    return lambda: frame.reg.select("y ~ .", method="best").path.rss.loc[1:], {"R leaps": leaps}


def comparing():
    frame = numbers(MILLION, 10)
    formulas = [f"y ~ {' + '.join(predictors(frame)[:size])}" for size in range(1, 11)]
    return lambda: frame.reg.compare(formulas).table.cv_r2, {
        "ten of our own runs": lambda: [frame.reg.fit(f).cv().r2 for f in formulas]
    }


def bootstrap():
    frame = numbers(10_000, 10)
    design, y = sm.add_constant(frame[predictors(frame)].to_numpy()), frame.y.to_numpy()

    def loop():
        rng = np.random.default_rng(0)
        draws = (rng.integers(len(y), size=len(y)) for _ in range(1_000))
        return np.std(
            [sm.OLS(y[rows], design[rows]).fit().params for rows in draws], axis=0, ddof=1
        )

    return lambda: frame.reg.fit(formula_of(frame)).bootstrap().se, {"statsmodels loop": loop}


def learning():
    frame, sizes = numbers(10_000, 10), [50, 200, 1_000, 4_000, 8_000]
    splits = model_selection.ShuffleSplit(20, test_size=0.2, random_state=0)

    def scikit_learn():
        scores = model_selection.learning_curve(
            LinearRegression(), frame[predictors(frame)], frame.y, train_sizes=sizes, cv=splits
        )
        return scores[2][-1].mean()

    return lambda: frame.reg.fit(formula_of(frame)).learning_curve(sizes).table.test_r2.iloc[-1], {
        "learning_curve": scikit_learn
    }


def groups(peer):
    frame = numbers(MILLION, 3).assign(
        group=np.random.default_rng(0).integers(10_000, size=MILLION)
    )
    columns, table = predictors(frame), pl.from_pandas(frame)

    def polars():
        fits = pl.col("y").least_squares.ols(*columns, add_intercept=True, mode="statistics")
        found = table.group_by("group").agg(fits).sort("group")["statistics"]
        return (
            (found.explode() if found.dtype == pl.List else found)
            .struct["coefficients"]
            .list.first()
        )

    def looped(model):
        def one(rows):
            fit = model(rows).fit()
            return (fit.params, fit.bse, fit.pvalues, fit.conf_int())[0]

        return frame.groupby("group").apply(one).x0

    others = {
        "polars-ols": polars,
        "statsmodels apply": partial(looped, lambda rows: smf.ols(formula_of(frame), rows)),
        "statsmodels apply, no formula": partial(
            looped, lambda rows: sm.OLS(rows.y, sm.add_constant(rows[columns]))
        ),
    }
    return lambda: frame.reg.fit(formula_of(frame), by="group").tidy().estimate.to_numpy()[1::4], {
        peer: others[peer]
    }


JOBS = [
    Job("fit and 10-fold, 1,000,000 by 10", partial(k_fold, MILLION), 15),
    Job("fit and 10-fold, 300 by 10", partial(k_fold, 300)),
    Job("fit and leave-one-out, 1,000,000 by 10", partial(leave_one_out, MILLION), 2.5),
    Job("fit and leave-one-out, 300 by 10", partial(leave_one_out, 300)),
    Job("forward selection by 5-fold, 2,000 by 25", forward, 100, None),
    *[
        Job("best subsets, 2,000 by 40, clear effects", partial(best_subsets, 0), 1),
        Job("best subsets, 2,000 by 40, faint effects", partial(best_subsets, 5), 1),
    ]
    * r.has("leaps"),
    Job("compare 10 models, 1,000,000 rows", comparing),
    Job("bootstrap, 1,000 draws of 10,000 by 10", bootstrap, 20),
    Job("learning curve, 10,000 by 10", learning, tolerance=0.05),
    Job("10,000 groups in 1,000,000 rows", partial(groups, "polars-ols"), 3),
    Job("the same groups, beside a loop", partial(groups, "statsmodels apply"), 300),
    Job("the same, the loop on matrices", partial(groups, "statsmodels apply, no formula"), 300),
]
