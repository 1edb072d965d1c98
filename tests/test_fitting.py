"""The options of a fit, and refits."""

import numpy as np
import pytest

import pdreg
from tests.support import close, printed, refuses


def test_a_weight_of_zero_is_no_row(df):
    weights = (df.x > 4) * 1
    fit = df.reg.fit("y ~ x", weights=weights)
    assert (fit.nobs, fit.n_dropped, fit.p_values["x"]) == (8, 4, printed(0.009457))
    assert df.reg.fit("y ~ x", weights=weights, cov_type="HC1").se["x"] == printed(0.236983)


def test_weights_are_matched_by_index(df):
    assert df.sort_values("z").reg.fit("y ~ x", weights=df.w).coef["x"] == printed(0.867436)


def test_bad_weights_and_clusters(df):
    for options, message in [
        ({"weights": df.e}, "negative"),
        ({"weights": df.w * np.inf}, "infinite"),
        ({"weights": "g"}, "numeric"),
        ({"weights": "ww"}, "Did you mean 'w'"),
        ({"weights": df.w[1:]}, "lacks the index"),
        ({"weights": df.w.set_axis([0] * 12)}, "duplicate"),
        ({"weights": [1, 2]}, "12 values"),
        ({"weights": df.w * 0}, "No row"),
        ({"cluster": np.ones(12)}, "one cluster"),
        ({"cluster": "g", "cov_type": "HC3"}, "Leave cov_type"),
    ]:
        with refuses(message):
            df.reg.fit("y ~ x", **options)


def test_missing_clusters_are_dropped(df):
    fit = df.reg.fit("y ~ x", cluster=df.g.where(df.x > 2))
    close(fit.tidy(), df[2:].reg.fit("y ~ x", cluster="g").tidy())


def test_bad_options(df):
    with pytest.raises(TypeError):
        df.reg.fit("y ~ x", robust=True)
    with refuses("'HC3'"):
        df.reg.fit("y ~ x", cov_type="HC9")
    with refuses("0.95"):
        df.reg.fit("y ~ x").conf_int(0.05)
    with refuses("DataFrame"):
        pdreg.fit("y ~ x", df)


def test_update(df):
    fit = df.reg.fit("y ~ 0 + x", weights="w")
    assert fit.update(". ~ . + z").formula == "y ~ 0 + x + z"
    assert fit.update("log(.) ~ z + . + 1").formula == "log(y) ~ z + x"
    assert df.reg.fit("y ~ x * g").update("~ . - x:g").terms == ["x", "g"]
    assert df.reg.fit("y ~ 1 + x").update("q ~ z").formula == "q ~ z"
    close(fit.update(data=df[:8]).coef, df[:8].reg.fit("y ~ 0 + x", weights="w").coef)
    with refuses("Make it a column"):
        df.reg.fit("y ~ x", weights=df.w).update(data=df)
