"""`update` with other options equals a new fit with them."""

import pickle

import pytest

from tests.support import close, refuses

FORMULA = "y ~ x + z"


@pytest.mark.parametrize(
    ("old", "changes", "expected"),
    [
        ({}, {"weights": "w"}, {"weights": "w"}),
        ({"weights": "w"}, {"cov_type": "HC1"}, {"weights": "w", "cov_type": "HC1"}),
        ({"weights": "w", "cluster": "c"}, {"weights": None}, {"cluster": "c"}),
        ({"cov_type": "HC3"}, {"cluster": "c"}, {"cluster": "c"}),
        ({"cluster": "c"}, {"cov_type": "HC3"}, {"cov_type": "HC3"}),
        ({"cluster": "c"}, {"cov_type": "classical"}, {}),
        ({"cluster": "c"}, {"cluster": "g"}, {"cluster": "g"}),
        ({"cluster": "c"}, {"cluster": None}, {}),
        ({"cluster": "c"}, {"cov_type": None}, {"cluster": "c"}),
        ({"cov_type": "HC0"}, {"frequency": "c"}, {"cov_type": "HC0", "frequency": "c"}),
    ],
)
def test_equals_a_new_fit(data, old, changes, expected):
    updated = data.reg.fit(FORMULA, **old).update(**changes)
    assert repr(updated) == repr(data.reg.fit(FORMULA, **expected))


def test_rows_that_only_an_old_option_dropped_come_back(data):
    holed = data.assign(c=data.c.where(data.index > 9))
    assert holed.reg.fit(FORMULA, cluster="c").update(cluster=None).nobs == len(data)
    with refuses("cluster= is missing"):
        holed.reg.fit(FORMULA, cluster="c").update(missing="raise")


def test_values_stay_with_their_rows(data):
    fit = data.reg.fit(FORMULA, weights=data.w.to_numpy(), cluster=data.c.to_numpy())
    close(
        fit.update(weights=data.w**2).se, data.reg.fit(FORMULA, weights=data.w**2, cluster="c").se
    )
    with refuses("cluster= was given as values"):
        fit.update(data=data[:99], weights="w")
    other = fit.update(data=data[:99], weights="w", cov_type="HC1")
    close(other.se, data[:99].reg.fit(FORMULA, weights="w", cov_type="HC1").se)


def test_refusals(data):
    fit = data.reg.fit(FORMULA, cluster="c")
    with refuses("cluster="):
        fit.update(cluster="g", cov_type="HC1")
    with refuses("HC9"):
        fit.update(cov_type="HC9")
    with refuses("loaded from a pickle"):
        pickle.loads(pickle.dumps(fit)).update(weights="w")
    with pytest.raises(TypeError, match="by="):
        fit.update(by="g")


def test_the_dot_leaves_out_the_options_columns(data):
    frame = data[["y", "x", "c", "g"]].assign(t=range(len(data)))
    assert frame.reg.fit("y ~ .", frequency="c", time="t", unit="g").terms == ["x"]


def test_transforms_learn_afresh(data):
    updated = data.reg.fit("y ~ center(x) + bs(z, df=4)").update(data=data[:99], frequency="c")
    expected = data[:99].reg.fit("y ~ center(x) + bs(z, df=4)", frequency="c")
    close(updated.coef, expected.coef)
    close(updated.predict(data), expected.predict(data))
