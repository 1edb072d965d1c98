"""Summaries of each cluster's rows, from which a fit without it, or with other signs, follows.

They add up over partitions, and their size does not depend on the number of rows in a cluster.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints, transposed
from pdreg.linalg import tuning
from pdreg.linalg.batches import Batch, usual_plan
from pdreg.linalg.scores import cluster_scores
from pdreg.linalg.walk import summarise_runs
from pdreg.linalg.whitening import Whitening
from pdreg.rows import ColumnKey, Rows, stable_order


class Scaling(NamedTuple):
    """The columns to summarise: the whitened rows times each scale, then the residuals.

    The residuals take the first scale.
    """

    scalings: int
    of_rows: Callable[[Rows], Floats | None]  # the scales: (scalings, rows); None for just 1


def products_by_cluster(
    whitening: Whitening,
    residuals: Callable[[Rows], Floats],
    scaling: Scaling,
    cluster: ColumnKey,
    clusters: int,
    rows: Rows,
) -> Floats:
    """Each cluster's `U'[U e]`, for m scaled columns U: shape (clusters, m, m + 1)."""
    resid, codes = residuals(rows), rows[cluster]
    height = scaling.scalings * whitening.size + 1
    enough = min(tuning.ROWS_PER_CLUSTER * clusters, tuning.LARGEST_CLUSTER_TABLE // (height + 1))

    def summarise(run: Iterable[Batch]) -> Floats:
        """Rows wait in a table until each cluster has enough for a product to be worth a call."""
        total, table = np.zeros((clusters, height - 1, height)), np.empty((0, height))
        filled = stop = 0
        for batch in run:
            count, stop = len(batch.rows), batch.span.stop
            if not len(table):  # no later batch is longer
                table = np.empty((min(enough + count, len(rows)) + 1, height))
            whitened, own_resid = whitening.of_batch(batch), resid[batch.span]
            if (scales := scaling.of_rows(batch.rows)) is not None:
                whitened = (scales[:, None] * whitened).reshape(-1, count)
                own_resid = own_resid * scales[0]
            table[filled : filled + count, :-1] = whitened.T
            table[filled : filled + count, -1] = own_resid
            filled += count
            if filled >= enough:
                _add_products(table, codes[stop - filled : stop], total)
                filled = 0
        if filled:
            _add_products(table, codes[stop - filled : stop], total)
        return total

    # Each run must have the rows to fill half a table.
    cost = enough * height // (2 * tuning.READ_PER_SUMMARY_NUMBER)
    totals = summarise_runs(rows, whitening.shifted, summarise, None, height, cost)
    return sum(totals[1:], totals[0])


def _add_products(table: Floats, codes: Ints, total: Floats) -> None:
    """Of the table's first rows, which have these codes. Its next row is overwritten.

    Clusters of like size are padded with a row of zeros to one length, and multiplied at once.
    """
    padding = len(codes)
    table[padding] = 0.0
    order = np.append(stable_order(codes), padding)
    sizes = np.bincount(codes)
    starts = sizes.cumsum() - sizes
    waiting = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while len(waiting):
        steps = np.arange(sizes[waiting[0]])
        count = tuning.BATCH_NUMBERS // (len(steps) * table.shape[1] + 1) + 1
        chosen, waiting = waiting[:count], waiting[count:]
        places = np.where(steps < sizes[chosen, None], starts[chosen, None] + steps, padding)
        padded = table.take(order.take(places), axis=0)  # (clusters, rows, columns)
        total[chosen] += transposed(padded[..., :-1]) @ padded


def leverage_by_cluster(
    whitening: Whitening, vector: Floats, cluster: ColumnKey, clusters: int, rows: Rows
) -> Floats:
    """Each cluster's `sum(w z z') u` for one vector `u`: shape (k, clusters)."""
    along = whitening.along(vector[:, None])
    plan = usual_plan(whitening.shifted, len(rows))
    sums = cluster_scores(
        whitening, plan, lambda batch: along.of_batch(batch)[0], cluster, clusters, rows
    )
    return sums.whitened(whitening)
