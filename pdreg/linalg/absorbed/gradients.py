"""Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), for several columns at once.

Each step needs only a product `S p` and an approximation to `inv(S) r`. Arrays have shape
(columns, unknowns), and a column rests once it has converged.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, inner


class Method(NamedTuple):
    product: Callable[[Floats], Floats]
    precondition: Callable[[Floats], Floats]
    # Whether to go on, after so many steps that have left this share of the first error.
    is_worth_a_step: Callable[[int, float], bool]


def conjugate_gradients(method: Method, right: Floats, solution: Floats, tolerance: float) -> bool:
    """Improve the solution of `S b = right` in place. Say whether its error is within tolerance.

    That is measured by `sqrt(r' M r)`, for the residual `r` and the preconditioner `M`. With
    `M = inv(S)` it is the length of the error of the fitted values.
    """
    resid = right - method.product(solution) if solution.any() else right.copy()
    direction = method.precondition(resid)
    squares = inner(resid, direction)
    first_squares, columns, steps = squares.max(), np.arange(len(right)), 0
    while (is_left := ~(np.abs(squares) <= tolerance**2)).any():
        if not method.is_worth_a_step(steps, float(np.sqrt(squares.max() / first_squares))):
            return False
        columns, resid, direction = columns[is_left], resid[is_left], direction[is_left]
        squares = squares[is_left]

        change = method.product(direction)
        curvature = inner(direction, change)
        if not (curvature > 0).all():  # rounding has made S look indefinite
            return False
        length = (squares / curvature)[:, None]
        solution[columns] += length * direction
        resid -= length * change

        steepest = method.precondition(resid)
        new_squares = inner(resid, steepest)
        direction = steepest + (new_squares / squares)[:, None] * direction
        squares = new_squares
        steps += 1
    return True
