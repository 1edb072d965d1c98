"""A pandas frame as a source."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pdreg.rows import in_memory
from pdreg.sources.frame import source_of
from tests.formula.support import prepared
from tests.support import random_frame


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_an_own_copy_is_beyond_the_reach_of_the_array(names):
    array = np.arange(6.0).reshape(3, 2)
    source = source_of(pd.DataFrame(array, columns=["a", "b"], copy=False)).with_own_copy(names)
    array[:] = -1
    assert source.names == ("a", "b")
    assert in_memory(source).table["a"].tolist() == [0, 2, 4]


def test_a_pickle_holds_a_bare_column_once():
    _, ready = prepared(source_of(random_frame(10_000)), "y ~ x + log(z)")
    stored = pickle.dumps(ready.source)
    assert len(stored) < 4.1 * 8 * 10_000  # y, x, z and log(z)
    before = in_memory(ready.source)
    after = in_memory(pickle.loads(stored))
    assert after.values.keys() == before.values.keys()
    assert all(np.array_equal(after[key], before[key]) for key in before.values)
