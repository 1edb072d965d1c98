"""What splines do beyond patsy's."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest

from tests.formula.support import values_of
from tests.support import close, printed, refuses


def test_splines_continue_beyond_their_bounds(df):
    new = pd.DataFrame({"x": [-3, 20]})
    close(df.reg.fit("y ~ bs(x, df=3)").predict(new), np.polyval(np.polyfit(df.x, df.y, 3), new.x))


def test_two_splines_of_one_column_learn_apart(df):
    first = np.asarray(patsy.bs(df.x, knots=[3]))[:, 0]
    second = np.asarray(patsy.bs(df.x, knots=[8]))[:, 0]
    close(
        values_of(df, "I(bs(x, knots=[3])[:, 0] + bs(x, knots=[8])[:, 0])"),
        first + second,
        atol=1e-15,
    )


NATURAL = json.loads((Path(__file__).parents[1] / "r/splines.json").read_text())


@pytest.mark.parametrize("term", NATURAL["bases"])
def test_ns_has_rs_columns_within_the_bounds_and_beyond(df, term):
    fit = df.assign(z=NATURAL["z"]).reg.fit(f"y ~ 0 + {term}")
    close(fit.design_matrix(), NATURAL["bases"][term]["fitted"], atol=1e-12)
    close(fit.design_matrix({"z": NATURAL["new"]}), NATURAL["bases"][term]["new"], atol=1e-12)


def test_ns_gives_rs_fit(df):
    assert df.assign(z=NATURAL["z"]).reg.fit("y ~ ns(z, df=3)").r2 == printed(0.759204)


@pytest.mark.parametrize(
    ("term", "message"),
    [("ns(x)", "either df="), ("ns(x, knots=[40])", "inside it"), ("ns(x, 0)", "df of ns")],
)
def test_bad_ns(df, term, message):
    with refuses(message):
        df.reg.fit(f"y ~ {term}")
