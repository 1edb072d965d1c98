"""The F test between two fits."""

from tests.support import close, refuses


def test_fits_must_be_comparable(df):
    fit = df.reg.fit("y ~ x + z")
    for other, message in [
        (df[1:].reg.fit("y ~ x"), "rows"),
        (df.set_axis(range(1, 13)).reg.fit("y ~ x"), "rows"),
        (df.reg.fit("q ~ x"), "responses"),
        (df.reg.fit("y ~ x", weights="w"), "weights"),
        (df.reg.fit("y ~ e"), "not nested"),
        (df.assign(x=df.e).reg.fit("y ~ x"), "not nested"),
        (fit, "not nested"),
    ]:
        with refuses(message):
            fit.f_test(other)
    close(fit.f_test(df.reg.fit("y ~ 0 + x + z")).p_value, fit.p_values["Intercept"])
