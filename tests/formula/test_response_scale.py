"""`scale="original"` on new rows, against Duan's mean written out over the residuals."""

import dask.dataframe as dd
import numpy as np
import pytest

import pdreg.dask  # noqa: F401
from tests.support import close, refuses

INVERSES = {
    "log": np.exp,
    "np.log2": np.exp2,
    "log10": lambda t: 10**t,
    "log1p": np.expm1,
    "sqrt": np.square,
}


@pytest.mark.parametrize("name", INVERSES)
@pytest.mark.parametrize("terms", ["x + h", "0 + x", "x + I(2 * z) + z | g"])
@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
def test_predictions_intervals_and_scores(data, name, terms):
    train, new, inverse = data[:200], data[200:], INVERSES[name]
    fit = train.reg.fit(f"{name}(y) ~ {terms}", weights="w")
    each = inverse(np.add.outer(fit.predict(new).to_numpy(), fit.resid.to_numpy()))
    expected = np.average(each, axis=1, weights=train.w)
    close(fit.predict(new, scale="original"), expected)

    table = fit.predict_interval(new, scale="original")
    close(table.fitted, expected)
    ends = fit.predict_interval(new)[["low", "high"]]
    close(table[["low", "high"]], inverse(ends.clip(0) if name == "sqrt" else ends))
    of_mean = fit.predict_interval(new, kind="confidence", scale="original")
    close((of_mean.high - of_mean.low) / of_mean.std_error, [2 * 1.972] * len(new), rtol=0.01)
    assert of_mean.fitted.between(of_mean.low, of_mean.high).all()

    scores, errors = fit.evaluate(new, scale="original"), new.y - expected
    baseline = new.y - np.average(train.y, weights=train.w)
    close(scores.rmse**2, np.average(errors**2, weights=new.w))
    close(scores.bias, np.average(errors, weights=new.w))
    close(scores.r2_train_mean, 1 - (errors**2 @ new.w) / (baseline**2 @ new.w))
    close(scores.coverage, new.y.between(table.low, table.high).mean())


def test_a_root_below_zero_bounds_at_zero(data):
    fit = data.assign(y=(data.x - data.x.min()) ** 2).reg.fit("sqrt(y) ~ z")
    assert fit.predict_interval({"z": [2.0]}).low.item() < 0
    assert fit.predict_interval({"z": [2.0]}, scale="original").low.item() == 0


def test_the_function_is_known_by_what_it_is(data):
    expected = data.reg.fit("log(y) ~ x").predict(data, scale="original")
    close(data.reg.fit("ln(y) ~ x", env={"ln": np.log}).predict(data, scale="original"), expected)
    with refuses("cannot undo log"):
        data.reg.fit("log(y) ~ x", env={"log": lambda y: y**2}).predict(data, scale="original")


@pytest.mark.parametrize("response", ["log(y + 1)", "I(y**2)", "center(y)", "exp(z)"])
def test_other_responses_are_refused(data, response):
    with refuses("cannot undo"):
        data.reg.fit(f"{response} ~ x").cv(scale="original")


def test_a_plain_response_is_its_own_scale(data):
    fit = data.reg.fit("y ~ 0 + x")
    close(fit.predict(data, scale="original"), fit.fitted)
    with refuses("'model' or 'original'|'model', 'original'"):
        fit.predict(data, scale="response")


@pytest.mark.parametrize("response", ["y", "log(y)", "sqrt(y)"])
def test_a_standardized_response_comes_all_the_way_back(data, response):
    fit = data.reg.fit(f"{response} ~ x + h")
    for ask in (
        lambda one: one.predict_interval(data, scale="original"),
        lambda one: one.evaluate(data, scale="original").drop("bias"),
        lambda one: one.cv(scale="original").glance(),
        lambda one: one.loo(scale="original").glance(),
    ):
        close(ask(fit.standardized()), ask(fit))


def test_smearing_is_found_when_asked_for_and_outlives_the_rows(data):
    fit = data.reg.fit("log(y) ~ x")
    assert fit._model.smearing is None
    parted = fit._without_rows()
    expected = np.exp(fit.fitted) * np.exp(fit.resid).mean()
    close(parted.predict(data, scale="original"), expected)


def test_frequencies_groups_and_dask(data):
    formula, counts = "log(y) ~ x", data.c % 3
    copies = data.loc[data.index.repeat(counts)].reg.fit(formula)
    counted = data.reg.fit(formula, frequency=counts)
    close(counted.predict(data, scale="original"), copies.predict(data, scale="original"))

    groups, alone = data.reg.fit(formula, by="b"), data[data.b].reg.fit(formula)
    close(
        groups.predict(data, scale="original")[data.b],
        alone.predict(data[data.b], scale="original"),
    )
    close(groups.cv(scale="original").mse[True], alone.cv(scale="original").mse)

    lazy, fit = dd.from_pandas(data, 3), data.reg.fit(formula)
    on_dask = lazy.reg.fit(formula)
    for method in ("predict", "predict_interval"):
        found = getattr(on_dask, method)(lazy, scale="original").compute()
        close(found, getattr(fit, method)(data, scale="original"))
    close(on_dask.cv(2, scale="original").glance(), fit.cv(2, scale="original").glance())
    with refuses("Dask"):
        on_dask.loo(scale="original")
