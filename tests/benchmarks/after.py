"""Inference, and the things done after a fit."""

import compileall
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression
from statsmodels.stats.outliers_influence import variance_inflation_factor

import pdreg
from tests.benchmarks import peers
from tests.benchmarks.harness import Job, formula_of, numbers, predictors, with_factors

MILLION = 1_000_000


def robust(kind, rows=MILLION):
    frame = numbers(rows, 10).assign(firm=np.random.default_rng(0).integers(10_000, size=rows))
    formula, columns, clustered = formula_of(frame), predictors(frame), kind == "cluster"
    options = {"cluster": "firm"} if clustered else {"cov_type": kind}
    extra = {"groups": frame.firm.to_numpy()} if clustered else None

    def statsmodels():
        model = sm.OLS(frame.y.to_numpy(), sm.add_constant(frame[columns].to_numpy()))
        fit = model.fit(cov_type=kind, cov_kwds=extra, use_t=True)
        return (fit.bse, fit.pvalues, fit.conf_int())[0]

    def fixest():
        return pyfixest.feols(formula, frame, vcov={"CRV1": "firm"} if clustered else kind).se()

    return lambda: pdreg.fit(frame, formula, **options).tidy().std_error, {
        "statsmodels": statsmodels,
        "pyfixest": fixest,
    }


def weighted():
    frame = numbers(MILLION, 10).assign(w=lambda d: 1 / (1 + d.x0.abs()))
    formula, columns = formula_of(frame), predictors(frame)
    others = {
        "scikit-learn": lambda: LinearRegression().fit(frame[columns], frame.y, frame.w).coef_[0],
        "pyfixest": peers.fixest(frame, formula, "x0", weights="w"),
    }
    return peers.ours(frame, formula, "x0", weights="w"), others


def beside_statsmodels(rows, ours, theirs):
    """One call on a fit of each library, with neither keeping the last call's answer."""
    frame = with_factors(numbers(rows, 10), g=3)
    formula = formula_of(frame) + " + g" * (rows < 10_000)
    fit, their_fit = frame.reg.fit(formula), smf.ols(formula, frame).fit()

    def statsmodels():
        their_fit._results._cache.clear()
        return theirs(their_fit, frame)

    return lambda: ours(fit, frame), {"statsmodels": statsmodels}


def predicting(rows, new_rows):
    frame = numbers(rows, 10)
    columns, new = predictors(frame), frame[:new_rows]
    fit, their_fit = frame.reg.fit(formula_of(frame)), smf.ols(formula_of(frame), frame).fit()
    model = LinearRegression().fit(frame[columns], frame.y)
    others = {
        "statsmodels": lambda: their_fit.predict(new),
        "scikit-learn": lambda: model.predict(new[columns]),
    }
    return lambda: fit.predict(new), others


def in_plain_fits(method):
    frame = numbers(MILLION, 10)
    fit, once = frame.reg.fit(formula_of(frame)), peers.ours(frame, formula_of(frame), "x0")
    return getattr(fit, method), {"five plain fits": lambda: [once() for _ in range(5)]}


def importing():
    compileall.compile_dir(pdreg.__path__[0], quiet=1)  # as installing it would

    def timed(statement):
        return lambda: subprocess.run([sys.executable, "-c", statement], check=True).returncode

    others = {
        "statsmodels": timed("import statsmodels.formula.api"),
        "scikit-learn": timed("import pandas, sklearn.linear_model"),
        "pyfixest": timed("from pyfixest import feols"),
    }
    return timed("import pdreg"), others


def their_diagnostics(fit, frame):
    return [
        sm.stats.linear_reset(fit, use_f=True).fvalue,
        sm.stats.het_breuschpagan(fit.resid, fit.model.exog)[0],
        sm.stats.jarque_bera(fit.resid)[0],
        sm.stats.durbin_watson(fit.resid),
    ]


def their_augment(fit, frame):
    influence = fit.get_influence()
    standard, df = influence.resid_studentized_internal, fit.df_resid
    return frame.assign(
        fitted=fit.fittedvalues,
        resid=fit.resid,
        std_resid=standard,
        student_resid=standard * np.sqrt((df - 1) / (df - standard**2)),  # its own refits n times
        leverage=influence.hat_matrix_diag,
        cooks_d=influence.cooks_distance[0],
    ).cooks_d


def round_trip(fit, frame):
    return pickle.loads(pickle.dumps(fit)).predict(frame[:2])


CALLS = {
    "summary as text": (lambda f, d: bool(str(f)), lambda f, d: bool(str(f.summary()))),
    "summary as HTML": (
        lambda f, d: bool(f._repr_html_()),
        lambda f, d: bool(f.summary().as_html()),
    ),
    "tidy": (lambda f, d: f.tidy().loc["x0"], lambda f, d: f.summary2().tables[1].loc["x0"]),
    "t_test": (
        lambda f, d: f.t_test("x0 = x1").t_value,
        lambda f, d: f.t_test("x0 = x1").summary_frame().t,
    ),
    "f_test": (
        lambda f, d: f.f_test("x1, x3 = 1").f_value,
        lambda f, d: f.f_test("x1, x3 = 1").fvalue,
    ),
    "anova": (
        lambda f, d: f.anova().ss["x0"],
        lambda f, d: sm.stats.anova_lm(f, typ=2).sum_sq["x0"],
    ),
    "vif": (
        lambda f, d: f.vif().gvif["x9"],
        lambda f, d: [
            variance_inflation_factor(f.model.exog, i) for i in range(1, f.model.exog.shape[1])
        ][-1],
    ),
    "augment": (
        lambda f, d: f.augment().cooks_d,
        their_augment,
    ),
    "diagnostics": (lambda f, d: f.diagnostics().statistic, their_diagnostics),
    "evaluate": (
        lambda f, d: f.evaluate(d).coverage,
        lambda f, d: d.y.between(*f.get_prediction(d).conf_int(obs=True).T).mean(),
    ),
    "pickle and load": (round_trip, round_trip),
}
INTERVALS = (
    lambda f, d: f.predict_interval(d).low,
    lambda f, d: f.get_prediction(d).conf_int(obs=True)[:, 0],
)

JOBS = [
    Job("fit with weights, 1,000,000 by 10", weighted),
    Job("fit with HC3, 1,000,000 by 10", partial(robust, "HC3"), 5, 1e-4),
    Job("fit with HC3, 300 by 10", partial(robust, "HC3", 300), tolerance=1e-1),
    Job("fit with 10,000 clusters, 1,000,000 by 10", partial(robust, "cluster"), 4),
    Job("predict_interval, 1,000,000 by 10", partial(beside_statsmodels, MILLION, *INTERVALS), 3),
    *(
        Job(f"{name}, 1,000,000 by 10", partial(in_plain_fits, name), 1, None)
        for name in ("augment", "anova", "vif", "diagnostics")
    ),
    *(
        Job(f"{name}, 1,000 by 12", partial(beside_statsmodels, 1_000, *pair))
        for name, pair in CALLS.items()
    ),
    Job(
        "pickle and load, 1,000,000 by 10",
        partial(beside_statsmodels, MILLION, round_trip, round_trip),
    ),
    Job("predict, one row", partial(predicting, 1_000, 1)),
    Job("predict, 1,000,000 rows", partial(predicting, MILLION, MILLION), 1),
    Job("import, with pandas", importing),
]
