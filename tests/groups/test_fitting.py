"""Every group equals a separate fit."""

import numpy as np
import pandas as pd
import pytest

from tests.support import close, r_data, random_frame, refuses, warns_once


def equals_separate_fits(frame, formula, by, **options):
    fits = frame.reg.fit(formula, by=by, **options)
    tidy, glance, augmented, predicted = (
        fits.tidy(),
        fits.glance(),
        fits.augment(),
        fits.predict(frame),
    )
    cv, loo = fits.cv(3, repeats=2), fits.loo()
    assert list(fits) == [key for key, _ in frame.groupby(by)]
    for key, rows in frame.groupby(by):
        alone = rows.reg.fit(formula, **options)
        close(fits[key].tidy(), alone.tidy())
        close(tidy.loc[key], alone.tidy(), rtol=1e-8)
        close(glance.loc[key], alone.glance().iloc[0], rtol=1e-8)
        close(augmented.loc[rows.index].iloc[:, -6:], alone.augment().iloc[:, -6:], 1e-7, 1e-10)
        close(predicted[rows.index], alone.predict(rows))
        for ours, expected in ((cv, alone.cv(3, repeats=2)), (loo, alone.loo())):
            close(ours.loc[key][:-1], expected.glance().iloc[0, :-1], rtol=1e-7)
            close(1 - ours.r2_train_mean[key], 1 - expected.r2_train_mean, rtol=1e-7)
    return fits


def test_gapminder():
    assert (
        len(equals_separate_fits(r_data("gapminder", "gapminder"), "lifeExp ~ year", "country"))
        == 142
    )


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "cov_type": "HC3"}, {"cov_type": "HC1"}, {"cluster": "c"}]
)
@pytest.mark.parametrize(
    "right", ["x + z", "0 + x", "1", "h * x", "0 + h + x:z", "poly(x, 2)", "t + I(t**2)"]
)
def test_kinds_of_model(right, options):
    frame = random_frame(500).assign(
        t=lambda d: d.x + 1000 * (d.g == "g001") + 1e4 * d.b, z=lambda d: d.z.mask(d.c == 0)
    )
    assert len(equals_separate_fits(frame, f"y ~ {right}", ["g", "b"], **options)) == 8


def test_a_bad_group_stops_no_other(data):
    frame = data.assign(g=data.g.mask(data.index == 0, "tiny").mask(data.index == 1, None))
    frame.loc[frame.g == "g001", "x"] = np.nan
    frame.loc[frame.index[frame.g == "g002"][0], "x"] = 0
    with warns_once(r"2 groups \('g001', 'g002'\) cannot be fitted.*'tiny'"):
        fits = frame.reg.fit("y ~ log(x)", by="g")
    assert list(fits) == list(fits.coef.index) == ["g000", "g003", "tiny"]
    assert "No row" in fits.failed["g001"]
    assert "undefined" in fits.failed["g002"]
    assert fits.n_dropped == 300 - frame.g.isin(list(fits)).sum()
    with pytest.raises(KeyError, match="could not be fitted"):
        fits["g001"]
    with warns_once("'tiny'.*could not be cross-validated"):
        assert fits.cv().r2.isna().tolist() == [False, False, True]
    assert fits.augment().fitted.notna().sum() == fits.nobs


def test_keys_in_predict(data):
    fits, new = data.reg.fit("y ~ x", by="h"), pd.DataFrame({"h": ["b", None, "new"], "x": 6})
    with refuses("'new'"):
        fits.predict(new)
    close(fits.predict(new, unseen="nan"), [fits["b"].predict(new)[0], np.nan, np.nan])
    assert data[["y", "x", "h"]].reg.fit("y ~ .", by="h").coef.columns.tolist() == [
        "Intercept",
        "x",
    ]
    with refuses("Did you mean 'h'"):
        data.reg.fit("y ~ x", by="hh")


def test_a_column_means_one_thing(data):
    frame = data.query("not (g == 'g000' and h == 'a') and not (g == 'g001' and h == 'c')")
    with warns_once(r"1 group \('g000'\) a factor lacks its reference"):
        fits = frame.reg.fit("y ~ h * x + z + b", by="g")
    assert fits.coef.loc["g000"].dropna().index.tolist() == ["z", "b[T.True]"]
    close(fits.coef.loc["g001"].dropna(), fits["g001"].coef)
    assert fits["g000"].coef.notna().all()


def test_fold_options_apply_within_groups(data):
    scores = data.reg.fit("y ~ x", by="h").cv(groups=data.c)
    close(scores.r2["b"], data.query("h == 'b'").reg.fit("y ~ x").cv(groups="c").r2)


def test_a_lag_is_taken_within_each_group(data):
    frame = data.assign(total=data.w.groupby(data.h).cumsum())
    fits = frame.reg.fit("y ~ log(total.diff())", by="h")
    close(fits.coef.loc["b"], data.query("h == 'b'")[1:].reg.fit("y ~ log(w)").coef)
    assert fits == fits


@pytest.mark.parametrize("closeness", [1e-1, 3e-2, 1e-2, 1e-4])
def test_nearly_collinear_groups_get_one_answer(closeness):
    frame = random_frame(3000, levels=100).assign(z=lambda d: d.x + closeness * d.z)
    fits = frame.reg.fit("y ~ x + z", by="g")
    close(fits.coef, [fit.coef for fit in fits.values()], rtol=3e-11)


def test_an_unseen_level_is_averaged_within_its_group(data):
    fits, new = data.reg.fit("y ~ x + h", by="g"), data[:9].assign(h=["a", "new", "b"] * 3)
    expected = [fits[row.g].predict(new.loc[[at]], unseen="mean")[at] for at, row in new.iterrows()]
    close(fits.predict(new, unseen="mean"), expected)
    with refuses("no fit for the group 'new'"):
        fits.predict(new.assign(g="new"), unseen="mean")
