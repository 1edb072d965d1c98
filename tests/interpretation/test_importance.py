import tracemalloc
from functools import cache
from itertools import permutations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdreg.dask  # noqa: F401
from pdreg.interpretation import shapley
from tests.model_selection.test_exhaustive import with_large_factors
from tests.support import close, forcing, r_data, random_frame, refuses, warns_once
from tests.test_absorbed import panel

pytestmark = pytest.mark.filterwarnings("ignore:Aliased", "ignore:The model has no predictors")

PATHS = (
    "roots of subsets together",
    "roots of subsets by LAPACK",
    "drop columns from the whole fit",
    "a branch for a large factor",
)


def by_brute_force(fit, frame, start="1", end="", **options):
    """Every allowed order, and a real fit for each set of terms."""

    @cache
    def refit(terms):
        return frame.reg.fit(f"y ~ {' + '.join([start, *sorted(terms)])}{end}", **options)

    parts = {term: set(term.split(":")) for term in fit.terms}
    gains = []
    for order in permutations(fit.terms):
        if not any(parts[own] < parts[term] for at, term in enumerate(order) for own in order[at:]):
            r2 = [refit(frozenset(order[:size])).r2 for size in range(1, len(order) + 1)]
            r2.insert(0, refit(frozenset()).r2 if start == "1" else 0)
            gains.append(pd.Series(np.diff(r2), order))
    without = [
        refit(frozenset(own for own in parts if not parts[term] <= parts[own])) for term in parts
    ]
    return np.transpose(
        [
            pd.DataFrame(gains).mean()[fit.terms],
            [fit.r2 - own.r2 for own in without],
            [fit.cv().r2 - own.cv().r2 for own in without],
        ]
    )


@pytest.mark.parametrize(
    ("terms", "start", "options"),
    [
        ("x + z + g + bs(v, df=4)", "1", {}),
        ("x * g * b", "1", {"weights": "w"}),
        ("x * z + h + v", "1", {"cluster": "c"}),
        ("x + z + I(x - 2 * z) + g + I(g < 'g002')", "1", {}),  # aliased
        ("g:h + h:b + x", "1", {}),  # no margins
        ("g:b + b:z + qcut(v, 2)", "1", {}),  # in the fit, g:b takes up the shift of b:z
        ("x + z + x:v", "0", {}),
        ("0 + g + x", "1", {}),  # it spans the constant
        ("t + I(t**2) + I(t**3)", "1", {}),
    ],
)
def test_against_every_order(terms, start, options):
    frame = random_frame().assign(t=lambda d: 2000 + d.c)
    fit = frame.reg.fit(f"y ~ {start} + {terms}", **options)
    expected = by_brute_force(fit, frame, start, **options)
    for on in (False, True):
        with forcing(on, *PATHS):
            table = fit.importance()
        close(table.iloc[:, :3], expected, 1e-6, 1e-9)
        close(table.shapley_r2.sum(), fit.r2)
        assert (table.shapley_se == 0).all()


def drops_by_refits(fit):
    parts = {term: set(term.split(":")) for term in fit.terms}
    containing = [[own for own in parts if parts[term] <= parts[own]] for term in parts]
    refits = [fit.update(f". ~ . - {' - '.join(own)}") for own in containing]
    return [fit.cv().r2 - own.cv().r2 for own in refits]


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "terms",
    [
        "x + rare + region + once + z",  # levels that folds lack, nested in others
        "once + region + I(x + once) + x + rare",
        "x * region + rare + twin",
        "region * b * x + once",  # empty cells, whose dummies take up shifts
        "x + z + rare + name + region",  # earlier columns take the places of the last dummies
        "name + x + rare + z",  # more columns than rows
        "ns(x, 3) + rare + region",  # learned in each fold
        "lump(rare, 3) + x + once + region + twin",  # whose levels are learned in each fold
        "qcut(x, 3) * region + z + once | h",
        "C(rare, Sum) + x + region",
        "x + once + region + twin | h",
    ],
)
def test_held_out_drops_are_those_of_refits_where_folds_lose_rank(terms, seed):
    rng = np.random.default_rng(seed)
    frame = random_frame(60, seed)
    rare = rng.permutation([0, 1, 2, 2, 3, *rng.integers(4, 9, 55)])
    frame = frame.assign(
        rare=rare.astype(str),
        region=np.array(list("abcccddee"))[rare],
        once=1.0 * (frame.index == 7),
        twin=np.where(frame.index == 11, 0, frame.x),
        name="n" + (frame.index % 57).astype(str),
    )
    fit = frame.reg.fit(f"y ~ {terms}", weights="w")
    expected = drops_by_refits(fit)
    for on in (False, True):
        with forcing(on, *PATHS):
            close(fit.importance().cv_r2_drop[fit.terms], expected, 1e-7, 1e-9)


def test_held_out_drops_beside_a_rounded_copy_and_an_aliased_column(data):
    frame = data.assign(
        rounded=(data.x / 16).astype("float32").astype(float),
        total=data.z + data.v,
        tilted=data.z + 1e-5 * data.x,
    )
    fit = frame.reg.fit("y ~ x + rounded + z + v + total + tilted + g")
    close(fit.importance().cv_r2_drop, drops_by_refits(fit), 0, 1e-7)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("terms", ["x + nest + g + per_level", "x + id + g + pair", "g + pair + z"])
def test_large_factors_against_every_order(terms):
    frame = with_large_factors()
    fit = frame.reg.fit(f"y ~ {terms}", weights="w")
    table = fit.importance()
    close(table.iloc[:, :2], by_brute_force(fit, frame, weights="w")[:, :2], 1e-6, 1e-9)
    close(table.cv_r2_drop, drops_by_refits(fit), 1e-6, 1e-9)  # the terms' order matters here


def test_a_large_factor_is_never_written_out():
    rng = np.random.default_rng(0)
    codes, x, noise = np.arange(15_000) % 5_000, *rng.normal(size=(2, 15_000))
    frame = pd.DataFrame({"g": pd.Categorical(codes), "x": x, "y": x + codes % 7 + noise})
    fit = frame.reg.fit("y ~ x + g")
    tracemalloc.start()
    table, chosen = fit.importance(), frame.reg.select("y ~ x + g", criterion="aic")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000**2  # an eighth of one square of its levels
    assert chosen.terms == ["x", "g"]
    alone = frame.reg.fit("y ~ x").r2
    close(table.shapley_r2["x"], (alone + fit.r2 - frame.reg.fit("y ~ 1 | g").r2) / 2)
    close(table.unique_r2["g"], fit.r2 - alone)


def test_fertility_in_swiss_provinces():
    shares = r_data("datasets", "swiss").reg.fit("Fertility ~ .").importance().shapley_r2
    close(shares[["Education", "Agriculture"]], [0.26013, 0.05709], atol=5e-6)


def test_absorbed_effects_enter_first():
    frame = panel()
    fit = frame.reg.fit("y ~ x * g + z | worker + year")
    table = fit.importance()
    close(table.iloc[:-1, :3], by_brute_force(fit, frame, end=" | worker + year"), 1e-7, 1e-10)
    close(table.shapley_r2["| worker + year"], fit.update(". ~ 1 | .").r2)


@pytest.mark.parametrize("terms", ["(x + z + v + b)**2 + x:z:v + g", "x * C(c) + z * v + g + b"])
def test_sampled_shares_are_within_their_stated_error(data, monkeypatch, terms):
    fit = data.reg.fit(f"y ~ {terms}")
    exact = fit.importance().shapley_r2
    monkeypatch.setattr(shapley, "MOST_EXACT_TERMS", 0)
    tables = [fit.importance(random_state=seed) for seed in range(4)]
    departures = np.array([(own.shapley_r2 - exact) / own.shapley_se for own in tables])
    assert 0.6 < np.sqrt(np.mean(np.square(departures))) < 1.4
    close(tables[0].shapley_r2.sum(), fit.r2)
    close(fit.importance(), tables[0], 0)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
def test_sampled_shares_beside_large_factors(monkeypatch):
    fit = with_large_factors().reg.fit("y ~ x + g + h + pair + z")
    exact = fit.importance().shapley_r2
    monkeypatch.setattr(shapley, "MOST_EXACT_TERMS", 0)
    table = fit.importance()
    assert (np.abs(table.shapley_r2 - exact) < 4 * table.shapley_se).all()
    with forcing(False, "a branch for a large factor"):
        close(fit.importance(), table, 1e-7, 1e-10)


@pytest.mark.parametrize(("count", "is_exact"), [(20, True), (21, False)])
def test_orthogonal_terms_have_their_own_shares(count, is_exact):
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(np.column_stack([np.ones(99), rng.normal(size=(99, count + 1))]))[0]
    slopes = np.arange(1.0, count + 2)
    frame = pd.DataFrame(basis[:, 1:-1]).add_prefix("x").assign(y=basis[:, 1:] @ slopes)
    table = frame.reg.fit("y ~ .").importance()
    close(table.shapley_r2, slopes[:-1] ** 2 / (slopes @ slopes))
    assert (table.shapley_se == 0).all() == is_exact


def test_dask(data):
    lazy = dd.from_pandas(data, npartitions=3)
    close(lazy.reg.fit("y ~ x * g").importance(), data.reg.fit("y ~ x * g").importance(), 1e-8)


def test_what_cannot_be_shared_or_held_out(data):
    with refuses("no terms"):
        data.reg.fit("y ~ 1").importance()
    with warns_once("cv_r2_drop is NaN: .* looks at other rows"):
        table = data.reg.fit("y ~ z + I(x - x.mean())").importance()
    close(table.iloc[:, :2], data.reg.fit("y ~ z + x").importance().iloc[:, :2])
