"""Hashing addresses gives pandas' own codes."""

import numpy as np
import pandas as pd
import pytest

from pdreg.sources.factorize import factorize
from tests.support import forcing, printed


def test_equal_texts_in_separate_objects_are_one_level(df):
    frame = pd.concat([df] * 300, ignore_index=True)
    copies = {level: [f"level {level}" for _ in range(2)] for level in "abc"}
    mixed = pd.Series(
        [copies[level][row % 7 % 2] for row, level in enumerate(frame.g)], dtype=object
    )
    fit = frame.assign(g=mixed.mask(frame.index < 12)).reg.fit("y ~ g")
    assert (fit.n_dropped, fit.r2) == (12, printed(0.452408))


@pytest.mark.parametrize("on", [True, False])
@pytest.mark.parametrize("rows", [0, 1, 7, 3000])
@pytest.mark.parametrize("has_gaps", [True, False])
def test_either_way_gives_pandas_codes(on, rows, has_gaps):
    objects = ["a", "b", 1, 2.5]
    if has_gaps:
        objects += [None, np.nan, "".join(["c", "d"]), "".join(["c", "d"])]
    values = np.random.default_rng(0).choice(np.array(objects, object), rows)
    paths = [
        "factorize objects by their addresses",
        "factorize by address although few objects repeat",
        "factorize a few objects by comparing their addresses",
    ]
    with forcing(on, *paths):
        codes, uniques = factorize(values)
    expected_codes, expected_uniques = pd.factorize(values)
    assert codes.tolist() == expected_codes.tolist()
    assert uniques.tolist() == expected_uniques.tolist()


def test_an_object_that_the_sample_misses():
    values = np.array(["a", "b"] * 2_000, object)
    values[1] = "rare"
    codes, uniques = factorize(values)
    assert uniques[codes].tolist() == values.tolist()
