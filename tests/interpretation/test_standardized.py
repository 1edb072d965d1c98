import pickle

import numpy as np
import pytest

from tests.support import close, warns_once


def z_scores(values, weights=None):
    centred = values - np.average(values, weights=weights)
    return centred / np.sqrt(
        np.average(centred**2, weights=weights) * len(values) / (len(values) - 1)
    )


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("absorbed", ["", " | c"])
def test_it_is_the_fit_to_standardized_columns(data, weights, absorbed):
    frame = data.assign(v=data.v.mask(data.index < 20))
    fit = frame.reg.fit(f"log(y) ~ x * log(z) + g * v{absorbed}", weights=weights, cov_type="HC1")
    used = frame.dropna()
    columns = {"y": np.log(used.y), "x": used.x, "z": np.log(used.z), "v": used.v}
    by_hand = used.assign(
        **{name: z_scores(own, used.get(weights)) for name, own in columns.items()}
    )
    expected = by_hand.reg.fit(f"y ~ x * z + g * v{absorbed}", weights=weights, cov_type="HC1")
    scaled = fit.standardized()
    assert scaled.coef.index.equals(fit.coef.index)
    close(scaled.tidy(), expected.tidy(), 1e-8)
    close(scaled.predict(used), expected.fitted, atol=1e-12)
    close(scaled.cv().glance(), expected.cv().glance())
    close(pickle.loads(pickle.dumps(scaled)).standardized().tidy(), expected.tidy(), 1e-8)
    assert "In standard deviations from the mean: log(y), x, log(z), v." in repr(scaled)


def test_one_slope_is_the_correlation(data):
    close(data.reg.fit("y ~ x").standardized().coef, [0, data.y.corr(data.x)], atol=1e-14)


def test_aliased_and_constant_columns_stay_aliased(data):
    frame = data.assign(total=(data.x + 1e6) + data.z, one=0.1)
    with warns_once("total, one"):
        fit = frame.reg.fit("y ~ x + z + total + one")
    with warns_once("total, one"):
        close(
            fit.standardized().coef[["x", "z"]], frame.reg.fit("y ~ x + z").standardized().coef[1:]
        )
