"""Hoping that nothing is missing changes no result."""

import numpy as np
import pytest

from tests.support import close, forcing, random_frame, refuses


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_gap_among_many_rows_is_found(value):
    frame = random_frame(30_000)
    expected = frame.drop(12_345).reg.fit("y ~ x + g")
    frame.loc[12_345, ["x", "g"]] = value, "only here"
    if np.isnan(value):
        close(frame.reg.fit("y ~ x + g").tidy(), expected.tidy())
        close(expected.predict(frame), expected.fitted.reindex(frame.index))
    else:
        for call in (
            lambda: frame.reg.fit("y ~ x"),
            lambda: expected.predict(frame.assign(g="g000")),
        ):
            with refuses("index 12345"):
                call()


@pytest.mark.parametrize("on", [False, True])
def test_a_gap_in_a_row_of_no_weight_is_raised(on):
    frame = random_frame(2_001)
    frame.loc[1_234, ["x", "w"]] = np.nan, 0
    with forcing(on, "assume complete"), refuses("x is missing in 1 row"):
        frame.reg.fit("y ~ x", weights="w", missing="raise")


@pytest.mark.filterwarnings("ignore::pdreg.PdregWarning")
@pytest.mark.parametrize(
    "right", ["x + z", "z + x:k", "z + I(0 * z):x", "x + z + I(2 * z)", "x + h"]
)
def test_a_gap_drops_its_row_wherever_it_hides(right):
    frame = random_frame(2_001).assign(k="one level")
    frame.loc[1_234, ["x", "h"]] = np.nan, "A."  # a level that would be refused beside "a"
    frame.loc[5, "y"] = np.nan
    results = []
    for on in (False, True):
        with forcing(on, "assume complete"):
            fit = frame.reg.fit(f"y ~ {right}")
            results.append((str(fit), fit.predict(frame, unseen="nan").isna().sum()))
    assert results[0] == results[1]
    assert (fit.n_dropped, results[0][1]) == (2, 1)
