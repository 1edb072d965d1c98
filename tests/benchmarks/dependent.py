"""Errors for dependent data, from the frame to p-values."""

from functools import partial

import numpy as np
import pyfixest
import statsmodels.api as sm

import pdreg
from tests.benchmarks.harness import Job, formula_of, numbers, predictors

MILLION = 1_000_000


def panel(firms):
    """Firms and 20 years, at random. x1 has no effect."""
    rng = np.random.default_rng(2)
    frame = numbers(MILLION, 10)
    return frame.assign(firm=rng.integers(firms, size=MILLION), year=rng.integers(20, size=MILLION))


def ours(frame, **options):
    formula = formula_of(frame)
    return lambda: pdreg.fit(frame, formula, **options).tidy().std_error


def statsmodels(frame, kind, **options):
    def call():
        model = sm.OLS(frame.y.to_numpy(), sm.add_constant(frame[predictors(frame)].to_numpy()))
        fit = model.fit(cov_type=kind, cov_kwds=options, use_t=True)
        return (fit.bse, fit.pvalues)[0]

    return {"statsmodels": call}


def newey_west():
    frame = numbers(MILLION, 10)
    peer = statsmodels(frame, "HAC", maxlags=10, use_correction=True)
    return ours(frame, cov_type="HAC", lags=10), peer


def two_way():
    frame = panel(10_000)
    peer = statsmodels(frame, "cluster", groups=frame[["firm", "year"]].to_numpy())
    return ours(frame, cluster=["firm", "year"]), peer


def jackknife():
    frame = panel(40)

    def fixest():
        # It multiplies by CR1's correction, and not by (G - 1) / G.
        plain = pyfixest.ssc(k_adj=False, G_adj=False)
        fit = pyfixest.feols(formula_of(frame), frame, vcov={"CRV3": "firm"}, ssc=plain)
        return fit.se() * (39 / 40) ** 0.5

    return ours(frame, cluster="firm", cov_type="CR3"), {"pyfixest": fixest}


def wild():
    frame = panel(40)
    formula = formula_of(frame)

    def fixest():
        fit = pyfixest.feols(formula, frame, vcov={"CRV1": "firm"})
        return fit.wildboottest(param="x1", reps=9999, seed=0)["Pr(>|t|)"]

    return lambda: pdreg.fit(frame, formula, cluster="firm").wild_test("x1").p_value, {
        "pyfixest": fixest
    }


def bias_reduced(firms):
    frame = panel(firms)
    return ours(frame, cluster="firm", cov_type="CR2"), {"a plain fit": ours(frame)}


JOBS = [
    Job("HAC with 10 lags, 1,000,000 by 10", newey_west, 8),
    Job("two-way clusters, 1,000,000 by 10", two_way, 6),
    Job("CR3, 40 clusters, 1,000,000 by 10", jackknife, 15),
    # The draws differ, so the p-values agree only to about 0.01.
    Job("wild_test, 9,999 draws, 40 clusters, 1,000,000 by 10", wild, 5, 0.1),
    Job("CR2, 40 clusters, 1,000,000 by 10", partial(bias_reduced, 40), 0.067, None),
    Job("CR2, 10,000 clusters, 1,000,000 by 10", partial(bias_reduced, 10_000), 0.067, None),
]
