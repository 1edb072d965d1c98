"""Spline bases, and any other transform that follows patsy's stateful protocol."""

import copy
import math
from typing import Any, Self

import numpy as np
import patsy

from pdreg.errors import PdregError, listing
from pdreg.formula.transforms import Learner, Seen, as_floats
from pdreg.options import check_count, check_width
from pdreg.rows import Array

CR, CC, TE = (one.__patsy_stateful_transform__ for one in (patsy.cr, patsy.cc, patsy.te))


def _refuse_partitioned(seen: Seen, what: str) -> None:
    if seen.partitioned:
        raise PdregError(
            f"{what} needs all the rows at once, which a Dask frame cannot give. "
            "Use a spline with knots= and no constraints, or poly()."
        )


class BSpline(Learner):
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

    def __add__(self, other: Self) -> Self:
        both = copy.copy(self)
        both._low, both._high = min(self._low, other._low), max(self._high, other._high)
        return both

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


class PatsyLearner(Learner):
    """One of patsy's stateful transforms, or a user's, shown only the rows in use."""

    def __init__(self, transform: type, seen: Seen, /, *args: Any, **kwargs: Any) -> None:
        self._transform, self._kwargs = transform(), kwargs
        self._is_spline = transform in (CR, CC, TE)
        data = [seen.used(arg) for arg in (args if transform is TE else args[:1])]
        constrained = isinstance(kwargs.get("constraints"), str)
        name = transform.__name__.lower()
        if transform is TE:
            width = math.prod(1 if one.ndim == 1 else one.shape[1] for one in data)
        else:
            width = kwargs.get("df") or (args[1] if len(args) > 1 and self._is_spline else 0) or 0
        check_width(width, f"{name}() with {width:,} columns")
        if transform is TE and not constrained:
            data = [one[:1] * 0 for one in data]
        elif self._is_spline and kwargs.get("knots") is not None and not constrained:
            data = [np.array([data[0].min(), data[0].max()])]
        else:
            _refuse_partitioned(seen, f"{name}()")
        if not self._is_spline:
            data += [
                seen.used(arg) if np.shape(arg)[:1] == np.shape(args[0])[:1] else arg
                for arg in args[1:]
            ]
        self._chunks = [(*data, *args[len(data) :])]

    def __add__(self, other: Self) -> Self:
        both = copy.copy(self)
        both._chunks = self._chunks + other._chunks
        return both

    def finish(self) -> None:
        for chunk in self._chunks:
            self._transform.memorize_chunk(*chunk, **self._kwargs)
        self._transform.memorize_finish()
        self._chunks = []

    def __call__(self, x: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._transform.transform(as_floats(x) if self._is_spline else x, *args, **kwargs)
