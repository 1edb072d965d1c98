"""Beside a large factor, nothing is written out, and every answer stays what it would be."""

import tracemalloc
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf

import pdreg
import pdreg.dask
from pdreg.covariance.bordered import BorderedCovariance
from tests.support import close, forcing, random_frame

SPARSE = "sparse levels with a border"
pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")


def levels(rows=1_500, count=210, seed=0):
    rng = np.random.default_rng(seed)
    frame = random_frame(rows, seed, count)
    number = frame.g.str[1:].astype(int)
    return frame.assign(
        y=frame.y + rng.normal(size=count)[number],
        many=rng.integers(rows // 2, size=rows),
        state=number // 4,
        copies=rng.integers(1, 4, rows),
        time=rng.choice(np.r_[0:30, 50:60], rows),
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"cov_type": "HC1"}, {"cov_type": "HC1"}),
        ({"cov_type": "HC3"}, {"cov_type": "HC3"}),
        ({"cluster": "many"}, {"cov_type": "cluster"}),
        (
            {"cov_type": "HAC", "lags": 3},
            {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "use_correction": True}},
        ),
    ],
)
def test_errors_tests_and_intervals_are_those_of_statsmodels(ours, theirs):
    frame, formula = levels(), "y ~ g + h + x + z"
    if "cluster" in ours:
        theirs = {**theirs, "cov_kwds": {"groups": frame.many}}
    fit, peer = frame.reg.fit(formula, **ours), smf.ols(formula, frame).fit(**theirs)
    assert isinstance(fit._model.covariance, BorderedCovariance)
    close(fit.se, peer.bse[fit.se.index])
    close(fit.vcov, peer.cov_params().loc[fit.se.index, fit.se.index], 1e-8, 1e-12)
    close(fit.f_value, peer.fvalue, 1e-7)
    of_g = peer.f_test(np.eye(len(peer.params))[peer.params.index.str.startswith("g[")]).fvalue
    close([fit.anova().f_value["g"], fit.f_test("g").f_value], [of_g, of_g], 1e-7)
    contrast = "g[T.g003] - g[T.g007] + x = 0"
    close(fit.t_test(contrast).std_error, peer.t_test(contrast).sd.ravel())
    errors = fit.predict_interval(frame, kind="confidence").std_error
    close(errors, peer.get_prediction(frame).se_mean)


def awkward(frame, kind):
    frame = frame.copy()
    if kind == "levels of one row":
        frame.loc[:2, "g"], frame.loc[:2, "copies"] = ["s1", "s2", "s3"], 1
    elif kind == "a reference of one row":
        frame.loc[5, ["g", "copies"]] = ["a", 1]
    elif kind == "one row's dummy":
        frame["z"] = (frame.index == 17) * 1.0
    elif kind == "one cluster's dummy":
        frame["z"] = (frame.c == 3) * 1.0
    elif kind == "a level in one cluster":
        frame.loc[frame.g == "g004", ["c", "many", "time"]] = 7
    elif kind == "an outlier":
        frame.loc[9, "z"] = 3e4
    elif kind == "an empty level":
        frame.loc[frame.g == "g004", "y"] = np.nan
    elif kind == "pairs":
        frame = frame.groupby("g").head(2)
    elif kind == "a constant level":
        frame.loc[frame.g == "g004", ["y", "x", "z", "h"]] = [1.0, 2.0, 3.0, "a"]
    elif kind == "offsets":
        frame = frame.assign(x=frame.x + 1e6, y=frame.y * 1e50, z=frame.z * 1e-60)
    return frame


KINDS = [
    *("plain", "levels of one row", "a reference of one row", "one row's dummy", "an outlier"),
    *("one cluster's dummy", "a level in one cluster", "an empty level", "pairs", "offsets"),
    "a constant level",
]
FORMULAS = ["y ~ x + g + z", "y ~ 0 + g + x * h + z", "y ~ x + C(c) + z + g"]
OPTIONS = [
    {},
    {"cov_type": "HC1", "frequency": "copies"},
    {"cov_type": "HC3", "weights": "w"},
    {"cluster": "c"},
    {"cluster": "many", "weights": "w"},
    {"cluster": "state"},
    {"cluster": ["state", "c"]},
    {"cluster": ["many", "c"]},
    {"cluster": "c", "cov_type": "CR3"},
    {"cov_type": "HAC"},
    {"cov_type": "HAC", "time": "time", "weights": "w"},
]


def answers(frame, formula, options):
    new = pd.concat([frame, frame[:1].assign(g="unseen")])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = frame.reg.fit(formula, **options)
        dummy = fit.coef.index[fit.coef.index.str.contains("g009")][0]
        tables = [
            fit.se,
            fit.vcov,
            [fit.f_value, fit.f_test("g").f_value, fit.f_test("g, x").f_value],
            fit.anova().drop(columns="p_value"),
            fit.vif(),
            fit.predict_interval(new, kind="confidence", unseen="mean"),
            fit.t_test(f"x + {dummy} = 1").std_error,
            fit.slopes("x").std_error,
        ]
    return [np.asarray(table, float) for table in tables], [str(one.message) for one in caught]


@pytest.mark.parametrize("number", range(len(OPTIONS)))
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_designs_give_what_whole_matrices_give(kind, number):
    formula = FORMULAS[(number + KINDS.index(kind)) % len(FORMULAS)]
    case = awkward(levels(400, 40), kind), formula, OPTIONS[number]
    with forcing(True, "diagonal first"):
        with forcing(False, SPARSE):
            expected, warned = answers(*case)
        with forcing(True, SPARSE):
            found, also_warned = answers(*case)
    assert also_warned == warned
    for mine, theirs in zip(found, expected, strict=True):
        size = np.abs(np.nan_to_num(theirs)).max(axis=0) + 1e-300
        close(mine / size, theirs / size, 1e-6, 1e-8)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + x + g:b"])
def test_an_unseen_level_has_the_error_of_the_mean_of_the_levels(formula):
    frame = levels(9_000)
    fit, shares = frame.reg.fit(formula, cov_type="HC1"), frame.g.value_counts(normalize=True)
    peer = smf.ols(formula, frame).fit(cov_type="HC1")
    each = pd.DataFrame({"g": shares.index, "x": 7.0, "b": True})
    row = shares @ patsy.dmatrix(formula.partition("~")[2], pd.concat([frame, each]))[len(frame) :]
    found = fit.predict_interval(each[:1].assign(g="new"), kind="confidence", unseen="mean")
    close(found.std_error, peer.t_test(row).sd.ravel())


@pytest.mark.parametrize("on", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_a_level_of_identical_rows_gets_no_interval_made_of_rounding(seed, on):
    frame = random_frame(1_500, seed, 210)
    is_constant = frame.g == "g004"
    frame.loc[is_constant, ["y", "x", "c"]] = [1.0, 2.0, 3]
    with forcing(on, SPARSE):
        fit = frame.reg.fit("y ~ x + g + C(c)", cov_type="HC1")
        errors = fit.predict_interval(frame, kind="confidence").std_error
    assert errors.isna().equals(is_constant)


@pytest.mark.parametrize("options", [{"cov_type": "HC3"}, {"cluster": "many"}, {"cov_type": "HAC"}])
def test_partitions_and_a_saved_file_give_the_same(options, tmp_path):
    frame, formula = awkward(levels(), "levels of one row"), "y ~ x + g"
    fit = frame.reg.fit(formula, **options)
    close(pdreg.fit(dd.from_pandas(frame, 3), formula, **options).se, fit.se)
    assert fit.se.isna().sum() == 3
    fit.save(tmp_path / "fit.json")
    for on in False, True:
        with forcing(on, SPARSE):
            loaded = pdreg.load(tmp_path / "fit.json")
            assert isinstance(loaded._model.covariance, BorderedCovariance) == on
            close(loaded.vcov, fit.vcov, 1e-9, 1e-13)
            close(loaded.f_test("x").f_value, fit.f_test("x").f_value)
            close(loaded.predict_interval(frame), fit.predict_interval(frame))


@pytest.mark.parametrize("on", [False, True])
def test_the_joint_test_is_the_same_by_gradients_and_by_cholesky(on):
    frame = levels()
    expected = smf.ols("y ~ x + g", frame).fit(cov_type="cluster", cov_kwds={"groups": frame.many})
    with forcing(on, "gradients for a joint test"):
        close(frame.reg.fit("y ~ x + g", cluster="many").f_value, expected.fvalue, 1e-7)


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3"}, {"cluster": "c"}])
def test_a_fit_holds_no_matrix_of_levels_by_levels(options):
    frame = levels(20_000, 2_000)
    frame[:2_000].reg.fit("y ~ x + c + g", **options)  # imports what it needs
    tracemalloc.start()
    frame.reg.fit("y ~ x + z + g", **options).tidy()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 2_000**2 / 2


def test_sequential_squares_and_inflation_are_those_of_refits():
    frame = levels()
    fit = frame.reg.fit("y ~ x + g + z + h")
    rss = [smf.ols(f"y ~ {terms}", frame).fit().ssr for terms in ("1", "x", "x + g", "x + g + z")]
    close(fit.anova(type=1).ss[:-1], -np.diff([*rss, fit.rss]))
    correlations = fit.design_matrix().iloc[:, 1:].corr()
    is_g = correlations.index.str.startswith("g[")
    whole, own, others = (
        np.linalg.slogdet(correlations.loc[chosen, chosen])[1]
        for chosen in (is_g | True, is_g, ~is_g)
    )
    close(fit.vif().gvif["g"], np.exp(own + others - whole))
