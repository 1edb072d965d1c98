"""Making sparse matrices, which are all scipy's `csr_array`."""

import numpy as np
lazy from scipy.sparse import csr_array

from pdreg.arrays import Floats, Ints

type Sparse = csr_array[np.float64]


def sparse_of(values: Floats, down: Ints, across: Ints, shape: tuple[int, int]) -> Sparse:
    """Values that share a place are added up."""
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
    ends = np.concatenate([[0], np.cumsum(counts)])
    return csr_array(
        (np.array(values, np.float64), places.astype(np.intp), ends), shape=(len(counts), width)
    )
