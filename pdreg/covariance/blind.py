"""The directions of a design that lie within single clusters.

Least squares makes the residuals orthogonal to every direction of the design. If one is 0 outside
a single cluster, as the dummy of one state is, that cluster's score along it is 0, and so is every
other's. A clustered variance is then only rounding, whatever the noise.

Which directions those are depends on the design and the clusters, and never on the response. Sets
of directions are orthonormal columns.
"""

from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner, norm, orthogonal_complement
from pdreg.covariance import tolerances
from pdreg.linalg import Batch, Solution, WhitenedProducts, Whitening, cholesky, spanned_without
from pdreg.linalg.layout import Cells, ColumnBlock, Layout
from pdreg.rows import ColumnKey, Rows, Source

_NO_CLUSTER, _SEVERAL_CLUSTERS = -1, -2


class Clustering(NamedTuple):
    key: ColumnKey  # of each row's code
    clusters: int


def are_nested(candidates: list[Cells], source: Source, key: ColumnKey) -> list[bool]:
    """Whether each of their cells lies in one cluster."""
    return [bool(own.all()) for own in is_in_one_cluster(candidates, source, key)]


def is_in_one_cluster(candidates: list[Cells], source: Source, key: ColumnKey) -> list[Bools]:
    """The same for each of their cells on its own."""
    if not candidates:
        return []
    owners = source.reduce(partial(_cluster_of_each_cell, candidates, key), _merge_owners)
    return [owner != _SEVERAL_CLUSTERS for owner in owners]


class Nested(NamedTuple):
    """The factors each of whose levels lies in one cluster, with the constant.

    They are most of the blind directions, and are found without a cost in the cube of the levels.
    Orthonormal columns are given for the smaller side, and None for the other.
    """

    span: Floats | None  # theirs, if a large factor is not among them
    rest: Floats | None  # what the design adds to them

    @classmethod
    def of(cls, solution: Solution, source: Source, clustering: Clustering) -> Nested:
        layout, (key, count) = solution.layout, clustering
        candidates = [block for block in layout.design_blocks if _may_be_nested(block, count)]
        cells = [block.cells for block in candidates if block.cells and solution.sums.df_constant]
        nested = list(compress(cells, are_nested(cells, source, key)))
        if not nested:
            is_large = solution.whitening.large_factor is not None
            return cls(np.empty((solution.rank, 0)) if is_large else None, None)
        outside = _columns_outside(nested, layout)
        # The levels add up to the constant, even where it is another term's columns that make it.
        if (span := spanned_without(solution, outside)) is not None:
            constant = solution.constant - span @ (solution.constant @ span)
            if norm(constant) > tolerances.NOTHING_LEFT:
                span = np.column_stack([span, constant / norm(constant)])
            return cls(span, None)
        rest = solution.added_by(outside)
        constant = solution.constant @ rest
        if norm(constant) > tolerances.NOTHING_LEFT:
            rest = rest @ orthogonal_complement(constant[:, None])
        return cls(None, rest)

    def size_of_rest(self, rank: int) -> int:
        if self.span is not None:
            return rank - int(self.span.shape[1])
        return rank if self.rest is None else int(self.rest.shape[1])


def cluster_numbers(clusters: int) -> Floats:
    """A number for each: at random, so that none is a coincidence."""
    return np.random.default_rng(0).random(clusters)


def across_clusters(
    whitening: Whitening, source: Source, clustering: Clustering, precision: float
) -> Floats | None:
    """All the directions but those that lie within one cluster: shape (whitening.size, rest)."""
    directions, is_blind = blind_or_visible(whitening, source, clustering, precision)
    return directions[:, ~is_blind] if is_blind.any() else None


def blind_or_visible(
    whitening: Whitening, source: Source, clustering: Clustering, precision: float
) -> tuple[Floats, Bools]:
    """Orthonormal columns for all the directions, and which of them lie within one cluster.

    Give each cluster a number `c` of its own. Multiplying the rows by those numbers only rescales
    a direction that lies within one cluster. So that is an eigenvector of `sum(w c z z')`, and its
    eigenvalue is that cluster's number. A second pass checks each such eigenvector on the rows.
    """
    numbers = cluster_numbers(clustering.clusters)

    def weigh(batch: Batch) -> Floats:
        return batch.rows.weighted(numbers[batch.rows[clustering.key]])

    products = source.reduce(
        partial(whitening.cross_products, weigh=weigh), WhitenedProducts.merged
    )
    return within_clusters(products.matrix, whitening, None, source, clustering, precision)


def within_clusters(
    products: Floats,
    whitening: Whitening,
    span: Floats | None,
    source: Source,
    clustering: Clustering,
    precision: float,
) -> tuple[Floats, Bools]:
    """The eigenvectors of `sum(w c z z')` along a span (None for all), and which are blind."""
    numbers = cluster_numbers(clustering.clusters)
    eigenvalues, directions = np.linalg.eigh(products)
    owners = _nearest(numbers, eigenvalues)
    is_blind = np.abs(eigenvalues - numbers[owners]) < max(tolerances.NEAR_A_CLUSTER, precision)
    if is_blind.any():
        suspects = directions[:, is_blind]
        along = whitening.along(suspects if span is None else span @ suspects)
        outside = source.reduce(partial(_share_outside, along, clustering.key, owners[is_blind]))
        is_blind[is_blind.copy()] = outside < precision
    return directions, is_blind


def is_clearly_visible(meat: Floats) -> Bools:
    """Whether the scores vary along every direction by far more than rounding could make them."""
    _, inverse = cholesky(meat)
    largest = meat.diagonal(0, -2, -1).max(axis=-1, initial=1.0)
    return np.asarray(
        inner(inverse, inverse).sum(axis=-1) * largest < 1 / tolerances.CLEARLY_VISIBLE
    )


def _may_be_nested(block: ColumnBlock, clusters: int) -> bool:
    """It must give each of its cells an effect, and have a cell for each cluster."""
    if block.numbers or block.cells is None or block.cells.count < clusters:
        return False
    return bool(len(block.at) >= np.prod(np.subtract(block.cells.sizes, 1)))


def _cluster_of_each_cell(candidates: list[Cells], key: ColumnKey, rows: Rows) -> list[Ints]:
    owners = []
    for cells in candidates:
        codes, clusters = cells.codes(rows), rows[key]
        owner = np.full(cells.count, _NO_CLUSTER)
        owner[codes] = clusters
        owner[codes[owner.take(codes) != clusters]] = _SEVERAL_CLUSTERS
        owners.append(owner)
    return owners


def _merge_owners(first: list[Ints], second: list[Ints]) -> list[Ints]:
    merged = []
    for mine, theirs in zip(first, second, strict=True):
        owner = np.where(mine == _NO_CLUSTER, theirs, mine)
        merged.append(
            np.where((theirs == _NO_CLUSTER) | (theirs == owner), owner, _SEVERAL_CLUSTERS)
        )
    return merged


def _columns_outside(nested: list[Cells], layout: Layout) -> Ints:
    """The design's columns but those of the nested cells and of their margins."""
    outside: list[Ints] = [np.empty(0, np.intp)]
    for block in layout.design_blocks:
        factors = set(block.cells.keys) if block.cells else set()
        if block.numbers or not any(factors <= set(cells.keys) for cells in nested):
            outside.append(block.at)
    return np.concatenate(outside)


def _nearest(numbers: Floats, values: Floats) -> Ints:
    """For each value, the place of the nearest number."""
    order = numbers.argsort()
    midpoints = (numbers[order[1:]] + numbers[order[:-1]]) / 2
    return order[midpoints.searchsorted(values)]


def _share_outside(whitening: Whitening, key: ColumnKey, owners: Ints, rows: Rows) -> Floats:
    """How much of each coordinate's squared length lies outside its own cluster."""

    def of_batch(batch: Batch, whitened: Floats) -> Floats:
        is_outside = batch.rows[key] != owners[:, None]
        return np.asarray(batch.rows.weighted(np.square(whitened)).sum(axis=1, where=is_outside))

    return sum(whitening.map_rows(rows, of_batch), np.zeros(len(owners)))
