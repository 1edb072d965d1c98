"""Triangular factors of small matrices.

numpy and scipy each bring a pool of BLAS threads, and one stalls while the other's still spin.
So scipy's LAPACK, which costs less to call, gets only matrices too small to be threaded.
"""

import numpy as np
from scipy.linalg import lapack

from pdreg.arrays import Array

_UNTHREADED = 48


def cholesky(gram: Array) -> tuple[Array, Array] | None:
    """The upper factor and its inverse; None unless the matrix is positive definite."""
    size = len(gram)
    if size <= _UNTHREADED:
        upper, failed = lapack.dpotrf(gram.T)
        return None if failed else (upper, lapack.dtrtri(upper)[0])
    try:
        upper = np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return None
    return upper, upper_inverse(upper)


def upper_inverse(upper: Array) -> Array:
    """The inverse of an upper triangle; NaN if it is singular."""
    size, half = len(upper), len(upper) // 2
    if size <= _UNTHREADED:
        inverse, singular = lapack.dtrtri(upper) if size else (upper, 0)
        return np.asarray(inverse * np.nan if singular else inverse)
    inverse = np.zeros((size, size))
    inverse[:half, :half] = first = upper_inverse(upper[:half, :half])
    inverse[half:, half:] = last = upper_inverse(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ last
    return inverse


def triangle(matrix: Array) -> Array:
    """R of the QR decomposition. The matrix may be overwritten."""
    size = min(matrix.shape)
    upper: Array
    if size > _UNTHREADED and len(matrix) < 4 * size:
        upper = np.linalg.qr(matrix, mode="r")  # type: ignore[assignment]
    else:  # for tall blocks the recursive form is the faster by far, and only scipy has it
        panel = min(size, 4 if size < 32 else 32)
        upper = np.triu(lapack.dgeqrt(panel, matrix, overwrite_a=True)[0][:size])
    return upper
