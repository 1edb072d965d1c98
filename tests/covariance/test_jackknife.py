"""CR3."""

import numpy as np
import pytest

from tests.support import close, random_frame, warns_once


def by_refits(frame, formula, names, weights):
    whole = frame.reg.fit(formula, weights=weights).coef[names]
    refits = [frame[frame.c != c].reg.fit(formula, weights=weights) for c in frame.c.unique()]
    moves = np.array([refit.coef[names] - whole for refit in refits])
    return moves.T @ moves * (len(moves) - 1) / len(moves)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", ["y ~ x * h", "y ~ x + I((c == 3) + 1e-3 * v)"])
def test_against_refits(data, formula, weights):
    fit = data.reg.fit(formula, weights=weights, cluster="c", cov_type="CR3")
    close(fit.vcov, by_refits(data, formula, fit.coef.index, weights), 1e-7)
    assert fit.f_test("x").df_den == 24


@pytest.mark.parametrize("weights", [None, "w"])
def test_nested_effects_against_refits(data, weights):
    formula, slopes = "y ~ x + z + C(c)", ["x", "z"]
    with warns_once("one cluster decides"):
        fit = data.reg.fit(formula, weights=weights, cluster="c", cov_type="CR3")
    close(fit.vcov.loc[slopes, slopes], by_refits(data, formula, slopes, weights))


@pytest.mark.parametrize("clusters", [7, 900])
def test_many_batches_of_unequal_clusters(clusters):
    frame = random_frame(100_000)
    frame["c"] = (np.random.default_rng(0).random(len(frame)) ** 3 * clusters).astype(int)
    table = np.column_stack([np.ones(len(frame)), frame.x, frame.y])
    whole = table.T @ table
    rests = [whole - table[at].T @ table[at] for at in frame.groupby("c").indices.values()]
    coef, *refits = (np.linalg.solve(own[:2, :2], own[:2, 2]) for own in [whole, *rests])
    moves = np.array(refits) - coef
    fit = frame.reg.fit("y ~ x", cluster="c", cov_type="CR3")
    close(fit.vcov, moves.T @ moves * (len(moves) - 1) / len(moves), 1e-7)
