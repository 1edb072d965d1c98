"""Quantiles of the training rows, as R and numpy define them by default (Hyndman and Fan's 7)."""

import numpy as np

from pdreg.arrays import Floats


def quantiles(values: Floats, count: int, frequencies: Floats | None = None) -> Floats:
    """So many points that cut the values, of shape (rows,), into equal shares.

    Point k has the rank `k (n - 1) / (count + 1)` among the n sorted copies, from 0. The division
    comes last, so a whole rank gives exactly that row's value.
    """
    copies = len(values) if frequencies is None else frequencies.sum()
    ranks = np.arange(1, count + 1) * (copies - 1) / (count + 1)
    neighbours = np.array([np.floor(ranks), np.ceil(ranks)], np.intp)
    if frequencies is None:
        below, above = np.partition(values, np.unique(neighbours))[neighbours]
    else:
        order = values.argsort()
        ends = frequencies[order].cumsum()
        below, above = values[order[ends.searchsorted(neighbours, "right")]]
    return np.asarray(below + (above - below) * (ranks % 1))
