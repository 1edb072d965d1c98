"""Names for the kinds of array that the package passes around.

A shape such as (..., rows) allows a leading axis over groups: the same line of code then serves
one fit and a stack of them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]  # a column as it is stored: numbers of any width, or codes

EPS = float(np.finfo(float).eps)
