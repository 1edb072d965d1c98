"""Cross-validation always equals refitting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as splitters

from pdreg.model_selection import tuning
from tests.support import close, forcing, printed, r_data, random_frame, refitted, warns_once

SHORTCUT = [
    "x + z",
    "0 + x",
    "g * x",
    "poly(x, 3) * h",
    "center(x) * standardize(z)",
    "bs(x, knots=[6])",
    "x + I(2 * x)",
    "I(x + 2000) + I((x + 2000)**2) + I((x + 2000)**3)",
]


RELEARNT = [
    "bs(x, df=5)",
    "0 + center(x)",
    "center(x):z",
    "poly(x, 2):h",
    "0 + cr(x, df=4)",
    "I(center(x)**2)",
    "I(center(x) > 0)",
]


@pytest.mark.filterwarnings("ignore:Aliased")
@pytest.mark.parametrize("k", [4, "loo"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("right", SHORTCUT + RELEARNT)
def test_equals_refits(right, weights, k):
    frame = random_frame(60).assign(y=lambda d: d.y.mask(d.index == 5))
    fit = frame.reg.fit(f"y ~ {right}", weights=weights)
    cv, tolerance = fit.cv(k), 1e-6 if "2000" in right else 1e-9
    assert fit._model.design.span_depends_on_rows == (right in RELEARNT)
    expected = refitted(frame, cv.fold_ids, lambda rows: rows.reg.fit(fit.formula, weights=weights))
    close(cv.predictions, expected, tolerance)
    used = frame.assign(e=frame.y - expected, w=frame.w if weights else 1.0).dropna()
    loss, mean = used.w * used.e**2, np.average(used.y, weights=used.w)
    tss, mse = (used.w * (used.y - mean) ** 2).sum(), loss.sum() / used.w.sum()
    others = [used[cv.fold_ids[used.index] != fold] for fold in cv.fold_ids[used.index]]
    training_means = [np.average(rows.y, weights=rows.w) for rows in others]
    scores = {
        "r2": 1 - loss.sum() / tss,
        "press": loss.sum(),
        "mse": mse,
        "rmse": mse**0.5,
        "mae": np.average(used.e.abs(), weights=used.w),
        "mse_se": (loss - mse * used.w).sem() / used.w.mean(),
        "nobs": 59,
        "n_unscored": 0,
        "train_r2": 1 - fit.rss / tss,
        "n_unseen": 0,
        "r2_train_mean": cv.r2_train_mean,
    }
    assert cv.glance().iloc[0].to_dict() == pytest.approx(scores, rel=tolerance)
    assert {name: getattr(cv, name) for name in scores} == pytest.approx(scores, rel=tolerance)
    close(
        1 - cv.r2_train_mean,
        loss.sum() / (used.w * (used.y - training_means) ** 2).sum(),
        tolerance,
    )
    first = cv.fold_ids == 0
    close(cv.coef.loc[0], frame[~first].reg.fit(fit.formula, weights=weights).coef, tolerance * 10)
    own = used[first[used.index]]
    close(
        cv.folds.loc[0][:3],
        [59 - len(own), len(own), np.average(own.e**2, weights=own.w)],
        tolerance,
    )


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@given(
    st.integers(0, 10**6),
    st.integers(12, 40),
    st.sampled_from([2, 5, "loo"]),
    st.sampled_from(["x + g", "g * h", "x * g + C(c)"]),
)
def test_equals_refits_when_levels_go_missing(seed, rows, k, right):
    frame = random_frame(rows, seed, levels=6)
    cv = frame.reg.fit(f"y ~ {right}").cv(k, random_state=seed, unseen="nan")
    expected = refitted(frame, cv.fold_ids, lambda part: part.reg.fit(f"y ~ {right}"), "nan")
    close(cv.predictions, expected, rtol=1e-7)
    assert cv.n_unscored == cv.n_unseen == np.isnan(expected).sum()


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("k", [3, "loo"])
@pytest.mark.parametrize("unseen", ["nan", "mean"])
@pytest.mark.parametrize("right", ["g:on", "on + g:on + x", "x + g:on | h"])
def test_a_level_is_unseen_even_where_its_slope_multiplies_zero(right, unseen, k):
    frame = random_frame(40).assign(on=lambda d: d.b * 1.0)
    frame.loc[[3, 8], ["g", "on"]] = [["A first", 0.0], ["solo", 0.0]]
    cv = frame.reg.fit(f"y ~ {right}").cv(k, unseen=unseen)
    strictly, expected = (
        refitted(frame, cv.fold_ids, lambda part: part.reg.fit(f"y ~ {right}"), own)
        for own in ("nan", unseen)
    )
    assert np.isnan(strictly[[3, 8]]).all()
    close(cv.predictions, expected)
    assert cv.n_unseen == np.isnan(strictly).sum()


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("k", [3, "loo"])
@pytest.mark.parametrize("right", ["0 + five + g", "0 + x + of_g + g", "0 + of_g + g:h"])
def test_a_number_before_the_dummies_that_determine_it(right, k):
    frame = random_frame(30, levels=5).assign(five=5.0)
    frame.loc[7, "g"] = "g002 alone"
    frame["of_g"] = frame.g.map({"g000": 1, "g001": 2, "g002": 7, "g003": 9}).fillna(4)
    cv = frame.reg.fit(f"y ~ {right}").cv(k)
    expected = refitted(frame, cv.fold_ids, lambda part: part.reg.fit(f"y ~ {right}"))
    close(cv.predictions, expected, 1e-7)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("is_quick", [False, True])
@pytest.mark.parametrize("k", [3, "loo"])
@pytest.mark.parametrize("seed", range(4))
def test_equals_refits_with_many_columns_of_names(seed, k, is_quick):
    rng = np.random.default_rng(seed)
    frame = random_frame(36, seed)
    names = [f"name{place}" for place in range(6)]
    for name, levels in zip(names, rng.choice([12, 30, 90], 6), strict=True):
        frame[name] = [f"n{code:02}" for code in rng.integers(levels, size=36)]
    formula = f"y ~ {' + '.join(rng.permutation(['x', 'h:z', *names[: 2 + seed + seed // 3]]))}"
    with forcing(is_quick):
        cv = frame.reg.fit(formula, weights="w").cv(k)
        predictions = cv.predictions
    expected = refitted(frame, cv.fold_ids, lambda part: part.reg.fit(formula, weights="w"))
    close(predictions, expected, 1e-6)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("is_proved", [False, True])
@pytest.mark.parametrize(("elsewhere", "n_unseen"), [(0.0, 2), (1e-9, 1)])
def test_leverage_of_exactly_one_is_told_from_nearly_one(elsewhere, n_unseen, is_proved):
    frame = random_frame(40).assign(steps=lambda d: 5.0 * (d.h == "b") + elsewhere * d.z)
    frame.loc[3, "steps"] += 2
    frame.loc[8, "g"] = "A first"
    with forcing(is_proved, "isolated rows"):
        loo = frame.reg.fit("y ~ x + g + h + steps").loo()
    expected = refitted(frame, loo.fold_ids, lambda part: part.reg.fit("y ~ x + g + h + steps"))
    close(loo.predictions, expected, 1e-6)
    assert loo.n_unseen == n_unseen


def test_known_values(df):
    loo = df.reg.fit("y ~ x").loo()
    assert (loo.r2, loo.press) == (printed(0.784957), printed(33.4498))
    assert df.reg.fit("y ~ e").loo().r2 == printed(-0.528204)
    assert df.reg.fit("y ~ x", weights="w").loo().press == printed(85.4965)
    assert df.reg.fit("y ~ x").cv(folds=splitters.KFold(5)).r2 == printed(0.766815)


def test_islr_auto():
    """As in James, Witten, Hastie and Tibshirani (2013), section 5.3.2."""
    auto = r_data("ISLR", "Auto")
    errors = [auto.reg.fit("mpg ~ poly(horsepower, d)").loo().mse for d in range(1, 6)]
    assert np.round(errors, 2).tolist() == [24.23, 19.25, 19.33, 19.42, 19.03]


@pytest.mark.parametrize("name", ["solo", "A first"])
def test_a_level_of_one_row(df, name):
    fit = df.assign(g=df.g.mask(df.x == 12, name)).reg.fit("y ~ x + g")
    with warns_once("1 row could not be predicted"):
        loo = fit.loo(unseen="nan")
    assert (loo.nobs, loo.n_unscored, loo.press) == (11, 1, printed(52.7127))
    close(loo.r2, 1 - loo.press / df.y[:11].var() / 10)
    close(loo.train_r2, df[:11].reg.fit("y ~ x + g").r2)
    assert loo.coef.iloc[-1].isna().sum() == (1 if name == "solo" else 4)


@pytest.mark.parametrize("k", [3, "loo"])
@pytest.mark.parametrize("size", [1e4, 1e8, 1e13])
@pytest.mark.parametrize("columns", ["y", "x", "xy", "xz"])
def test_a_wild_outlier(columns, size, k):
    frame = random_frame(40)
    frame.loc[0, list(columns)] = size
    cv = frame.reg.fit("y ~ x + z").cv(k)
    expected = refitted(frame, cv.fold_ids, lambda rows: rows.reg.fit("y ~ x + z"))
    own = (cv.fold_ids == cv.fold_ids[0]).to_numpy()
    close(cv.predictions[own], expected[own])
    close(cv.press, ((frame.y - expected) ** 2).sum(), rtol=1e-7)


def test_many_folds_are_summarised_in_batches(data, monkeypatch):
    fit = data.reg.fit("y ~ x + h")
    expected = fit.loo(groups="c").predictions
    monkeypatch.setattr(tuning, "FOLD_STATS_NUMBERS", 1)
    close(fit.loo(groups="c").predictions, expected)
