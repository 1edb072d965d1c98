import dask.dataframe as dd
import numpy as np
import pytest

import pdreg.dask
from tests.penalized.support import made
from tests.support import close, refitted


@pytest.mark.parametrize("method", ["ridge", "lasso"])
@pytest.mark.parametrize("options", [{"weights": "w"}, {"groups": "c", "k": 3, "one_se": True}])
def test_cv_repeats_the_whole_method(data, method, options):
    data = data.assign(h=data.h.mask(data.index == 4, "rare"), z=data.z.mask(data.index == 9))

    def fit(rows):
        return getattr(rows.reg, method)("y ~ poly(x, 2) + z + v + h", **options)

    cv = fit(data).cv(3)
    close(cv.predictions, refitted(data, cv.fold_ids, fit))
    assert cv.n_unseen == 1
    close(cv.coef.loc[0].dropna(), fit(data[cv.fold_ids > 0]).coef, atol=1e-12)
    if "groups" in options:
        assert cv.fold_ids.groupby(data.c).nunique().max() == 1


def test_loo_refits_for_every_row(df):
    def fit(rows):
        return rows.reg.ridge("y ~ x + z + g")

    close(fit(df).loo().predictions, refitted(df, df.index, fit))


def test_with_time_both_the_choice_and_cv_run_forward(data):
    data = data.assign(t=np.arange(len(data)))

    def fit(rows):
        return rows.reg.ridge("y ~ x + lag(z)", time="t", k=3)

    cv = fit(data).cv(2)
    last = data.index[cv.fold_ids == 1]
    close(cv.predictions[last], fit(data[data.t < last[0]]).predict(data)[last])


def test_a_tuned_lasso_shows_no_skill_on_noise():
    scores = [made(60, 150, seed, signal=0).reg.lasso("y ~ .", k=5).cv(3).r2 for seed in range(3)]
    assert max(scores) < 0.05
    assert np.mean(scores) < 0


def smeared(fit, new):
    return np.exp(fit.predict(new, unseen="mean")) * np.exp(fit.resid).mean()


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_original_units_are_smeared_in_each_fold(data, method, tmp_path):
    def fit(rows):
        return getattr(rows.reg, method)("log(y) ~ x + z + h")

    whole = fit(data)
    expected = smeared(whole, data)
    whole.save(tmp_path / "fit.json")
    for each in (whole, pdreg.load(tmp_path / "fit.json")):
        close(each.predict(data, scale="original"), expected)
        close(each.evaluate(data, scale="original").mae, (data.y - expected).abs().mean())
    cv = whole.cv(2, scale="original")
    first = cv.fold_ids == 0
    close(cv.predictions[first], smeared(fit(data[~first]), data[first]))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"time": "c"}, {"frequency": "f"}])
def test_compare_repeats_the_method_on_the_common_rows(data, options):
    data = data.assign(v=data.v.mask(data.index < 20), f=1 + data.c % 2)
    formula = "log(y) ~ impute(x) + z + lump(h)"
    other_rows = data.iloc[::2].reg
    models = {
        "ols": "y ~ v",
        "ridge": other_rows.ridge(formula),
        "lasso": other_rows.lasso(formula, k=2),
    }
    compared = data.reg.compare(models, k=2, **options)
    common = data.dropna().reg
    for label, fit in [
        ("ridge", common.ridge(formula, **options)),
        ("lasso", common.lasso(formula, k=2, **options)),
    ]:
        row = compared.table.loc[label]
        close(row.cv_mse, fit.cv(2, scale="original").mse)
        close(row.df_model, fit.glance().df)
        close(compared.fits[label].coef, fit.coef)
        assert np.isnan(row.aic)
    assert isinstance(compared.best(), pdreg.PenalizedFit)


def test_compare_with_clusters_keeps_them_whole_in_the_choice_too(data):
    compared = data.reg.compare([data.reg.ridge("y ~ x + z")], cluster="c", k=2)
    close(compared.table.cv_mse, data.reg.ridge("y ~ x + z", groups="c").cv(2).mse)


def test_compare_on_dask(data):
    models = ["y ~ x", data.reg.ridge("y ~ x + z + h")]
    found = pdreg.compare(dd.from_pandas(data, npartitions=2), models, k=2)
    close(found.table.cv_mse, data.reg.compare(models, k=2).table.cv_mse)
