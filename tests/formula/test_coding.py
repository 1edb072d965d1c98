"""The design's columns against patsy's own matrices, and the cache of codings."""

import gc
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import patsy
import pytest

from tests.formula.support import design_of
from tests.support import close, forcing, random_frame

GRID = """
x + z; 0 + x; x - 1 + z; x * z; x:z:v; g; 0 + g; 0 + g + h; g * h; g:h; 0 + g:h; h + g:h; g / h
g / x; g * x; x:g; 0 + x:g; x + x:g; g * h * x; (x + g + h) ** 2; (x + z) * (g + h) - z:h
g:x + h:x; b; b * x; C(c); C(c % 3); C(g, Sum); C(g, Helmert) * x; C(g, Diff) + C(h, Poly)
0 + C(g, Sum) * C(h, Helmert); C(g, Treatment('g002')):x; C(h, levels=['c', 'a', 'b'])
C(h, [[1, 2], [0, 1], [3, 0]]); C(g, Sum):h; center(x) * standardize(z)
scale(x, ddof=1) + scale(z, center=False); bs(x, df=5); bs(x, df=4):h; h:bs(x, df=4)
bs(x, knots=[5, 6], degree=2); 0 + bs(x, df=6, include_intercept=True); 0 + cr(x, df=4)
cr(x, df=4, constraints='center'); 0 + cc(x, df=4); 0 + te(cr(x, df=3), cr(z, df=3))
bs(x, 3):bs(z, 3); te(cr(x, df=3), cc(z, df=3), constraints='center'); I(x ** 2) + np.log(z)
I(x > 6); Q('x') + Q("z"); np.column_stack([x, z]); center(np.log(x)) + bs(center(z), df=4)
I(x + z):b; np.where(b, x, z)
"""


@pytest.mark.parametrize("rows", [300, 6000])  # on the second, wide factors stay codes
@pytest.mark.parametrize(
    "right", [one.strip() for one in GRID.strip().replace("\n", ";").split(";")]
)
def test_columns_are_patsys(right, rows):
    frame = random_frame(rows, levels=10)
    response, design = patsy.dmatrices(f"y ~ {right}", frame, return_type="dataframe")
    fit = frame.reg.fit(f"y ~ {right}")
    assert sorted(fit.coef.index) == sorted(design.columns)
    expected = np.linalg.lstsq(design[fit.coef.index], response.y, rcond=None)[0]
    close(fit.coef, expected, atol=1e-10 * np.abs(expected).max())
    close(fit.predict(frame[:20]), design[fit.coef.index][:20] @ expected)


def test_levels_and_types_are_never_stale(df):
    for levels in (df.w, df.w * 1.0, df.w > 1, df.w + 1):
        frame = df.assign(w=levels)
        expected = patsy.dmatrix(
            "C(w)", frame.assign(w=levels.astype(object))
        ).design_info.column_names
        assert frame.reg.fit("y ~ C(w)").coef.index.tolist() == expected


@pytest.mark.parametrize("right", ["x + z", "g * x", "0 + g:h + bs(x, df=4):h"])
def test_a_shared_layout_changes_nothing(data, right):
    tables = []
    for on in (True, False):
        with forcing(on, "share the layout of a narrow design"):
            first, _ = design_of(data, f"y ~ {right}")
            second, _ = design_of(data, f"y ~ {right}")
            assert (first.coding.layout is second.coding.layout) == on
            tables.append(data.reg.fit(f"y ~ {right}").tidy())
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def many_levels(count):
    rows = np.arange(4 * count)
    return pd.DataFrame({"y": np.sin(rows), "x": np.cos(rows), "g": rows % count})


def test_a_wide_layout_goes_with_its_design():
    design, _ = design_of(many_levels(600), "y ~ 0 + C(g) + C(g):x")
    layout = weakref.ref(design.coding.layout)
    cells = weakref.ref(design.coding.blocks[0].cells)
    del design
    gc.collect()
    assert (layout(), cells()) == (None, None)


def test_treatment_coding_makes_no_matrix_of_levels():
    frame = many_levels(3000)
    tracemalloc.start()
    try:
        design, _ = design_of(frame, "y ~ x + C(g)")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(design.coding.names) == 3001
    assert peak < 3000 * 3000  # an eighth of such a matrix
