"""`lump` against factors that were pooled beforehand."""

import numpy as np
import pandas as pd
import pytest

from tests.support import close, refuses


@pytest.mark.parametrize("dtype", [int, float, str, "category"])
def test_rare_and_unseen_levels_are_pooled(data, dtype):
    is_rare = data.groupby("c").c.transform("size") < 12
    expected = data.assign(c=data.c.mask(is_rare, 99)).reg.fit("y ~ C(c)")
    labels = data.c.map("L{:02}".format) if dtype is str else data.c.astype(dtype)
    fit = data.assign(c=labels).reg.fit("y ~ lump(c, min_count=12)")
    close(fit.tidy(), expected.tidy())
    assert fit.coef.index[-1] == "lump(c, min_count=12)[T.(other)]"
    new = {"c": ["new" if dtype is str else 77, None]}
    close(fit.predict(new), [expected.predict({"c": [99]}).item(), np.nan])


def test_without_a_pool_a_new_level_is_unseen(data):
    fit = data.reg.fit("y ~ lump(g)")
    with refuses("'new', which the fitted rows did not"):
        fit.predict({"g": ["new"]})
    close(fit.predict({"g": ["new"]}, unseen="mean"), [data.y.mean()])


def test_more_labels_than_a_design_could_hold():
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(30_000) < 0.2, -1, np.arange(30_000))
    frame = pd.DataFrame({"g": labels, "y": rng.normal(size=30_000)})
    close(frame.reg.fit("y ~ lump(g)").coef, frame.reg.fit("y ~ I(g >= 0)").coef)
