"""Which rows are used, and what is known about the others."""

import numpy as np
import pandas as pd

from pdreg.rows import in_memory
from pdreg.sources.frame import source_of
from tests.formula.support import prepared
from tests.support import random_frame, refuses, warns_once


def test_unusable_frames(df):
    with refuses("no rows"):
        df[:0].reg.fit("y ~ x + g")
    twice = pd.concat([df, df.z], axis=1)
    with refuses("More than one column is named 'z'"):
        twice.reg.fit("y ~ z")
    assert twice.reg.fit("y ~ x").nobs == 12


def test_the_columns_that_cost_rows_are_named(df):
    with warns_once(r"^10 rows dropped for a missing value \(z: 10\)"):
        fit = df.assign(z=df.z[:2]).reg.fit("y ~ x + z")
    assert "(z: 10)" in str(fit)


def test_gaps_are_counted_by_column_or_by_the_variable_that_made_them(df):
    frame = df.assign(y=df.y.mask(df.x == 1), z=df.z.mask(df.x > 10), g=df.g.mask(df.x == 5))
    _, ready = prepared(source_of(frame), "y ~ center(log(z)) + g + e.shift(3) + x")
    assert ready.gaps == {"y": 1, "z": 2, "g": 1, "e.shift(3)": 3}
    smaller = frame.reg.compare(["y ~ e.fillna(0)", "y ~ z"], k=2).fits["y ~ e.fillna(0)"]
    assert "(y: 1)" in str(smaller)
    assert prepared(source_of(df), "y ~ log(z) + g")[1].gaps == {}


def test_assuming_complete_concerns_only_bare_columns_and_does_not_linger():
    frame = random_frame(5000)
    frame.loc[1, "x"] = frame.loc[2, "z"] = np.nan  # where the sample does not look
    source = source_of(frame).assuming_complete()
    _, ready = prepared(source, "y ~ x + I(2 * z)")
    rows = in_memory(ready.source)
    assert np.setdiff1d(np.arange(5000), rows.positions).tolist() == [2]
    assert not rows.table.assume_complete
    assert not in_memory(source.restarted()).table.assume_complete


def test_a_gap_made_after_learning_is_raised_too(df):
    with refuses(r"center\(x\).shift\(1\) is missing in 1 row"):
        df.reg.fit("y ~ center(x).shift(1)", missing="raise")


def test_the_emptiest_column_is_named_first():
    frame = pd.DataFrame(1.0, range(12), [f"x{place}" for place in range(11)])
    frame = frame.mask(np.eye(12, 11, dtype=bool)).assign(worst=np.nan, y=1.0)
    with refuses("of 12 rows, worst is missing in 12; x0 is missing in 1;"):
        frame.reg.fit("y ~ .")
