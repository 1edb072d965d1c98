"""Making sparse matrices, which are all scipy's `csr_array`."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pdreg.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array[np.float64]"


def sparse_of(values: Floats, down: Ints, across: Ints, shape: tuple[int, int]) -> Sparse:
    """Values that share a place are added up."""
    from scipy.sparse import csr_array  # slow to import, and most fits do without it

    return csr_array((np.asarray(values, np.float64), (down, across)), shape=shape)


def sparse_diagonal(values: Floats) -> Sparse:
    each = np.arange(len(values))
    return sparse_of(values, each, each, (len(values), len(values)))


def squared(matrix: Sparse) -> Sparse:
    squares = matrix.copy()
    np.square(squares.data, out=squares.data)
    return squares


def row_squares(matrix: Sparse) -> Floats:
    """The squared length of each row."""
    return np.asarray(squared(matrix) @ np.ones(matrix.shape[1]))


def sparse_rows(values: Floats, places: Ints, counts: Ints, width: int) -> Sparse:
    """From the entries row by row, with their places in their rows, and each row's count."""
    from scipy.sparse import csr_array

    ends = np.concatenate([[0], np.cumsum(counts)])
    return csr_array(
        (np.array(values, np.float64), places.astype(np.intp), ends), shape=(len(counts), width)
    )
