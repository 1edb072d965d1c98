"""Products among a large factor's levels, against the matrices written out."""

import numpy as np
import pytest
from scipy import linalg, sparse

from pdreg.linalg import ClusterScores, LevelScores, Whitening
from tests.support import close


def bartlett(times, lags):
    return linalg.toeplitz(np.maximum(1 - np.arange(times) / (lags + 1), 0))


@pytest.mark.parametrize("at_once", [1, 50, 10_000])
@pytest.mark.parametrize("lags", [0, 1, 6, 39])
def test_scores_with_lags_give_the_weighted_products(lags, at_once, monkeypatch):
    monkeypatch.setattr("pdreg.linalg.tuning.SCORES_AT_ONCE", at_once)
    rng = np.random.default_rng(lags)
    scores = rng.normal(size=(40, 12)) * (rng.random((40, 12)) < 0.2)
    scores[:, [0, 5, 11]] = 0.0
    whole = scores.T @ bartlett(40, lags) @ scores
    levels = LevelScores(sparse.csr_array(scores[:, :9]), lags)
    rows = rng.normal(size=(7, 9)) * (rng.random((7, 9)) < 0.3)

    close(levels.diagonal, whole.diagonal()[:9], 1e-12, 0)
    close(levels.dot(rows.T), whole[:9, :9] @ rows.T, 1e-12, 1e-13)
    expected = rows @ whole[:9, :9] @ rows.T
    close(levels.of_pairs(sparse.csr_array(rows)), expected, 1e-12, 1e-13)
    close(levels.of_each(sparse.csr_array(rows)), expected.diagonal(), 1e-12, 1e-13)

    border = ClusterScores(scores[:, 9:].T, None, None)
    meat = border.beside_levels(Whitening(None, np.eye(3), False), levels)
    close(meat.written_out(), whole, 1e-12, 1e-13)
