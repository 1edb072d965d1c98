"""What can be known about a function before it is called. `registry.py` lists who has which."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Traits:
    """A function's properties. Without any, it is judged by what it does (see `gaps.py`)."""

    # It is this ufunc, and so follows the rule for operators (see `arithmetic.py`).
    ufunc: np.ufunc | None = None
    # It is a class of `StatefulTransform`, or makes one.
    stateful: bool = False

    # A row's result is made of that row alone, and is missing if an argument is.
    rowwise: bool = False
    # A row's result is made of other rows, in a way that a probe of a few rows could miss.
    across_rows: bool = False
    # A row's result is from another time of its unit. It returns a `Lag` (see `lags.py`).
    lags: bool = False
    # It reduces a column to one number, but reads none of the values.
    reads_shape: bool = False

    # What it gives for a missing value is meant, so the row stays.
    fills_gaps: bool = False
    # It asks where values are missing, so the expression around it deals with those gaps.
    finds_gaps: bool = False

    # It takes numpy's arrays and leaves them as they are, so no Series need be copied for it.
    takes_arrays: bool = False
    # It cannot overflow, so it gets integers as integers.
    takes_integers: bool = False
    # It names levels by its argument's values, so all the code inside it gets integers too.
    takes_labels: bool = False
    # It takes a factor, so `C(k)` reaches it as a Categorical with its gaps.
    takes_factors: bool = False
    # It compares with values that the user typed, so it gets float32 as stored, and no days.
    compares: bool = False
    # Its arguments after the first are parameters, even if they are as long as the frame.
    takes_parameters: bool = False


UNKNOWN = Traits()
