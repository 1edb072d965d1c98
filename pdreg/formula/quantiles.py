"""Quantiles of the training rows, as R and numpy define them by default (Hyndman and Fan's 7)."""

import numpy as np

from pdreg.arrays import Floats


def quantiles(values: Floats, count: int, frequencies: Floats | None = None) -> Floats:
    """So many points that cut the values, of shape (..., rows), into equal shares.

    Point k has the rank `k (n - 1) / (count + 1)` among the n sorted copies, from 0. The division
    comes last, so a whole rank gives exactly that row's value. A stack has frequencies.
    """
    copies = len(values) if frequencies is None else frequencies.sum(axis=-1, keepdims=True)
    ranks = np.arange(1, count + 1) * (copies - 1) / (count + 1)
    neighbours = np.array([np.floor(ranks), np.ceil(ranks)], np.intp)
    if frequencies is None:
        below, above = np.partition(values, np.unique(neighbours))[neighbours]
    else:
        order = values.argsort()
        # The copies of a stack's groups are counted on from one group to the next.
        ends = np.take_along_axis(frequencies, order, -1).cumsum()
        before = np.cumsum(copies, axis=0) - copies
        places = ends.searchsorted(neighbours + before, "right")
        below, above = np.take_along_axis(values, order, -1).take(places)
    return np.asarray(below + (above - below) * (ranks % 1))
