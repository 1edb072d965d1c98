"""`compare` over results and over transformed responses, against each one on its own."""

import pickle

import dask.dataframe as dd
import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import KFold

import pdreg.dask
from tests.support import close, random_frame, refuses, warns_once

FORMULAS = ["y ~ x", "y ~ x + z + h", "y ~ ns(x, 3) | g"]


@pytest.mark.parametrize(
    ("options", "folds"),
    [
        ({}, {"repeats": 2}),
        ({"weights": "w", "cov_type": "HC1"}, {"k": "loo"}),
        ({"cluster": "c"}, {}),
        ({"frequency": "n"}, {}),
        ({"frequency": "n"}, {"k": "loo"}),
        ({"time": "c"}, {"k": 3}),
    ],
)
def test_fits_compare_as_their_formulas_do(options, folds):
    frame = random_frame(40 if folds.get("k") == "loo" else 150)
    frame = frame.assign(z=frame.z.mask(frame.c == 3), n=frame.c % 3)
    formulas = FORMULAS[:2] if folds.get("k") == "loo" else FORMULAS
    expected = frame.reg.compare(formulas, **options, **folds).table
    other = random_frame(seed=1).assign(n=1)
    own = frame.reg.compare([other.reg.fit(one, **options) for one in formulas], **folds).table
    given = frame.reg.compare([other.reg.fit(one) for one in formulas], **options, **folds).table
    for table in (own, given):
        assert list(table.index) == formulas
        assert table.dtypes.equals(expected.dtypes)
        close(table, expected, atol=1e-10)


@pytest.mark.parametrize(
    "options", [{}, {"criterion": "cv", "one_se": True, "groups": "c", "k": 3}]
)
def test_a_search_is_repeated_in_each_fold(data, options):
    formula, frame = "y ~ x + z + v + h + b", data[:80]
    chosen = data[80:].reg.select(formula, keep="b", **options)
    comparison = frame.reg.compare({"by hand": "y ~ x", "search": chosen})
    again = frame.reg.select(formula, keep="b", **options)
    row = comparison.table.loc["search"]
    close(
        row[["cv_mse", "r2", "aic", "df_model"]],
        [again.cv(groups=options.get("groups")).mse, again.r2, again.aic, again.df_model],
    )
    assert np.isnan(row.p_value)
    loaded = pickle.loads(pickle.dumps(comparison))
    assert isinstance(loaded.best(), pdreg.Selection)
    assert loaded.best().terms == again.terms
    assert "repeated inside every fold" in repr(loaded)


@pytest.mark.parametrize("folds", [{}, {"k": "loo"}])
def test_responses_are_scored_in_the_columns_units(data, folds):
    formulas = ["y ~ x + z", "log(y) ~ x + z", "sqrt(y) ~ x + z", "log10(y) ~ x + z"]
    comparison = data.reg.compare(formulas, **folds)
    table, fits = comparison.table, list(map(data.reg.fit, formulas))
    each = [fit.cv(scale="original", **folds) for fit in fits]
    close(table[["cv_mse", "cv_r2", "r2"]], [[cv.mse, cv.r2, cv.train_r2] for cv in each])
    logs = stats.lognorm.logpdf(data.y, fits[1].rmse, scale=np.exp(fits[1].fitted)).sum()
    roots = fits[2].loglik - np.log(2 * np.sqrt(data.y)).sum()
    loglik = np.array([fits[0].loglik, logs, roots, logs])
    close(table.aic, 6 - 2 * loglik)
    close(table.bic, 3 * np.log(len(data)) - 2 * loglik)
    assert table.p_value.isna().all()
    assert "4 models for y" in repr(comparison)


def test_one_response_stays_on_its_scale_unless_asked(data):
    fit = data.reg.fit("log(y) ~ x")
    close(data.reg.compare([fit]).table.cv_mse, [fit.cv().mse])
    table = data.reg.compare([fit.formula], scale="original").table
    close(table.cv_mse, [fit.cv(scale="original").mse])
    both = data.reg.compare([fit, fit.standardized()]).table
    close(both[["aic", "cv_mse"]], [table[["aic", "cv_mse"]].iloc[0]] * 2)


def test_each_fit_keeps_its_own_parameters_and_weights(data):
    fits = [data.reg.fit("y ~ poly(x, d)", env={"d": d}) for d in (1, 4)]
    weighted = data.reg.fit("y ~ x", weights="w")
    table = data.reg.compare([*fits, weighted]).table
    assert list(table.index) == ["y ~ poly(x, d)", "y ~ poly(x, d) (2)", "y ~ x"]
    close(table.cv_mse, [(fit.cv().resid ** 2).mean() for fit in [*fits, weighted]])


def test_a_splitter_without_a_seed_gives_all_the_same_folds(data):
    fit = data.reg.fit("y ~ x")
    assert not data.reg.compare([fit, fit], folds=KFold(3, shuffle=True)).table.cv_mse_diff.any()


def test_lags_look_beyond_the_common_rows(data):
    frame = data.assign(t=np.arange(len(data)), z=data.z.mask(data.b))
    formulas = ["y ~ lag(x)", "y ~ z"]
    fits = [frame.reg.fit(formula, time="t") for formula in formulas]
    close(frame.reg.compare(fits).table, frame.reg.compare(formulas, time="t").table)


def test_on_dask(data):
    frame = data.assign(z=data.z.mask(data.c == 3))
    models = ["log(y) ~ x + h", frame.reg.select("y ~ x + z + v", weights="w")]
    close(
        dd.from_pandas(frame, 3).reg.compare(models, k=2).table,
        frame.reg.compare(models, k=2).table,
    )


def test_a_root_of_zero_has_no_likelihood(data):
    with warns_once("Jacobian"):
        table = data.assign(y=data.y.mask(data.b, 0)).reg.compare(["y ~ x", "sqrt(y) ~ x"]).table
    assert table.aic.isna().tolist() == [False, True]


def test_bad_comparisons(data):
    fit = data.reg.fit
    for models, message in [
        (["y ~ x", "log(z) ~ x"], "different responses"),
        (["y ~ x", "I(y**2) ~ x"], "different responses"),
        ([fit("I(y**p) ~ x", env={"p": p}) for p in (1, 2)], "other values"),
        ([fit("y ~ x", by="b")], "by="),
        ([fit("y ~ x", frequency="c"), "y ~ z"], "frequency="),
        ([fit("y ~ x", cluster="c"), fit("y ~ x", cluster="g")], "groups="),
        ([fit("y ~ x", weights=data.w.to_numpy())], "as values"),
        ([data.reg.select("y ~ x", criterion="cv", groups=data.c.to_numpy())], "as values"),
        (fit("y ~ x"), "takes a list"),
    ]:
        with refuses(message):
            data.reg.compare(models)


@pytest.mark.parametrize("time", [None, "t"])
def test_the_folds_keep_whole_the_groups_by_which_a_penalty_was_chosen(time):
    frame = random_frame().assign(t=range(300))
    ridge = frame.reg.ridge("y ~ x + z", groups="c", time=time, penalty=[1, 0.1])
    plain = frame.reg.fit("y ~ x")
    table = frame.reg.compare([ridge, "y ~ x"]).table
    close(table.cv_mse, [ridge.cv(groups="c").mse, plain.cv(groups="c").mse])
    by_rows = frame.reg.compare([ridge, "y ~ x"], groups=False).table
    close(by_rows.cv_mse.iloc[1], plain.cv().mse)


def test_the_groups_of_a_search_count_too_and_all_must_agree():
    frame = random_frame()
    search = frame.reg.select("y ~ x + z", criterion="cv", groups="c")
    close(frame.reg.compare([search]).table.cv_mse, [search.cv(groups="c").mse])
    with refuses("Pass one groups="):
        frame.reg.compare([search, frame.reg.fit("y ~ x", cluster="g")])
