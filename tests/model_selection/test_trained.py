"""Rows that a fold cannot predict are scored, as a real refit would predict them."""

import numpy as np
import pytest

from pdreg.linalg import Problem
from tests.support import close, r_data, random_frame, refitted

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
TERMS = [
    "x + g",
    "g + C(c) + x",
    "g * h",
    "x * g + C(c)",
    "g / x + h",
    "0 + g + h + x",
    "0 + g:h + x",
    "region + g + z",  # nested
    "g + region + rare",
    "rare + x + g:h",
    "C(g, Sum) + C(c) + x",
    "C(g, Helmert) * h",
    "C(g, Treatment(1)):x + h",
    "bs(x, df=4) + g * h",
    "region + g * x",
    "I(x + 2000) + I((x + 2000)**2) + C(c)",
]


def sparse_frame(seed):
    """Few rows for many levels, so that folds lack levels, reference levels and cells."""
    rng = np.random.default_rng(seed)
    frame = random_frame(int(rng.integers(22, 50)), seed)
    codes = np.minimum(rng.geometric(0.35, len(frame)), 9)
    codes = rng.permutation(10)[codes]
    return frame.assign(
        g=[f"g{code}" for code in codes],
        region=[f"r{code // 3}" for code in codes],
        c=frame.c // 2,
        rare=np.where(frame.index == 3, 2.5, 0),
    )


@pytest.mark.parametrize("k", [3, "loo"])
@pytest.mark.parametrize("right", TERMS)
def test_every_row_is_scored_as_by_a_refit(right, k):
    if "Treatment(1)" in right:
        right = right.replace("Treatment(1)", "Treatment(common)")
    for seed in range(4):
        frame = sparse_frame(seed)
        options = {"weights": "w" if seed % 2 else None, "env": {"common": frame.g.mode()[0]}}

        def fit(rows, options=options):
            return rows.reg.fit(f"y ~ {right}", **options)

        cv = fit(frame).cv(k)
        close(cv.predictions, refitted(frame, cv.fold_ids, fit), rtol=1e-6, atol=1e-6)
        assert (cv.nobs, cv.n_unscored) == (len(frame), 0)
        assert cv.n_unseen == np.isnan(refitted(frame, cv.fold_ids, fit, "nan")).sum()


@pytest.mark.parametrize("k", [4, "loo"])
@pytest.mark.parametrize("coding", ["g", "C(g, Sum)"])
def test_comparisons_and_searches_score_every_row(coding, k):
    frame = sparse_frame(1).assign(y=lambda d: d.y + 2 * d.g.str[1].astype(int))
    formulas = ["y ~ x", f"y ~ {coding} + x", f"y ~ {coding} * h"]
    close(
        frame.reg.compare(formulas, k=k).table.cv_mse,
        [frame.reg.fit(f).cv(k).mse for f in formulas],
    )

    def search(rows):
        return rows.reg.select(f"y ~ {coding} + x + z + h")

    cv = search(frame).cv(k)
    close(cv.predictions, refitted(frame, cv.fold_ids, search), rtol=1e-7)
    assert cv.n_unseen > 0
    assert frame.reg.select(formulas[1], criterion="cv", k=k).path.cv_mse.notna().all()


def test_unit_effects_are_scored_on_new_units(data):
    cv = data.reg.fit("y ~ x + C(c)", cluster="c").cv()
    close(cv.predictions, refitted(data, cv.fold_ids, lambda rows: rows.reg.fit("y ~ x + C(c)")))
    assert cv.nobs == cv.n_unseen == 300
    assert "300 rows had a level" in str(cv)


def test_a_learning_curve_scores_every_row(data):
    curve = data.reg.fit("y ~ x + C(c)").learning_curve([40], repeats=1).table
    is_training = np.random.default_rng(0).permutation(np.repeat([0, 1], [40, 260])) == 0
    fit = data[is_training].reg.fit("y ~ x + C(c)")
    close(curve.test_r2, fit.evaluate(data[~is_training], unseen="mean").r2)


@pytest.mark.parametrize("right", ["x + g", "x * g", "x + C(g, Sum)"])
def test_leave_one_out_does_not_refit_for_each_lone_row(right, monkeypatch):
    frame = random_frame(300).assign(g=lambda d: d.g.mask(d.index < 80, "a" + d.index.astype(str)))
    fit, problems, create = frame.reg.fit(f"y ~ {right}"), [], Problem.__init__
    monkeypatch.setattr(Problem, "__init__", lambda *a, **k: problems.append(create(*a, **k)))
    assert fit.loo().n_unseen == 80
    assert len(problems) <= 3


def test_on_ames_the_search_beats_the_full_model():
    ames = r_data("modeldata", "ames")
    ames = ames.fillna({name: "None" for name in ames if ames[name].isna().any()})
    full = ames.reg.fit("log(Sale_Price) ~ .").cv(10)
    search = ames.reg.select("log(Sale_Price) ~ .").cv(10)
    assert full.nobs == search.nobs == 2930
    assert full.n_unseen > 0
    assert search.rmse < full.rmse


def with_the_reference_in_one_fold():
    """The first fold has all of the level g000, and all of the cell of g001 and h's first level."""
    frame = random_frame(90, 0, 4).assign(x=lambda d: d.x + 3, y=lambda d: d.y + 5)
    is_first = (frame.g == "g000") | ((frame.g == "g001") & (frame.h == frame.h.min()))
    return frame, np.where(is_first, 0, frame.index % 3)


@pytest.mark.parametrize("right", ["g / x", "g + g:x + z", "0 + x + g:h"])
def test_a_fold_without_the_reference_predicts_the_next_level(right):
    frame, folds = with_the_reference_in_one_fold()
    frame = frame.assign(h=frame.h.mask(frame.g == "g002", frame.h.max()))  # cells without rows

    def fit(rows):
        return rows.reg.fit(f"y ~ {right}")

    close(fit(frame).cv(folds=folds).predictions, refitted(frame, folds, fit), 1e-8)


@pytest.mark.parametrize("right", ["0 + g:h + x", "0 + of_g + g"])
def test_a_model_is_scored_the_same_beside_one_with_an_intercept(right):
    frame, folds = with_the_reference_in_one_fold()
    frame["of_g"] = np.sqrt(frame.g.str[1:].astype(int) + 2)
    predictions = refitted(frame, folds, lambda rows: rows.reg.fit(f"y ~ {right}"))
    table = frame.reg.compare(["y ~ z", f"y ~ {right}"], folds=folds).table
    close(table.cv_mse.iloc[1], np.mean(np.square(frame.y - predictions)), 1e-8)
