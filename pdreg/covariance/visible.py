"""What the residuals can measure under a clustering. For a factor across it, see `crossing.py`."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, orthogonal_complement
from pdreg.covariance import tolerances, tuning
from pdreg.covariance.absorbed import crossing_factors, visible_beside_effects
from pdreg.covariance.blind import (
    Clustering,
    Nested,
    across_clusters,
    is_clearly_visible,
)
from pdreg.covariance.crossing import blind_beside_levels
from pdreg.linalg import AbsorbedSolution, ClusterScores, Solution, WhitenedProducts, Whitening
from pdreg.linalg.layout import AbsorbedFactor
from pdreg.rows import Rows, Source


class Scored(NamedTuple):
    """The clusters of one clustering. Its directions are orthonormal columns, or None for all."""

    sizes: Ints  # how many rows each has
    sums: ClusterScores  # over sigma, along `beyond_nested`
    whitening: Whitening  # along `beyond_nested`
    beyond_nested: Floats | None  # what the design adds to the factors nested in the clusters
    visible: Floats | None  # those of them that lie within no single cluster
    crossing: list[AbsorbedFactor]  # the absorbed factors that are not nested in them

    def meat(self, visible: Floats | None) -> WhitenedProducts:
        """`sum(s s')` along some of its visible directions."""
        within, products = self._within(visible), self.sums.cross_products(self.whitening)
        return products if within is None else products.along(within)

    def scores(self, visible: Floats | None) -> Floats:
        """Each cluster's score along some of its visible directions: shape (k, clusters)."""
        within, scores = self._within(visible), self.sums.whitened(self.whitening)
        return scores if within is None else within.T @ scores

    def _within(self, visible: Floats | None) -> Floats | None:
        if visible is None or visible is self.beyond_nested:
            return None
        return visible if self.beyond_nested is None else self.beyond_nested.T @ visible


class Visibility(NamedTuple):
    visible: Floats | None  # orthonormal columns, (rank, k); None if every direction is
    counted: int  # K: the coefficients, where nested factors count only as the constant
    ways: list[Scored]  # one for each clustering


def visibility(
    solution: Solution,
    source: Source,
    clusterings: Sequence[Clustering],
    nestings: Sequence[Nested] = (),
) -> Visibility:
    """The directions that are visible under all these clusterings, and what counts in K."""
    nestings = nestings or [Nested.of(solution, source, clustering) for clustering in clusterings]
    # If a large factor is nested in one way, the other need look only at the few that it leaves.
    few = reduce(_common, [nested.rest for nested in nestings])
    ways = [
        _beside_large_factor(solution, source, clustering, nested.span, few)
        if nested.span is not None
        else _scored(solution, source, clustering, nested.rest)
        for clustering, nested in zip(clusterings, nestings, strict=True)
    ]
    beyond_nested = reduce(_common, [way.beyond_nested for way in ways])
    nested_rank = 0 if beyond_nested is None else solution.rank - beyond_nested.shape[1]
    if isinstance(solution, AbsorbedSolution):
        nested = [own for own in solution.factors if any(own not in way.crossing for way in ways)]
        nested_rank += solution.rank_of(nested, source) if nested else 1
    counted = counted_in_k(solution, nested_rank)
    return Visibility(reduce(_common, [way.visible for way in ways]), counted, ways)


def counted_in_k(solution: Solution, nested_rank: int) -> int:
    return int(solution.sums.rank) - max(nested_rank - 1, 0)


def _scored(
    solution: Solution, source: Source, clustering: Clustering, beyond_nested: Floats | None
) -> Scored:
    way = _summed(solution, source, clustering, beyond_nested)
    crossing = crossing_factors(solution, source, clustering)
    visible = beyond_nested
    if crossing and isinstance(solution, AbsorbedSolution):
        visible = visible_beside_effects(solution, source, clustering, visible)
    elif not rules_out_blindness(way.meat(None), clustering.clusters):
        rest = across_clusters(way.whitening, source, clustering, solution.precision)
        if rest is not None:
            visible = rest if beyond_nested is None else beyond_nested @ rest
    return way._replace(visible=visible, crossing=crossing)


def _beside_large_factor(
    solution: Solution, source: Source, clustering: Clustering, nested: Floats, few: Floats | None
) -> Scored:
    """For one that crosses the clusters. Only these few directions are wanted, or None for all."""
    blind = blind_beside_levels(solution, source, clustering)
    if few is None:
        beyond_nested = orthogonal_complement(nested) if nested.size else None
        visible = blind.visible()
    else:
        beyond_nested = _orthogonal_among(few, nested.T @ few)
        levels = few[np.flatnonzero(blind.is_level)]
        visible = _orthogonal_among(few, np.vstack([levels, blind.others.T @ few]))
    return _summed(solution, source, clustering, beyond_nested)._replace(visible=visible)


def _summed(
    solution: Solution, source: Source, clustering: Clustering, beyond_nested: Floats | None
) -> Scored:
    whitening = solution.whitening.along(beyond_nested)
    sizes, sums = source.reduce(
        partial(_sizes_and_scores, solution, whitening, clustering),
        lambda first, second: (first[0] + second[0], first[1] + second[1]),
    )
    return Scored(sizes, sums, whitening, beyond_nested, beyond_nested, [])


def rules_out_blindness(meat: WhitenedProducts, clusters: int) -> bool:
    return bool(
        tuning.SCORES_RULE_OUT_BLINDNESS.pays_at(clusters) and is_clearly_visible(meat.matrix)
    )


def _sizes_and_scores(
    solution: Solution, whitening: Whitening, clustering: Clustering, rows: Rows
) -> tuple[Ints, ClusterScores]:
    key, count = clustering
    sizes = rows.count_by(rows[key], count)
    return sizes, solution.cluster_scores(whitening, key, count, rows)


def _common(first: Floats | None, second: Floats | None) -> Floats | None:
    """Orthonormal columns for the directions that lie among both sets."""
    if first is None or second is None:
        return second if first is None else first
    return _orthogonal_among(first, first - second @ (second.T @ first))


def _orthogonal_among(columns: Floats, outside: Floats) -> Floats:
    """The combinations of orthonormal columns whose parts in `outside` come to nothing."""
    squared_sines, directions = np.linalg.eigh(outside.T @ outside)
    return np.asarray(columns @ directions[:, squared_sines < tolerances.NOTHING_LEFT**2])
