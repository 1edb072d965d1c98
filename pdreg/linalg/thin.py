"""Products with a matrix that may be mostly zeros, as a table of two factors' levels is."""

import numpy as np

from pdreg.arrays import Floats
from pdreg.linalg import tuning
from pdreg.linalg.bordered_rows import as_sparse
from pdreg.linalg.sparse import Sparse


def thin_product(thin: Floats, other: Floats) -> Floats:
    """`thin @ other`."""
    sparse = _sparse_if_quicker(thin, other.shape[1])
    return thin @ other if sparse is None else np.asarray(sparse @ other)


def thin_square(thin: Floats) -> Floats:
    """`thin' thin`."""
    sparse = _sparse_if_quicker(thin, thin.shape[1])
    return thin.T @ thin if sparse is None else np.asarray((sparse.T @ sparse).toarray())


def _sparse_if_quicker(matrix: Floats, uses: int) -> Sparse | None:
    """For a product in which each entry is multiplied so many times."""
    cost = tuning.COST_OF_SCAN / max(uses, 1)
    if not matrix.size or not tuning.SPARSE_PRODUCT.pays_at(cost):
        return None
    cost += tuning.COST_OF_SPARSE_ENTRY * np.count_nonzero(matrix != 0) / matrix.size
    return as_sparse(matrix) if tuning.SPARSE_PRODUCT.pays_at(cost) else None
