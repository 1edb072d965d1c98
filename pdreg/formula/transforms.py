"""Transforms that learn from the rows in use: `center`, `standardize` and `poly`.

A `StatefulTransform` is made from one partition's rows. Learners of several partitions are added, then
finished once, and from then on transform any rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pdreg.arrays import EPS, Array
from pdreg.errors import PdregError
from pdreg.options import check_count, check_width
from pdreg.sources.columns import numbers, read


def as_floats(values: Any) -> Array:
    """A transform's argument as float64, with dates and durations in days."""
    if isinstance(values, pd.Series):
        values = numbers(read(values, str(values.name)), repr(values.name)).data
    return np.asarray(values, float)


def like(original: Any, values: Array) -> Any:
    """The values as a Series if the original was one, so that its methods can follow."""
    if isinstance(original, pd.Series) and values.ndim == 1:
        return pd.Series(values, index=original.index, copy=False)
    return values


@dataclass(frozen=True)
class Seen:
    """What a learner may see of its arguments."""

    used: Callable[[Any], Array]  # an argument's finite numbers, at the rows in use
    partitioned: bool


class StatefulTransform:
    # Whether, beside its margins, it spans the same whichever rows it has learned from.
    keeps_span = False
    # How much it magnifies the relative rounding error of its argument.
    magnification = 1.0

    def __init__(self, seen: Seen, /, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    def __add__(self, other: Self) -> Self:
        raise NotImplementedError

    def finish(self) -> None:
        """Called once every partition has been seen."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Moments:
    """The moments of some values, as the recurrence of their orthonormal polynomials.

    The first step is the mean and the standard deviation. The recurrence also defines a few
    weighted points with the same moments (a Gauss rule), and by those two sets of values merge.
    """

    count: float
    origin: float
    centres: list[float]  # from the origin
    spreads: list[float]  # fewer than the degree asked for, if there are too few distinct values

    @classmethod
    def of(cls, values: Array, degree: int, weights: Array | None = None) -> "Moments":
        count = float(len(values) if weights is None else weights.sum())
        origin = float(np.median(values[:: len(values) // 31 + 1]))
        offsets = values - origin
        scale = max(float(offsets.max()), -float(offsets.min())) or 1.0
        offsets /= scale
        earlier: Any = 0.0
        current = np.full(len(values), count**-0.5) if weights is None else np.sqrt(weights / count)
        centres, spreads = list[float](), list[float]()
        while True:
            following = offsets * current
            centres.append(float(np.einsum("i,i", following, current)))
            if len(spreads) == degree:
                break
            following -= centres[-1] * current
            if spreads:
                following -= spreads[-1] * earlier
            spread = math.sqrt(np.einsum("i,i", following, following))
            if spread <= max(1e-9, 4 * EPS * abs(origin) / scale):
                break
            spreads.append(spread)
            earlier, current = current, np.divide(following, spread, out=following)
        return cls(count, origin, [c * scale for c in centres], [s * scale for s in spreads])

    def merged(self, other: "Moments", degree: int) -> "Moments":
        (mine, my_weights), (theirs, their_weights) = self._points(), other._points()
        points = np.concatenate([mine, theirs + (other.origin - self.origin)])
        both = Moments.of(points, degree, np.concatenate([my_weights, their_weights]))
        centres = [centre + both.origin for centre in both.centres]
        return Moments(self.count + other.count, self.origin, centres, both.spreads)

    def _points(self) -> tuple[Array, Array]:
        points, vectors = np.linalg.eigh(np.diag(self.centres) + np.diag(self.spreads, -1))
        return points, self.count * vectors[0] ** 2


class _FromMoments(StatefulTransform):
    keeps_span = True

    def _learn(self, seen: Seen, x: Any, degree: int) -> None:
        self._degree = degree
        self._moments = [Moments.of(column, degree) for column in np.atleast_2d(seen.used(x).T)]

    def __add__(self, other: Self) -> Self:
        pairs = zip(self._moments, other._moments, strict=True)
        merged = object.__new__(type(self))
        vars(merged).update(vars(self), _moments=[a.merged(b, self._degree) for a, b in pairs])
        return merged

    def finish(self) -> None:
        varying = [abs(one.origin) / one.spreads[0] for one in self._moments if one.spreads]
        self.magnification = 1 + max(varying, default=0.0)

    def _centred(self, x: Any) -> Array:
        centred = as_floats(x) - np.squeeze([one.origin for one in self._moments])
        centred -= np.squeeze([one.centres[0] for one in self._moments])
        # What varies only by rounding is constant, and must not be blown up into a predictor.
        noise = [0.0 if one.spreads else 16 * EPS * abs(one.origin) for one in self._moments]
        return (
            np.where(np.abs(centred) <= np.squeeze(noise), 0.0, centred) if any(noise) else centred
        )


class Center(_FromMoments):
    def __init__(self, seen: Seen, /, x: Any) -> None:
        self._learn(seen, x, 1)

    def __call__(self, x: Any) -> Any:
        return like(x, self._centred(x))


class Standardize(_FromMoments):
    def __init__(
        self, seen: Seen, /, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0
    ) -> None:
        self._learn(seen, x, 1)

    def __call__(self, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> Any:
        values = self._centred(x) if center else as_floats(x)
        deviations = [
            one.spreads[0] * math.sqrt(one.count / (one.count - ddof)) if one.spreads else 1.0
            for one in self._moments
        ]
        return like(x, values / np.squeeze(deviations) if rescale else values)


class Poly(_FromMoments):
    """R's `poly`: columns of length 1, orthogonal to each other and to the constant."""

    def __init__(self, seen: Seen, /, x: Any, degree: int = 1, raw: bool = False) -> None:
        check_width(check_count("The degree of poly()", degree, 1), f"poly() of degree {degree}")
        if np.ndim(x) != 1:
            raise PdregError("poly() takes one column. For several, multiply their poly() terms.")
        self._raw = raw
        self._learn(seen, x, 1 if raw else int(degree))

    def finish(self) -> None:
        distinct = len(self._moments[0].centres)
        if not self._raw:
            super().finish()
            if distinct <= self._degree:
                raise PdregError(
                    f"poly() of degree {self._degree} needs over {self._degree} distinct values, "
                    f"and has {distinct}. Lower the degree."
                )

    def __call__(self, x: Any, degree: int = 1, raw: bool = False) -> Array:
        if raw:
            return np.asarray(as_floats(x) ** np.arange(1.0, degree + 1)[:, None]).T
        moments = self._moments[0]
        offsets = as_floats(x) - moments.origin
        columns = np.empty((degree, len(offsets)))
        earlier: Any = 0.0
        current: Any = moments.count**-0.5
        for step, column in enumerate(columns):
            np.subtract(offsets, moments.centres[step], out=column)
            column *= current
            if step:
                column -= moments.spreads[step - 1] * earlier
            column /= moments.spreads[step]
            earlier, current = current, column
        return columns.T
