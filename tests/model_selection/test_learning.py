"""Learning curves, against refits."""

import numpy as np
import pytest

from tests.support import close, refuses


@pytest.mark.parametrize("right", ["x + z + h", "bs(x, df=4)", "x + I(x + 1e-6 * z)"])
def test_a_learning_curve_equals_refits(data, right):
    table = data.reg.fit(f"y ~ {right}", weights="w").learning_curve([40, 0.5], repeats=3).table
    rng, scores = np.random.default_rng(0), []
    for _ in range(3):
        stage = rng.permutation(np.repeat([0, 1, 2], [40, 110, 150]))
        fits = [
            (data[stage <= s].reg.fit(f"y ~ {right}", weights="w"), data[stage > s]) for s in (0, 1)
        ]
        scores.append([[fit.r2, fit.evaluate(rest).r2] for fit, rest in fits])
    assert table.index.tolist() == [40, 150]
    close(table[["train_r2", "test_r2"]], np.mean(scores, axis=0), rtol=1e-7)
    close(table[["train_r2_std", "test_r2_std"]], np.std(scores, axis=0, ddof=1), rtol=1e-6)


def test_bad_sizes(data):
    for sizes in ([300], [1], [], "many", [20.5]):
        with refuses("sizes must be"):
            data.reg.fit("y ~ x").learning_curve(sizes)


def test_no_default_size_is_smaller_than_a_group(data):
    table = data.assign(site=data.index // 60).reg.fit("y ~ x").learning_curve(groups="site").table
    assert (table.index[0], table.index[-1]) == (60, 240)
