"""A model holds no rows, and does without them all that does not need them."""

import gc
import pickle
import tracemalloc

import pytest

from tests.support import random_frame, refuses

FORMULA = "log(y) ~ poly(x, 2) + bs(z, df=4) + g * v + h.str.upper()"


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3", "weights": "w"}, {"cluster": "c"}])
def test_a_model_predicts_and_tests_without_its_rows(options):
    frame = random_frame(500).assign(z=lambda d: d.z.mask(d.c == 0))
    fit = frame.reg.fit(FORMULA, **options)
    bare = pickle.loads(pickle.dumps(fit._without_rows()))
    assert str(bare) == str(fit)
    for call in (
        lambda fit: fit.predict(frame),
        lambda fit: fit.predict_interval(frame),
        lambda fit: fit.evaluate(frame.dropna()),
        lambda fit: fit.f_test("g:v"),
        lambda fit: fit.anova(),
        lambda fit: fit.vif(),
        lambda fit: fit.update(data=frame[:300]).tidy(),
    ):
        assert call(bare).equals(call(fit))
    for needs_rows in (lambda: bare.resid, bare.cv, bare.augment, bare.update):
        with refuses("needs the fitted rows"):
            needs_rows()


def test_a_model_does_not_grow_with_its_rows():
    small, large = (
        len(pickle.dumps(random_frame(rows).reg.fit(FORMULA, cluster="c")._without_rows()))
        for rows in (5_000, 50_000)
    )
    assert abs(large - small) < 100


def test_nothing_keeps_a_deleted_fit():
    frames = [random_frame(3_000, seed, levels=500 + seed) for seed in range(4)]
    frames.pop().reg.fit("y ~ 0 + C(g) + C(g):x").loo()
    tracemalloc.start()
    for frame in frames:
        frame.reg.fit("y ~ 0 + C(g) + C(g):x").loo()
    gc.collect()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 1e6 < 1e7 < peak
