import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pdreg
from tests.support import close, random_frame, refuses

FORMULA = "y ~ x + z + v + h"


@pytest.fixture
def fit(data):
    return data.reg.lasso(FORMULA, weights="w")


def test_its_tables_agree_with_its_predictions(data, fit):
    columns = pd.get_dummies(data[["x", "z", "v", "h"]], dtype=float).assign(one=1.0)
    names = ["x", "z", "v", "h[a]", "h[b]", "h[c]", "Intercept"]
    close(fit.fitted, columns.to_numpy() @ fit.coef[names])
    close(fit.predict(data), data.y - fit.resid)
    close(fit.coef_path.loc[fit.penalty], fit.coef)
    scores = fit.evaluate(data)
    close([scores.r2, scores.rmse], fit.glance()[["r2", "rmse"]].iloc[0])
    assert np.isnan(scores.coverage)
    deviation = np.sqrt(np.cov(data.x, aweights=data.w, ddof=0))
    close(fit.tidy().loc["x"], [fit.coef.x, fit.coef.x * deviation])


def test_unseen_levels_follow_the_option(data, fit):
    new = data.iloc[:1].assign(h="new")
    with refuses("new"):
        fit.predict(new)
    assert fit.predict(new, unseen="nan").isna().all()
    shares = data.h.value_counts(normalize=True)
    mean = sum(share * fit.predict(new.assign(h=level)) for level, share in shares.items())
    close(fit.predict(new, unseen="mean"), mean)


def test_it_pickles_and_its_record_holds_no_rows(data, fit):
    close(pickle.loads(pickle.dumps(fit)).cv(2).mse, fit.cv(2).mse)
    close(pickle.loads(pickle.dumps(fit.cv(2))).coef, fit.cv(2).coef)
    small, large = (
        pickle.dumps(random_frame(rows).reg.ridge(FORMULA, penalty=1)._without_rows())
        for rows in (300, 30_000)
    )
    assert len(large) < len(small) + 1_000
    close(pickle.loads(small).predict(data), data.reg.ridge(FORMULA, penalty=1).fitted)


def test_a_pickle_keeps_the_groups_that_choose_the_penalty(data):
    fit = data.reg.lasso("y ~ x + z", groups="c", k=3)
    close(pickle.loads(pickle.dumps(fit)).cv(2).mse, fit.cv(2).mse)


def test_editing_a_table_changes_nothing(fit):
    before = repr(fit)
    for table in (fit.path, fit.coef_path, fit.coef):
        table.iloc[:] = 0.0
    assert repr(fit) == before


def test_rows_edited_in_place_are_noticed():
    values = np.random.default_rng(0).normal(size=(100, 2))
    fit = pd.DataFrame(values, columns=["x", "y"], copy=False).reg.ridge("y ~ x")
    values[3, 1] += 1
    with refuses("edited in place"):
        fit.cv()


def test_the_displays_give_the_choice_and_no_p_values(data):
    fit = data.reg.lasso(FORMULA, one_se=True)
    text = " ".join(repr(fit).split())
    assert f"within one standard error of the best of {len(fit.path)} (10-fold, shuffled)" in text
    assert f"{np.count_nonzero(fit.coef) - 1} of 6 columns kept" in text
    assert max(map(len, repr(fit).splitlines())) <= 80
    assert "(chosen)" in fit._repr_html_()
    assert repr(fit.cv(2)).startswith("Cross-validation of the lasso")
    with pytest.raises(AttributeError, match="shrunk on purpose"):
        _ = fit.p_values


def test_the_plots_draw_the_path(data, fit):
    close(fit.plot().lines[1].get_xydata(), fit.path.cv_mse.reset_index())
    drawn = fit.plot("coef")
    assert drawn.get_legend().get_texts()[0].get_text() == fit.tidy().per_sd.abs().idxmax()
    with refuses("One penalty"):
        data.reg.ridge(FORMULA, penalty=1).plot()
    plt.close("all")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 0 + x", {}, "always has an intercept"),
        ("y ~ x", {"l1_ratio": 2}, "l1_ratio must"),
        ("y ~ x", {"one_se": "yes"}, "one_se must"),
        ("y ~ I(x - x.mean())", {}, "to choose a penalty"),
        *[("y ~ x", {"penalty": bad}, "penalty must") for bad in (-1, [], "l1", np.nan, True)],
    ],
)
def test_what_it_cannot_do_is_refused(df, formula, options, message):
    with refuses(message):
        df.reg.lasso(formula, **options)


@pytest.mark.parametrize(
    ("option", "advice"), [("alpha", "penalty="), ("by", "no by="), ("cluster", "groups=")]
)
def test_options_that_it_lacks_get_advice(df, option, advice):
    with pytest.raises(TypeError, match=advice):
        df.reg.ridge("y ~ x", **{option: "g"})


def test_a_table_of_fits_refuses_it(fit):
    with refuses("no standard errors"):
        pdreg.table([fit])
