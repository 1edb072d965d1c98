"""`frequency=`: every result is that of the rows repeated."""

import pickle

import dask.dataframe as dd
import numpy as np
import pytest

import pdreg.dask  # noqa: F401
from tests.support import close, printed, r_data, random_frame, refuses

WEIGHTS = [{}, {"weights": "w"}]


@pytest.fixture
def counted():
    frame = random_frame(90)
    frame["n"] = np.random.default_rng(1).integers(5, size=len(frame))
    frame.loc[[4, 17], ["x", "n"]] = [np.nan, 3]
    frame["t"] = np.arange(len(frame)) // 6
    return frame


def repeated(frame):
    return frame.loc[frame.index.repeat(frame.n)]


def both(frame, formula="y ~ x + z + g", **options):
    ours = frame.reg.fit(formula, frequency="n", **options)
    return ours, repeated(frame).reg.fit(formula, **options)


def same(ours, theirs):
    close(ours, theirs, rtol=1e-8, atol=1e-10)


def same_by_row(ours, theirs):
    firsts = theirs[~theirs.index.duplicated()]
    same(ours.loc[firsts.index], firsts)


def test_admissions():
    table = r_data("datasets", "UCBAdmissions")
    fit = table.reg.fit("I(Admit == 'Admitted') ~ Gender", frequency="Freq")
    assert fit.nobs == 4526
    assert fit.se.iloc[1] == printed(0.014603)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    "errors", [{}, {"cluster": "c"}, *({"cov_type": f"HC{number}"} for number in range(4))]
)
def test_fit(counted, weights, errors):
    ours, theirs = both(counted, **weights, **errors)
    for table in ("tidy", "glance", "anova", "vif", "diagnostics"):
        same(getattr(ours, table)(), getattr(theirs, table)())
    same(ours.anova(3), theirs.anova(3))
    same_by_row(ours.augment().iloc[:, -6:], theirs.augment().iloc[:, -6:])
    same(ours.f_test(ours.update("y ~ x")), theirs.f_test(theirs.update("y ~ x")))
    same(ours.bootstrap(5).coef, theirs.bootstrap(5).coef)
    same(ours.evaluate(counted[:50]), theirs.evaluate(repeated(counted[:50])))
    same(pickle.loads(pickle.dumps(ours)).update().se, theirs.se)


@pytest.mark.parametrize(
    "term",
    [
        "standardize(x, ddof=1)",
        "poly(x, 3)",
        "bs(x, df=6)",
        "cr(x, df=4, constraints='center')",
        "te(cr(x, df=3), cr(z, df=3), constraints='center')",
    ],
)
def test_transforms_learn_from_the_copies(counted, term):
    ours, theirs = both(counted, f"y ~ {term}", weights="w")
    same(ours.coef, theirs.coef)
    same(ours.cv(3).glance(), theirs.cv(3).glance())


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + C(c)", "y ~ x + C(c, Sum)"])
@pytest.mark.parametrize(
    "folds",
    [
        {"k": "loo"},
        {"repeats": 2},
        {"groups": "c"},
        {"stratify": "h"},
        {"folds": "h"},
        {"time": "t"},
    ],
)
def test_cross_validation(counted, weights, formula, folds):
    ours, theirs = (fit.cv(**folds) for fit in both(counted, formula, **weights))
    same(ours.glance(), theirs.glance())
    same_by_row(ours.predictions, theirs.predictions)
    assert ours.predictions.index.equals(counted.index)
    if folds != {"k": "loo"}:
        same(ours.folds, theirs.folds)


def test_leave_one_out_has_a_fold_for_each_row_of_the_frame(counted):
    ours, theirs = (fit.loo() for fit in both(counted, weights="w"))
    is_first = ~theirs.predictions.dropna().index.duplicated()
    same(ours.coef, theirs.coef[is_first])
    same(ours.folds, theirs.folds[is_first])


def test_learning_curve_and_unseen_levels(counted):
    ours, theirs = both(counted)
    same(ours.learning_curve([60], repeats=2).table, theirs.learning_curve([60], repeats=2).table)
    new = counted[:4].assign(g="other")
    same(ours.predict_interval(new, unseen="mean"), theirs.predict_interval(new, unseen="mean"))


@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_choosing(counted, criterion):
    formulas = ["y ~ x", "y ~ x + z + h"]
    same(
        counted.reg.compare(formulas, frequency="n").table,
        repeated(counted).reg.compare(formulas).table,
    )
    ours = counted.reg.select("y ~ x + z + v + h", criterion=criterion, frequency="n")
    theirs = repeated(counted).reg.select("y ~ x + z + v + h", criterion=criterion)
    same(ours.path.iloc[:, 1:], theirs.path.iloc[:, 1:])
    same(ours.cv(3).glance(), theirs.cv(3).glance())


@pytest.mark.parametrize("weights", WEIGHTS)
def test_groups(counted, weights):
    ours, theirs = both(counted, "y ~ x + z", by="h", cov_type="HC3", **weights)
    assert (ours.nobs, ours.n_dropped) == (theirs.nobs, theirs.n_dropped)
    for table in ("tidy", "glance", "cv", "loo"):
        same(getattr(ours, table)(), getattr(theirs, table)())
    same_by_row(ours.augment().cooks_d, theirs.augment().cooks_d)


def test_dask(counted):
    options = {"weights": "w", "cov_type": "HC2"}
    _, theirs = both(counted, "y ~ center(x) + g", **options)
    ours = dd.from_pandas(counted, 3).reg.fit("y ~ center(x) + g", frequency="n", **options)
    same(ours.tidy(), theirs.tidy())
    same(ours.glance(), theirs.glance())
    same(ours.loo().glance(), theirs.loo().glance())
    same_by_row(ours.cv().predictions.compute(), theirs.cv().predictions)


def test_huge_counts_are_never_written_out(counted):
    small = counted.reg.fit("y ~ center(x) + g", frequency="n", cov_type="HC0")
    huge = small.update(frequency=counted.n * 10**10)
    same(huge.se * 10**5, small.se)
    assert huge.loo().nobs == huge.cv(groups="c").nobs == small.nobs * 10**10
    for task in (huge.cv, huge.bootstrap, huge.learning_curve):
        with refuses("past the limit of 10,000,000"):
            task()


@pytest.mark.parametrize("count", [-1, 0.5, np.inf])
def test_counts_are_whole(df, count):
    with refuses("frequency= is negative, fractional or too large in 1 row"):
        df.reg.fit("y ~ x", frequency=[count, *df.w[1:]])


def test_missing_counts(df):
    counts = [np.nan, *df.w[1:]]
    fit = df.reg.fit("y ~ x", frequency=counts)
    assert (fit.nobs, fit.n_dropped) == (df.w[1:].sum(), 1)
    with refuses("frequency= is missing"):
        df.reg.fit("y ~ x", frequency=counts, missing="raise")
    with refuses("frequency= is 0 in 12"):
        df.reg.fit("y ~ x", frequency=df.w * 0)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize(
    "formula", ["y ~ C(x)", "y ~ z + I(x < 3) + I(x == 1)", "y ~ z + I(2 * z)"]
)
def test_rows_that_decide_their_own_coefficient(df, formula):
    ours, theirs = both(df.assign(n=df.w), formula, cov_type="HC3")
    same(ours.glance(), theirs.glance())
    same(ours.loo().glance(), theirs.loo().glance())
    same_by_row(ours.augment().leverage, theirs.augment().leverage)
