"""A loaded result answers as the one that was saved."""

import datetime
import decimal
import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import pdreg
import pdreg.dask
from pdreg.saving import solution
from tests.saving.support import facts_in, frame_of

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")

FRAME = frame_of()
NEW = frame_of(seed=1).assign(g=lambda d: d.g.mask(d.index == 3, "new"))
PANEL = {"time": "year", "unit": "firm"}
ENV = {"knee": 4.5, "knots": np.array([3.0, 6.0]), "sizes": {"a": 1, "b": 2.5, "c": 2, "new": 0}}
CASES = [
    ("y ~ x * g + z", {}),
    ("y ~ 1", {}),
    ("y ~ 0 + x", {}),
    ("y ~ 0 + g + gappy", {}),
    ("y ~ . - day - rare - gappy", {"weights": "w"}),
    ("y ~ x + g", {"frequency": "n", "missing": "raise"}),
    ("y ~ x + g", {"weights": FRAME.w.to_numpy(), "cluster": FRAME.firm.to_numpy()}),
    *(("y ~ x + g", {"cov_type": name}) for name in ("HC0", "HC1", "HC2", "HC3", "HAC")),
    ("y ~ x + g", {"cov_type": "HAC", "time": "year", "lags": 2}),
    ("y ~ x + g", {"cluster": ["firm", "year"]}),
    ("y ~ x + C(firm)", {"cluster": "firm"}),
    ("y ~ x + g", {"cluster": "firm", "cov_type": "CR3"}),
    ("y ~ x + g", {"cluster": "firm", "cov_type": "CR2", "weights": "w"}),
    ("y ~ x * g + z", {"cluster": "year", "cov_type": "CR2"}),
    ("y ~ z + I(x**6)", {"cluster": "firm", "cov_type": "CR2"}),
    ("y ~ lag(x) + diff(z, 2)", PANEL),
    ("y ~ x + I(2 * x) + g", {}),
    ("y ~ poly(I(x + 100), 6, raw=True)", {}),
    ("I(2 * x) ~ x", {}),
    ("I(0 * x) ~ z", {"cov_type": "HC1"}),
    ("log(y) ~ center(x) + standardize(poly(z, 2)) + day", {}),
    ("sqrt(y) ~ bs(x, knots=knots) + ns(z, df=3) + cc(w, df=3, constraints='center')", {}),
    ("log1p(y) ~ te(cr(x, df=3), cr(z, df=3), constraints='center')", {"weights": "w"}),
    ("y ~ impute(gappy) + lump(rare) + cut(x, 3) + qcut(w, 3) + impute(h)", {}),
    ("y ~ C(g, Sum) + C(n, Poly) + C(h, Treatment('v')) + C(year, Helmert())", {}),
    ("y ~ C(n, [[1, 0], [0, 1], [2, 2]]) + C(h, ContrastMatrix([[1], [-1]], ['[d]']))", {}),
    ("y ~ I(firm % 2):C(year, Treatment(2002)) + C(firm) + C(year)", {}),
    ("y ~ np.maximum(x - knee, 0) + g.map(sizes) + I(x ** (1 / 3)) + (z > 0)", {}),
    ("y ~ pd.cut(x, [0, 4, 10]) + day.dt.month + gappy.fillna(0) + h.str.upper()", {}),
    ("y ~ np.where(g.isin(['a']), x, 0) + I(day > '2021-01-01') + np.sin(2 * np.pi * z)", {}),
    ("y ~ x + g | firm", {}),
    ("y ~ 1 | firm", {}),
    ("y ~ x + z | year + firm", {"weights": "w"}),
    ("y ~ x + I(firm * 2) | firm + year + g:h", {}),
    ("y ~ x | firm:h + firm:n", {}),
    ("y ~ x | firm + year", {"cluster": "firm"}),
    ("y ~ x | firm + year", {"cluster": "firm", "cov_type": "CR2"}),
]


def reloaded(fit, folder, **options):
    fit.save(folder / "fit.json")
    return pdreg.load(folder / "fit.json", **options)


def assert_close(ours, theirs):
    assert_frame_equal(ours, theirs, rtol=1e-9, atol=1e-12)


def assert_same_fit(loaded, fit, new=NEW):
    assert type(loaded) is type(fit)
    assert repr(loaded) == repr(fit)
    assert loaded._repr_html_() == fit._repr_html_()
    assert_series_equal(loaded.coef, fit.coef, check_exact=True)
    assert_close(loaded.tidy(), fit.tidy())
    assert_close(loaded.glance(), fit.glance())
    for unseen in ("nan", "mean"):
        ours, theirs = (own.predict(new, unseen=unseen) for own in (loaded, fit))
        assert_series_equal(ours, theirs, check_exact=True)
    assert_series_equal(loaded.evaluate(new, unseen="mean"), fit.evaluate(new, unseen="mean"))
    if isinstance(fit, pdreg.Fit):
        for kind in ("confidence", "prediction"):
            options = {"kind": kind, "unseen": "mean", "weights": np.ones(len(new))}
            assert_close(*(own.predict_interval(new, **options) for own in (loaded, fit)))


@pytest.mark.parametrize(("formula", "options"), CASES)
def test_least_squares(formula, options, tmp_path):
    fit = FRAME.reg.fit(formula, env=ENV, **options)
    loaded = reloaded(fit, tmp_path)
    assert_same_fit(loaded, fit)
    assert_close(loaded.vcov, fit.vcov)
    assert str(pdreg.table([loaded])) == str(pdreg.table([fit]))
    if "0 +" not in formula:
        assert_close(loaded.anova(), fit.anova())
    for name, effects in fit.fixed_effects.items():
        assert_series_equal(loaded.fixed_effects[name], effects)
    loaded.save(tmp_path / "again.json")
    assert facts_in(tmp_path / "again.json") == facts_in(tmp_path / "fit.json")


def test_a_standardized_fit(tmp_path):
    fit = FRAME.reg.fit("y ~ poly(x, 2) + g").standardized()
    assert_same_fit(reloaded(fit, tmp_path), fit)


def test_a_fit_on_dask(tmp_path):
    fit = dd.from_pandas(FRAME, npartitions=2).reg.fit("log(y) ~ center(x) + g | firm")
    loaded = reloaded(fit, tmp_path)
    assert_same_fit(loaded, fit)
    lazy = loaded.predict(dd.from_pandas(FRAME, npartitions=2))
    assert np.allclose(lazy.compute(), fit.predict(FRAME))


def test_one_group_and_the_best_of_a_comparison(tmp_path):
    group = FRAME.reg.fit("y ~ x + g", by="h")["u"]
    best = FRAME.reg.compare(["y ~ x + z", "y ~ g + gappy"]).best()
    for fit in (group, best):
        assert_same_fit(reloaded(fit, tmp_path), fit)


@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_a_selection(criterion, tmp_path):
    chosen = FRAME.reg.select("y ~ x + z + g + lump(h) + gappy", criterion=criterion)
    loaded = reloaded(chosen, tmp_path)
    assert_same_fit(loaded, chosen)
    assert_frame_equal(loaded.path, chosen.path)
    assert_close(*(NEW.reg.compare({"it": own}).table for own in (loaded, chosen)))


@pytest.mark.parametrize(
    ("candidate", "options"),
    [
        ("np.sinc(w)", {}),
        ("own(w)", {"env": {"own": np.cos}}),
        ("w", {"criterion": "cv", "folds": FRAME.index % 3}),
    ],
)
def test_a_search_that_cannot_be_repeated_still_predicts(candidate, options, tmp_path):
    chosen = FRAME.reg.select(f"y ~ x + z + {candidate}", max_df=2, **options)
    loaded = reloaded(chosen, tmp_path)
    assert_same_fit(loaded, chosen)
    with pytest.raises(pdreg.PdregError, match="cannot be repeated"):
        NEW.reg.compare([loaded])


@pytest.mark.parametrize("method", ["fit", "select", "ridge", "lasso"])
@pytest.mark.parametrize("response", ["log(y)", "sqrt(y)"])
def test_original_units(method, response, tmp_path):
    fit = getattr(pdreg, method)(FRAME, f"{response} ~ x + z", weights="w")
    loaded = reloaded(fit, tmp_path)
    for call in ("predict", "evaluate"):
        assert_series_equal(*(getattr(own, call)(NEW, scale="original") for own in (loaded, fit)))
    assert_close(*(NEW.reg.compare({"it": own}).table for own in (loaded, fit)))


@pytest.mark.parametrize(
    ("method", "options"),
    [("ridge", {}), ("lasso", {"weights": "w"}), ("lasso", {"l1_ratio": 0.5, "penalty": 0.1})],
)
def test_a_penalized_fit(method, options, tmp_path):
    fit = getattr(pdreg, method)(FRAME, "log(y) ~ x * h + g + impute(gappy)", **options)
    loaded = reloaded(fit, tmp_path)
    assert_same_fit(loaded, fit)
    assert_frame_equal(loaded.path, fit.path)
    assert_frame_equal(loaded.coef_path, fit.coef_path)
    with pytest.raises(pdreg.PdregError, match="needs the fitted rows"):
        loaded.cv()


LEVELS = [
    [True, False],
    [0.1, np.inf],
    np.array([0.1, 0.2], np.float32),
    [b"\xff", b"b"],
    ["NaN", "__import__('os').getcwd()", "é\n`"],
    [1, "one"],
    [(1, "a"), (2, "b")],
    [decimal.Decimal("1.10"), decimal.Decimal(2)],
    [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
    [datetime.time(9), datetime.time(17)],
    pd.date_range("2020-03-01", periods=3, freq="MS", tz="Europe/Paris"),
    pd.to_timedelta([1, 2], unit="h"),
    pd.period_range("2020Q1", periods=3, freq="Q"),
    pd.interval_range(0, 3),
]


@pytest.mark.parametrize("levels", LEVELS, ids=lambda levels: type(levels[0]).__name__)
@pytest.mark.parametrize("formula", ["y ~ x + C(`the level`)", "y ~ x | `the level`"])
def test_levels_keep_their_types(levels, formula, tmp_path):
    column = pd.Series(levels).take(FRAME.index % len(levels)).set_axis(FRAME.index)
    frame = FRAME.assign(**{"the level": column})
    fit = frame.reg.fit(formula)
    loaded = reloaded(fit, tmp_path)
    assert np.allclose(loaded.predict(frame), fit.fitted)
    assert repr(loaded) == repr(fit)


def test_a_column_named_like_code_stays_text(tmp_path):
    name = "open('made', 'w')"
    frame = FRAME.rename(columns={"x": name})
    fit = frame.reg.fit(f"y ~ log(`{name}`)")
    assert np.allclose(reloaded(fit, tmp_path).predict(frame), fit.fitted)


def test_an_ordered_categorical_keeps_its_order(tmp_path):
    frame = FRAME.assign(g=pd.Categorical(FRAME.g, ["c", "a", "b"], ordered=True))
    fit = frame.reg.fit("y ~ I(g >= 'a')")
    assert np.allclose(reloaded(fit, tmp_path).predict(FRAME), fit.fitted)


def test_tests_and_updates_need_no_rows(tmp_path):
    fit = FRAME.reg.fit("y ~ center(x) + z + g", cluster="firm", cov_type="CR2", weights="w")
    loaded = pickle.loads(pickle.dumps(reloaded(fit, tmp_path)))
    assert_close(loaded.t_test("z / center(x) = 2"), fit.t_test("z / center(x) = 2"))
    assert_series_equal(loaded.f_test("g"), fit.f_test("g"))
    assert_close(loaded.vif(), fit.vif())
    assert_close(loaded.design_matrix(FRAME), fit.design_matrix())
    for formula in (None, ". ~ . + h"):
        assert_close(*(own.update(formula, data=NEW).tidy() for own in (loaded, fit)))
    for name in ("cv", "augment", "update", "slopes", "diagnostics", "bootstrap", "standardized"):
        with pytest.raises(pdreg.PdregError, match="needs the fitted rows"):
            getattr(loaded, name)()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(y) ~ ns(x, df=3) + g + impute(gappy)", {"cov_type": "HC3"}),
        ("y ~ x + g", {"cluster": "firm", "cov_type": "CR2"}),
        ("y ~ x + lag(z)", {"cov_type": "HAC", "time": "t"}),
        ("y ~ x | year + g", {}),
    ],
)
def test_the_size_does_not_grow_with_the_rows(formula, options, tmp_path):
    values = []
    for rows in (300, 6000):
        frame = frame_of(rows).assign(t=np.arange(rows) * 3 // 2)
        frame.reg.fit(formula, **options).save(tmp_path / "fit.json")
        values.append(json.dumps(facts_in(tmp_path / "fit.json")).count(","))
    assert values[1] <= values[0] + 5


@pytest.mark.parametrize("cov_type", [None, "HC1"])
def test_the_size_grows_with_a_factors_levels_and_not_their_square(cov_type, tmp_path):
    sizes = []
    for levels in (100, 800):
        frame = frame_of(4_800).assign(k=np.arange(4_800) % levels)
        fit = frame.reg.fit("y ~ x + z + C(k)", cov_type=cov_type)
        assert_series_equal(reloaded(fit, tmp_path).se, fit.se)
        sizes.append((tmp_path / "fit.json").stat().st_size)
    assert sizes[1] < 8.5 * sizes[0]


def test_a_table_of_too_many_pairs_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(solution, "MOST_PAIRS", 100)
    fit = FRAME.reg.fit("y ~ x | firm + year")
    loaded = reloaded(fit, tmp_path)
    assert_series_equal(loaded.predict(NEW), fit.predict(NEW))
    assert np.isnan(loaded.evaluate(NEW).coverage)
    with pytest.raises(pdreg.PdregError, match=r"predict_interval\(\) is not available on this"):
        loaded.predict_interval(NEW)
