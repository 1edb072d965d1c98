import pytest

import pdreg
from tests.support import warns_once


def row(table, label, below=0):
    frame = table.to_frame()
    return frame.iloc[frame.index.tolist().index(label) + below].tolist()


def notes(table):
    return " ".join(repr(table).rpartition("---\n")[2].split())


def test_a_factor_has_one_row_whether_absorbed_or_dropped(data):
    formulas = ["y ~ x", "y ~ x + C(c)", "y ~ x | c", "y ~ x + g:h + z", "y ~ x | h:g"]
    fits = [data.reg.fit(formula) for formula in formulas]
    table = pdreg.table(fits, keep="x")
    assert table.to_frame().index.tolist() == [
        *("Response", "x", "", "c", "g:h", "N", "R²", "Within R²", "Std. errors")
    ]
    assert row(table, "c") == ["No", "Yes", "Yes", "No", "No"]
    assert row(table, "g:h") == ["No", "No", "No", "Yes", "Yes"]
    within = [f"{fit.within_r2:.3f}" if fit.fixed_effects else "" for fit in fits]
    assert row(table, "Within R²") == within


def test_dummies_that_are_shown_need_no_row_but_count_in_one(data):
    dummies, absorbed = data.reg.fit("y ~ x + h"), data.reg.fit("y ~ x | h")
    assert not {"h", "Within R²", "Clustered by"} & set(pdreg.table(dummies).to_frame().index)
    assert row(pdreg.table([dummies, absorbed]), "h") == ["Yes", "Yes"]


def test_kinds_of_errors(data):
    options = [
        {},
        {"cov_type": "HC3"},
        {"cov_type": "HAC", "lags": 2},
        {"cluster": "c", "cov_type": "CR2"},
        {"cluster": ["c", "g"]},
        {"cluster": data.c.to_numpy()},
    ]
    fits = [data.reg.fit("y ~ x", **own) for own in options]
    table = pdreg.table(fits, stats=["cov_type", "n_clusters"])
    assert row(table, "Std. errors") == ["classical", "HC3", "HAC, 2 lags", "CR2", "CR1", "CR1"]
    assert row(table, "Clustered by") == ["", "", "", "c", "c, g", "unnamed"]
    assert row(table, "Clusters") == ["", "", "", "25", "4", "25"]
    assert row(table, "x", 1) == [f"({fit.se['x']:.3f})" for fit in fits]


def test_every_column_of_glance_can_be_a_row(data):
    fit = data.reg.fit("y ~ v | g", cluster="c")
    glance = fit.glance().iloc[0]
    cells = pdreg.table(fit, keep=[], stats=glance.index).to_frame().iloc[2:, 0]
    shown = [float(cell.replace(",", "").lstrip("<")) for cell in cells]
    assert shown == pytest.approx(glance.tolist(), abs=1e-3)


def test_stars_follow_the_fits_p_value(df):
    fit = df.reg.fit("y ~ x + z + e")
    p = fit.p_values["z"]
    for stars, count in [([p / 2, p * 1.1, p * 1.2], 2), (p, 0), (False, 0), (None, 0), ([], 0)]:
        assert row(pdreg.table(fit, stars=stars), "z")[0].count("*") == count
    assert "* p < 0.05, ** p < 0.001." in notes(pdreg.table(fit, stars=[0.001, 0.05]))
    assert "*" not in repr(pdreg.table(fit, stars=False))


@pytest.mark.parametrize("scale", [1e3, 1e5, 1e20])
def test_a_small_number_does_not_show_as_zero(data, scale):
    fit = data.assign(x=data.x * scale).reg.fit("y ~ x")
    table = pdreg.table(fit, digits=2, stars=False)
    assert float(row(table, "x")[0]) == pytest.approx(fit.coef["x"], rel=0.05, abs=0)
    assert float(row(table, "x", 1)[0].strip("()")) == pytest.approx(fit.se["x"], rel=0.05, abs=0)
    assert row(table, "Intercept") == [f"{fit.coef['Intercept']:.2f}"]


def test_an_aliased_coefficient_is_not_a_blank(data):
    with warns_once("Aliased"):
        fits = [data.reg.fit("y ~ x + I(2 * x)"), data.reg.fit("y ~ x")]
    table = pdreg.table(fits)
    assert [row(table, "I(2 * x)"), row(table, "I(2 * x)", 1)] == [["aliased", ""], ["", ""]]
    assert "Aliased:" in notes(table)
    assert "Aliased:" not in notes(pdreg.table(fits, keep="x"))


def test_an_unknown_error_has_no_stars(data):
    with warns_once("robust error of lone is NaN"):
        fit = data.assign(lone=(data.index == 0) * 1.0).reg.fit("y ~ lone", cov_type="HC1")
    table = pdreg.table(fit)
    assert row(table, "lone") + row(table, "lone", 1) == [f"{fit.coef['lone']:.3f}", "(NaN)"]
    assert "NaN: the data cannot" in notes(table)


def test_notes_say_what_changes_a_fits_meaning(data):
    counted = data.assign(n=2).reg.fit("y ~ x", frequency="n")
    table = pdreg.table([data.reg.fit("y ~ 0 + x"), data.reg.fit("y ~ x", weights="w"), counted])
    assert notes(table).endswith("uncentred: (1). Weighted by w: (2). Rows counted by n: (3).")
    assert row(table, "N") == ["300", "300", "600"]


def test_different_references_in_one_row_are_noted(data):
    whole, part = data.reg.fit("y ~ x + h"), data[data.h != "a"].reg.fit("y ~ x + h")
    stated = data.reg.fit("y ~ C(h, Treatment('b'))")
    expected = "The reference of h is a in (1); b in (2)."
    assert expected in notes(pdreg.table([whole, part]))
    assert expected in notes(pdreg.table([whole, stated], rename={"h": "h"}))
    assert "reference" not in notes(pdreg.table([whole, part], keep="x"))
    assert "reference" not in notes(pdreg.table([whole, whole]))
