"""Levels that singletons make redundant are counted exactly, with no search."""

import numpy as np
import pandas as pd
import pytest

import pdreg
from pdreg.linalg import tolerances
from tests.support import close


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sizes", [(80, 80, 80), (150, 70, 30), (40, 90, 60, 50), (400, 300, 300)])
def test_sparse_factors_have_the_rank_and_the_estimable_rows_of_dummies(sizes, seed, monkeypatch):
    monkeypatch.setattr(tolerances, "MOST_PROBE_WORK", 0)  # one probe, as on many rows
    rng, names = np.random.default_rng(seed), list("abcd")[: len(sizes)]
    frame = pd.DataFrame(rng.integers(sizes, size=(300, len(sizes))), columns=names)
    frame = frame.assign(x=rng.normal(size=300), y=rng.normal(size=300))
    # Fitted rows, and then rows that differ from one in a single factor.
    new = pd.concat([frame, frame.assign(b=rng.permutation(frame.b))])
    both = pd.get_dummies(new.drop(columns="y"), columns=names).to_numpy(float)
    design = both[:300]
    inverse = np.linalg.pinv(design, 1e-10)

    fit = pdreg.fit(frame, f"y ~ x | {' + '.join(names)}")
    assert fit.df_resid == 300 - np.linalg.matrix_rank(design)
    is_estimable = np.abs(both - both @ inverse @ design).max(axis=1) < 1e-8
    expected = np.where(is_estimable, both @ inverse @ frame.y, np.nan)
    close(fit.predict(new), expected, 1e-7, 1e-7)
