"""`cut` and `qcut` against pandas' bins."""

import numpy as np
import pandas as pd
import pytest

from tests.support import close, refuses


@pytest.mark.parametrize("name", ["cut", "qcut"])
@pytest.mark.parametrize("column", ["x", "c"])
def test_bins_are_pandas_with_open_ends(data, name, column):
    fit = data.reg.fit(f"y ~ {name}({column}, 4)")
    expected = data.assign(bin=getattr(pd, name)(data[column], 4)).reg.fit("y ~ bin")
    close(fit.tidy(), expected.tidy())
    ends = expected.fitted[[data[column].idxmin(), data[column].idxmax()]]
    close(fit.predict({column: [-1000, 1000, None]}), [*ends, np.nan])


def test_given_edges_and_names(df):
    names = ["cut(x, edges)[(-inf, 4]]", "cut(x, edges)[(4, 8.5]]", "cut(x, edges)[(8.5, inf)]"]
    for edges in ([4, 8.5], [0, 4, 8.5, 20], [-np.inf, 4, 8.5, np.inf]):
        fit = df.reg.fit("y ~ 0 + cut(x, edges)", env={"edges": edges})
        assert list(fit.coef.index) == names
        close(fit.coef, df.y.to_numpy().reshape(3, 4).mean(axis=1))


def test_dates_and_float32(df):
    frame = df.assign(day=pd.date_range("2020-01-01", periods=12), f=(df.x / 10).astype("float32"))
    expected = df.reg.fit("y ~ I(x > 3)").coef
    fit = frame.reg.fit("y ~ cut(day, ['2020-01-03'])")
    assert fit.coef.index[1].endswith("[T.(2020-01-03, inf)]")
    close(fit.coef, expected)
    close(frame.reg.fit("y ~ cut(f, [0.3])").coef, expected)


def test_ties_give_fewer_bins(df):
    frame = df.assign(z=[0] * 9 + [1] * 3)
    close(frame.reg.fit("y ~ qcut(z, 4)").coef, frame.reg.fit("y ~ z").coef)


def test_an_undefined_value_has_no_bin(df):
    with refuses("undefined"):
        df.reg.fit("y ~ cut(log(z), 2)").predict({"z": [-1.0]})


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("cut(x, 1)", "number of bins"),
        ("qcut(x, 2.5)", "number of bins"),
        ("cut(x, [3, 2])", "rises"),
        ("cut(x)", "takes x, bins"),
        ("cut(g, 2)", "numeric"),
    ],
)
def test_bad_calls(df, term, message):
    with refuses(message):
        df.reg.fit(f"y ~ {term}")
