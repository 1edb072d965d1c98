"""The functions that pdreg provides or knows, each with its traits.

To add a function to formulas, add one entry to `_OURS`. Functions are known by their identity
and never by name, so a user's own `rank` or `fillna` is an unknown function like any other.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import patsy

from pdreg.errors import PdregError
from pdreg.formula.bins import Cut, QuantileCut
from pdreg.formula.declared import declare
from pdreg.formula.imputation import Impute
from pdreg.formula.lags import diff, lag
from pdreg.formula.pooling import Lump
from pdreg.formula.splines import BSpline, CyclicCubic, NaturalCubic, NaturalSpline, Tensor
from pdreg.formula.stateful import UsersTransform
from pdreg.formula.traits import UNKNOWN, Traits
from pdreg.formula.transforms import Center, Poly, Standardize


def identity(x: object) -> object:
    return x


def _quote(name: object) -> None:
    """`Q("name")` is read with the formula's text, so this is reached only if it is misused."""
    raise PdregError("Q() takes a column's name in quotes. Or write the name in backticks.")


_ROWWISE = Traits(rowwise=True)
_TRANSFORM = Traits(stateful=True, rowwise=True, takes_arrays=True)
_SPLINE = replace(_TRANSFORM, takes_parameters=True)
_OF_FACTORS = Traits(stateful=True, rowwise=True, takes_factors=True)
_LABELS = Traits(takes_integers=True, takes_labels=True)
_DECLARE = replace(_LABELS, rowwise=True, takes_arrays=True, compares=True, takes_parameters=True)
_LOOKUP = Traits(compares=True, takes_parameters=True)

_OURS: dict[str, tuple[object, Traits]] = {
    "C": (declare, _DECLARE),
    "I": (identity, _ROWWISE),  # never called as `I(x)`, which `syntax.py` reads as `x`
    "Q": (_quote, _ROWWISE),
    "center": (Center, _TRANSFORM),
    "standardize": (Standardize, _TRANSFORM),
    "scale": (Standardize, _TRANSFORM),
    "poly": (Poly, _TRANSFORM),
    "bs": (BSpline, _SPLINE),
    "cr": (NaturalCubic, _SPLINE),
    "cc": (CyclicCubic, _SPLINE),
    "ns": (NaturalSpline, _SPLINE),
    "te": (Tensor, _TRANSFORM),
    "impute": (Impute, replace(_OF_FACTORS, fills_gaps=True)),
    "lump": (Lump, replace(_OF_FACTORS, takes_integers=True, takes_labels=True)),
    "cut": (Cut, replace(_SPLINE, compares=True)),
    "qcut": (QuantileCut, _TRANSFORM),
    "lag": (lag, Traits(lags=True)),
    "diff": (diff, Traits(lags=True)),
    "log": (np.log, Traits(ufunc=np.log)),
    "log2": (np.log2, Traits(ufunc=np.log2)),
    "log10": (np.log10, Traits(ufunc=np.log10)),
    "log1p": (np.log1p, Traits(ufunc=np.log1p)),
    "exp": (np.exp, Traits(ufunc=np.exp)),
    "sqrt": (np.sqrt, Traits(ufunc=np.sqrt)),
    "Treatment": (patsy.Treatment, _ROWWISE),
    "Sum": (patsy.Sum, _ROWWISE),
    "Poly": (patsy.Poly, _ROWWISE),
    "Helmert": (patsy.Helmert, _ROWWISE),
    "Diff": (patsy.Diff, _ROWWISE),
    "ContrastMatrix": (patsy.ContrastMatrix, _ROWWISE),
    "np": (np, UNKNOWN),
    "pd": (pd, UNKNOWN),
}
BUILT_IN = {name: value for name, (value, _) in _OURS.items()}

_Series: Any = pd.Series  # its stubs lack some of these methods
_LIBRARIES: dict[Traits, list[object]] = {
    Traits(fills_gaps=True, finds_gaps=True): [
        *(pd.isna, pd.notna, np.isnan, np.isfinite),
        *(_Series.isna, _Series.isnull, _Series.notna, _Series.notnull),
    ],
    Traits(fills_gaps=True, takes_integers=True): [_Series.fillna],
    Traits(fills_gaps=True): [_Series.combine_first, np.nan_to_num],
    Traits(across_rows=True, fills_gaps=True): [_Series.ffill, _Series.bfill, _Series.interpolate],
    Traits(across_rows=True, takes_integers=True): [_Series.diff],
    Traits(across_rows=True): [
        *(_Series.shift, _Series.pct_change, _Series.rolling, _Series.expanding, _Series.ewm),
        *(_Series.cummin, _Series.cummax, _Series.groupby, _Series.duplicated),
        *(_Series.cat.codes, pd.Categorical.codes, _Series.factorize, pd.factorize),
    ],
    Traits(reads_shape=True): [len, np.size, np.ndim],
    Traits(rowwise=True, takes_arrays=True, takes_integers=True): [np.where],
    Traits(takes_integers=True): [_Series.min, _Series.max, np.min, np.max],
    Traits(takes_integers=True, compares=True): [_Series.between],
    Traits(takes_parameters=True): [np.interp],
    _LABELS: [_Series.astype, np.ndarray.astype, pd.Categorical],
    _LOOKUP: [_Series.map, _Series.replace, pd.cut, np.digitize],
    replace(_LOOKUP, takes_integers=True, takes_labels=True): [_Series.isin, np.isin],
    # Operators under other names.
    Traits(ufunc=np.absolute): [_Series.abs, abs],
    Traits(ufunc=np.add): [_Series.add],
    Traits(ufunc=np.subtract): [_Series.sub, _Series.subtract],
    Traits(ufunc=np.multiply): [_Series.mul, _Series.multiply],
    Traits(ufunc=np.divide): [_Series.div, _Series.divide, _Series.truediv],
    Traits(ufunc=np.floor_divide): [_Series.floordiv],
    Traits(ufunc=np.remainder): [_Series.mod],
    Traits(ufunc=np.power): [_Series.pow, pow],
    Traits(ufunc=np.equal): [_Series.eq],
    Traits(ufunc=np.not_equal): [_Series.ne],
    Traits(ufunc=np.less): [_Series.lt],
    Traits(ufunc=np.less_equal): [_Series.le],
    Traits(ufunc=np.greater): [_Series.gt],
    Traits(ufunc=np.greater_equal): [_Series.ge],
}


def _entries() -> Iterator[tuple[object, Traits]]:
    yield from _OURS.values()
    for traits, functions in _LIBRARIES.items():
        for function in functions:
            yield function, traits


# By address, since a user's callable need not be hashable. The tables above keep each one alive.
_TRAITS = {id(function): traits for function, traits in _entries()}


def traits_of(function: object) -> Traits:
    if id(function) in _TRAITS:
        return _TRAITS[id(function)]
    if isinstance(function, np.ufunc) and function.signature is None and function.nout == 1:
        return Traits(ufunc=function)
    if isinstance(function, UsersTransform):
        return Traits(stateful=True)
    return UNKNOWN


def traits_of_member(owner: type, name: str) -> Traits:
    """The traits of the method or property that a class has under this name."""
    return traits_of(getattr(owner, name, None))
