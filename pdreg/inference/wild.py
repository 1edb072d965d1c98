"""The restricted wild cluster bootstrap (Cameron, Gelbach and Miller, 2008).

Each draw imposes the hypothesis, multiplies each cluster's residuals by a random number `v`, fits
again and finds CR1's t. None of that needs the rows (Roodman, MacKinnon, Nielsen and Webb, 2019).
Let the combination's whitened vector `u` have length 1, and let its estimate be `d` from the null.
A cluster with the score `s` and the leverage `H` has the restricted score `r = s + d H u`. A draw
moves the whitened coefficients by `m = sum(v r)`, and has

    t = u'm / sqrt(sum((v u'r - u'H m)**2))

but for CR1's correction, which the sample's t has too. Above and below are polynomials in `d`, so
the same draws test every null, and the interval is the nulls that they do not reject.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.optimize import bisect

from pdreg.arrays import Floats, inner, norm
from pdreg.covariance import Clustered, Estimator, TwoWay, tolerances, tuning, visibility, widened
from pdreg.errors import PdregError
from pdreg.inference.hypotheses import Hypothesis, each_constraint, t_test
from pdreg.linalg import Solution, leverage_by_cluster
from pdreg.model import Model
from pdreg.rows import Source

# Under this many clusters, two values give too few distinct draws, and six are used (Webb, 2023).
FEWEST_CLUSTERS_FOR_SIGNS = 12
_SIGNS = np.array([-1.0, 1.0])
_WEBB = np.outer(_SIGNS, np.sqrt([0.5, 1.0, 1.5])).ravel()


class WildTest(NamedTuple):
    p_value: float
    below: float  # how far the interval reaches below the estimate
    above: float


class _Draws(NamedTuple):
    """Each draw's t as a function of the departure `d`, in the sample's standard errors."""

    estimates: Floats  # (2, draws): the coefficients of 1 and d
    variances: Floats  # (3, draws): of 1, d and d**2

    def p_value(self, departure: float) -> float:
        """The sample counts as one more draw, so that no p-value is 0."""
        powers = departure ** np.arange(3)
        squares = np.square(powers[:2] @ self.estimates)
        bound = powers[2] * (powers @ self.variances)
        as_extreme = np.count_nonzero(squares >= bound * (1 - tolerances.TIED_DRAWS))
        return (int(as_extreme) + 1) / (len(squares) + 1)


def wild_test(
    model: Model, source: Source, hypothesis: Hypothesis, draws: int, level: float, seed: int
) -> pd.DataFrame:
    """`t_test`'s table, with the bootstrap's p-value and interval. Each row has the same draws."""
    estimator, solution, source = one_way(model.options.estimator).without_singletons(
        model.solution, source
    )
    tested = each_constraint(model, hypothesis)
    table = t_test(model, hypothesis, "two-sided", level)
    estimates = table["estimate"].to_numpy()
    departures = estimates - tested.constants
    found = np.full((len(table), len(WildTest._fields)), np.nan)
    vectors = solution.whiten(tested.matrix)
    solution, embedding = widened(solution, source, estimator.clustering, "wild_test")
    if embedding is not None:
        vectors = vectors @ embedding.T
    for row in np.flatnonzero(table["std_error"] > 0):
        found[row] = bootstrap_t(
            solution, source, estimator, vectors[row], departures[row], draws, level, seed
        )
    p_values, below, above = found.T
    return table.assign(p_value=p_values, conf_low=estimates - below, conf_high=estimates + above)


def one_way(estimator: Estimator) -> Clustered:
    if isinstance(estimator, TwoWay):
        raise PdregError(
            "wild_test is not available with two-way clusters. Fit with cluster= set to the one "
            "that has fewer."
        )
    if not isinstance(estimator, Clustered):
        raise PdregError("wild_test draws a sign for each cluster. Fit with cluster= first.")
    return estimator


def bootstrap_t(
    solution: Solution,
    source: Source,
    estimator: Clustered,
    vector: Floats,
    departure: float,
    draws: int,
    level: float,
    seed: int,
) -> WildTest:
    """For a visible combination with this whitened vector, so far above its null."""
    clustering = estimator.clustering
    visible, _, (way,) = visibility(solution, source, [clustering])
    whitening = solution.whitening.along(visible)
    length = float(norm(vector))
    direction = (vector if visible is None else vector @ visible) / length
    leverages = source.reduce(partial(leverage_by_cluster, whitening, direction, *clustering))

    scores = way.scores(visible)
    spread = float(norm(direction @ scores))
    error = spread * length * float(solution.sums.sigma)
    found = _drawn(
        direction, scores / spread, leverages, _multipliers(clustering.clusters, draws, seed)
    )
    below = _reach(found.p_value, 1 - level)
    above = _reach(lambda distance: found.p_value(-distance), 1 - level)
    return WildTest(found.p_value(departure / error), below * error, above * error)


def _multipliers(clusters: int, draws: int, seed: int) -> Iterator[Floats]:
    """In parts of shape (some draws, clusters)."""
    rng = np.random.default_rng(seed)
    values = _WEBB if clusters < FEWEST_CLUSTERS_FOR_SIGNS else _SIGNS
    step = tuning.NUMBERS_AT_ONCE // clusters + 1
    for start in range(0, draws, step):
        yield rng.choice(values, (min(step, draws - start), clusters))


def _drawn(
    direction: Floats, scores: Floats, leverages: Floats, multipliers: Iterator[Floats]
) -> _Draws:
    """`scores` holds each cluster's `s`, and `leverages` its `H u`: both (k, clusters)."""

    def refit(part: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """Each draw's estimate and its clusters' scores, for one term of `r`."""
        moves = part @ sums.T
        return moves @ direction, part * (direction @ sums) - moves @ leverages

    estimates, variances = [], []
    for part in multipliers:
        estimate, own = refit(part, scores)
        slope, added = refit(part, leverages)
        # One number for all the clusters gives the sample back. Rounding must not break that tie.
        is_sample = (part == part[:, :1]).all(axis=1)
        estimate[is_sample] = added[is_sample] = 0.0
        estimates.append([estimate, slope])
        variances.append([inner(own, own), 2 * inner(own, added), inner(added, added)])
    return _Draws(np.hstack(estimates), np.hstack(variances))


def _reach(p_value: Callable[[float], float], alpha: float) -> float:
    """The distance at which the test turns to rejecting; infinite if it never does."""

    def excess(distance: float) -> float:
        return 1.0 if p_value(distance) > alpha * (1 + tolerances.TIED_DRAWS) else -1.0

    near, far = 0.0, 1.0
    while excess(far) > 0:
        near, far = far, 2 * far
        if far > tolerances.FARTHEST_NULL:
            return math.inf
    return float(bisect(excess, near, far))
