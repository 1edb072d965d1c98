"""`A A'` for a few long rows: the arithmetic on which a fit of a long frame spends its time.

BLAS copies matrices into tiles before it multiplies them, and on a few rows the copying costs more
than the product. There are two ways round it. Which is quicker depends on the processor.
"""

import numpy as np

from pdreg.arrays import Floats, transposed
from pdreg.linalg import tuning
from pdreg.threads import blas_kernels


def row_products(matrix: Floats) -> Floats:
    """`A A'`: shape (..., k, rows) gives (..., k, k)."""
    if matrix.ndim > 2:
        return np.asarray(matrix @ transposed(matrix))
    height, rows = matrix.shape
    if (
        1 < height <= tuning.WIDEST_IN_PIECES
        and tuning.PRODUCTS_IN_PIECES.pays_at(rows)
        and blas_kernels() <= tuning.KERNELS_FOR_SMALL_MATRICES
    ):
        return in_pieces(matrix)
    fills_tiles = height > tuning.WIDEST_BY_VECTOR or height % tuning.BLAS_TILE == 0
    if not fills_tiles and tuning.PRODUCTS_BY_VECTOR.pays_at(rows):
        return by_vector(matrix)
    # Unlike `@`, `dot` lets other threads run even when its result is small.
    products: Floats = matrix.dot(matrix.T)
    return products


def by_vector(matrix: Floats) -> Floats:
    """Each row times those from it on."""
    products = np.empty((len(matrix), len(matrix)))
    for place, row in enumerate(matrix):
        products[place, place:] = products[place:, place] = np.dot(matrix[place:], row)
    return products


def in_pieces(matrix: Floats) -> Floats:
    """The sum over short pieces of the rows, each so small that BLAS multiplies it in place.

    The lower triangle is made a few rows at a time. The first row is done apart, so that no
    product is of a matrix with itself, for which numpy would call another routine.
    """
    height, rows = matrix.shape
    count = rows // tuning.PIECE_LENGTH
    end = count * tuning.PIECE_LENGTH
    pieces = matrix[:, :end].reshape(height, count, tuning.PIECE_LENGTH).swapaxes(0, 1)
    by_piece = np.zeros((count, height, height))
    for start in range(1, height, tuning.PIECE_HEIGHT):
        stop = start + tuning.PIECE_HEIGHT
        earlier = transposed(pieces[:, :stop])
        np.matmul(pieces[:, start:stop], earlier, out=by_piece[:, start:stop, :stop])
    rest = matrix[:, end:]
    products: Floats = by_piece.sum(axis=0) + rest.dot(rest.T)
    products[0, 0] = matrix[0].dot(matrix[0])
    return np.where(np.tri(height, dtype=bool), products, products.T)
