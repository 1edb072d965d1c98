"""`lag` and `diff`: a value from another time of the same unit.

    lag(x, k)  = x at k steps before; after, if k is negative
    diff(x, k) = x - lag(x, k)

The two functions only say what is asked for. The interpreter knows the table, and moves the values.
"""

import numbers
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdreg.arrays import Bools, Floats, Ints
from pdreg.errors import PdregError, brief
from pdreg.formula.gaps import are_close
from pdreg.formula.operands import Form, Operand
from pdreg.sources.columns import Index, if_any


class Lag(NamedTuple):
    argument: object
    k: int
    is_difference: bool


def lag(x: object, k: int = 1) -> Lag:
    return Lag(x, _checked(k), is_difference=False)


def diff(x: object, k: int = 1) -> Lag:
    return Lag(x, _checked(k), is_difference=True)


def moved_gaps(missing: Bools | None, origins: Ints) -> Bools | None:
    """The rows whose origin is -1, or is missing."""
    return if_any(origins < 0 if missing is None else np.append(missing, True)[origins])


def moved(operand: Operand, origins: Ints, index: Index) -> Operand:
    """Each row's value from the row at its origin, as if that were a column on this index."""
    values = operand.values
    if isinstance(values, pd.Series):  # its gaps must show in it, as they do in a column of text
        values = pd.Series(values.array.take(origins, allow_fill=True), index, name=values.name)
    elif isinstance(values, pd.DataFrame):
        values = values.iloc[origins].set_axis(index)
    else:
        values = values[origins]
    missing = moved_gaps(operand.missing, origins)
    if operand.is_floats and missing is not None:
        values[missing] = np.nan
    return Operand(values, missing, index if values.ndim == 1 else None, operand.name)


def are_alike(first: Operand, second: Operand) -> bool:
    """Whether two evaluations on the same rows agree."""
    if first.is_numbers and second.is_numbers:
        mine, theirs = (_as_floats(operand) for operand in (first, second))
        return are_close(mine, theirs)
    mine, theirs = (np.asarray(operand.values, object) for operand in (first, second))
    return pd.DataFrame(mine).equals(pd.DataFrame(theirs))


def _as_floats(operand: Operand) -> Floats:
    floats: Floats = replace(operand, values=operand.values.astype(float)).offered(
        Form(arrays=True)
    )
    return floats


def _checked(k: object) -> int:
    if isinstance(k, bool) or not isinstance(k, numbers.Integral):
        shown = "a column" if isinstance(k, Operand) else brief(k)
        raise PdregError(
            f"k must be one whole number of steps, not {shown}. For several lags, write a term "
            "for each: lag(x) + lag(x, 2)."
        )
    return int(k)
