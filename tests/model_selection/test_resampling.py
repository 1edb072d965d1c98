import io
import sys

import numpy as np
import pytest

from pdreg import progress
from tests.support import close, random_frame, refuses, warns_once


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


def test_the_bootstrap_agrees_with_robust_errors():
    fit = random_frame(2000).reg.fit("y ~ x + z", cov_type="HC0")
    bootstrap = fit.bootstrap()
    close(bootstrap.se, fit.se, rtol=0.08)
    close((bootstrap.conf_int() - fit.conf_int()).div(fit.se, axis=0), 0, atol=0.4)


def test_draws_that_lack_a_level(df):
    with warns_once(r"lacked the rows to estimate g\[T.solo\]"):
        draws = (
            df.assign(g=np.where(df.x == 12, "solo", "a")).reg.fit("y ~ x + g").bootstrap(50).coef
        )
    assert draws.isna().any().tolist() == [False, False, True]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "delay", "shown"),
    [(Terminal, 0, True), (Terminal, 60, False), (io.StringIO, 0, False)],
)
def test_progress_shows_for_long_work_in_a_terminal(data, monkeypatch, stream, delay, shown):
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    chosen = data.reg.select("y ~ x + z")
    monkeypatch.setattr(sys, "stderr", stream())
    chosen.bootstrap(3)
    assert ("Bootstrapping" in sys.stderr.getvalue()) == shown == bool(sys.stderr.getvalue())
    assert "Searching" not in sys.stderr.getvalue()


def test_an_interrupt_leaves_nothing_behind(data, monkeypatch):
    fit = data.reg.fit("y ~ x")
    expected = fit.bootstrap(5).coef

    def interrupt(self, steps=1):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(progress.Progress, "advance", interrupt)
        with pytest.raises(KeyboardInterrupt):
            fit.bootstrap(5)
    assert progress._outermost.get() is None
    close(fit.bootstrap(5).coef, expected)


def test_effects_of_the_clusters_themselves(data):
    with warns_once("one cluster decides"):
        fit = data.reg.fit("y ~ x + C(c)", cluster="c")
    assert fit.bootstrap(20).se.dropna().index.tolist() == ["x"]
    with warns_once("groups=False"):
        assert fit.cv().nobs == 0
