"""Each part of an expression runs once, and any Python can be a part."""

from collections import Counter

import pandas as pd
import pytest

from tests.support import close, refuses

CALLS = Counter()


class Counted:
    """A function that counts its calls. A class, since a fit copies a function's variables."""

    def __new__(cls, values):
        CALLS["f"] += 1
        return values * 2


@pytest.mark.parametrize("missing", ["drop", "raise"])
@pytest.mark.parametrize(
    "term",
    [
        "f(x)",
        "C(f(w))",
        "center(f(x))",
        "I(center(z) * f(x))",
        "poly(center(f(x)), 2)",
        "bs(f(x), df=4)",
    ],
)
def test_a_fit_calls_a_function_once(data, term, missing):
    CALLS.clear()
    frame = data.assign(w=data.c % 3)
    frame.reg.fit(f"y ~ {term}", cluster="c", missing=missing, env={"f": Counted})
    assert CALLS["f"] == 1


def test_a_function_cannot_change_the_frame(df):
    def spoil(values):
        values.iloc[:] = values.iloc[::-1].to_numpy()
        return values

    before = df.copy()
    fit = df.reg.fit("y ~ spoil(z) + spoil(g) + z")
    pd.testing.assert_frame_equal(df, before)
    close(fit.r2, df.assign(a=df.z.values[::-1], b=df.g.values[::-1]).reg.fit("y ~ a + b + z").r2)


def test_a_ufunc_writes_into_no_argument(df):
    with refuses("takes 1 argument"):
        df.reg.fit("y ~ np.log(x, z)")
