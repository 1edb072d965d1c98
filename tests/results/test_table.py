"""`pdreg.table`: what it takes, what it refuses, and its numbers."""

import pickle
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pdreg
import pdreg.dask
from tests.support import r_data, random_frame, refuses, warns_once


def test_five_nested_models_in_latex_have_statsmodels_numbers():
    schools = r_data("AER", "CASchools").eval(
        "score = (read + math) / 2\nsize = students / teachers"
    )
    terms = ["size", "english", "lunch", "calworks", "income"]
    formulas = ["score ~ " + " + ".join(terms[:n]) for n in range(1, 6)]
    latex = pdreg.table([schools.reg.fit(own, cov_type="HC1") for own in formulas]).to_latex()

    assert latex.count(r"\begin{tabular}{lccccc}") == latex.count(r"\end{tabular}") == 1
    lines = [line.removesuffix(r"\\") for line in latex.splitlines() if " & " in line]
    rows = [[cell.strip() for cell in line.split("&")] for line in lines]
    at = {row[0]: place for place, row in enumerate(rows)}
    for column, formula in enumerate(formulas, 1):
        theirs = smf.ols(formula, schools).fit(cov_type="HC1", use_t=True)
        for term in ["Intercept", *terms]:
            expected = ["", ""]
            if term in theirs.params:
                stars = "*" * sum(theirs.pvalues[term] < level for level in (0.1, 0.05, 0.01))
                estimate = f"{theirs.params[term]:.3f}".replace("-", "$-$")
                expected = [estimate + f"$^{{{stars}}}$" * bool(stars), f"({theirs.bse[term]:.3f})"]
            assert [rows[at[term]][column], rows[at[term] + 1][column]] == expected
        assert rows[at["R$^2$"]][column] == f"{theirs.rsquared:.3f}"
        assert rows[at["N"]][column] == f"{theirs.nobs:.0f}"
        assert rows[at["Std. errors"]][column] == "HC1"


def test_headings(data):
    one, two = data.reg.fit("y ~ x"), data[:100].reg.fit("z ~ v")
    for fits, expected in [
        (one, ["(1)"]),
        ([one, two], ["(1)", "(2)"]),
        (iter([one, one]), ["(1)", "(2)"]),
        ({"a": one, 2020: two, ("b", 1): one}, ["a", "2020", "b, 1"]),
        (pd.Series({"a": one, "b": two}), ["a", "b"]),
    ]:
        assert pdreg.table(fits).to_frame().columns.tolist() == expected
    frame = pdreg.table([one, two]).to_frame()
    assert frame.loc[["Response", "N"]].to_numpy().tolist() == [["y", "z"], ["300", "100"]]


def test_groups_are_the_fits_of_their_rows(data):
    alone = {key: rows.reg.fit("y ~ x + g", cov_type="HC1") for key, rows in data.groupby("h")}
    grouped = data.reg.fit("y ~ x + g", by="h", cov_type="HC1")
    assert repr(pdreg.table(grouped)) == repr(pdreg.table(alone))


def test_a_failed_group_is_named(data):
    with warns_once("cannot be fitted"):
        grouped = data.assign(y=data.y.mask(data.h == "b")).reg.fit("y ~ x", by="h")
    assert "Could not be fitted: b." in pdreg.table(grouped).to_html()


def test_a_selection_is_one_column_with_a_caution(data):
    chosen = data.reg.select("y ~ x + z + v")
    pd.testing.assert_frame_equal(
        pdreg.table(chosen).to_frame(), pdreg.table(chosen.update()).to_frame()
    )
    assert "p-values are too small: (2)." in pdreg.table([chosen.update(), chosen]).to_html()


def test_dask_gives_the_same_table(data):
    frames = data, dd.from_pandas(data, npartitions=3)
    one, two = (pdreg.table(own.reg.fit("y ~ x + g", cluster="c"), drop="g") for own in frames)
    assert repr(one) == repr(two)


def test_it_is_immutable_and_pickles_without_rows():
    table = pdreg.table(random_frame(20_000).reg.fit("y ~ x | c"))
    before, frame = table.to_latex(), table.to_frame()
    frame.iloc[:] = "changed"
    with pytest.raises(AttributeError, match="cannot be changed"):
        table.digits = 2
    assert len(pickle.dumps(table)) < 1_500
    assert pickle.loads(pickle.dumps(table)).to_latex() == table.to_latex() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"digits": -1}, "whole number"),
        ({"digits": 2.5}, "whole number"),
        ({"digits": 99}, "at most 15"),
        ({"stars": [5, 1]}, "between 0 and 0.5"),
        ({"stars": [0.05, 0.05]}, "distinct"),
        ({"stars": [np.nan]}, "between"),
        ({"stars": "*"}, "False for none"),
        ({"stars": {0.05: "+"}}, "False for none"),
        ({"stats": ["N"]}, "it is 'nobs'"),
        ({"stats": "adjr2"}, "Did you mean 'adj_r2'"),
        ({"keep": 1}, "a name or a list"),
        ({"drop": [re.compile("x")]}, "a name or a list"),
        ({"keep": {"x": "X"}}, "a name or a list"),
        ({"rename": ["X"]}, "a dict of names"),
        ({"rename": {"x": 1}}, "a dict of names"),
    ],
)
def test_bad_options(df, options, message):
    with refuses(message):
        pdreg.table(df.reg.fit("y ~ x"), **options)


def test_what_is_not_fits(data):
    fit = data.reg.fit("y ~ x")
    for fits, message in [
        ([], "at least one fit"),
        (data, "not a DataFrame"),
        ("y ~ x", "not 'y ~ x'"),
        ({fit}, "not a set"),
        (fit.cv(), "not a CrossValidation"),
        ([fit, "y ~ z"], r"column \(2\) is 'y ~ z'"),
        ([fit, data.reg.fit("y ~ x", by="h")], "unpack it"),
    ]:
        with refuses(message):
            pdreg.table(fits)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("coef_omit", "drop="),
        ("labels", "rename="),
        ("model_names", "a dict of fits"),
        ("float_format", "digits="),
        ("output", "to_latex"),
    ],
)
def test_peers_options_give_ours(df, theirs, ours):
    with pytest.raises(TypeError, match=ours):
        pdreg.table(df.reg.fit("y ~ x"), **{theirs: 1})


def test_caption_and_label(df):
    table = pdreg.table(df.reg.fit("y ~ x"))
    floating = table.to_latex(caption="Top 1%", label="tab:top_1")
    assert "\\caption{Top 1\\%}\n\\label{tab:top_1}\n" + table.to_latex() in floating
    assert floating.endswith(r"\end{table}")
    with refuses("Give caption= too"):
        table.to_latex(label="a")
    with refuses("cannot refer"):
        table.to_latex(caption="a", label="a}b")
    with refuses("is text"):
        table.to_latex(caption=1)
