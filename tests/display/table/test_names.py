import pytest

import pdreg
from tests.support import refuses


def labels(fits, **options):
    frame = pdreg.table(fits, stats=[], **options).to_frame()
    return [label for label in frame.index[1:] if label]


def test_spellings_of_one_coefficient_share_a_row(data):
    fits = [data.reg.fit("y ~ x * b + I(z^2)"), data.reg.fit("y ~ I(z ** 2) + b * x")]
    frame = pdreg.table(fits).to_frame()
    assert frame["(1)"].tolist() == frame["(2)"].tolist()
    assert labels(fits) == fits[0].coef.index.tolist()


def test_the_intercept_leads_and_a_terms_levels_stay_together(data):
    fits = [data[data.h != "c"].reg.fit("y ~ h + x | c"), data.reg.fit("y ~ h + x")]
    assert labels(fits) == ["Intercept", "h[T.b]", "h[T.c]", "x", "c"]


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        ("x", ["x"]),
        (["z : x", "Intercept", "x", "x"], ["x:z", "Intercept", "x"]),
        ("I(z^2)", ["I(z ** 2)"]),
        ("unit price", ["`unit price`"]),
        ("`unit price`", ["`unit price`"]),
        ("poly(v,2)", ["poly(v, 2)[0]", "poly(v, 2)[1]"]),
        ("poly(v,2)[1]", ["poly(v, 2)[1]"]),
        ([], []),
    ],
)
def test_names_are_taken_as_typed(data, keep, expected):
    frame = data.assign(**{"unit price": data.w})
    fit = frame.reg.fit("y ~ x * z + I(z ** 2) + `unit price` + poly(v, 2)")
    assert labels(fit, keep=keep) == expected
    assert labels(fit, drop=keep) == [name for name in fit.coef.index if name not in expected]


def test_drop_applies_after_keep(data):
    fit = data.reg.fit("y ~ x * h")
    assert labels(fit, keep=["h", "h:x"], drop="h[T.b] : x") == [
        *("h[T.b]", "h[T.c]", "x:h[T.c]"),
        "x:h",
    ]


def test_a_column_names_its_factor_unless_it_is_a_term(data):
    as_factor, as_number = data.reg.fit("y ~ C(c) + C(h)"), data.reg.fit("y ~ c + h")
    assert labels(as_factor, drop=["c", "h"]) == ["Intercept", "c", "h"]
    assert labels([as_factor, as_number], keep="c") == ["c", "c", "h"]
    assert labels([as_factor, as_number], drop=["C(c)", "h"]) == ["Intercept", "c", "c", "h"]


@pytest.mark.parametrize("name", ["c", "C(c)", "h : g"])
def test_an_absorbed_factor_is_a_known_name(data, name):
    assert labels(data.reg.fit("y ~ x | c + g:h"), drop=name) == ["x", "c", "g:h"]


def test_a_label_serves_in_levels_and_interactions(data):
    fit = data.assign(state=data.index % 20).reg.fit("y ~ x * h + z:v | c", cluster="state")
    rename = {"x": "X", "h": "H", "h[T.c]": "Third", "v : z": "Both", "c": "Firm", "y": "Y"}
    assert labels(fit, rename=rename) == [
        *("X", "H[T.b]", "Third", "X:H[T.b]", "X:Third", "Both", "Firm")
    ]
    frame = pdreg.table(fit, rename={"y": "Y", "state": "State"}).to_frame()
    assert frame.loc[["Response", "Clustered by"], "(1)"].tolist() == ["Y", "State"]


@pytest.mark.parametrize("name", ["c", "C(c)"])
def test_a_factors_row_takes_its_label(data, name):
    fits = [data.reg.fit("y ~ x | c"), data.reg.fit("y ~ x + C(c)")]
    assert labels(fits, keep="x", rename={name: "Firm"}) == ["x", "Firm"]


def test_one_label_joins_coefficients_of_different_fits_only(data):
    rename = {"x": "Dose", "z": "Dose"}
    assert labels([data.reg.fit("y ~ 0 + x"), data.reg.fit("y ~ 0 + z")], rename=rename) == ["Dose"]
    with refuses("both be called 'Dose'"):
        labels(data.reg.fit("y ~ x + z"), rename=rename)


@pytest.mark.parametrize("option", ["keep", "drop", "rename"])
def test_an_unknown_name_gets_a_suggestion(penguins, option):
    fit = penguins.reg.fit("body_mass_g ~ species + year")
    with refuses(f"{option}= names 'specie'.*Did you mean 'species'"):
        pdreg.table(fit, **{option: {"specie": "S"} if option == "rename" else "specie"})


@pytest.mark.parametrize("name", ["", "x + z", "x - z", "x - 1", "x.*", "h[T.", "h[T.a]", "v", "y"])
def test_only_a_whole_name_is_known(data, name):
    with refuses("no term or coefficient"):
        pdreg.table(data.reg.fit("y ~ x + z + h"), keep=name)
