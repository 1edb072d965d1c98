"""The rows that a source hands out."""

import numpy as np
import pytest

from pdreg.rows import stable_order
from tests.support import forcing


@pytest.mark.parametrize("on", [True, False])
@pytest.mark.parametrize("largest", [5, 2**15 - 1, 2**15, 10**6])
@pytest.mark.parametrize("count", [0, 3, 1000])
def test_stable_order(on, largest, count):
    labels = np.random.default_rng(0).choice([-1, 0, 3, largest], count)
    with forcing(on, "sort codes as 16-bit integers"):
        assert stable_order(labels).tolist() == sorted(range(count), key=labels.__getitem__)
