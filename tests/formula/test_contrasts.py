"""Contrasts are named as patsy names them, and must fit the levels."""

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
