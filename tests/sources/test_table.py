"""Reading columns by name, with and without the shortcuts."""

import io

import numpy as np
import pandas as pd
import pytest

from pdreg.sources.table import Table
from tests.support import close, forcing, refuses


def test_a_csv_with_spaces_after_commas(df):
    frame = pd.read_csv(io.StringIO(df.to_csv(index=False).replace(",", ", ")))
    for formula in ("y ~ x + g", "y ~ ` x` + Q(' g')"):
        fit = frame.reg.fit(formula, weights=" w")
        close(fit.coef, df.reg.fit("y ~ x + g", weights="w").coef)
        close(fit.predict(df), fit.fitted)
    assert frame.reg.fit("y ~ . - q", weights="w").terms == ["x", "z", "e", "g", "h"]


def test_names_in_either_unicode_form(df):
    composed, apart = "\u00e2ge", "a\u0302ge"
    for column in (composed, apart):
        for typed in (composed, apart):
            fit = df.rename(columns={"x": column}).reg.fit(f"y ~ log({typed})")
            close(fit.predict({typed: df.x}), df.reg.fit("y ~ log(x)").fitted)


def test_names_that_differ_only_in_spaces_are_ambiguous(df):
    with refuses("More than one column is named 'x'"):
        df.assign(**{"x ": df.z}).reg.fit("y ~ x")


DIRECT = "read numbers without a Series"


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x * c + log(z)", "y ~ C(c) + I(t - c)"])
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.assign(x=frame.x.mask(frame.c == 3)),
        lambda frame: frame.astype({"x": "float32"}),
        lambda frame: frame.assign(unused=np.inf),
        lambda frame: pd.concat([frame, frame.w], axis=1),
    ],
)
def test_reading_arrays_changes_nothing(data, formula, change):
    frame = change(data[["y", "x", "z", "c", "w"]].assign(t=2**53 + np.arange(300) ** 5))
    with forcing(True, DIRECT):
        ahead = frame.reg.fit(formula).tidy()
    with forcing(False, DIRECT):
        close(frame.reg.fit(formula).tidy(), ahead, rtol=1e-12)


@pytest.mark.parametrize("on", [True, False])
def test_reading_arrays_can_be_forced(data, on):
    table = Table(data[["y", "x", "z"]])
    with forcing(on, DIRECT):
        assert (table.plain_numbers("x") is not None) == on


@pytest.mark.parametrize("on", [True, False])
def test_names_are_never_stale(on):
    with forcing(on, "remember the names of the last frame"):
        for labels in (["a", "b"], ["a", "b"], ["b", "a"], [1, 2], [1.0, 2.0], ["1", "2"], []):
            frame = pd.DataFrame(columns=labels)
            assert Table(frame).names == tuple(map(str, labels))
