"""Aliased columns, found without QR or beside a large factor, against the fit without them."""

import numpy as np
import pandas as pd
import pytest

from pdreg.linalg import by_qr, problem
from pdreg.linalg.echelon import last_members
from tests.support import close, exact_fit, forcing, random_frame, refitted, warns_once

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
LEVELS = 110


@pytest.fixture(scope="module")
def frame():
    frame = random_frame(1_200, levels=LEVELS)
    level = frame.g.str[1:].astype(int)
    return frame.assign(
        total=frame.x / 3 + frame.z,
        size=np.sqrt(level),
        region=level // 40,
        first=(level == 7) * 1.0,
        same=0.1,
        year=2000 + frame.c,
    )


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_: pytest.fail(f"{name} was called"))


CASES = [
    ("x + z + total + g", ["total"]),
    ("x + g + size + same", ["size", "same"]),
    ("size + x + g", ["g[T.g109]"]),
    ("first + x + g", ["g[T.g007]"]),
    ("C(region) + size + g + x", ["g[T.g079]", "g[T.g108]", "g[T.g109]"]),
    ("x + g + C(region)", ["C(region)[T.1]", "C(region)[T.2]"]),
]


def assert_is_fit_without(fit, aliased, frame, weights):
    assert fit.aliased == aliased
    design = fit.design_matrix().drop(columns=aliased)
    plain = pd.DataFrame(design.to_numpy()).assign(y=frame.y)
    plain = plain.reg.fit("y ~ 0 + .", weights=None if weights is None else frame[weights])
    close(fit.coef.dropna(), plain.coef)
    close(fit.se.dropna(), plain.se, rtol=1e-8)
    close(fit.predict(frame), plain.fitted)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("terms", "aliased"), CASES)
def test_a_large_factor_is_never_taken_column_by_column(
    frame, terms, aliased, weights, monkeypatch
):
    with monkeypatch.context() as patch:
        forbid(patch, by_qr._UnitColumns, "in_order")
        fits = [
            frame.reg.fit(f"y ~ {terms}{powers}", weights=weights)
            for powers in ("", " + year + I(year**2)")
        ]
    for fit in fits:
        assert_is_fit_without(fit, aliased, frame, weights)


@pytest.mark.parametrize("terms", ["x + z + total + g", "x + g + size + same", "first + x + g"])
def test_aliasing_alone_takes_no_qr(frame, terms, monkeypatch):
    with forcing(False, "aliasing without QR"):
        by_root = frame.reg.fit(f"y ~ {terms}")
    forbid(monkeypatch, problem, "by_qr")
    fit = frame.reg.fit(f"y ~ {terms}")
    close(fit.tidy(), by_root.tidy(), rtol=1e-8)
    close(fit.anova().iloc[:, :2], by_root.anova().iloc[:, :2], atol=1e-9)


@pytest.mark.parametrize("factor", ["h", "g"])
@pytest.mark.parametrize("share", [1e-7, 1e-10])
def test_a_suspect_with_something_of_its_own_is_kept(frame, factor, share):
    frame = frame.assign(near=frame.x + share * frame.v)
    with forcing(True, "aliasing without QR"):
        assert frame.reg.fit(f"y ~ {factor} + x + near + z + total").aliased == ["total"]
        # It is x and v together, but v comes later.
        assert frame.reg.fit(f"y ~ x + near + {factor} + v").aliased == ["v"]


def test_a_column_whose_squares_underflow_is_not_taken_for_empty(frame):
    with warns_once("tiny is determined by z"):
        frame.assign(tiny=frame.z * 1e-200).reg.fit("y ~ g + z + tiny")
    assert frame.assign(tiny=frame.v * 1e-200).reg.fit("y ~ g + z + tiny").aliased == []


def test_the_fitted_rows_keep_their_relations_beside_nearly_aliased_columns(frame):
    frame = frame.assign(near=frame["size"] + 1e-11 * frame.v)
    fit = frame.reg.fit("y ~ C(region) + near + size + g")
    assert fit.predict(frame, unseen="nan").notna().all()


@pytest.mark.parametrize("terms", ["x + z + total + g", "size + x + g"])
def test_cross_validation_equals_refits(frame, terms):
    folds = np.arange(len(frame)) // 400
    expected = refitted(frame, folds, lambda rows: rows.reg.fit(f"y ~ {terms}"))
    close(frame.reg.fit(f"y ~ {terms}").cv(folds=folds).predictions, expected)


@pytest.mark.parametrize("repeats_a_column", [False, True])
def test_more_columns_than_rows(repeats_a_column):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(5, 1, size=(9, 230))).add_prefix("x")
    kept = list(wide.columns[:8])
    if repeats_a_column:
        wide["x3"], kept = wide.x1 - wide.x2, list(wide.columns[:9].drop("x3"))
    wide["y"] = rng.normal(size=9)
    fit = wide.reg.fit("y ~ .")
    assert list(fit.coef.dropna().index) == ["Intercept", *kept]
    close(fit.coef.dropna(), exact_fit(np.column_stack([np.ones(9), wide[kept]]), wide.y)[0])
    close(fit.predict(wide), wide.y)
    assert fit.predict(wide.assign(x200=wide.x200 + 1e-3), unseen="nan").isna().all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("terms", ["x + near + g + h", "year + I(year**2) + g + x + z + v + h"])
def test_leave_one_out_finds_the_column_that_gives_way(seed, terms):
    small = random_frame(10, seed).assign(year=lambda d: 2e4 + d.c)
    small = small.assign(near=small.x + 1e-7 * small.z)
    expected = refitted(small, np.arange(10), lambda rows: rows.reg.fit(f"y ~ {terms}"))
    close(small.reg.fit(f"y ~ {terms}").loo().predictions, expected, rtol=1e-5)


def test_relations_that_end_alike():
    relations = np.array([[1.0, 1, 0, -1], [0, 0, 1, -1]])
    assert sorted(last_members(relations)) == [2, 3]
