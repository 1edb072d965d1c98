"""A call that fails says what to do, in a few lines."""

import re
import traceback

import pytest

import pdreg
from tests.support import refuses


@pytest.mark.parametrize(
    ("call", "ours"),
    [
        (lambda df, fit: df.reg.fit("y ~ x", vcov="hetero"), "cov_type='HC1'"),
        (lambda df, fit: df.reg.select("y ~ x", robust=True), "cov_type='HC1'"),
        (lambda df, fit: df.reg.fit("y ~ x", data=df), "df.reg.fit(...)"),
        (lambda df, fit: pdreg.fit("y ~ x", data=df), "pdreg.fit(df, ...)"),
        (lambda df, fit: df.reg.fit("y ~ x", clustre="g"), "Did you mean cluster=?"),
        (lambda df, fit: fit.conf_int(alpha=0.05), "level="),
        (lambda df, fit: fit.predict(newdata=df), "Use new="),
        (lambda df, fit: fit.anova(typ=2), "Use type="),
        (lambda df, fit: fit.cv(seed=1), "random_state="),
        (lambda df, fit: fit.loo(k=3), "It takes groups, time, unseen, scale."),
        (lambda df, fit: fit.tidy(0.9, 1), "tidy(): too many"),
    ],
)
def test_a_peers_option_gets_ours(df, call, ours):
    with pytest.raises(TypeError, match=re.escape(ours)):
        call(df, df.reg.fit("y ~ x"))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda df, fit: fit.anova(fit), "small.f_test(big)"),
        (lambda df, fit: fit.augment(df), "predict(new)"),
        (lambda df, fit: fit.cv(df), "not a DataFrame"),
        (lambda df, fit: fit.cv(groups=fit), "not a Fit"),
        (lambda df, fit: fit.tidy(fit), "not a Fit"),
        (lambda df, fit: fit.learning_curve(df), "not a DataFrame"),
        (lambda df, fit: df.reg.select("y ~ x", keep=fit), "names a Fit"),
        (lambda df, fit: pdreg.fit("y ~ x", df), "the frame comes first"),
    ],
)
def test_no_message_holds_a_whole_object(df, call, words):
    with refuses(re.escape(words)) as caught:
        call(df, df.reg.fit("y ~ x"))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("term", ["xx", "log(xx)", "x.nothing()", "I(x + 'a')"])
def test_a_traceback_is_short(df, term):
    with refuses(".") as caught:
        df.reg.fit(f"y ~ {term}")
    assert "".join(traceback.format_exception(caught.value)).count('File "') == 3


def test_a_traceback_keeps_the_users_own_code(df):
    def broken(values):
        raise KeyError("mine")

    with refuses("mine") as caught:
        df.reg.fit("y ~ broken(x)")
    cause = traceback.extract_tb(caught.value.__cause__.__traceback__)
    assert [frame.name for frame in cause] == ["broken"]


def test_several_arguments_where_a_list_is_meant(df):
    fit = df.reg.fit("y ~ x + z")
    with pytest.raises(TypeError, match="Give fits= a list"):
        pdreg.table(fit, fit)
    with pytest.raises(TypeError, match="Give by= a list"):
        fit.means("x", by="z")
