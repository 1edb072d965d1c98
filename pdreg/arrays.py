"""Names for the kinds of array that the package passes around, and a few operations on them.

A shape such as (..., rows) allows a leading axis over groups: the same line of code then serves
one fit and a stack of them.
"""

import math
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]  # a column as it is stored: numbers of any width, or codes
Numbers = float | Floats  # one number for a fit, or one for each group of a stack
Flags = bool | np.bool_ | Bools  # likewise

EPS = float(np.finfo(float).eps)
# Between these, a length can be squared without overflow or loss of digits.
_SHORTEST, _LONGEST = 1e-139, 1e139


@overload
def positive(value: float) -> float: ...
@overload
def positive(value: Floats) -> Floats: ...
def positive(value: Numbers) -> Numbers:
    """The value where it is above 0, else NaN: a divisor that may not exist."""
    if isinstance(value, np.ndarray):
        return np.where(value > 0, value, np.nan)
    return value if value > 0 else math.nan


def as_column(numbers: Numbers) -> Numbers:
    """Shape (...) as (..., 1), so that each group's number applies to all its entries."""
    return numbers[..., None] if isinstance(numbers, np.ndarray) else numbers


def transposed(matrix: Floats) -> Floats:
    """Shape (..., a, b) as (..., b, a)."""
    return matrix.swapaxes(-1, -2)


def inner(first: Floats, second: Floats) -> Floats:
    """`sum(first * second)` along the last axis."""
    if first.ndim == second.ndim == 1:
        return first.dot(second)  # type: ignore[no-any-return]
    sums: Floats = np.einsum("...i,...i->...", first, second)
    return sums


def norm(vector: Floats) -> Numbers:
    """The length of a vector of shape (..., n), also where its square is out of range."""
    if vector.ndim > 1:
        return norms(vector)
    return float(blas.dnrm2(vector)) if len(vector) else 0.0


def hypot(first: Numbers, second: Numbers) -> Numbers:
    """`sqrt(first**2 + second**2)`, without overflow."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.asarray(np.hypot(first, second))
    return math.hypot(first, second)


def norms(matrix: Floats) -> Floats:
    """The length of each row, also where its square is out of range."""
    lengths = np.sqrt(inner(matrix, matrix))
    unsafe = (lengths < _SHORTEST) | (lengths > _LONGEST)
    if np.count_nonzero(unsafe) and (rows := matrix[unsafe]).any():
        largest = np.abs(rows).max(axis=-1, initial=np.finfo(float).tiny)
        lengths[unsafe] = largest * np.linalg.norm(rows / largest[:, None], axis=-1)
    return lengths


def unit_rows(matrix: Floats) -> Floats:
    """Each row over its length."""
    return matrix / norms(matrix)[..., None]


def orthogonal_complement(columns: Floats) -> Floats:
    """Orthonormal columns that complete these: shape (..., n, k) gives (..., n, n - k)."""
    basis: Floats = np.linalg.qr(columns, "complete")[0]
    return basis[..., columns.shape[-1] :]


def orthonormal_columns(rows: Floats) -> Floats:
    """Orthonormal columns that span independent rows, in order: shape (k, n) gives (n, k)."""
    basis: Floats = np.linalg.qr(rows.T)[0]
    return basis


def power_of_two_near(size: float) -> float:
    """A scale by which numbers can be divided without rounding."""
    return math.ldexp(1.0, math.frexp(size)[1])


def last_marked(marks: Bools) -> Ints:
    """The place of the last mark in each row; 0 if it has none: shape (m, n) gives (m,)."""
    lasts = marks.shape[1] - 1 - marks[:, ::-1].argmax(axis=1)
    return np.asarray(np.where(marks[np.arange(len(marks)), lasts], lasts, 0))
