import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, Ridge

from tests.penalized.support import made, standardized, worst_violation
from tests.support import close, forcing

PATHS = ("lasso paths together", "penalise from the rows")


def awkward(kind, seed):
    rng = np.random.default_rng(seed)
    frame = made(*{"wide": (25, 70), "square": (30, 29)}.get(kind, (60, 8)), seed)
    if kind == "duplicated":
        return frame.assign(a=frame.x0, b=3 - 2 * frame.x1, c=frame.x0)
    if kind == "dependent":
        return frame.assign(a=frame.x0 + frame.x1, b=frame.x0 - 3 * frame.x2, c=frame.x1 + frame.x2)
    if kind == "nearly dependent":
        noise = rng.normal(size=(3, 60)) * [[1e-4], [1e-7], [1e-10]]
        return frame.assign(a=frame.x0 + noise[0], b=frame.x1 + noise[1], c=frame.x2 + noise[2])
    if kind == "powers":
        return frame.assign(**{f"p{power}": frame.x0**power for power in range(2, 10)})
    if kind == "tied":
        dummies = {f"d{level}": (frame.index % 6 == level) * 1.0 for level in range(6)}
        return frame[[]].assign(**dummies, y=frame.index % 2 + frame.index // 30 * 1.0)
    if kind == "exact":
        return frame.assign(y=frame.x0 - frame.x1)
    return frame.assign(x0=frame.x0 + 1e9, x1=frame.x1 * 1e-60, x2=frame.x2 * 1e60)


KINDS = ["wide", "square", "duplicated", "dependent", "nearly dependent", "powers", "tied", "exact"]


@pytest.mark.parametrize("kind", [*KINDS, "scaled"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("on", [True, False])
def test_every_solution_meets_its_optimality_conditions(kind, l1_ratio, on):
    frame = awkward(kind, seed=on)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(frame)) if on else None
    with forcing(on, *PATHS):
        fit = frame.reg.lasso("y ~ .", l1_ratio=l1_ratio, weights=weights, k=2)
    columns = frame.drop(columns="y")
    assert worst_violation(fit, columns - columns.median(), frame.y, weights) < 1e-9


@pytest.mark.parametrize("shape", [(80, 12), (30, 50)])
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
def test_coefficients_are_scikit_learns(shape, l1_ratio):
    frame, penalty = made(*shape), 0.07
    weights = np.random.default_rng(0).uniform(2, 30, len(frame))
    z, means, scales = standardized(frame.drop(columns="y"), weights)
    theirs = ElasticNet(penalty, l1_ratio=l1_ratio, tol=1e-14, max_iter=100_000)
    if not l1_ratio:
        theirs = Ridge(penalty * weights.sum())
    theirs.fit(z, frame.y, weights)
    fit = frame.reg.lasso("y ~ .", penalty=penalty, l1_ratio=l1_ratio, weights=weights)
    slopes = theirs.coef_ / scales
    close(fit.coef, [theirs.intercept_ - slopes @ means, *slopes], 1e-8, 1e-10)
    close(fit.r2, theirs.score(z, frame.y, weights))


@pytest.mark.parametrize("on", [True, False])
def test_of_identical_columns_the_lasso_keeps_the_first(on):
    with forcing(on, *PATHS):
        path = awkward("duplicated", 0).reg.lasso("y ~ .", k=2).coef_path
    assert not path[["a", "b", "c"]].to_numpy().any()
    assert path[["x0", "x1"]].iloc[-1].all()


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_no_penalty_is_least_squares(data, method):
    fit = getattr(data.reg, method)("y ~ x + g * h", penalty=0)
    close(fit.fitted, data.reg.fit("y ~ x + g * h").fitted)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_fast_paths_give_one_answer(data, l1_ratio):
    data = data.assign(rare=data.h.mask(data.index == 5, "d"))
    fits = []
    for on in (True, False):
        with forcing(on):
            fits.append(data.reg.lasso("y ~ x * g + rare", l1_ratio=l1_ratio, weights="w", k=3))
    close(fits[0].path, fits[1].path, 1e-8, 1e-12)
    close(fits[0].fitted, fits[1].fitted)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_no_unwatched_column_is_missed_where_the_path_bends(seed, l1_ratio):
    """The response is in differences of like columns, whose gradients rise late and fast."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(40, 8)) @ rng.normal(size=(8, 300)) + 0.3 * rng.normal(size=(40, 300))
    columns = pd.DataFrame(x).add_prefix("x")
    y = pd.Series(x[:, :20] @ np.linalg.svd(x[:, :20])[2][10] + 0.1 * x[:, 0])
    fit = columns.assign(y=y).reg.lasso("y ~ .", l1_ratio=l1_ratio, k=2)
    assert worst_violation(fit, columns, y) < 1e-9


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize(
    "options", [{"weights": "w"}, {"frequency": "n"}, {"time": "t"}, {"unseen": "nan"}]
)
def test_folds_that_share_the_rows_score_as_their_cross_products_do(l1_ratio, options):
    t = np.arange(30)
    per_row = {"w": 1 + t / 9, "n": 1 + t % 3, "t": t, "g": np.where(t == 7, "c", t % 2)}
    frame = made(30, 40).assign(**per_row)
    paths = []
    for on in (True, False):
        with forcing(on, "penalise from the rows"):
            fit = frame.reg.lasso("y ~ .", l1_ratio=l1_ratio, penalty=[1, 0.3, 0.1], k=3, **options)
        paths.append(fit.path)
    close(*paths, 1e-8, 1e-12)


def test_a_fold_may_lie_far_from_the_middle_of_the_shared_rows():
    frame = made(40, 60).assign(t=np.arange(40))
    frame.iloc[:14, :30] -= 1e6  # the first fold trains on these rows alone
    fit = frame.reg.lasso("y ~ .", penalty=[0.3, 0.01], time="t", k=2)
    errors = [
        test.y - frame[: test.t.min()].reg.lasso("y ~ . - t", penalty=0.01).predict(test)
        for _, test in frame.groupby(fit.cv(2).fold_ids)
    ]
    close(fit.path.cv_mse[0.01], np.square(pd.concat(errors)).mean(), 1e-7)
