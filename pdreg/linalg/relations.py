"""The exact linear relations among the columns of a rank-deficient design."""

import math

import numpy as np

from pdreg.arrays import Array
from pdreg.linalg.decompose import Decomposition, as_scales
from pdreg.linalg.layout import ShiftedLayout


def relations(parts: Decomposition, weight: float, basis: ShiftedLayout | None = None) -> Array:
    """A row per aliased column, 1 there, that combines the columns at unit length to nothing.

    Amounts within the relation's own tolerance are exactly 0. With a basis, the relations are
    those of the real columns, still scaled by the lengths of the shifted ones.
    """
    null, lengths = parts.null, parts.lengths
    if not len(null):
        return null[:, : len(lengths)]
    rows, own = np.arange(len(null)), np.flatnonzero(~parts.kept)[: len(null)]
    scales = as_scales(lengths)
    matters = np.abs(null) * lengths > 0.1 * math.sqrt(weight)
    found = np.where(matters & matters[rows, own, None], null / null[rows, own, None], 0.0)
    found[rows, own] = 1.0
    if basis is not None:
        sizes = np.abs(found)
        sizes[:, basis.layout.anchors] += sizes @ np.abs(basis.offsets).T
        found = basis.unshift(found.T).T
        found[np.abs(found) < 1e-9 * sizes] = 0.0
    return np.asarray(found * scales / scales[own, None])
