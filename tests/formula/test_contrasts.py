"""Contrasts are named as patsy names them, and must fit the levels."""

import pandas as pd
import pytest

from tests.support import close, refuses


@pytest.mark.parametrize(
    "levels", [[b"a", b"\xff", b"c"], [0.5, 1.0, 2.0], [(1, 2), (1, 3), (2, 1)]]
)
@pytest.mark.parametrize("start", ["", "0 + "])
def test_the_default_is_patsys_treatment(df, levels, start):
    frame = df.assign(g=[levels["abc".index(level)] for level in df.g])
    ours = frame.reg.fit(f"y ~ {start}C(g)").coef
    patsys = frame.reg.fit(f"y ~ {start}C(g, Treatment)").coef
    assert ours.index.tolist() == [name.replace(", Treatment", "") for name in patsys.index]
    close(ours, patsys)


def test_a_matrix_needs_a_row_for_each_level(df):
    with refuses("2 rows, for 3 levels"):
        df.reg.fit("y ~ C(g, [[1], [0]])")


@pytest.mark.parametrize("contrast", ["Treatment(-1)", "Treatment(2)", "Sum(omit=-1)"])
def test_among_numbers_a_number_is_a_level(contrast):
    frame = pd.DataFrame({"y": [1, 2, 5, 6, 9, 10], "k": [-2, -2, 0, 0, 1, 1]})
    with refuses("names the level .*: -2, 0, 1"):
        frame.reg.fit(f"y ~ C(k, {contrast})")
    close(frame.reg.fit("y ~ C(k, Treatment(0))").coef, [5.5, -4, 4])


def test_among_text_a_number_is_a_position(df):
    expected = df.reg.fit("y ~ C(g, Treatment('c'))").coef
    for reference in ("-1", "' c'"):
        close(df.reg.fit(f"y ~ C(g, Treatment({reference}))").coef, expected)


def test_intervals_are_named_as_pandas_prints_them(df):
    frame = df.assign(band=pd.cut(df.x, [0, 11, 12]))
    assert frame.reg.fit("y ~ band").coef.index[1] == "band[T.(11, 12]]"
    fit = frame.reg.fit("y ~ C(band, Treatment('(11, 12]'))")
    assert fit.coef.index[1].endswith(")[T.(0, 11]]")
    close(fit.t_test(fit.coef.index[1]).estimate, fit.coef[1:])
