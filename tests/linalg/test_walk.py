"""Passes over the rows: batches, runs and memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from pdreg.linalg import tuning
from tests.support import (
    close,
    fingerprint,
    random_frame,
)


@pytest.mark.parametrize("size", [7, 64, 1001])
@pytest.mark.parametrize(
    "formula", ["y ~ g * x + z + C(c)", "y ~ I(x + 900) + I((x + 900)**3) + I((x + 900)**2) + z"]
)
def test_batch_size_changes_nothing(monkeypatch, formula, size):
    frame = random_frame(4100, levels=11)
    expected = fingerprint(frame.reg.fit(formula, weights="w", cov_type="HC2"))
    monkeypatch.setattr(tuning, "BATCH_ROWS", size)
    close(fingerprint(frame.reg.fit(formula, weights="w", cov_type="HC2")), expected, rtol=1e-6)


def test_the_design_is_never_held_whole():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500_000, 11))).add_prefix("x")
    tracemalloc.start()
    frame.reg.fit("x0 ~ .", cov_type="HC3").loo()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame.memory_usage().sum() / 4


def test_no_digit_depends_on_the_number_of_threads():
    frame, answers = random_frame(300_000, levels=20), []
    for threads in (1, 2, 5):
        with threadpool_limits(threads):
            fit = frame.reg.fit("y ~ x + z + v + g", weights="w", cluster="c")
            answers.append([*fit.coef, *fit.se, fit.cv().r2, fit.loo(groups=False).r2])
    assert answers[0] == answers[1] == answers[2]
