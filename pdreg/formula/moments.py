"""The moments of a column, in a form that merges across partitions and loses no digits.

Sums of powers cancel badly, so the moments are held as the three-term recurrence of the
polynomials that are orthonormal on the values (the Stieltjes procedure):

    p[0](x) = 1 / sqrt(count)
    spread[k] * p[k+1](x) = (x - centre[k]) * p[k](x) - spread[k-1] * p[k-1](x)

The first centre and spread are the mean and the standard deviation. The recurrence also defines
a few weighted points with the same moments (a Gauss rule). Two partitions merge by running the
procedure on the points of both.
"""

import math
from dataclasses import dataclass

import numpy as np

from pdreg.arrays import Floats
from pdreg.formula.tolerances import POLYNOMIAL_ROUNDING, SHORTEST_POLYNOMIAL, TYPICAL_SAMPLE


@dataclass(frozen=True)
class Moments:
    count: float
    origin: float  # a typical value
    centres: list[float]  # measured from the origin; one more than there are spreads
    spreads: list[float]  # fewer than the degree asked for, if there are too few distinct values

    @classmethod
    def of(cls, values: Floats, degree: int, weights: Floats | None = None) -> "Moments":
        """The recurrence up to a degree, from values and weights of shape (rows,)."""
        origin = float(np.median(values[:: len(values) // TYPICAL_SAMPLE + 1]))
        offsets = values - origin
        scale = max(float(offsets.max()), -float(offsets.min())) or 1.0
        offsets /= scale
        shortest = max(SHORTEST_POLYNOMIAL, POLYNOMIAL_ROUNDING * abs(origin) / scale)

        # Each polynomial is held as its values times the roots of the weights.
        if weights is None:
            count = float(len(values))
            current = np.full(len(values), count**-0.5)
        else:
            count = float(weights.sum())
            current = np.sqrt(weights / count)
        previous = current
        centres: list[float] = []
        spreads: list[float] = []
        while True:
            following = offsets * current
            centres.append(_dot(following, current))
            if len(spreads) == degree:
                break
            following -= centres[-1] * current
            if spreads:
                following -= spreads[-1] * previous
            spread = math.sqrt(_dot(following, following))
            if spread <= shortest:
                break
            spreads.append(spread)
            following /= spread
            previous = current
            current = following
        return cls(count, origin, [c * scale for c in centres], [s * scale for s in spreads])

    @property
    def varies(self) -> bool:
        return bool(self.spreads)

    def merged(self, other: "Moments", degree: int) -> "Moments":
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
        current: Floats | float = self.count**-0.5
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
        points, vectors = np.linalg.eigh(np.diag(self.centres) + np.diag(self.spreads, -1))
        return points, self.count * vectors[0] ** 2


def _dot(first: Floats, second: Floats) -> float:
    """By einsum, since BLAS would wake its threads for so little."""
    return float(np.einsum("i,i", first, second))
