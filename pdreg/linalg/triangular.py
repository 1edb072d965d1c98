"""Triangular roots of small matrices. A *root* of A is any R with `R'R = A`."""

import numpy as np
from scipy.linalg import lapack

from pdreg.arrays import Floats, transposed
from pdreg.linalg import tuning
from pdreg.threads import with_one_blas_thread


def cholesky(matrix: Floats) -> tuple[Floats, Floats]:
    """The upper triangular root and its inverse, all of shape (..., n, n).

    Both hold NaN where the matrix is not positive definite.
    """
    if matrix.ndim > 2:
        return _stacked_cholesky(matrix)
    if tuning.UNTHREADED_CHOLESKY.pays_at(len(matrix)):
        return with_one_blas_thread(lambda threads: _single_cholesky(matrix))
    return _single_cholesky(matrix)


def _single_cholesky(matrix: Floats) -> tuple[Floats, Floats]:
    root = _cholesky_root(matrix)
    if root is None:
        return np.full_like(matrix, np.nan), np.full_like(matrix, np.nan)
    return root, upper_inverse(root)


def symmetric_inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix."""
    _, inverse = cholesky(matrix)
    return np.asarray(inverse @ inverse.T)


def square_root(matrix: Floats, term_sizes: Floats) -> Floats:
    """A root of a covariance matrix of shape (..., n, n). In a stack, NaN where one is singular.

    `term_sizes`, of shape (..., n), are those of the terms that made each entry of the diagonal.
    """
    if matrix.ndim > 2:
        return _stacked_cholesky(matrix)[0]
    if (root := _cholesky_root(matrix)) is not None:
        return root
    # In these units every entry has like rounding, so a small variance is not lost beside a large
    # one. At unit diagonal, one that is only rounding would seem correlated with all the others.
    scales = np.sqrt(np.maximum(term_sizes, np.finfo(float).tiny))
    variances, directions = np.linalg.eigh(matrix / scales / scales[:, None])
    return np.asarray((directions * np.sqrt(np.maximum(variances, 0))).T * scales)


def inverse_root(matrix: Floats) -> Floats:
    """The inverse of the triangular root of `A'A`, for A of shape (..., m, n) with m >= n."""
    if matrix.ndim > 2:
        return _stacked_cholesky(transposed(matrix) @ matrix)[1]
    return upper_inverse(qr_triangle(matrix))


def upper_inverse(upper: Floats) -> Floats:
    """The inverse of an upper triangle; NaN if it is singular.

    inv([A B; 0 C]) = [inv(A), -inv(A) B inv(C); 0, inv(C)]
    """
    size = len(upper)
    if size < 2:
        return 1 / np.where(upper == 0, np.nan, upper)
    if tuning.DIRECT_LAPACK.pays_at(size):
        inverse, is_singular = lapack.dtrtri(upper)
        return np.full_like(upper, np.nan) if is_singular else inverse
    half = size // 2
    inverse = np.zeros((size, size))
    inverse[:half, :half] = first = upper_inverse(upper[:half, :half])
    inverse[half:, half:] = last = upper_inverse(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ last
    return inverse


def qr_triangle(matrix: Floats) -> Floats:
    """R of `A = QR`, which is a root of `A'A`. The matrix may be overwritten."""
    size = min(matrix.shape)
    upper: Floats
    if not size:
        upper = matrix[:0]
    elif matrix.shape[1] > size and tuning.QR_OF_LEADING.pays_at(matrix.shape[1] - size):
        basis, leading = np.linalg.qr(matrix[:, :size])
        upper = basis.T @ matrix
        upper[:, :size] = leading
    elif tuning.DIRECT_LAPACK.pays_at(size) or tuning.RECURSIVE_QR.pays_at(len(matrix) / size):
        panel = tuning.QR_PANEL_NARROW if size < tuning.QR_PANEL_WIDE else tuning.QR_PANEL_WIDE
        upper = np.triu(lapack.dgeqrt(min(size, panel), matrix, overwrite_a=True)[0][:size])
    else:
        upper = np.linalg.qr(matrix, mode="r")
    return upper


def _cholesky_root(matrix: Floats) -> Floats | None:
    if len(matrix) and tuning.DIRECT_LAPACK.pays_at(len(matrix)):
        root, has_failed = lapack.dpotrf(matrix.T)
        return None if has_failed else root
    try:
        return np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        return None


def _stacked_cholesky(matrices: Floats) -> tuple[Floats, Floats]:
    """Eliminating in `[A I]` leaves `[R inv(R)']`. LAPACK would stop at the first A to fail."""
    size = matrices.shape[1]
    work = np.zeros((size, 2 * size, len(matrices)))  # the groups come last, to be contiguous
    work[:, :size] = matrices.transpose(1, 2, 0)
    work[np.arange(size), size + np.arange(size)] = 1.0
    for step in range(size):
        live = slice(step, size + step + 1)
        work[step, :step] = 0.0
        work[step, live] /= np.sqrt(work[step, step])
        work[step + 1 :, live] -= work[step, step + 1 : size, None] * work[step, live]
    return work[:, :size].transpose(2, 0, 1).copy(), work[:, size:].transpose(2, 1, 0).copy()
