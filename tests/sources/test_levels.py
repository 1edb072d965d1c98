"""Which levels a factor has, and in what order."""

import pandas as pd
import pyarrow as pa
import pytest

from tests.support import printed


@pytest.mark.parametrize(
    "dtype",
    [
        object,
        "string",
        "category",
        pd.ArrowDtype(pa.string()),
        pd.ArrowDtype(pa.large_string()),
        pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())),
    ],
)
def test_unused_levels_go(df, dtype):
    fit = df.astype({"g": dtype}).query("x not in (1, 2, 4, 7)").reg.fit("y ~ g")
    assert (fit.coef["g[T.c]"], fit.p_values["g[T.c]"]) == (printed(2.075), printed(0.398062))


def test_a_categorical_keeps_its_order(df):
    frame = df.assign(w=pd.Categorical(df.w * 0.5, [2.0, 0.5, 1.5, 1.0]))
    assert frame.reg.fit("y ~ w").coef.index[1:].tolist() == ["w[T.0.5]", "w[T.1.5]", "w[T.1.0]"]
