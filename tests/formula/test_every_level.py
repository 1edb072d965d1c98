import pytest

from tests.support import close, refuses


def test_every_level_has_a_column_but_two_levels_have_one(df):
    names = df.reg.ridge("y ~ g + h + x:h").coef.index.tolist()
    assert names == ["Intercept", "g[a]", "g[b]", "g[c]", "h[T.v]", "x:h[u]", "x:h[v]"]


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_the_reference_changes_no_prediction(df, method):
    fit = getattr(df.reg, method)
    expected = fit("y ~ x * h + g", penalty=0.1).fitted
    close(fit("y ~ x * C(h, Treatment('v')) + C(g, Sum)", penalty=0.1).fitted, expected)


def test_an_interaction_is_penalised_as_its_own_columns_are(df):
    written = df.assign(u=df.x * (df.h == "u"), v=df.x * (df.h == "v"), xz=df.x * df.z)
    expected = written.reg.ridge("y ~ h + u + v + xz", penalty=0.3).fitted
    close(df.reg.ridge("y ~ h + x:h + x:z", penalty=0.3).fitted, expected)


def test_contrasts_that_span_less_are_refused(df):
    with refuses("every level a column"):
        df.reg.ridge("y ~ C(g, [[1], [2], [3]])")
