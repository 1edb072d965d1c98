import numpy as np
import pytest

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
