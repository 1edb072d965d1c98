"""Searches, against brute force and R's leaps."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.tools.eval_measures import aicc

import pdreg
from tests.support import close, r_answers, r_data, random_frame, refitted, refuses, warns_once


@pytest.mark.parametrize(
    ("method", "theirs"), [("best", "exhaustive"), ("forward", "forward"), ("backward", "backward")]
)
def test_hitters_match_leaps(method, theirs):
    hitters = r_data("ISLR", "Hitters")
    close(
        hitters.reg.select("Salary ~ .", method=method).path.rss.loc[1:],
        r_answers()["hitters"][theirs],
    )
    assert [hitters.reg.select("Salary ~ .", criterion=c).df_model for c in ("bic", "adj_r2")] == [
        6,
        11,
    ]


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [
            "x + z + v + w + g + h + b",
            "(x + h + b)^2 + z",
            "x + z + I(x + z) + I(2 * x) + v + I(v * 0) + h",
            "g + I(g == 'g001') + h + x + g:h",
            "g:x + h:x + z + b:v",
            "I(c + 2000) + I((c + 2000)**2) + I((c + 2000)**3) + x + z",
        ]
    ),
    st.sampled_from([9, 40]),
    st.booleans(),
)
def test_best_subsets_against_brute_force(seed, right, rows, keeps):
    frame = random_frame(rows, seed)
    terms = frame.reg.fit(f"y ~ {right}").terms
    keep, best = terms[1:2] * keeps, {}
    for subset in (s for size in range(len(terms) + 1) for s in combinations(terms, size)):
        margins = {t for t in terms for s in subset if set(t.split(":")) < set(s.split(":"))}
        if margins | set(keep) <= set(subset):
            fit = frame.reg.fit(f"y ~ {' + '.join(['1', *subset])}", weights="w")
            if fit.df_resid:
                best[fit.df_model] = min(best.get(fit.df_model, np.inf), fit.rss)
    for method in ("best", "forward", "backward"):
        chosen = frame.reg.select(f"y ~ {right}", keep=keep, weights="w", method=method)
        path = chosen.path
        if method == "best":
            assert path.rss.to_dict() == pytest.approx(best, rel=1e-6)
        close(chosen.bic, path.bic.min(), rtol=1e-6)
        for size, row in path.iterrows():
            fit = frame.reg.fit(f"y ~ {' + '.join(['1', *row.terms])}", weights="w")
            close(
                [size, row.rss, row.adj_r2],
                [fit.df_model, fit.rss, fit.adj_r2],
                rtol=1e-6,
                atol=1e-9,
            )
            assert set(keep) <= set(row.terms)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("method", ["best", "forward", "backward"])
@pytest.mark.parametrize(
    "right", ["0 + x + g", "0 + g * h + x", "0 + g:x + z", "0 + x + z + v", "g:b + h:b + x"]
)
def test_a_path_is_true_whatever_the_coding(data, right, method):
    chosen = data.reg.select(f"y ~ {right}", method=method)
    close(chosen.bic, chosen.path.bic.min())
    for size, row in chosen.path.iterrows():
        fit = data.reg.fit(f"y ~ {' + '.join(['0' if right[0] == '0' else '1', *row.terms])}")
        close([size, row.rss, row.r2], [fit.df_model, fit.rss, fit.r2], atol=1e-12)


def test_a_search_keeps_its_own_folds(data):
    inner, outer = data.index % 3, data.c % 4
    by_name = data.assign(a=inner, b=outer).reg.select("y ~ x + v + w", criterion="cv", folds="a")
    by_value = data.reg.select("y ~ x + v + w", criterion="cv", folds=inner.to_numpy())
    close(by_value.cv(folds=outer).predictions, by_name.cv(folds="b").predictions)


def test_a_search_of_noise_scores_nothing():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 41))).add_prefix("x")
    chosen = frame.reg.select("x0 ~ .", criterion="aic")
    assert "forward" in str(chosen)
    assert "too small" in str(chosen)
    assert chosen.cv(10).r2 < 0 < 0.15 < chosen.update().cv(10).r2
    assert type(chosen.update()) is pdreg.Fit


@pytest.mark.parametrize("method", ["best", "forward", "backward"])
def test_ties_go_to_the_smaller_model_and_the_earlier_term(data, method):
    frame = data.assign(copy=data.x, exact=1 + data.x / 3 - data.z)
    assert frame.reg.select("y ~ x + copy + z", method=method).terms == ["x", "z"]
    with warns_once("perfect"):
        assert frame.reg.select("exact ~ v + x + z + w", method=method).terms == ["x", "z"]


@pytest.mark.parametrize("criterion", ["bic", "cv"])
@pytest.mark.parametrize("right", ["x + z + v + g + h", "bs(x, df=4) + z + v", "0 + h + b + x + z"])
def test_cv_repeats_the_search(right, criterion):
    frame = random_frame(70, seed=3)

    def search(rows):
        return rows.reg.select(f"y ~ {right}", criterion=criterion, weights="w")

    for cv in (search(frame).cv(4), search(frame[:40]).loo()):
        rows = frame[: len(cv.fold_ids)]
        close(cv.predictions, refitted(rows, cv.fold_ids, search))
    if right[0] != "0":
        expected = search(rows[cv.fold_ids != 0]).coef
        close(cv.coef.loc[0], expected.reindex(cv.coef.columns, fill_value=0))


def test_cv_as_the_criterion(data):
    formula = "y ~ x + z + v + w"
    chosen, folds = (
        data.reg.select(formula, criterion="cv", k=3),
        data.reg.fit(formula).cv(3).fold_ids,
    )

    def of_size(size):
        return lambda rows: rows.reg.fit(
            f"y ~ {' + '.join(['1', *rows.reg.select(formula).path.terms[size]])}"
        )

    expected = [
        ((data.y - refitted(data, folds, of_size(size))) ** 2).mean() for size in range(1, 5)
    ]
    close(chosen.path.cv_mse.loc[1:], expected)
    assert chosen.df_model == chosen.path.cv_mse.idxmin()


def test_options_of_a_search(data):
    assert data.reg.select("y ~ x * h + z", max_df=1).df_model == 1
    assert data.reg.select("y ~ v * g + z", keep="g:v").terms[:2] == ["v", "g"]
    with warns_once("10 rows that the chosen model could use"):
        assert data.assign(v=data.v[10:]).reg.select("y ~ x + z + v").nobs == 290
    wide = pd.DataFrame(np.eye(60)).add_prefix("x")
    with refuses("limit of 50"):
        wide.reg.select("x0 ~ .", method="best")
    for options, message in [
        ({"k": 3}, "criterion='cv'"),
        ({"keep": ["zz"]}, "'z'"),
        ({"keep": "g", "max_df": 1}, "max_df"),
        ({"method": "all"}, "forward"),
    ]:
        with refuses(message):
            data.reg.select("y ~ z + g", **options)


def test_aicc_is_statsmodels_and_chooses(data):
    frame, terms = data[:14], ["x", "z", "v", "w", "c"]
    formulas = [
        "y ~ " + " + ".join(["1", *subset])
        for size in range(6)
        for subset in combinations(terms, size)
    ]
    peers = [smf.ols(formula, frame).fit() for formula in formulas]
    expected = [aicc(peer.llf, peer.nobs, len(peer.params)) for peer in peers]
    comparison = frame.reg.compare(formulas)
    chosen = frame.reg.select(formulas[-1], criterion="aicc")
    close(comparison.table.iloc[:, -1], expected)
    lowest = [chosen.aicc, chosen.glance().iloc[0, -1], chosen.path.iloc[:, -1].min()]
    close([*lowest, comparison.best("aicc").aicc], [min(expected)] * 4)
    assert "AICc" in repr(chosen)
    assert np.isnan(frame[:3].reg.fit("y ~ x").aicc)


def test_one_se_takes_the_smallest_size_near_the_best(data):
    # Each term is so much weaker than the last that every fold has the same path.
    frame = data.assign(y=10 * data.x + 0.42 * data.z + np.random.default_rng(2).normal(0, 2, 300))
    chosen = frame.reg.select("y ~ x + z", criterion="cv", one_se=True)
    comparison = frame.reg.compare(["y ~ 1", "y ~ x", "y ~ x + z"])
    close(chosen.path.cv_mse, comparison.table.cv_mse)
    assert chosen.terms == comparison.best(one_se=True).terms == ["x"]
    assert frame.reg.select("y ~ x + z", criterion="cv").terms == ["x", "z"]
    with refuses("needs criterion='cv'"):
        frame.reg.select("y ~ x + z", one_se=True)


def test_a_repeated_search_takes_as_many_folds_as_its_training_groups_allow():
    firms, formula = r_data("AER", "Grunfeld"), "invest ~ value + capital + year"
    options = {"criterion": "cv", "groups": "firm"}
    chosen = firms.reg.select(formula, k=11, **options)
    expected = [
        firms[firms.firm != name].reg.select(formula, k=10, **options).predict(own)
        for name, own in firms.groupby("firm")
    ]
    assert np.allclose(chosen.loo().predictions, pd.concat(expected).sort_index())

    with pytest.warns(pdreg.PdregWarning, match="too small"):
        curve = chosen.learning_curve([20, 60], repeats=2).table
    assert curve.test_r2.isna().tolist() == [True, False]
    with pytest.raises(pdreg.PdregError, match="12 folds need at least 12 groups"):
        firms.reg.select(formula, k=12, **options)


def test_the_cv_of_a_search_keeps_the_searchs_groups_whole():
    states = r_data("plm", "Produc")
    chosen = states.reg.select("gsp ~ pcap + hwy + emp + unemp", criterion="cv", groups="state")
    assert (chosen.cv().fold_ids.groupby(states.state).nunique() == 1).all()
    assert chosen.cv().mse == chosen.cv(groups="state").mse

    curves = [
        chosen.learning_curve([200], repeats=2, groups=groups).table.test_r2.item()
        for groups in (None, "state", False)
    ]
    assert curves[0] == curves[1] != curves[2]
