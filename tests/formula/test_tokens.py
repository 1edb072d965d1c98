"""Column names that are no Python names."""

import pytest

from tests.support import close, printed, refuses


@pytest.mark.parametrize(
    "name", ["unit price", "class", "Sepal.Width", "2020", "\N{MICRO SIGN}g", 7, "a-b", "x.1"]
)
def test_awkward_names(df, name):
    frame = df[["y", "x"]].rename(columns={"x": name})
    for formula in (f"y ~ `{name}`", "y ~ .", f"y ~ I(`{name}` + 0)", f"y ~ Q('{name}')"):
        assert frame.reg.fit(formula).coef.iloc[1] == printed(0.960490)
    for formula in (f"y ~ {name}", f"y ~ log({name})", f"{name} ~ y"):
        with refuses(f"`{name}`"):
            frame.reg.fit(formula)


def test_a_name_that_reads_as_a_formula(df):
    with refuses("`x-z`"):
        df.assign(**{"x-z": df.e}).reg.fit("y ~ x-z")


@pytest.mark.parametrize(
    "name", ["__import__('os').abort()", "a` + exit() + `b", "<b>x</b>", "Intercept", "", "a\nb"]
)
def test_names_are_never_run(df, name):
    frame = df[["y", "x", "z"]].rename(columns={"x": name})
    chosen = frame.reg.select("y ~ .")
    close(frame.reg.fit(chosen.formula).coef, df.reg.fit("y ~ x + z").coef)
    close(chosen.update(". ~ . - z").coef, df.reg.fit("y ~ x").coef)
