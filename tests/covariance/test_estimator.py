"""What holds for every covariance estimator."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.support import close, printed, random_frame


def test_robust_tests_use_the_t_distribution(df):
    assert df.reg.fit("y ~ z", cov_type="HC3").p_values["z"] == printed(0.101272)


@pytest.mark.parametrize("last", ["z", "I(x + 1e-5 * z)"])
@pytest.mark.parametrize("start", ["g * x", "C(g, Sum) + x"])
@pytest.mark.parametrize("kind", ["HC1", "HC3", "cluster"])
def test_robust_errors_with_a_large_factor(start, last, kind):
    frame = random_frame(5000, levels=40)
    options = {"cluster": frame.index % 500} if kind == "cluster" else {"cov_type": kind}
    fit = frame.reg.fit(f"y ~ {start} + {last}", weights="w", **options)
    extra = {"groups": frame.index % 500} if kind == "cluster" else None
    # statsmodels is only accurate on the well-conditioned form of the same model.
    theirs = smf.wls(f"y ~ {start} + z", frame, weights=frame.w).fit(cov_type=kind, cov_kwds=extra)
    close(fit.se[last], theirs.bse["z"] * (1 if last == "z" else 1e5))
    close(
        fit.predict_interval(frame, kind="confidence").std_error,
        theirs.get_prediction(frame).se_mean,
    )


@pytest.mark.parametrize("kind", ["classical", "HC3", "cluster"])
def test_intervals_cover_and_tests_hold_their_size(kind):
    rng, rows, draws = np.random.default_rng(5), 120, 1000
    cluster, outcomes = np.arange(rows) // 2, []
    for _ in range(draws):
        x, z, noise = rng.normal(size=(3, rows))
        weights = rng.uniform(0.5, 2, rows)
        if kind == "cluster":
            x, noise = x[cluster], noise + rng.normal(size=rows)[cluster]
        noise = noise / weights**0.5 * (1 + np.abs(x) * (kind == "HC3") / 2)
        frame = pd.DataFrame({"x": x, "z": z, "w": weights, "c": cluster, "y": 1 + 2 * x + noise})
        fit = frame[1:].reg.fit(
            "y ~ x + z",
            weights="w",
            **({"cluster": "c"} if kind == "cluster" else {"cov_type": kind}),
        )
        low, high = fit.conf_int().loc["x"]
        outcomes.append(
            [
                low < 2 < high,
                fit.f_test("x = 2, z = 0").p_value > 0.05,
                fit.evaluate(frame[:1]).coverage,
            ]
        )
    close(np.mean(outcomes, axis=0), 0.95, atol=0.025)
