"""Absorbed effects are not penalised: against the same problem with its dummies written out."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet

import pdreg.dask
from tests.penalized.support import made
from tests.support import close, refuses

PENALTIES = [0.5, 0.1, 0.01]
FORMULA = "y ~ x0 + x1 + x2 + x3 + kind | firm + year"


@pytest.fixture
def panel():
    """Firm 99 has one row, and so has the kind "d"."""
    frame, rng = made(120, 4), np.random.default_rng(1)
    firm = np.append(np.arange(119) // 7, 99)
    return frame.assign(
        firm=firm,
        year=np.arange(120) % 7,
        kind=["d", *rng.choice(["a", "b", "c"], 119)],
        w=rng.uniform(0.5, 2, 120),
        n=rng.integers(1, 4, 120),
        fold=rng.integers(0, 3, 120),
        x0=frame.x0 + 5 * np.cos(firm),
        y=frame.y + 3 * np.sin(firm),
    )


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_it_solves_the_problem_that_the_dummies_leave(panel, l1_ratio):
    fit = panel.reg.lasso(
        "y ~ x0 + x1 + x2 + x3 | firm + year", penalty=0.1, l1_ratio=l1_ratio, weights="w"
    )
    dummies = pd.get_dummies(panel[["firm", "year"]].astype(str), dtype=float).to_numpy()
    roots = np.sqrt(panel.w / panel.w.mean()).to_numpy()[:, None]
    columns = panel[["x0", "x1", "x2", "x3", "y"]].to_numpy()
    within = columns - dummies @ np.linalg.lstsq(dummies * roots, columns * roots, rcond=1e-10)[0]
    scales = np.sqrt(np.square(within * roots).mean(axis=0))[:-1]
    z, y = within[:, :-1] * roots / scales, (within * roots)[:, -1]
    if l1_ratio:
        peer = ElasticNet(0.1, l1_ratio=l1_ratio, fit_intercept=False, tol=1e-14, max_iter=10**5)
        slopes = peer.fit(z, y).coef_
    else:
        slopes = np.linalg.solve(z.T @ z / 120 + 0.1 * np.eye(4), z.T @ y / 120)
    resid = within[:, -1] - within[:, :-1] @ (slopes / scales)
    rss = resid**2 @ panel.w

    close(fit.tidy(), np.column_stack([slopes / scales, slopes]))
    close(fit.resid, resid, atol=1e-11)
    close(fit.predict(panel), panel.y - resid)
    close([fit.r2, *fit.path.r2], [1 - rss / panel.reg.fit("y ~ 1 + x0", weights="w").tss] * 2)
    close(fit.within_r2, 1 - rss / (within[:, -1] ** 2 @ panel.w))
    effects = sum(panel[name].map(own) for name, own in fit.fixed_effects.items())
    close(columns[:, :-1] @ fit.coef + effects, fit.fitted)


def test_no_penalty_is_least_squares(panel):
    ours, plain = panel.reg.ridge(FORMULA, penalty=0), panel.reg.fit(FORMULA)
    close(ours.fitted, plain.fitted)
    table = panel.reg.compare([ours, plain], folds="fold").table
    close(table.df_model, [plain.df_model] * 2)


def test_a_column_that_the_effects_determine_gets_0(panel):
    panel = panel.assign(size=1e6 * np.sqrt(panel.firm) + np.log1p(panel.year))
    fit = panel.reg.ridge("y ~ x0 + size + C(year) | firm + year", penalty=0.1)
    assert fit.terms == ["x0"]
    close(fit.fitted, panel.reg.ridge("y ~ x0 | firm + year", penalty=0.1).fitted)
    bare = panel.reg.lasso("y ~ 1 | firm")
    close(bare.fitted, panel.groupby("firm").y.transform("mean"))
    assert "Absorbed: firm (18 levels)" in repr(bare)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("unseen", ["mean", "nan"])
@pytest.mark.parametrize("formula", [FORMULA, "y ~ ns(x0, 2) + x1:kind | firm"])
def test_each_fold_finds_its_own_effects(panel, formula, unseen):
    def held_out(**options):
        parts = [
            panel[panel.fold != fold].reg.lasso(formula, **options).predict(test, unseen=unseen)
            for fold, test in panel.groupby("fold")
        ]
        return pd.concat(parts).sort_index()

    path = panel.reg.lasso(formula, penalty=PENALTIES, folds="fold", unseen=unseen).path
    close(path.cv_mse[0.1], np.square(panel.y - held_out(penalty=0.1)).mean())
    cv = panel.reg.lasso(formula, penalty=PENALTIES, k=2).cv(folds="fold", unseen=unseen)
    close(cv.predictions, held_out(penalty=PENALTIES, k=2))


def test_frequencies_and_dask_change_nothing(panel):
    repeated = panel.loc[panel.index.repeat(panel.n)]
    options = {"penalty": PENALTIES, "k": 2}
    expected = repeated.reg.ridge(FORMULA, **options).path
    close(panel.reg.ridge(FORMULA, frequency="n", **options).path, expected)
    lazy = dd.from_pandas(repeated.reset_index(drop=True), npartitions=2)
    close(lazy.reg.ridge(FORMULA, **options).path, expected)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
def test_it_is_saved_with_its_effects(panel, tmp_path):
    apart = panel.assign(year=panel.year + 7 * (panel.firm > 8), y=panel.y + 20)
    fit = apart.reg.ridge("log(y) ~ x0 + kind | firm + year")
    assert "10-fold" in repr(fit)
    fit.save(tmp_path / "fit.json")
    new = apart.head(3).assign(firm=[0, 12, 50])  # firm 12 is not connected to these years
    assert fit.predict(new, unseen="nan").isna().tolist() == [False, True, True]
    for loaded in (pdreg.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert repr(loaded) == repr(fit)
        close(loaded.fixed_effects["firm"], fit.fixed_effects["firm"])
        for unseen in ("nan", "mean"):
            options = {"unseen": unseen, "scale": "original"}
            close(loaded.predict(new, **options), fit.predict(new, **options))
        with refuses("50"):
            loaded.predict(new)
