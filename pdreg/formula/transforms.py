"""Stateful transforms, which learn from the rows in use: `center`, `standardize` and `poly`.

`center(x)` on new rows must subtract the mean of the fitted rows, and not their own. So it is an
object. It is made from one partition's rows and the arguments as they were written. Those of
several partitions are added, the sum is finished, and from then on it is called on any rows.

For `by=`, some can learn from a stack of groups at once. Each number that they hold is then an
array, with an entry for each group.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdreg.arrays import Flags, Floats, Ints, Numbers
from pdreg.errors import PdregError
from pdreg.formula.moments import Moments
from pdreg.formula.tallies import LabelCounts
from pdreg.formula.tolerances import CENTRING_ROUNDING
from pdreg.options import check_copies, check_count, check_width
from pdreg.sources.columns import DATE, Numeric, numbers, read


def as_floats(values: object) -> Floats:
    """A transform's argument as float64, with dates and durations in days."""
    if isinstance(values, pd.Series):
        values = numbers(read(values, str(values.name)), repr(values.name)).data
    return np.asarray(values, float)


def unit_of(values: object) -> str | None:
    """`DATE` or `DURATION`, if a transform's argument holds times."""
    kind = read(values, "x").kind if isinstance(values, pd.Series) else None
    return kind.unit if isinstance(kind, Numeric) else None


def on_scale_of(x: ArrayLike, places: Any) -> Floats:
    """Knots, edges or a bound as numbers of the same shape: in days, if `x` holds times."""
    unit = unit_of(x)
    if unit is None:
        return np.asarray(places, float)
    given = pd.Series(np.ravel(np.asarray(places, object)).tolist())
    if given.dtype.kind in "iuf":
        if unit == DATE:
            raise PdregError("The knots, edges and bounds of dates are dates: '1990-01-01'.")
        return np.asarray(places, float)
    times = pd.to_datetime(given, utc=True) if unit == DATE else pd.to_timedelta(given)
    return as_floats(times).reshape(np.shape(places))


class Counted(NamedTuple):
    values: Floats  # (rows,) or (rows, width), all finite; or a stack's, (groups, rows)
    frequencies: Floats | None  # (rows,); or a stack's, which are 0 on the padding

    @property
    def columns(self) -> list[Floats]:
        is_stack = self.frequencies is not None and self.frequencies.ndim > 1
        return [self.values] if is_stack else list(np.atleast_2d(self.values.T))


class TrainingRows(NamedTuple):
    """The rows that a transform may learn from."""

    counted: Callable[[object], Counted]  # an argument's numbers at those rows
    partitioned: bool  # there are other partitions, so what is learned must add up
    label_counts: Callable[[object], LabelCounts]  # an argument's labels at those rows

    def require_all(self, what: str, fix: str) -> None:
        """Refuse to learn what does not add up across partitions."""
        if self.partitioned:
            raise PdregError(
                f"{what} needs all the rows at once, which a Dask frame cannot give. {fix}"
            )

    def values_of(self, argument: object) -> Floats:
        """The numbers with each written out by its frequency, for code that cannot count."""
        values, frequencies = self.counted(argument)
        if frequencies is None:
            return values
        check_copies(int(frequencies.sum()), "This transform", "Compute it as a column first.")
        return values.repeat(frequencies.astype(np.intp), axis=0)


class StatefulTransform:
    """A subclass is made by `Subclass(training_rows, *args, **kwargs)`."""

    # Whether, beside its margins, it spans the same whichever rows it has learned from.
    keeps_span = False
    # Whether its columns add up to the constant, so that one is aliased beside an intercept.
    spans_constant = False
    # Whether it makes categories on purpose, even of labels that look like numbers.
    declares_levels = False
    # How much it magnifies the relative rounding error of its argument.
    magnification = 1.0
    # Whether it gives numbers, in as many columns whichever rows it has learned from.
    gives_numbers = False
    # Whether it can learn from a stack, and so has `of_groups`.
    serves_stacks = False
    # The groups of its stack that have learned what they would have on their own.
    holds: Flags = True

    @classmethod
    def asked_width(cls, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        """The argument that says how many columns it gives. Those not yet computed are None."""
        return 1

    def __add__(self, other: Self) -> Self:
        """What would have been learned from the rows of both."""
        raise NotImplementedError

    @classmethod
    def of_groups(cls, stacks: Sequence[Self], at: Ints) -> Self:
        """For rows that each belong to the group at this place among all the stacks' groups."""
        raise NotImplementedError

    def finish(self) -> None:
        """Called once every partition has been seen."""

    def __call__(self, *args: Any, **kwargs: Any) -> object:
        """The transformed values, of shape (rows,) or (rows, width)."""
        raise NotImplementedError


class _FromMoments(StatefulTransform):
    keeps_span = True
    gives_numbers = True
    serves_stacks = True

    def __init__(self, counted: Counted, degree: int) -> None:
        self._degree = degree
        self._moments = [
            Moments.of(column, degree, counted.frequencies) for column in counted.columns
        ]

    @classmethod
    def of_groups(cls, stacks: Sequence[Self], at: Ints) -> Self:
        by_row = copy.copy(stacks[0])
        by_row._moments = [Moments.of_groups([own._moments[0] for own in stacks], at)]
        return by_row

    def __add__(self, other: Self) -> Self:
        both = copy.copy(self)
        pairs = zip(self._moments, other._moments, strict=True)
        both._moments = [mine.merged(theirs, self._degree) for mine, theirs in pairs]
        return both

    def finish(self) -> None:
        # Centring leaves the absolute error as it was, on values that are only as large as their
        # standard deviation.
        varying = [moments for moments in self._moments if moments.varies]
        ratios = [np.abs(moments.origin) / moments.spreads[0] for moments in varying]
        self.magnification = 1 + float(np.fmax.reduce(np.array(ratios), axis=None, initial=0.0))
        self.holds = np.isfinite(np.array(self._moments[0].spreads)).all(axis=0)

    def _centred(self, x: ArrayLike) -> Floats:
        """`x - mean`, in two steps so that a large offset cancels exactly."""
        centred: Floats = as_floats(x) - _side_by_side(
            [moments.origin for moments in self._moments]
        )
        centred -= _side_by_side([moments.centres[0] for moments in self._moments])
        if all(moments.varies for moments in self._moments):
            return centred
        # What varies only by rounding is constant, and must not be blown up into a predictor.
        constants = [0.0 if moments.varies else moments.origin for moments in self._moments]
        noise = CENTRING_ROUNDING * np.abs(_side_by_side(constants))
        return np.where(np.abs(centred) <= noise, 0.0, centred)


class Center(_FromMoments):
    """`x - mean`."""

    def __init__(self, training: TrainingRows, /, x: ArrayLike) -> None:
        super().__init__(training.counted(x), degree=1)

    def __call__(self, x: ArrayLike) -> Floats:
        return self._centred(x)


class Standardize(_FromMoments):
    """`(x - mean) / deviation`. A constant column is only centred."""

    def __init__(
        self,
        training: TrainingRows,
        /,
        x: ArrayLike,
        center: bool = True,
        rescale: bool = True,
        ddof: int = 0,
    ) -> None:
        super().__init__(training.counted(x), degree=1)

    def __call__(
        self, x: ArrayLike, center: bool = True, rescale: bool = True, ddof: int = 0
    ) -> Floats:
        values = self._centred(x) if center else as_floats(x)
        if not rescale:
            return values
        deviations = [_deviation(moments, ddof) for moments in self._moments]
        return np.asarray(values / _side_by_side(deviations))


def _side_by_side(by_column: Sequence[Numbers]) -> Floats:
    """A number for each column, or for each row of the only one, in a shape that broadcasts."""
    return np.asarray(by_column[0] if len(by_column) == 1 else by_column)


def _deviation(moments: Moments, ddof: int) -> Numbers:
    if not moments.varies:
        return 1.0
    return moments.spreads[0] * np.sqrt(moments.count / (moments.count - ddof))


class Poly(_FromMoments):
    """R's `poly`: columns of length 1, orthogonal to each other and to the constant."""

    def __init__(
        self, training: TrainingRows, /, x: ArrayLike, degree: int = 1, raw: bool = False
    ) -> None:
        degree = check_count("The degree of poly()", degree, 1)
        check_width(degree, f"poly() of degree {degree}")
        if np.ndim(x) != 1:
            raise PdregError("poly() takes one column. For several, multiply their poly() terms.")
        self._raw = raw
        super().__init__(training.counted(x), degree=1 if raw else degree)

    @classmethod
    def asked_width(cls, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        return args[1] if len(args) > 1 else kwargs.get("degree")

    def finish(self) -> None:
        if self._raw:
            return
        super().finish()
        distinct = len(self._moments[0].centres)
        if distinct <= self._degree:
            raise PdregError(
                f"poly() of degree {self._degree} needs over {self._degree} distinct values, "
                f"and has {distinct}. Lower the degree."
            )

    def __call__(self, x: ArrayLike, degree: int = 1, raw: bool = False) -> Floats:
        if raw:
            check_width(degree, "poly()")  # a loaded formula has not been through `__init__`
            powers = np.arange(1.0, degree + 1)
            return np.asarray(as_floats(x) ** powers[:, None]).T
        return self._moments[0].polynomials(as_floats(x)).T
