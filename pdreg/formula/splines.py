"""Spline bases, with knots and bounds learned from the rows in use.

They take patsy's arguments and give patsy's columns. patsy's own keep every value that they have
seen, so here the knots are placed first, and only they are kept. Bounds merge across partitions,
but quantiles do not, so on Dask the knots must be given.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import patsy
from numpy.typing import ArrayLike

from pdreg.arrays import Floats
from pdreg.errors import PdregError, listing
from pdreg.formula.transforms import StatefulTransform, TrainingRows, as_floats
from pdreg.options import check_count, check_width
from pdreg.sources.columns import DATE, Numeric, read

Constraints = str | ArrayLike | None  # "center", or a matrix with a row for each constraint


class _Spline(StatefulTransform):
    """A spline of one column, between two bounds."""

    def __init__(self, x: ArrayLike, values: Floats, lower: object, upper: object) -> None:
        self._low = float(values.min() if lower is None else _on_scale_of(x, lower))
        self._high = float(values.max() if upper is None else _on_scale_of(x, upper))

    @classmethod
    def asked_width(cls, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        return args[1] if len(args) > 1 else kwargs.get("df")

    def __add__(self, other: Self) -> Self:
        both = copy.copy(self)
        both._low = min(self._low, other._low)
        both._high = max(self._high, other._high)
        return both


class BSpline(_Spline):
    """patsy's `bs`, but beyond the bounds the end polynomials continue, as in R.

    There are `inner knots + degree + 1` basis functions, of which the first is left out unless
    `include_intercept`.
    """

    def __init__(
        self,
        training: TrainingRows,
        /,
        x: ArrayLike,
        df: int | None = None,
        knots: ArrayLike | None = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: object = None,
        upper_bound: object = None,
    ) -> None:
        self._degree = check_count("The degree of bs()", degree, 0)
        self.spans_constant = bool(include_intercept)
        self.keeps_span = knots is not None
        given = None if knots is None else _on_scale_of(x, knots)
        without_knots = self._degree + 1 if include_intercept else self._degree
        if df is not None:
            knot_count = check_count("df of bs()", df, without_knots) - without_knots
        elif given is not None:
            knot_count = len(given)
        else:
            raise PdregError("bs() needs df= or knots=, as in bs(x, df=5).")
        width = knot_count + without_knots
        check_width(width, f"bs() with {width:,} columns")
        if given is not None and len(given) != knot_count:
            raise PdregError(
                f"bs() with df={df} needs {knot_count} knots, not {len(given)}. Give only one."
            )
        values, frequencies = training.counted(x)
        values = values.ravel()
        if given is None and knot_count > 0:
            _refuse_partitioned(training, "Placing knots by df=")
        self._knots = (
            _quantiles(values, knot_count, frequencies) if given is None else np.sort(given)
        )
        super().__init__(x, values, lower_bound, upper_bound)

    def finish(self) -> None:
        is_outside = (self._knots < self._low) | (self._knots > self._high)
        if is_outside.any() or not self._low < self._high:
            raise PdregError(
                f"bs() spans {self._low:g} to {self._high:g}, which must be a range that holds "
                f"the knots ({listing(self._knots.tolist())}). Move the knots or the bounds."
            )

    def __call__(self, x: ArrayLike, *args: object, **kwargs: object) -> Floats:
        from scipy import interpolate

        order = self._degree + 1
        inside = self._knots[(self._knots > self._low) & (self._knots < self._high)]
        all_knots = np.concatenate([[self._low] * order, inside, [self._high] * order])
        # A spline for each column, with coefficients of shape (basis functions, columns). A knot
        # on a bound, as ties make, only adds a column that is 0 everywhere.
        on_lower_bound = int(np.count_nonzero(self._knots <= self._low))
        coefficients = np.eye(len(inside) + order, len(self._knots) + order, k=on_lower_bound)
        if not self.spans_constant:
            coefficients = coefficients[:, 1:]
        splines = interpolate.BSpline(all_knots, coefficients, self._degree)
        return np.asarray(splines(as_floats(x).ravel()))


class _Cubic(_Spline):
    """A cubic regression spline, which patsy computes once the knots and constraints are known."""

    _NAME: ClassVar[str]
    _COLUMNS_WITHOUT_KNOTS: ClassVar[int]

    def __init__(
        self,
        training: TrainingRows,
        /,
        x: ArrayLike,
        df: int | None = None,
        knots: ArrayLike | None = None,
        lower_bound: object = None,
        upper_bound: object = None,
        constraints: Constraints = None,
    ) -> None:
        name = self._NAME
        if (df is None) == (knots is None):
            raise PdregError(f"{name}() needs either df= or knots=, as in {name}(x, df=5).")
        values, frequencies = training.counted(x)
        values = values.ravel()
        super().__init__(x, values, lower_bound, upper_bound)
        self.spans_constant = constraints is None
        if df is None:
            self._knots = _on_scale_of(x, knots)
        else:
            check_width(check_count(f"df of {name}()", df, 1), f"{name}() with {df:,} columns")
            _refuse_partitioned(training, "Placing knots by df=")
            constraint_count = 0 if constraints is None else len(np.atleast_2d(constraints))
            knot_count = df + constraint_count - self._COLUMNS_WITHOUT_KNOTS
            check_count(f"The number of inner knots of {name}()", knot_count, 0)
            distinct = np.unique(values[(values >= self._low) & (values <= self._high)])
            self._knots = _quantiles(distinct, knot_count)
        self._constraints = constraints
        if _is_centring(constraints):
            _refuse_partitioned(training, "constraints='center'")
            self._constraints = np.average(self._basis(values, None), axis=0, weights=frequencies)

    def finish(self) -> None:
        self(np.array([self._low]))  # patsy checks the knots

    def __call__(self, x: ArrayLike, *args: object, **kwargs: object) -> Floats:
        return self._basis(as_floats(x).ravel(), self._constraints)

    def _basis(self, values: Floats, constraints: Constraints) -> Floats:
        spline = getattr(patsy, self._NAME)
        return np.asarray(spline(values, None, self._knots, self._low, self._high, constraints))


class NaturalCubic(_Cubic):
    _NAME = "cr"
    _COLUMNS_WITHOUT_KNOTS = 2  # one for each bound


class CyclicCubic(_Cubic):
    _NAME = "cc"
    _COLUMNS_WITHOUT_KNOTS = 1  # the two bounds are one point


class Tensor(StatefulTransform):
    """patsy's `te`: every product of a column from each basis."""

    def __init__(
        self, training: TrainingRows, /, *bases: ArrayLike, constraints: Constraints = None
    ) -> None:
        _check_product_width(bases)
        self.spans_constant = constraints is None
        self._constraints = constraints
        if _is_centring(constraints):
            _refuse_partitioned(training, "constraints='center'")
            values, frequencies = zip(*map(training.counted, bases), strict=True)
            self._constraints = np.average(patsy.te(*values), axis=0, weights=frequencies[0])

    def __add__(self, other: Self) -> Self:
        return self

    def __call__(self, *bases: ArrayLike, **kwargs: object) -> Floats:
        _check_product_width(bases)  # a loaded formula has not been through `__init__`
        return np.asarray(patsy.te(*map(as_floats, bases), constraints=self._constraints))


def _check_product_width(bases: Sequence[ArrayLike]) -> None:
    width = math.prod(math.prod(np.shape(basis)[1:]) for basis in bases)
    check_width(width, f"te() with {width:,} columns")


def _quantiles(values: Floats, count: int, frequencies: Floats | None = None) -> Floats:
    """So many points that cut the values into equal shares."""
    shares = np.linspace(0, 1, count + 2)[1:-1]
    if frequencies is None:
        return np.asarray(np.quantile(values, shares))
    order = values.argsort()
    ends = frequencies[order].cumsum()
    ranks = shares * (ends[-1] - 1)  # among the sorted copies, from 0
    below = values[order[ends.searchsorted(np.floor(ranks), "right")]]
    above = values[order[ends.searchsorted(np.ceil(ranks), "right")]]
    return np.asarray(below + (above - below) * (ranks % 1))


def _is_centring(constraints: Constraints) -> bool:
    return isinstance(constraints, str) and constraints == "center"


def _refuse_partitioned(training: TrainingRows, what: str) -> None:
    if training.partitioned:
        raise PdregError(
            f"{what} needs all the rows at once, which a Dask frame cannot give. "
            "Use a spline with knots= and no constraints, or poly()."
        )


def _on_scale_of(x: ArrayLike, places: Any) -> Floats:
    """Knots or a bound as numbers of the same shape: in days, if `x` is dates or durations."""
    kind = read(x, "x").kind if isinstance(x, pd.Series) else None
    if not isinstance(kind, Numeric) or kind.unit is None:
        return np.asarray(places, float)
    given = pd.Series(np.ravel(np.asarray(places, object)).tolist())
    if given.dtype.kind in "iuf":
        if kind.unit == DATE:
            raise PdregError("The knots and bounds of a spline of dates are dates: '1990-01-01'.")
        return np.asarray(places, float)
    times = pd.to_datetime(given, utc=True) if kind.unit == DATE else pd.to_timedelta(given)
    return as_floats(times).reshape(np.shape(places))
