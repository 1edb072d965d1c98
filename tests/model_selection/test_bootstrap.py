"""The bootstrap, against refits."""

import numpy as np
import pytest

from tests.support import close, random_frame, warns_once


@pytest.mark.parametrize("cluster", [None, "c"])
@pytest.mark.parametrize("call", ["fit", "select"])
@pytest.mark.parametrize("right", ["x * h + v", "x + I(x + 1e-6 * z)"])
def test_draws_equal_refits(data, right, call, cluster):
    draws = getattr(data.reg, call)(f"y ~ {right}", weights="w", cluster=cluster).bootstrap(4).coef
    rng, units = np.random.default_rng(0), data.c if cluster else data.index
    for _, draw in draws.iterrows():
        counts = np.bincount(
            rng.integers(units.nunique(), size=units.nunique()), minlength=units.nunique()
        )
        expected = getattr(data.loc[data.index.repeat(counts[units])].reg, call)(
            f"y ~ {right}", weights="w"
        ).coef
        close(draw, expected.reindex(draw.index, fill_value=0), rtol=1e-7)


def test_draws_that_lack_a_level(df):
    with warns_once(r"lacked the rows to estimate g\[T.solo\]"):
        draws = (
            df.assign(g=np.where(df.x == 12, "solo", "a")).reg.fit("y ~ x + g").bootstrap(50).coef
        )
    assert draws.isna().any().tolist() == [False, False, True]


def test_the_bootstrap_agrees_with_robust_errors():
    fit = random_frame(2000).reg.fit("y ~ x + z", cov_type="HC0")
    bootstrap = fit.bootstrap()
    close(bootstrap.se, fit.se, rtol=0.08)
    close((bootstrap.conf_int() - fit.conf_int()).div(fit.se, axis=0), 0, atol=0.4)


def test_effects_of_the_clusters_themselves(data):
    with warns_once("one cluster decides"):
        fit = data.reg.fit("y ~ x + C(c)", cluster="c")
    assert fit.bootstrap(20).se.dropna().index.tolist() == ["x"]
    with warns_once("groups=False"):
        assert fit.cv(unseen="nan").nobs == 0
