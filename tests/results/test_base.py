"""The rules that hold for every result."""

import pandas as pd
import pytest

import pdreg


def test_neither_frame_nor_result_can_change_the_other(df):
    before, weights = df.copy(), df.w.to_numpy(float, copy=True)
    fit = df.reg.fit("y ~ x + center(z) + g", weights=weights)
    expected = before.reg.fit(fit.formula, weights="w")
    pd.testing.assert_frame_equal(df, before)
    df.loc[0, ["y", "x", "z"]] = 99
    df["g"], weights[:] = "a", 1
    coef = fit.coef
    coef.iloc[0], coef.index.name = 0, "other"
    pd.testing.assert_frame_equal(fit.augment(), expected.augment())
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy())
    assert fit.coef.index.name == "term"
    with pytest.raises(AttributeError):
        fit.r2 = 1


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("params", "coef"), ("bse", "se"), ("rsquared", "r2"), ("ssr", "rss"), ("coef_", "coef")],
)
def test_foreign_names_point_to_ours(df, theirs, ours):
    with pytest.raises(AttributeError, match=rf"\.{ours}$"):
        getattr(df.reg.fit("y ~ x"), theirs)


def test_help_teaches_the_api(df):
    assert "formula" in df.reg.fit.__doc__
    for name in pdreg.__all__:
        public = getattr(pdreg, name)
        members = [getattr(public, m) for m in dir(public) if m[0] != "_" and name[:5] != "Pdreg"]
        assert public.__doc__
        assert all(member.__doc__ for member in members)
