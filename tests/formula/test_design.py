"""What a design knows, and that it holds no rows."""

import pickle

import pytest

from pdreg.rows import ColumnKey, in_memory
from pdreg.sources.frame import new_source
from tests.formula.support import design_of
from tests.support import random_frame, refuses


def test_only_a_rowwise_design_is_used_on_other_rows(df):
    design, source = design_of(df, "y ~ z.clip(1, 4) + z.rank()")
    with refuses(r"^z.rank\(\) looks at other rows"):
        design.require_rowwise(source, "to predict")


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("cr(x, df=4)", True),
        ("z:cc(x, df=4)", True),
        ("te(cr(x, df=3), cr(z, df=3))", True),
        ("bs(x, df=5, include_intercept=True)", True),
        ("cr(x, df=4, constraints='center')", False),
        ("bs(x, df=5)", False),
        ("x", False),
    ],
)
def test_splines_that_span_the_constant(data, term, expected):
    design, _ = design_of(data, f"y ~ {term}")
    assert design.spline_spans_constant(design.formula.terms[0]) == expected


def test_a_function_named_like_a_spline_is_none(data):
    design, _ = design_of(data, "y ~ cr(x)", cr=lambda values: values)
    assert not design.spline_spans_constant(design.formula.terms[0])


def test_a_design_does_not_grow_with_the_rows():
    formula = "y ~ bs(x, df=4) + cr(z, df=3) + poly(v, 2) + C(c) + g.str.upper() + h"
    small, _ = design_of(random_frame(500), formula)
    large, _ = design_of(random_frame(50_000), formula)
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 100


def test_levels_are_counted_and_an_unseen_one_can_be_kept(df):
    design, _ = design_of(df.assign(y=df.y.mask(df.x < 3)), "y ~ g + x")
    assert {key.name: list(counts) for key, counts in design.level_counts.items()} == {
        "g": [2, 4, 4]
    }
    new = in_memory(new_source({"g": ["z", "b", None], "x": 1}))
    rows = design.encoder.read_new(["g", "x"], "mean", None, new)
    assert rows[ColumnKey("g")].tolist() == [3, 1]
