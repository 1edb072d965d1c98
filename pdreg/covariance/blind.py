"""The directions of a design that lie within single clusters.

Least squares makes the residuals orthogonal to every direction of the design. If one is 0 outside
a single cluster, as the dummy of one state is, that cluster's score along it is 0, and so is every
other's. A clustered variance is then only rounding, whatever the noise.

Which directions those are depends on the design and the clusters, and never on the response. Each
function returns orthonormal columns that span the rest, or None if it finds no such direction.
"""

from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, inner, norm, orthogonal_complement
from pdreg.covariance import tolerances
from pdreg.linalg import Batch, Solution, WhitenedProducts, Whitening, cholesky
from pdreg.linalg.layout import Cells, ColumnBlock, Layout
from pdreg.rows import ColumnKey, Rows, Source

_NO_CLUSTER, _SEVERAL_CLUSTERS = -1, -2


class Clustering(NamedTuple):
    key: ColumnKey  # of each row's code
    clusters: int


def are_nested(candidates: list[Cells], source: Source, key: ColumnKey) -> list[bool]:
    """Whether each of their cells lies in one cluster."""
    if not candidates:
        return []
    owners = source.reduce(partial(_cluster_of_each_cell, candidates, key), _merge_owners)
    return [not (owner == _SEVERAL_CLUSTERS).any() for owner in owners]


def beyond_nested_factors(
    solution: Solution, source: Source, key: ColumnKey, clusters: int
) -> Floats | None:
    """Set aside the factors each of whose levels lies in one cluster: shape (rank, rest).

    They are most of the blind directions, and are found without a cost in the cube of the levels.
    """
    layout = solution.layout
    candidates = [block for block in layout.design_blocks if _may_be_nested(block, clusters)]
    if not candidates or not solution.sums.df_constant:
        return None
    cells = [block.cells for block in candidates if block.cells]
    nested = list(compress(cells, are_nested(cells, source, key)))
    if not nested:
        return None
    rest = solution.added_by(_columns_outside(nested, layout))
    # The levels add up to the constant, even where it is another term's columns that make it.
    constant = solution.constant @ rest
    if norm(constant) > tolerances.NOTHING_LEFT:
        rest = rest @ orthogonal_complement(constant[:, None])
    return rest


def across_clusters(
    whitening: Whitening, source: Source, key: ColumnKey, clusters: int, precision: float
) -> Floats | None:
    """Find every direction that lies within one cluster: shape (whitening.size, rest).

    Give each cluster a number `c` of its own. Multiplying the rows by those numbers only rescales
    a direction that lies within one cluster. So that is an eigenvector of `sum(w c z z')`, and its
    eigenvalue is that cluster's number. A second pass checks each such eigenvector on the rows.
    """
    numbers = np.random.default_rng(0).random(clusters)  # at random, so that none is a coincidence

    def weigh(batch: Batch) -> Floats:
        return batch.rows.weighted(numbers[batch.rows[key]])

    products = source.reduce(
        partial(whitening.cross_products, weigh=weigh), WhitenedProducts.merged
    )
    eigenvalues, directions = np.linalg.eigh(products.matrix)
    owners = _nearest(numbers, eigenvalues)
    distances = np.abs(eigenvalues - numbers[owners])
    suspects = np.flatnonzero(distances < max(tolerances.NEAR_A_CLUSTER, precision))
    if not len(suspects):
        return None
    along_suspects = whitening.along(directions[:, suspects])
    outside = source.reduce(partial(_share_outside, along_suspects, key, owners[suspects]))
    blind = suspects[outside < precision]
    return np.delete(directions, blind, axis=1) if len(blind) else None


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
