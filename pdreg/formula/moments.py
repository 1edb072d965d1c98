"""The moments of a column, in a form that merges across partitions and loses no digits.

Sums of powers cancel badly, so the moments are held as the three-term recurrence of the
polynomials that are orthonormal on the values (the Stieltjes procedure):

    p[0](x) = 1 / sqrt(count)
    spread[k] * p[k+1](x) = (x - centre[k]) * p[k](x) - spread[k-1] * p[k-1](x)

The first centre and spread are the mean and the standard deviation. The recurrence also defines
a few weighted points with the same moments (a Gauss rule). Two partitions merge by running the
procedure on the points of both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdreg.arrays import Floats, Ints, Numbers, as_column
from pdreg.formula.tolerances import POLYNOMIAL_ROUNDING, SHORTEST_POLYNOMIAL, TYPICAL_SAMPLE


@dataclass(frozen=True)
class Moments:
    """Each number is an array, if they are those of a stack's groups."""

    count: Numbers
    origin: Numbers  # a typical value
    centres: list[Numbers]  # measured from the origin; one more than there are spreads
    # Fewer than the degree asked for, if there are too few distinct values; in a stack, NaN.
    spreads: list[Numbers]

    @classmethod
    def of(cls, values: Floats, degree: int, weights: Floats | None = None) -> Moments:
        """The recurrence up to a degree, from values and weights of shape (..., rows)."""
        length = values.shape[-1]
        origin = np.median(values[..., :: length // TYPICAL_SAMPLE + 1], axis=-1)
        offsets = values - as_column(origin)
        scale = np.maximum(offsets.max(axis=-1), -offsets.min(axis=-1))
        scale = np.where(scale > 0, scale, 1.0)[()]
        offsets /= as_column(scale)
        shortest = np.maximum(SHORTEST_POLYNOMIAL, POLYNOMIAL_ROUNDING * abs(origin) / scale)

        # Each polynomial is held as its values times the roots of the weights.
        count: Numbers
        if weights is None:
            count = float(length)
            current = np.full(length, count**-0.5)
        else:
            count = weights.sum(axis=-1)
            current = np.sqrt(weights / as_column(count))
        previous = current
        centres: list[Numbers] = []
        spreads: list[Numbers] = []
        while True:
            following = offsets * current
            centres.append(_dot(following, current))
            if len(spreads) == degree:
                break
            following -= as_column(centres[-1]) * current
            if spreads:
                following -= as_column(spreads[-1]) * previous
            spread = np.sqrt(_dot(following, following))
            if values.ndim > 1:
                spread = np.where(spread > shortest, spread, np.nan)
            elif spread <= shortest:
                break
            spreads.append(spread)
            following /= as_column(spread)
            previous = current
            current = following
        return cls(count, origin, [c * scale for c in centres], [s * scale for s in spreads])

    @classmethod
    def of_groups(cls, stacks: Sequence[Moments], at: Ints) -> Moments:
        """Those of the groups at these places among all the stacks' groups."""
        tables = [np.array([own.count, own.origin, *own.centres, *own.spreads]) for own in stacks]
        count, origin, *recurrence = np.hstack(tables).take(at, axis=1)
        centres = len(stacks[0].centres)
        return cls(count, origin, recurrence[:centres], recurrence[centres:])

    @property
    def varies(self) -> bool:
        return bool(self.spreads)

    def merged(self, other: Moments, degree: int) -> Moments:
        my_points, my_weights = self._gauss_rule()
        their_points, their_weights = other._gauss_rule()
        points = np.concatenate([my_points, their_points + (other.origin - self.origin)])
        both = Moments.of(points, degree, np.concatenate([my_weights, their_weights]))
        centres = [centre + both.origin for centre in both.centres]
        return Moments(self.count + other.count, self.origin, centres, both.spreads)

    def polynomials(self, values: Floats) -> Floats:
        """`p[1]` to `p[degree]` at any values, of shape (degree, rows)."""
        offsets = values - self.origin
        columns = np.empty((len(self.spreads), len(values)))
        current: Numbers = self.count**-0.5
        previous = current
        for k, column in enumerate(columns):
            np.subtract(offsets, self.centres[k], out=column)
            column *= current
            if k > 0:
                column -= self.spreads[k - 1] * previous
            column /= self.spreads[k]
            previous = current
            current = column
        return columns

    def _gauss_rule(self) -> tuple[Floats, Floats]:
        """Points, from the origin, and their weights, from the recurrence's tridiagonal matrix."""
        centres, spreads = np.array(self.centres), np.array(self.spreads)
        points, vectors = np.linalg.eigh(np.diag(centres) + np.diag(spreads, -1))
        return points, self.count * vectors[0] ** 2


def _dot(first: Floats, second: Floats) -> Numbers:
    """By einsum, since BLAS would wake its threads for so little."""
    sums: Numbers = np.einsum("...i,...i->...", first, second)
    return sums
