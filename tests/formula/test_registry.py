"""What `impute`, `lump`, `cut`, `qcut` and `ns` share: they learn from the rows in use."""

import pickle

import dask.dataframe as dd
import numpy as np
import pytest

import pdreg.dask  # noqa: F401
from tests.support import close, random_frame, refitted, refuses

ADDING_UP = ["impute(v, 'mean')", "impute(h)", "lump(c, 9)", "cut(x, 4)", "ns(x, knots=[6])"]
NEEDING_ALL = ["impute(v)", "qcut(x, 3)", "ns(x, df=3)"]
TERMS = [*ADDING_UP, *NEEDING_ALL, "lump(impute(h), 50):z", "C(qcut(impute(v), 3), Sum)"]


def gappy(rows=200):
    frame = random_frame(rows)
    return frame.assign(v=frame.v.mask(frame.b), h=frame.h.mask(frame.c < 4), n=frame.c % 3)


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize(
    ("rest", "options"), [("", {}), ("| g", {"weights": "w", "cov_type": "HC1"})]
)
def test_cross_validation_equals_refits(term, rest, options):
    def fit(rows):
        return rows.reg.fit(f"y ~ z + {term} {rest}", **options)

    frame = gappy()
    cv = fit(frame).cv(3)
    close(cv.predictions, refitted(frame, cv.fold_ids, fit))
    assert cv.nobs == len(frame)


def test_each_folds_coefficients_are_its_refits():
    frame, formula = gappy(), "y ~ z + lump(c, 7)"
    cv = frame.reg.fit(formula).cv(3)
    for fold, coef in cv.coef.iterrows():
        close(coef, frame[cv.fold_ids != fold].reg.fit(formula).coef.reindex(coef.index))


def test_a_search_and_a_comparison_learn_again():
    frame, formula = gappy(), "y ~ qcut(x, 3) + z + lump(c, 9) + impute(v)"
    cv = frame.reg.select(formula).cv(3)
    close(cv.predictions, refitted(frame, cv.fold_ids, lambda rows: rows.reg.select(formula)))
    assert (cv.coef.filter(like="lump") == 0).all(axis=None)
    table = frame.reg.compare([formula, "y ~ z"]).table
    close(table.cv_mse, [frame.reg.fit(one).cv().mse for one in table.index])


@pytest.mark.filterwarnings("ignore:.*lacks its reference level")  # each group has its own bins
@pytest.mark.parametrize("term", TERMS)
def test_frequencies_and_groups(term):
    frame, formula = gappy(400), f"y ~ z + {term}"
    copies = frame.loc[frame.index.repeat(frame.n)]
    close(frame.reg.fit(formula, frequency="n").tidy(), copies.reg.fit(formula).tidy())
    frame = frame.assign(half=frame.index % 2)
    close(frame.reg.fit(formula, by="half")[1].coef, frame[1::2].reg.fit(formula).coef)


@pytest.mark.parametrize("term", ADDING_UP)
def test_on_dask(term):
    frame, formula = gappy().sort_values("b", ignore_index=True), f"y ~ z + {term}"
    fit, expected = dd.from_pandas(frame, 4).reg.fit(formula), frame.reg.fit(formula)
    close(fit.coef, expected.coef)
    close(fit.cv(2).mse, expected.cv(2).mse)


@pytest.mark.parametrize("term", NEEDING_ALL)
def test_quantiles_are_refused_on_dask(term):
    with refuses("Dask"):
        dd.from_pandas(gappy(), 2).reg.fit(f"y ~ {term}")


def test_what_is_learned_does_not_grow_with_the_rows():
    formula = "y ~ impute(v) + impute(h) + lump(id) + cut(x, 3) + qcut(z, 3) + ns(w, 3)"
    sizes = []
    for rows in (200, 5000):
        frame = gappy(rows).assign(id=np.maximum(np.arange(rows), 50))
        variables = frame.reg.fit(formula)._model.design.encoder.variables
        sizes.append(len(pickle.dumps([dict(one.learned) for one in variables.values()])))
    assert sizes[1] < sizes[0] + 50


@pytest.mark.parametrize("name", ["impute", "lump", "cut", "qcut", "ns"])
def test_the_users_own_function_wins(df, name):
    fit = df.reg.fit(f"y ~ {name}(x)", env={name: lambda x: x**2})
    close(fit.coef, df.reg.fit("y ~ I(x**2)").coef)


def test_a_column_may_be_called_cut(df):
    fit = df.assign(cut=df.g).reg.fit("y ~ cut + cut(z, 2)")
    close(fit.fitted, df.reg.fit("y ~ g + I(z > 2.7)").fitted)
