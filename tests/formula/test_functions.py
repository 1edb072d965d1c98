"""Our names and the caller's in one namespace."""

from tests.support import close


def test_names_shared_with_functions(df):
    C = I = scale = 3  # noqa: E741, F841
    frame = df.assign(C=df.x, I=df.z, Q=df.e, scale=df.w)
    fit = frame.reg.fit("y ~ C + I(I) + Q('Q') + scale(scale) + C(g)")
    close(fit.r2, df.reg.fit("y ~ x + z + e + w + g").r2)
    close(df.reg.fit("y ~ I(x * scale) + C(g)").r2, df.reg.fit("y ~ x + g").r2)


def test_imported_look_alikes_do_not_shadow_ours(df):
    from math import log  # noqa: F401

    from numpy import poly  # noqa: F401
    from patsy import center  # noqa: F401

    close(
        df.reg.fit("y ~ log(z) + poly(x, 1) + center(e)").r2, df.reg.fit("y ~ np.log(z) + x + e").r2
    )
