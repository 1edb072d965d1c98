"""The wild cluster bootstrap."""

import numpy as np
import pytest

from tests.support import close, refuses, warns_once

WEBB = [-(0.5**0.5), -1, -(1.5**0.5), 0.5**0.5, 1, 1.5**0.5]


def by_refits(frame, others, null, weights, draws):
    """The p-value of `x = null`, with a real fit for each draw."""
    codes = np.unique(frame.c, return_inverse=True)[1]
    clusters = codes.max() + 1
    multipliers = np.random.default_rng(0).choice(
        WEBB if clusters < 12 else [-1, 1], (draws, clusters)
    )
    resid = frame.assign(y=frame.y - null * frame.x).reg.fit(f"y ~ {others}", weights=weights).resid

    def t_value(response):
        fit = frame.assign(y=response).reg.fit(f"y ~ x + {others}", weights=weights, cluster="c")
        return abs(fit.coef["x"] - null) / fit.se["x"]

    drawn = np.array([t_value(frame.y + resid * (own[codes] - 1)) for own in multipliers])
    return (np.sum(drawn >= t_value(frame.y) * (1 - 1e-9)) + 1) / (draws + 1)


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize(
    ("clusters", "others", "weights"),
    [(25, "z + h", None), (4, "z", "w"), (13, "z + C(c)", "w"), (7, "z + I(c == 2)", None)],
)
def test_against_refits(data, clusters, others, weights):
    frame = data.assign(c=data.c % clusters)
    fit = frame.reg.fit(f"y ~ x + {others}", weights=weights, cluster="c")
    null = round(fit.coef["x"] + 1.2 * fit.se["x"], 4)
    found = fit.wild_test(f"x = {null}", n=199)
    close(found.p_value, by_refits(frame, others, null, weights, 199))
    close(found.iloc[:, :3], fit.t_test(f"x = {null}").iloc[:, :3])


def test_the_interval_is_what_the_test_does_not_reject(data):
    fit = data.reg.fit("y ~ x + z", cluster="c")
    low, high = fit.wild_test("x + z", level=0.9).iloc[0, -2:]
    nulls = [low - 1e-7, low + 1e-7, high - 1e-7, high + 1e-7]
    p_values = fit.wild_test([f"x + z = {null}" for null in nulls]).p_value
    assert (p_values > 0.1).tolist() == [False, True, True, False]


def test_two_clusters_reject_nothing(data):
    found = data.reg.fit("y ~ x", cluster="b").wild_test("x")
    assert found.p_value.item() > 0.15
    assert found.iloc[0, -2:].tolist() == [-np.inf, np.inf]


def test_the_seed_decides_the_draws(data):
    fit = data.reg.fit("y ~ v + x + z", cluster="c")
    first, again, other = (fit.wild_test("v", random_state=seed) for seed in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)
    close(fit.update(data=data[::-1]).wild_test("v"), first)


def test_what_one_cluster_decides(data):
    with warns_once("one cluster decides"):
        fit = data.assign(d=1.0 * (data.c == 3)).reg.fit("y ~ x + d", cluster="c")
    with warns_once("test is NaN"):
        found = fit.wild_test(["d", "x"])
    assert found.iloc[0, 1:].isna().all()
    assert found.iloc[1].notna().all()


def test_refusals(data):
    with refuses("Fit with cluster= first"):
        data.reg.fit("y ~ x").wild_test("x")
    with refuses("two-way"):
        data.reg.fit("y ~ x", cluster=["c", data.index // 10]).wild_test("x")
    with refuses("n must be a whole number"):
        data.reg.fit("y ~ x", cluster="c").wild_test("x", n=0)
