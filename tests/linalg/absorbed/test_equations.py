"""However the factors are connected, the effects are those of sparse least squares by LU."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

from pdreg.linalg import tolerances, tuning
from tests.support import close, forcing, refuses

pytestmark = pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")


def careers(shape, firms=1_500, seed=0):
    """Connected firms, and workers with three rows each."""
    rng = np.random.default_rng(seed)
    home = np.arange(4 * firms) % firms
    half = firms // 2
    other = {
        "mixed": rng.integers(firms, size=len(home)),
        "chain": np.minimum(home + 1, firms - 1),
        "tree": home // 2,
        "two halves": home // half * half + rng.integers(half, size=len(home)),
    }[shape]
    other[0] = firms - 1 if shape == "two halves" else other[0]  # one row joins them
    firm = np.column_stack([home, home, other]).ravel()
    worker = np.arange(len(firm)) // 3
    x, noise = rng.normal(size=(2, len(firm)))
    x += firm / 50
    y = 2 * x + np.sin(worker) + firm / 10 + noise
    weights = 10 ** rng.uniform(-2, 2, len(firm))
    return pd.DataFrame({"y": y, "x": x, "worker": worker, "firm": firm, "w": weights})


def by_lu(frame, weights):
    """The slope and the residuals, from the normal equations of every dummy, refined twice."""
    rows = np.arange(len(frame))
    workers, firms = (
        sparse.csc_array((np.ones(len(rows)), (rows, frame[name]))) for name in ("worker", "firm")
    )
    design = sparse.csc_array(sparse.hstack([workers, firms[:, 1:], frame[["x"]].to_numpy()]))
    weighted = design.T @ sparse.diags(weights)
    normal, coef = sparse.csc_matrix(weighted @ design), np.zeros(design.shape[1])
    factors = splu(normal, "NATURAL", diag_pivot_thresh=0)
    for _ in range(3):
        coef += factors.solve(weighted @ (frame.y.to_numpy() - design @ coef))
    return coef[-1], frame.y - design @ coef


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("shape", ["mixed", "chain", "tree", "two halves"])
def test_every_method_gives_the_dummies_fit(shape, weights):
    frame = careers(shape)
    slope, resid = by_lu(frame, frame.w.to_numpy() if weights else np.ones(len(frame)))
    for on in (False, True):
        with forcing(on, "gradients on the tables", "gradients before factoring"):
            fit = frame.reg.fit("y ~ x | worker + firm", weights=weights)
        close(fit.coef["x"], slope, 1e-11)
        close(fit.resid, resid, 0, 1e-8 * frame.y.std())
        assert fit.df_resid == len(frame) - 5 * 1_500


@pytest.mark.parametrize("shape", ["mixed", "chain"])
def test_gradients_alone_do_if_the_matrix_would_be_too_large(shape, monkeypatch):
    frame = careers(shape)
    expected = frame.reg.fit("y ~ x | worker + firm")
    monkeypatch.setattr(tuning, "MOST_REDUCED_ENTRIES", 100)
    close(frame.reg.fit("y ~ x | worker + firm").resid, expected.resid, 0, 1e-6)


def test_not_converging_is_an_error(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_REDUCED_ENTRIES", 100)
    monkeypatch.setattr(tolerances, "MOST_GRADIENT_STEPS", 20)
    with refuses("did not converge"):
        careers("chain").reg.fit("y ~ x | worker + firm")


@pytest.mark.parametrize("seed", range(30))
def test_the_rank_is_exact_for_any_sparse_factors(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(40, 150))
    sizes = rng.integers(2, rows // 2, rng.integers(2, 6))
    frame = pd.DataFrame(
        {f"f{place}": rng.integers(size, size=rows) for place, size in enumerate(sizes)}
    )
    dummies = pd.get_dummies(frame.astype(str)).to_numpy(float)
    y = rng.normal(size=rows)
    fit = frame.assign(y=y).reg.fit(f"y ~ 1 | {' + '.join(frame)}")
    assert fit.df_resid == rows - np.linalg.matrix_rank(dummies)
    close(fit.fitted, dummies @ np.linalg.lstsq(dummies, y, rcond=1e-10)[0], 0, 1e-8)


def test_the_three_way_effects_of_trade():
    """For N countries and T years, `ij + it + jt` has the rank `N² + 2 N T - 2 N - T + 1`."""
    countries, years = 12, 9
    frame = pd.MultiIndex.from_product(map(range, (countries, countries, years)), names=list("ijt"))
    frame = frame.to_frame(index=False).assign(y=lambda d: np.sin(d.index**2))
    rank = countries**2 + 2 * countries * years - 2 * countries - years + 1
    assert frame.reg.fit("y ~ 1 | i:j + i:t + j:t").df_resid == len(frame) - rank


def test_redundant_levels_beyond_the_limit_stay_counted(monkeypatch):
    frame = pd.MultiIndex.from_product(map(range, (12, 12, 9)), names=list("ijt"))
    frame = frame.to_frame(index=False).assign(y=lambda d: np.sin(d.index**2))
    exact = frame.reg.fit("y ~ 1 | i:j + i:t + j:t")
    monkeypatch.setattr(tolerances, "MOST_PROBE_WORK", 5_000)
    bounded = exact.update()
    assert exact.df_resid - 9 < bounded.df_resid < exact.df_resid
    close(bounded.resid, exact.resid, 0, 1e-9)


def test_memory_grows_with_rows_and_levels_and_leverages_are_refused_by_name():
    frame = careers("mixed", firms=30_000)
    tracemalloc.start()
    fit = frame.reg.fit("y ~ x | worker + firm", cluster="worker")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6 * frame.memory_usage().sum()
    assert fit.se["x"] > 0
    assert fit.update(cov_type="HC1").se["x"] > 0
    plain = fit.update(cluster=None)
    assert np.isnan(plain.evaluate(frame)["coverage"])
    for needs_leverage in (plain.loo, plain.augment, lambda: plain.predict_interval(frame)):
        with refuses("need leverages.*over 5,000 levels. These have 30,000"):
            needs_leverage()
    with refuses("HC2 and HC3 need leverages"):
        fit.update(cov_type="HC3")
