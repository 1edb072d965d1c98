"""What binding knows about a variable before it sees a row."""

import numpy as np
import pytest

from tests.formula.support import design_of
from tests.support import refuses


def test_data_must_be_columns(df):
    xx = df.x.to_numpy()  # noqa: F841
    with refuses("no column 'xx'"):
        df.reg.fit("y ~ xx")
    with refuses("must be columns"):
        df.reg.fit("y ~ I(z * xx)")


@pytest.mark.parametrize(
    "term", ["np.interp(z, grid, grid)", "x.isin(grid)", "np.digitize(z, bins=grid)"]
)
def test_a_parameter_may_be_as_long_as_the_frame(df, term):
    assert df.reg.fit(f"y ~ {term}", env={"grid": np.arange(12) / 2}).nobs == 12


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-x + np.pi * log(z))", True),
        ("C(g, Treatment('b'))", True),
        ("bs(x, knots=[5])", True),
        ("z.clip(1, 4)", False),
        ("np.cumsum(x)", False),
        ("sqrt(x)", False),  # the user's own
    ],
)
def test_only_known_parts_are_transparent(df, term, expected):
    design, _ = design_of(df, f"y ~ {term}", sqrt=lambda values: values**0.5)
    assert design.encoder.variables[design.formula.terms[0][0]].is_transparent == expected
