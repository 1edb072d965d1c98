"""Spline bases, with knots learned from the rows in use."""

import copy
import math
from typing import Any, Self

import numpy as np
import pandas as pd
import patsy

from pdreg.arrays import Array
from pdreg.errors import PdregError, listing
from pdreg.formula.transforms import Seen, StatefulTransform, as_floats
from pdreg.options import check_count, check_width
from pdreg.sources.columns import DATE, read


def _refuse_partitioned(seen: Seen, what: str) -> None:
    if seen.partitioned:
        raise PdregError(
            f"{what} needs all the rows at once, which a Dask frame cannot give. "
            "Use a spline with knots= and no constraints, or poly()."
        )


def _on_scale_of(x: Any, *places: Any) -> list[Any]:
    """Knots and bounds in days, if `x` is dates or durations."""
    unit = getattr(read(x, "x").kind, "unit", None) if isinstance(x, pd.Series) else None
    if unit is None:
        return list(places)
    converted = []
    for place in places:
        given = pd.Series(np.ravel(np.asarray(place, object)).tolist())
        if unit == DATE and place is not None and given.dtype.kind in "iuf":
            raise PdregError("The knots and bounds of a spline of dates are dates: '1990-01-01'.")
        if place is not None and given.dtype.kind not in "iuf":
            days = as_floats(
                pd.to_datetime(given, utc=True) if unit == DATE else pd.to_timedelta(given)
            )
            place = days if np.ndim(place) else days[0]
        converted.append(place)
    return converted


class _Bounded(StatefulTransform):
    _low: float
    _high: float

    def __add__(self, other: Self) -> Self:
        both = copy.copy(self)
        both._low, both._high = min(self._low, other._low), max(self._high, other._high)
        return both


class BSpline(_Bounded):
    """patsy's `bs`, but beyond the bounds the end polynomials continue, as in R."""

    def __init__(
        self,
        seen: Seen,
        /,
        x: Any,
        df: int | None = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
    ) -> None:
        knots, lower_bound, upper_bound = _on_scale_of(x, knots, lower_bound, upper_bound)
        self._degree = check_count("The degree of bs()", degree, 0)
        self._skip = int(not include_intercept)
        fewest = self._degree + 1 - self._skip
        if df is None and knots is None:
            raise PdregError("bs() needs df= or knots=, as in bs(x, df=5).")
        inner = len(knots) if df is None else check_count("df of bs()", df, fewest) - fewest
        check_width(inner + fewest, f"bs() with {inner + fewest:,} columns")
        values = seen.used(x).squeeze() if np.ndim(x) > 1 else seen.used(x)
        self.keeps_span = knots is not None
        if knots is None:
            if inner:
                _refuse_partitioned(seen, "Placing knots by df=")
            knots = np.quantile(values, np.linspace(0, 1, inner + 2)[1:-1])
        elif len(knots) != inner:
            raise PdregError(
                f"bs() with df={df} needs {inner} knots, not {len(knots)}. Give only one."
            )
        self._inner = np.sort(np.asarray(knots, float))
        self._low = values.min() if lower_bound is None else lower_bound
        self._high = values.max() if upper_bound is None else upper_bound

    def finish(self) -> None:
        outside = self._inner[(self._inner < self._low) | (self._inner > self._high)]
        if len(outside) or not self._low < self._high:
            raise PdregError(
                f"bs() spans {self._low:g} to {self._high:g}, which must be a range that holds "
                f"the knots ({listing(self._inner.tolist())}). Move the knots or the bounds."
            )

    def __call__(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        from scipy.interpolate import BSpline as Spline

        # A knot on a bound, as ties make, only adds a column that is 0 everywhere.
        inner, order = self._inner, self._degree + 1
        inside = inner[(inner > self._low) & (inner < self._high)]
        knots = np.concatenate([[self._low] * order, inside, [self._high] * order])
        columns = np.eye(len(inside) + order, len(inner) + order, int((inner <= self._low).sum()))
        return np.asarray(
            Spline(knots, columns[:, self._skip :], self._degree)(as_floats(x).ravel())
        )


class Cubic(_Bounded):
    """patsy's `cr` or `cc`, which we call with the knots and constraints all given."""

    def __init__(
        self,
        name: str,
        seen: Seen,
        /,
        x: Any,
        df: int | None = None,
        knots: Any = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: Any = None,
    ) -> None:
        if (df is None) == (knots is None):
            raise PdregError(f"{name}() needs either df= or knots=, as in {name}(x, df=5).")
        knots, lower_bound, upper_bound = _on_scale_of(x, knots, lower_bound, upper_bound)
        self._name, self._knots, self._constraints = name, knots, constraints
        values = seen.used(x).ravel()
        self._low = values.min() if lower_bound is None else lower_bound
        self._high = values.max() if upper_bound is None else upper_bound
        if df is not None:
            check_width(check_count(f"df of {name}()", df, 1), f"{name}() with {df:,} columns")
            _refuse_partitioned(seen, "Placing knots by df=")
            lost = 0 if constraints is None else len(np.atleast_2d(constraints))
            inner = check_count(
                f"The number of inner knots of {name}()", df - 2 + lost + (name == "cc"), 0
            )
            distinct = np.unique(values[(values >= self._low) & (values <= self._high)])
            self._knots = np.quantile(distinct, np.linspace(0, 1, inner + 2)[1:-1])
        if _centres(constraints):
            _refuse_partitioned(seen, "constraints='center'")
            self._constraints = None
            self._constraints = self(values).mean(axis=0)

    def finish(self) -> None:
        self(np.array([self._low]))  # patsy checks the knots

    def __call__(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        spline, bounds = getattr(patsy, self._name), (self._low, self._high)
        return np.asarray(
            spline(as_floats(x).ravel(), None, self._knots, *bounds, self._constraints)
        )


class Tensor(StatefulTransform):
    """patsy's `te`."""

    def __init__(self, seen: Seen, /, *bases: Any, constraints: Any = None) -> None:
        width = math.prod(np.shape(basis)[1] if np.ndim(basis) > 1 else 1 for basis in bases)
        check_width(width, f"te() with {width:,} columns")
        self._constraints = constraints
        if _centres(constraints):
            _refuse_partitioned(seen, "constraints='center'")
            self._constraints = patsy.te(*map(seen.used, bases)).mean(axis=0)

    def __add__(self, other: Self) -> Self:
        return self

    def __call__(self, *bases: Any, **kwargs: Any) -> Array:
        return np.asarray(patsy.te(*map(as_floats, bases), constraints=self._constraints))


def _centres(constraints: Any) -> bool:
    return isinstance(constraints, str) and constraints == "center"
