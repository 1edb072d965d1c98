"""Each cluster's *score*, `sum(w e z)` over its rows: the summary behind clustered errors.

In a well-conditioned design the columns are summed as they are, and whitened at the end. A coded
factor's sums are then a sparse table of clusters by levels.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg.batches import Batch, CodedBlock
from pdreg.linalg.layout import Plan
from pdreg.linalg.walk import summarise_runs
from pdreg.linalg.whitening import WhitenedProducts, Whitening
from pdreg.rows import ColumnKey, Rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass
class ClusterScores:
    """They add up over partitions."""

    dense: Floats  # (the design's dense columns, clusters); or whitened, (k, clusters)
    dense_at: Ints | None  # those columns; None if whitened
    coded: "csr_array[np.float64] | None"  # (clusters, width)

    def __add__(self, other: "ClusterScores") -> "ClusterScores":
        if self.coded is None or other.coded is None:
            coded = other.coded if self.coded is None else self.coded
        else:
            coded = self.coded + other.coded
        return ClusterScores(self.dense + other.dense, self.dense_at, coded)

    def whitened(self, whitening: Whitening) -> Floats:
        """The scores themselves: shape (k, clusters)."""
        if self.dense_at is None:
            return self.dense
        scores = whitening.whitener[self.dense_at].T @ self.dense
        if self.coded is not None:
            scores += np.asarray(self.coded @ whitening.whitener).T
        return scores

    def cross_products(self, whitening: Whitening) -> WhitenedProducts:
        """`sum(s s')` over the clusters' whitened scores."""
        own = self.dense @ self.dense.T
        if self.dense_at is None:
            return WhitenedProducts.of(own)
        whitener = whitening.whitener
        dense = WhitenedProducts.of(own, whitener[self.dense_at])
        if self.coded is None:
            return dense
        products = self.coded.T @ self.coded
        mixed = whitener[self.dense_at].T @ (self.dense @ self.coded @ whitener)
        matrix: Floats = mixed + mixed.T + whitener.T @ np.asarray(products @ whitener)
        return dense.merged(WhitenedProducts(matrix, products.diagonal() @ np.square(whitener)))


def cluster_scores(
    whitening: Whitening,
    plan: Plan,
    residuals: Callable[[Batch], Floats],
    cluster: ColumnKey,
    clusters: int,
    rows: Rows,
) -> ClusterScores:
    whiten_last = whitening.is_well_conditioned
    design_at = plan.dense_at[plan.dense_at < whitening.shifted.layout.response]  # they come first
    height = len(design_at) if whiten_last else whitening.size

    def summarise(run: Iterable[Batch]) -> ClusterScores:
        dense = np.zeros((height, clusters))
        entries: list[list[tuple[CodedBlock, Floats, Ints]]] = [[] for _ in plan.coded]
        for batch in run:
            weighted = batch.rows.weighted(residuals(batch))
            codes = batch.rows[cluster]
            columns = batch.dense[:height] if whiten_last else whitening.of_batch(batch)
            columns *= weighted
            for total, column in zip(dense, columns, strict=True):
                np.add.at(total, codes, column)
            if whiten_last:
                for found, block in zip(entries, batch.coded, strict=True):
                    found.append((block, block.times(weighted), codes))
        tables = [_sparse_sums(found, clusters, width) for found in entries if found]
        coded = sum(tables[1:], tables[0]) if tables else None
        return ClusterScores(dense, design_at if whiten_last else None, coded)

    width = whitening.shifted.layout.width
    spare = 0 if whiten_last else height
    runs = summarise_runs(rows, whitening.shifted, summarise, plan, spare, height * clusters)
    return sum(runs[1:], runs[0])


def _sparse_sums(
    entries: list[tuple[CodedBlock, Floats, Ints]], clusters: int, width: int
) -> "csr_array[np.float64]":
    """One coded block's sums by cluster, from each batch's values and clusters."""
    from scipy.sparse import csr_array

    blocks, values, codes = zip(*entries, strict=True)
    cells, at = blocks[0].cells, blocks[0].at
    places = (np.concatenate(codes), np.concatenate([block.codes for block in blocks]))
    by_cell = csr_array((np.concatenate(values), places), shape=(clusters, cells.count))
    if cells.picks is None:
        columns, marked = np.nonzero(cells.coding)
        coding = (cells.coding[columns, marked], (marked, at[columns]))
    else:
        coding = (np.ones(len(at)), (cells.picks, at))
    return csr_array(by_cell @ csr_array(coding, shape=(cells.count, width)))
