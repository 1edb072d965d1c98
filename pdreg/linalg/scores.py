"""Each cluster's *score*, `sum(w e z)` over its rows: the summary behind clustered errors.

In a well-conditioned design the columns are summed as they are, and whitened at the end. A coded
factor's sums are then a sparse table of clusters by levels.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg import tuning
from pdreg.linalg.batches import Batch, CodedBlock
from pdreg.linalg.bordered_products import BorderedProducts
from pdreg.linalg.layout import Plan
from pdreg.linalg.level_products import LevelScores
from pdreg.linalg.moving import MovingProducts, moving_sums
from pdreg.linalg.products import row_products
from pdreg.linalg.sparse import Sparse, sparse_of
from pdreg.linalg.walk import map_batches, summarise_runs
from pdreg.linalg.whitening import WhitenedProducts, Whitening
from pdreg.rows import ColumnKey, Rows


@dataclass
class ClusterScores:
    """They add up over partitions."""

    dense: Floats  # (the design's dense columns, clusters); or whitened, (k, clusters)
    dense_at: Ints | None  # those columns; None if whitened
    coded: Sparse | None  # (clusters, width)

    def __add__(self, other: ClusterScores) -> ClusterScores:
        if self.coded is None or other.coded is None:
            coded = other.coded if self.coded is None else self.coded
        else:
            coded = self.coded + other.coded
        return ClusterScores(self.dense + other.dense, self.dense_at, coded)

    def whitened(self, whitening: Whitening, clusters: slice = slice(None)) -> Floats:
        """The scores themselves, or some clusters': shape (k, clusters)."""
        if self.dense_at is None:
            return self.dense[:, clusters]
        scores: Floats = whitening.whitener[self.dense_at].T @ self.dense[:, clusters]
        if self.coded is not None:
            scores += np.asarray(self.coded[clusters] @ whitening.whitener).T
        return scores

    def moved(self, places: Sparse) -> ClusterScores:
        """Under new numbers, which a matrix of shape (numbers, clusters) marks."""
        coded = None if self.coded is None else places @ self.coded
        return ClusterScores((places @ self.dense.T).T, self.dense_at, coded)

    def beside_levels(self, border: Whitening, levels: LevelScores) -> BorderedProducts:
        """The whole meat, from its part among the levels and these scores in the border.

        With lags, that is `sum(m m') / (lags + 1)` over the moving sums `m`: see `moving.py`.
        """
        lags, clusters = levels.lags, self.dense.shape[1]
        mixed, corner = np.zeros((levels.size, border.size)), np.zeros((border.size, border.size))
        step = max(tuning.SCORES_AT_ONCE // (border.size + 1), lags) + 1
        for start in range(0, clusters + lags, step):
            # The windows that end from `start` on reach back to the score at `first`.
            first, stop = max(start - lags, 0), min(start + step, clusters)
            windows = moving_sums(self.whitened(border, slice(first, stop)), lags)
            windows = windows[:, start - first :][:, :step]
            corner += row_products(windows)
            # Each score meets all the windows that hold it.
            met = moving_sums(windows, lags)[:, first - start + lags :][:, : stop - first]
            mixed += levels.scores[first:stop].T @ met.T
        mixed /= lags + 1
        corner /= lags + 1
        return BorderedProducts(levels, mixed, corner, corner.diagonal())

    def cross_products(self, whitening: Whitening) -> WhitenedProducts:
        """`sum(s s')` over the clusters' whitened scores."""
        if self.coded is not None:
            entries = np.diff(self.coded.indptr).astype(float)
            pairs = entries @ entries / max(entries.sum() * whitening.size, 1)
            if tuning.SCORES_WHITENED_FIRST.pays_at(pairs):
                return WhitenedProducts.of(row_products(self.whitened(whitening)))
        own = self.dense @ self.dense.T
        if self.dense_at is None:
            return WhitenedProducts.of(own)
        whitener = whitening.whitener
        dense = WhitenedProducts.of(own, whitener[self.dense_at])
        if self.coded is None:
            return dense
        products = self.coded.T @ self.coded
        across: Floats
        matrix: Floats
        if (factor := whitening.large_factor) is None:
            across, half = self.dense @ self.coded @ whitener, np.asarray(products @ whitener)
            matrix = whitener.T @ half
        else:
            across = (self.dense @ self.coded) @ factor.whitener
            matrix = (products.toarray() @ factor.whitener).T @ factor.whitener
        mixed = whitener[self.dense_at].T @ across
        matrix += mixed + mixed.T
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


def moving_products(
    whitening: Whitening, residuals: Callable[[Rows], Floats], sigma: float, lags: int, rows: Rows
) -> MovingProducts:
    """Of the rows' scores `w e z / sigma`, in the rows' order."""
    resid = residuals(rows)

    def of_batch(batch: Batch) -> MovingProducts:
        scores = whitening.of_batch(batch)
        scores *= batch.rows.weighted(resid[batch.span] / sigma)
        return MovingProducts.of(scores, lags)

    stretches = map_batches(rows, whitening.shifted, of_batch, spare=2 * whitening.size)
    empty = MovingProducts.of(np.empty((whitening.size, 0)), lags)
    return reduce(MovingProducts.followed_by, stretches, empty)


def _sparse_sums(
    entries: list[tuple[CodedBlock, Floats, Ints]], clusters: int, width: int
) -> Sparse:
    """One coded block's sums by cluster, from each batch's values and clusters."""
    blocks, values, codes = zip(*entries, strict=True)
    first: CodedBlock = blocks[0]
    places = (np.concatenate(codes), np.concatenate([block.codes for block in blocks]))
    by_cell = sparse_of(np.concatenate(values), *places, (clusters, first.cells.count))
    return by_cell @ first.cells.sparse_coding(first.at, width)
