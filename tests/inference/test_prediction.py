"""Predictions, intervals and accuracy on new rows."""

import numpy as np
import pandas as pd
import pytest

from tests.support import close, printed, refuses, warns_once


def test_gaps_and_index(df):
    fit, new = df.reg.fit("y ~ x"), pd.DataFrame({"x": [1, np.nan, 3]}, index=[7, 7, 8])
    predicted = fit.predict(new)
    assert predicted.index.tolist() == [7, 7, 8]
    close(predicted, [12.0256, np.nan, 13.9466], rtol=1e-5)
    close(fit.predict_interval(new).fitted, predicted)
    assert fit.predict({"x": 1}).tolist() == [printed(12.0256)]
    assert fit.predict(new[:0]).empty
    assert fit.predict({"x": [None]}).isna().all()


def test_levels(df):
    fit = df.assign(y=df.y.mask(df.g == "c")).reg.fit("y ~ g + x")
    for level in ("c", "new"):
        with refuses(f"'{level}'"):
            fit.predict({"g": level, "x": 1})
    assert fit.predict(df, unseen="nan").isna().tolist() == (df.g == "c").tolist()
    new = df.query("g == 'b'")
    for categories in (["b"], ["z", "b", "a"]):
        close(fit.predict(new.assign(g=pd.Categorical(new.g, categories))), fit.fitted[new.index])


def test_bad_new_data(df):
    fit = df.reg.fit("y ~ log(x) + z")
    for new, message in [
        ({"x": 1}, "no column 'z'"),
        ({"x": 0, "z": 1}, "undefined"),
        ({"x": 1, "z": "1,5"}, "numeric"),
        ([1], "DataFrame"),
    ]:
        with refuses(message):
            fit.predict(new)


def test_rows_outside_an_aliased_design(df):
    with warns_once("Aliased"):
        fit = df.assign(k=2 * df.x + 1).reg.fit("y ~ x + k")
    new = pd.DataFrame({"x": [1, 1, 1e4], "k": [3, 3.01, 20001]})
    for predict in (fit.predict, lambda rows: fit.predict_interval(rows).fitted):
        with warns_once("No prediction for 1 row"):
            close(predict(new), df.reg.fit("y ~ x").predict(new).mask(new.k == 3.01))


def test_weighted_intervals_need_weights(df):
    fit, new = df.reg.fit("y ~ x", weights="w"), df[["x", "y"]]
    with refuses("weights="):
        fit.predict_interval(new)
    close(fit.predict_interval(new, weights=df.w), fit.predict_interval(df))
    assert np.isnan(fit.evaluate(new).coverage)
    close(fit.evaluate(df)[["r2", "r2_train_mean", "rmse"]], [fit.r2, fit.r2, fit.rmse])


def test_evaluate(data):
    fit, new = (
        data[:200].reg.fit("y ~ x + g"),
        data[200:].assign(y=lambda d: d.y.mask(d.c == 1) + 1),
    )
    known = new.dropna()
    errors, bounds = known.y - fit.predict(known), fit.predict_interval(known)
    expected = {
        "nobs": len(known),
        "r2": 1 - (errors**2).mean() / known.y.var(ddof=0),
        "r2_train_mean": 1 - (errors**2).sum() / ((known.y - data.y[:200].mean()) ** 2).sum(),
        "rmse": (errors**2).mean() ** 0.5,
        "mae": errors.abs().mean(),
        "bias": errors.mean(),
        "coverage": known.y.between(bounds.low, bounds.high).mean(),
        "n_dropped": 100 - len(known),
    }
    assert fit.evaluate(new).to_dict() == pytest.approx(expected)


def test_scores_on_few_of_the_rows_are_warned_of(data):
    fit, new = data.reg.fit("y ~ x + z"), data.assign(z=data.z[:30], x=data.x[2:])
    with warns_once(r"only 28 of 300 rows: values are missing \(z: 270, x: 2\)"):
        assert fit.evaluate(new).n_dropped == 272


@pytest.mark.parametrize("right", ["g + x", "g * h * x", "0 + C(g, Sum):x + h", "C(c) + g:h"])
def test_an_unseen_level_is_the_mean_of_the_seen_ones(data, right):
    fit = data.reg.fit(f"y ~ {right}", weights="w")
    new = data[:6].assign(g=["new", "new", "g001"] * 2, h=["a"] * 3 + ["new"] * 3)
    expected = 0
    for g, g_share in data.g.value_counts(normalize=True).items():
        for h, h_share in data.h.value_counts(normalize=True).items():
            expected += (
                g_share * h_share * fit.predict(new.replace({"g": {"new": g}, "h": {"new": h}}))
            )
    close(fit.predict(new, unseen="mean"), expected)
    close(fit.predict_interval(new, unseen="mean").fitted, expected)
    close(fit.evaluate(new, unseen="mean").bias, np.average(new.y - expected, weights=new.w))


def test_the_error_of_an_unseen_level_is_that_of_the_mean_row(data):
    fit, shares = data.reg.fit("y ~ h", cov_type="HC1"), data.h.value_counts(normalize=True)
    mean_row = fit.t_test(f"Intercept + {shares['b']} * h[T.b] + {shares['c']} * h[T.c]")
    close(fit.predict_interval({"h": "new"}, unseen="mean").std_error, mean_row.std_error)


def test_a_row_outside_an_aliased_design_is_predicted_without_that_column(df):
    with warns_once("Aliased"):
        fit = df.assign(k=2 * df.x + 1).reg.fit("y ~ x + k")
    close(fit.predict({"x": 1, "k": 99}, unseen="mean"), df.reg.fit("y ~ x").predict({"x": 1}))
