"""The studentised range, `Q = R / S`, for thousands of pairs at once.

R is the range of k standard normals, and `S²` is a chi-squared over its `df`. scipy takes a double
integral afresh for each value, at about 10 ms each, and 50 means have 1,225 pairs. Here the inner
integral, `P(R > w)`, is tabulated once for each k. It falls as `exp(-w² / 4)`, and that part merges
with the density of S:

    P(Q > q) = c^df E[M(q c S)]      M(w) = P(R > w) exp(w² / 4)      c² = df / (df + q² / 2)

M varies slowly, so the same few values of S serve every q, and far tails keep their digits. Both
integrals are by the trapezoid rule, whose error on such smooth bells falls exponentially with the
step. The result is good to about 1e-10 of its size.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special
lazy from scipy.interpolate import PPoly, splrep
lazy from scipy.optimize import brentq

from pdreg.arrays import Floats

_LONGEST_RANGE = 50.0  # one beyond has a chance under 1e-260
_KNOTS = 1_000  # of the spline through log M; closer near 0, where it bends most
_MAXIMA = np.linspace(-9, 9, 181)  # where the largest normal may be, about w / 2
_NEGLECTED = 1e-18  # the chance of S beyond either end of its values
_LONGEST_STEP = 0.03  # in log S, which follows the bend of M for hundreds of means
_VALUES_AT_ONCE = 100_000  # which stay in cache


def upper_tail(q: Floats, means: int, df: float) -> Floats:
    """`P(Q > q)`, for q of shape (pairs,)."""
    return _tail_function(means, df)(q)


def quantile(level: float, means: int, df: float) -> float:
    """It lies between that of one pair alone and Bonferroni's."""
    tail = _tail_function(means, df)
    chances = (1 - level) / np.array([1, math.comb(means, 2)])
    alone, bonferroni = -math.sqrt(2) * special.stdtrit(df, chances / 2)
    return float(brentq(lambda q: tail(np.array([q]))[0] - (1 - level), alone / 2, 2 * bonferroni))


def _tail_function(means: int, df: float) -> Callable[[Floats], Floats]:
    log_m, (s, chances) = _log_m(means), _values_of_s(df)

    def tail(q: Floats) -> Floats:
        scaled = 1 / np.hypot(1 / q, 1 / math.sqrt(2 * df))  # q c
        expected = np.empty(len(q))
        step = max(_VALUES_AT_ONCE // len(s), 1)
        for start in range(0, len(q), step):
            ranges = np.minimum(np.outer(scaled[start : start + step], s), _LONGEST_RANGE)
            expected[start : start + step] = np.exp(log_m(ranges)) @ chances
        return np.minimum(np.exp(-df / 2 * np.log1p(q * q / (2 * df))) * expected, 1.0)

    return tail


def _values_of_s(df: float) -> tuple[Floats, Floats]:
    """And their chances. `u = log S` has a density in proportion to `exp(df (u - e^2u / 2))`."""
    ends = [special.gammaincinv(df / 2, _NEGLECTED), special.gammainccinv(df / 2, _NEGLECTED)]
    first, last = np.log(np.maximum(ends, np.finfo(float).tiny) / (df / 2)) / 2
    deviation = 1 / math.sqrt(2 * df)
    u = np.arange(first, last, min(deviation / 2, _LONGEST_STEP))
    density = np.exp(df * (u - np.expm1(2 * u) / 2))
    return np.exp(u), density / density.sum()


@lru_cache(maxsize=32)
def _log_m(means: int) -> Callable[[Floats], Floats]:
    """The largest normal is at z, and of the others, which are below it, some are below `z - w`:

    P(R > w) = integral of k phi(z) Phi(z)^(k - 1) (1 - (1 - Phi(z - w) / Phi(z))^(k - 1))
    """
    w = _LONGEST_RANGE * np.linspace(0, 1, _KNOTS)[:, None] ** 2
    z = w / 2 + _MAXIMA
    below = special.ndtr(z)
    of_largest = means * np.exp(-z * z / 2) / math.sqrt(2 * math.pi) * below ** (means - 1)
    some_far = -np.expm1(special.xlog1py(means - 1, -np.minimum(special.ndtr(z - w) / below, 1)))
    tails = (of_largest * some_far).sum(axis=1) * (_MAXIMA[1] - _MAXIMA[0])
    ranges = w.ravel()
    return PPoly.from_spline(splrep(ranges, np.log(tails) + ranges**2 / 4, k=5))
