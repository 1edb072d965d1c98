"""Frames that the tests of pandas and Dask sources share."""

import numpy as np
import pandas as pd


def sparse_total():
    """`t = a + b` in float32, where all are 0 but in 40 of 20,000 rows."""
    rng = np.random.default_rng(0)
    parts = np.zeros((20_000, 2), np.float32)
    parts[1::500] = rng.uniform(1, 9, (40, 2))
    frame = pd.DataFrame(parts, columns=["a", "b"])
    return frame.assign(t=frame.a + frame.b, y=rng.normal(size=len(frame)))
