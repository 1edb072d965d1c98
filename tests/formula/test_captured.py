"""A pickle must not smuggle the data in the user's functions and parameters."""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.formula.support import design_of
from tests.support import random_frame, refuses


def check(frame, held):
    """Check a fit whose function mentions `held`."""

    def bend(values):
        return values if held is None else values + 1

    design, source = design_of(frame, "y ~ bend(x)", bend=bend)
    design.check_holds_no_rows(source)
    return design


@pytest.mark.parametrize("rows", [12, 300])
@pytest.mark.parametrize(
    "part",
    [
        lambda frame: frame,
        lambda frame: frame[["x", "z"]],
        lambda frame: frame.x,
        lambda frame: frame.x.to_numpy(),
        lambda frame: frame.x.tolist(),
        lambda frame: frame[["z", "y"]].to_numpy(),
        lambda frame: {"tables": [SimpleNamespace(raw=frame)]},
        lambda frame: partial(np.interp, xp=frame.x, fp=frame.y),
    ],
)
def test_the_data_is_refused_by_name(rows, part):
    frame = random_frame(rows)
    with refuses(r"bend\(x\) uses the variable 'held', by way of 'bend'"):
        check(frame, part(frame))


def test_so_is_the_frame_that_it_was_cut_from(data):
    for held in (data, data.x):
        with refuses("'held'"):
            check(data[data.b], held)


def test_so_is_a_parameter(data):
    settings = {"middle": 6, "frame": data}
    design, source = design_of(data, "y ~ I(x - settings['middle'])", settings=settings)
    with refuses("the variable 'settings'. That holds"):
        design.check_holds_no_rows(source)


@pytest.mark.parametrize(
    "lookup",
    [
        3.5,
        np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]),  # as long as the frame
        pd.Series({"a": 1, "b": 5}),
        pd.DataFrame({"x": np.arange(5000) / 7, "rate": 0.2}),
        pd.DataFrame({"x": [1, 2], "y": [3, 4]}),
    ],
)
def test_a_lookup_table_is_allowed(df, lookup):
    design = check(df, lookup)
    assert pickle.loads(pickle.dumps(design)).coding.names == ("Intercept", "bend(x)")
