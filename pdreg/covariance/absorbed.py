"""Robust errors beside absorbed factors.

A factor that is *nested* in the clusters changes nothing outside each one, and its columns can be
forgotten. One that *crosses* them carries a part of every cluster's rows into the others: the dummy
of one treated state, less the years' effects, is not 0 in any state. One cluster decides its
coefficient all the same, but no product of the absorbed columns can show that.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, orthogonal_complement
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.blind import Clustering, are_nested, blind_or_visible
from pdreg.errors import PdregError
from pdreg.linalg import AbsorbedSolution, Solution, Whitening
from pdreg.linalg.layout import AbsorbedFactor, Cells
from pdreg.progress import Progress
from pdreg.rows import POSITION, Rows, Source

_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2  # its multiples spread the most evenly round a circle


def crossing_factors(
    solution: Solution, source: Source, clustering: Clustering
) -> list[AbsorbedFactor]:
    """The absorbed factors that have a level in more than one cluster."""
    factors = solution.layout.absorbed
    large = [factor for factor in factors if factor.size >= clustering.clusters]
    cells = [Cells((factor.key,), (factor.size,), None, None) for factor in large]
    is_nested = dict(zip(large, are_nested(cells, source, clustering.key), strict=True))
    return [factor for factor in factors if not is_nested.get(factor)]


def visible_beside_effects(
    solution: AbsorbedSolution, source: Source, clustering: Clustering, visible: Floats | None
) -> Floats | None:
    """These directions (None for all), less any that cannot be estimated without some one cluster.

    If nothing is lost without a set of clusters, nothing is without any one of them. So sets are
    halved only while they matter. Two sets that each estimate everything alone *witness* for all
    the clusters, and a few thousand rows are usually enough for that.

    Halving takes some refits for each direction that is lost. So at the first loss, those that are
    plain to see are taken out all at once.
    """
    count = clustering.clusters

    def lost_on(chosen: range, is_inside: bool) -> Floats:
        """The visible directions that these clusters' rows, or all the others, cannot estimate."""
        rows = source.derive(partial(_rows_of, clustering, chosen, is_inside))
        return _visible_part(solution.lost_directions(rows), visible)

    size = math.ceil(count * tuning.WITNESS_ROWS / solution.sums.nobs) + 1
    while tuning.SMALL_WITNESSES.pays_at(count) and size < count / tuning.WITNESS_GROWTH:
        if not any(lost_on(range(start, start + size), True).size for start in (0, size)):
            return visible
        size *= tuning.WITNESS_GROWTH

    suspects, has_lost = _halves(range(count)), False
    with Progress("Looking for clusters that decide a slope", count) as progress:
        cleared = 0
        while suspects and (visible is None or visible.shape[1]):
            chosen = suspects.pop()
            lost = lost_on(chosen, False)
            if lost.size and not has_lost and tuning.PLAIN_LOSSES_FIRST.pays_at(count):
                plain = _plainly_lost(solution, source, clustering)
                visible, has_lost = _without(_visible_part(plain, visible), visible), True
                lost = _visible_part(lost, visible)
            if lost.size and len(chosen) > 1:
                suspects += _halves(chosen)
                continue
            visible = _without(lost, visible)
            cleared += len(chosen)
            progress.reach(cleared)
    return visible


def _plainly_lost(solution: AbsorbedSolution, source: Source, clustering: Clustering) -> Floats:
    """The directions that lie within one cluster before the crossing effects are taken out.

    One treated state's dummy does. They are blind directions of the fit without those effects.
    """
    nothing = np.empty((solution.rank, 0))
    if clustering.key == POSITION and source.first(lambda rows: rows.frequencies is not None):
        return nothing  # a row with copies is several clusters
    narrower = solution.without(crossing_factors(solution, source, clustering), source)
    directions, is_blind = blind_or_visible(
        narrower.whitening, source, clustering, tolerances.NOTHING_OUTSIDE
    )
    if not is_blind.any():
        return nothing
    blind = narrower.whitening.along(directions[:, is_blind])
    cosines = source.reduce(partial(_cosines, solution.whitening, blind))
    axes, sizes, _ = np.linalg.svd(cosines, full_matrices=False)
    return np.asarray(axes[:, sizes > tolerances.CLEARLY_LEFT])


def _without(lost: Floats, visible: Floats | None) -> Floats | None:
    """The visible directions, where None is all, less some that lie among them."""
    if not lost.size:
        return visible
    if visible is None:
        return orthogonal_complement(lost)
    return np.asarray(visible @ orthogonal_complement(visible.T @ lost))


def _halves(chosen: range) -> list[range]:
    return [chosen[: len(chosen) // 2], chosen[len(chosen) // 2 :]]


def _rows_of(clustering: Clustering, chosen: range, is_inside: bool, rows: Rows) -> Rows:
    """The clusters are numbered anew in long strides, since neighbours are often alike."""
    key, count = clustering
    stride = round(count * _GOLDEN_SECTION)
    while math.gcd(stride, count) > 1:
        stride += 1
    is_marked = np.zeros(count, bool)
    is_marked[np.arange(chosen.start, chosen.stop) * stride % count] = True
    marks = is_marked.take(rows[key])
    if is_inside:
        return rows.take(marks)
    if key == POSITION and rows.frequencies is not None:
        marks &= rows.frequencies == 1  # each copy is on its own, and the others stay
    return rows.take(~marks)


def _visible_part(directions: Floats, visible: Floats | None) -> Floats:
    """Orthonormal columns for what these have along the visible directions, where None is all."""
    if visible is None or not directions.size:
        return directions
    axes, sizes, _ = np.linalg.svd(visible @ (visible.T @ directions), full_matrices=False)
    return np.asarray(axes[:, sizes > tolerances.NOTHING_LEFT])


class Widened(NamedTuple):
    """A fit whose absorbed factors are all nested in the clusters."""

    solution: Solution
    # The original's whitened coordinates among its own: (its rank, the original's). None if equal.
    embedding: Floats | None = None


def widened(solution: Solution, source: Source, clustering: Clustering, task: str) -> Widened:
    """The fit with its crossing factors as dummies, for work on a whole cluster's leverage."""
    crossing = crossing_factors(solution, source, clustering)
    if not (crossing and isinstance(solution, AbsorbedSolution)):
        return Widened(solution)
    levels = sum(factor.size for factor in crossing)
    most = min(
        tuning.MOST_CROSSING_LEVELS, math.isqrt(tuning.MOST_CLUSTER_PRODUCTS // clustering.clusters)
    )
    if levels > most:
        raise PdregError(
            f"{task} is not available when the absorbed factors that cross {clustering.clusters:,} "
            f"clusters have over {most:,} levels, and these have {levels:,}. Use cluster= alone."
        )
    wider = solution.with_dummies(crossing, source)
    return Widened(wider, source.reduce(partial(_cosines, wider.whitening, solution.whitening)))


def _cosines(first: Whitening, second: Whitening, rows: Rows) -> Floats:
    return first.cosines(second, rows, rows)
