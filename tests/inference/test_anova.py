"""ANOVA on awkward designs."""

import pytest

from tests.support import close, printed, refuses, warns_once


def test_anova(df):
    assert df.reg.fit("y ~ x + g").anova(1).loc["g", ["ss", "p_value"]].tolist() == [
        printed(1.9572),
        printed(0.707584),
    ]
    assert df.reg.fit("y ~ g + x", weights="w").anova(1).ss["g"] == printed(116.189)
    assert df.reg.fit("y ~ g * h").anova(3).loc["g", ["ss", "p_value"]].tolist() == [
        printed(33.1817),
        printed(0.246374),
    ]
    with warns_once("Aliased"):
        fit = df.query("not (g == 'a' and h == 'v')").reg.fit("y ~ g * h")
    assert fit.anova().loc["g:h", ["df", "ss"]].tolist() == [1, printed(13.6504)]
    close(fit.anova(1).ss.sum(), fit.tss)
    with refuses("type=2"):
        df.reg.fit("y ~ x", cov_type="HC3").anova(1)
    with refuses("1, 2, 3"):
        fit.anova(4)


@pytest.mark.filterwarnings("ignore:Aliased")
@pytest.mark.parametrize(
    "right",
    [
        "g * x + z + k + m",
        "0 + g + h * x",
        "g + I(g == 'g001') + x * h",
        "x + I(2 * x) + x:z + z",
        "m + h * x",
    ],
)
def test_type_2_is_a_difference_of_refits(data, right):
    frame = data.assign(k=data.z * 2 + 1, m=(data.h == "b") * 1.0)
    fit = frame.reg.fit(f"y ~ {right}", weights="w")
    for term, row in fit.anova(2)[:-1].iterrows():
        others = [t for t in fit.terms if not set(term.split(":")) <= set(t.split(":"))]
        without, with_it = (
            fit.update(f"y ~ {' + '.join(['1', *terms])}") for terms in (others, [*others, term])
        )
        assert row.df == with_it.df_model - without.df_model
        close(row.ss, without.rss - with_it.rss, atol=1e-9)


def test_mean_squares_and_effect_sizes(data):
    fit = data.reg.fit("y ~ x + g")
    table = fit.anova()
    close(table.ms.iloc[:-1] / table.ms["Residual"], table.f_value.iloc[:-1])
    close(table.partial_eta2["g"], 1 - fit.rss / data.reg.fit("y ~ x").rss)
