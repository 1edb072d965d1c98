"""What is too large is refused before it is built."""

import numpy as np
import pandas as pd
import pytest

from tests.support import refuses


@pytest.mark.parametrize(
    ("formula", "culprit"),
    [
        ("y ~ x + id", "id"),
        ("y ~ x + C(a):C(b)", r"C\(a\):C\(b\)"),
        ("y ~ poly(x, 1000000)", "poly"),
        ("y ~ bs(x, df=1000000)", "bs"),
        ("y ~ bs(x, df=6000) + bs(a, 6000)", r"bs\(a, 6000\) takes"),
        ("y ~ poly(x, 9000):poly(a, degree=400)", "poly.* takes"),
        ("y ~ cr(x, df=1000000)", "cr"),
        ("y ~ (" + " + ".join(f"I(x + {i})" for i in range(40)) + ") ** 20", r"I\(x \+ 0\)"),
        ("y ~ " + " * ".join(f"I(x + {i})" for i in range(40)), r"I\(x \+ 0\)"),
        ("y ~ " + ":".join(f"I(x > {i})" for i in range(40)), r"I\(x > 0\)"),
        ("y ~ " + "(" * 5000 + "x" + ")" * 5000, "nested"),
        ("y ~ I(" + "-" * 50000 + "x)", "nested"),
        ("y ~ I(" + "x + " * 50000 + "x)", "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_limits(formula, culprit):
    rows = np.arange(200_000)
    frame = pd.DataFrame({"y": rows % 7, "x": rows, "a": rows % 499, "b": rows % 503})
    with refuses(culprit):
        frame.assign(id=np.char.add("id", rows.astype(str))).reg.fit(formula)
