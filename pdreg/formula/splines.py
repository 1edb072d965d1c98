"""Spline bases, with knots and bounds learned from the rows in use.

They take patsy's arguments and give patsy's columns; `ns` gives R's. patsy's own keep every value
that they have seen, so here the knots are placed first, and only they are kept. Bounds merge across
partitions, but quantiles do not, so on Dask the knots must be given.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import patsy
from numpy.typing import ArrayLike
lazy from scipy import interpolate

from pdreg.arrays import Floats
from pdreg.errors import PdregError, listing
from pdreg.formula.quantiles import quantiles
from pdreg.formula.transforms import StatefulTransform, TrainingRows, as_floats, on_scale_of
from pdreg.options import check_count, check_width

Constraints = str | ArrayLike | None  # "center", or a matrix with a row for each constraint

_CUBIC = 3
_KNOT_NUDGE = 1 / 8  # of the way to the next knot: part of what R's `ns` means


class _Spline(StatefulTransform):
    """A spline of one column, between two bounds."""

    gives_numbers = True

    def __init__(self, x: ArrayLike, values: Floats, lower: object, upper: object) -> None:
        self._low = float(values.min(initial=np.inf) if lower is None else on_scale_of(x, lower))
        self._high = float(values.max(initial=-np.inf) if upper is None else on_scale_of(x, upper))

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
        given = None if knots is None else on_scale_of(x, knots)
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
            quantiles(values, knot_count, frequencies) if given is None else np.sort(given)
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


class NaturalSpline(_Spline):
    """R's `ns`: cubic between the bounds, and straight beyond them.

    Of the cubic B-splines B, less the first, it takes the combinations whose second derivative is
    0 at both bounds. If C, of shape (B-splines, 2), holds those derivatives and C = QR, the columns
    are `B Q[:, 2:]`: one more than there are inner knots.
    """

    def __init__(
        self,
        training: TrainingRows,
        /,
        x: ArrayLike,
        df: int | None = None,
        knots: ArrayLike | None = None,
        lower_bound: object = None,
        upper_bound: object = None,
    ) -> None:
        if (df is None) == (knots is None):
            raise PdregError("ns() needs either df= or knots=, as in ns(x, df=4).")
        if np.ndim(x) != 1:
            raise PdregError("ns() takes one column. For several, multiply their ns() terms.")
        values, frequencies = training.counted(x)
        super().__init__(x, values, lower_bound, upper_bound)
        self._combinations = np.empty((0, 0))  # (B-splines, columns), once it is finished
        if df is None:
            self._knots = np.sort(on_scale_of(x, knots).ravel())
            check_width(len(self._knots) + 1, f"ns() with {len(self._knots):,} knots")
            return
        check_width(check_count("df of ns()", df, 1), f"ns() with {df:,} columns")
        if df > 1:
            _refuse_partitioned(training, "Placing knots by df=")
        is_inside = (values >= self._low) & (values <= self._high)
        copies = None if frequencies is None else frequencies[is_inside]
        self._knots = self._off_the_bounds(quantiles(values[is_inside], df - 1, copies))

    def _off_the_bounds(self, knots: Floats) -> Floats:
        """Ties can put a quantile on a bound. As in R, it moves towards the next knot."""
        for bound in (self._low, self._high):
            others = knots[knots != bound]
            if len(others):
                nearest = others[np.abs(others - bound).argmin()]
                knots = np.where(knots == bound, bound + (nearest - bound) * _KNOT_NUDGE, knots)
        return knots

    def finish(self) -> None:
        is_inside = (self._knots > self._low) & (self._knots < self._high)
        if not (is_inside.all() and self._low < self._high):
            raise PdregError(
                f"ns() spans {self._low:g} to {self._high:g}, which must be a range with the "
                f"knots ({listing(self._knots.tolist())}) inside it. Give other knots=."
            )
        but_first = np.eye(len(self._knots) + _CUBIC + 1)[:, 1:]
        curvatures = self._splines(but_first)([self._low, self._high], nu=2)
        rotation, _ = np.linalg.qr(curvatures.T, mode="complete")
        self._combinations = but_first @ rotation[:, 2:]

    def __call__(self, x: ArrayLike, *args: object, **kwargs: object) -> Floats:
        values = as_floats(x)
        splines = self._splines(self._combinations)
        nearest = values.clip(self._low, self._high)
        columns = np.asarray(splines(nearest))
        is_beyond = values != nearest
        distances = (values - nearest)[is_beyond, None]
        columns[is_beyond] += distances * splines(nearest[is_beyond], nu=1)
        return columns

    def _splines(self, coefficients: Floats) -> Any:
        order = _CUBIC + 1
        all_knots = np.concatenate([[self._low] * order, self._knots, [self._high] * order])
        return interpolate.BSpline(all_knots, coefficients, _CUBIC)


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
            self._knots = on_scale_of(x, knots)
        else:
            check_width(check_count(f"df of {name}()", df, 1), f"{name}() with {df:,} columns")
            _refuse_partitioned(training, "Placing knots by df=")
            constraint_count = 0 if constraints is None else len(np.atleast_2d(constraints))
            knot_count = df + constraint_count - self._COLUMNS_WITHOUT_KNOTS
            check_count(f"The number of inner knots of {name}()", knot_count, 0)
            distinct = np.unique(values[(values >= self._low) & (values <= self._high)])
            self._knots = quantiles(distinct, knot_count)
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


def _is_centring(constraints: Constraints) -> bool:
    return isinstance(constraints, str) and constraints == "center"


def _refuse_partitioned(training: TrainingRows, what: str) -> None:
    training.require_all(what, "Use a spline with knots= and no constraints, or poly().")
