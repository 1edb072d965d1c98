"""One coefficient as a simple regression (Frisch, Waugh and Lovell).

Take from the response and from one column what all the other columns explain. The slope between
what is left is that column's coefficient, and the residuals about it are the fit's own.
"""

from typing import NamedTuple

from pdreg.arrays import Floats, norm
from pdreg.linalg import Solution
from pdreg.rows import Rows


class AddedVariable(NamedTuple):
    x: Floats
    y: Floats


def added_variable(solution: Solution, rows: Rows, column: int) -> AddedVariable:
    """What is left of the column is `z'u / |u|²`, for whitened rows z and its coefficient's u."""
    vector = solution.whiten()[column]
    length = norm(vector)
    (x,) = solution.whitening.along(vector[:, None] / length).of_rows(rows) / length
    return AddedVariable(x, solution.coef[column] * x + solution.residuals(rows))
