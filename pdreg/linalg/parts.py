"""Sufficient statistics for many parts of the rows in one pass: folds, or bootstrap draws."""

from collections.abc import Iterable
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from pdreg.arrays import Floats
from pdreg.linalg import tuning
from pdreg.linalg.batches import Batch, dense_plan, usual_plan
from pdreg.linalg.layout import Plan
from pdreg.linalg.refine import refinement_plan
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats, is_wide
from pdreg.linalg.walk import map_runs, summarise_runs
from pdreg.rows import ColumnKey, Rows, Source, stable_order

ByLabel = dict[int, SufficientStats]


def stats_by_label(
    source: Source, shifted: ShiftedLayout, label: ColumnKey, count: int, is_well_conditioned: bool
) -> ByLabel:
    """Those of each of `count` labels that the rows have."""
    # QR would write out every dummy. Such designs get their root part by part, in `careful.py`.
    is_root_cheap = not refinement_plan(shifted).coded or is_wide(source, shifted)
    as_root = is_root_cheap and not is_well_conditioned
    return source.reduce(partial(_by_label, shifted, label, count, as_root), _merge)


def window_rows(shifted: ShiftedLayout, labels: int, rows: int) -> int:
    """How many rows to sort by label at once: few stay in cache, but each label costs a call."""
    if tuning.ONE_BLAS_THREAD.pays_at(shifted.layout.width):
        return max(labels * tuning.WINDOW_ROWS_PER_LABEL, tuning.BATCH_ROWS)
    return max(rows, 1)


def _by_label(
    shifted: ShiftedLayout, label: ColumnKey, count: int, as_root: bool, rows: Rows
) -> ByLabel:
    plan = usual_plan(shifted, len(rows))
    width = shifted.layout.width
    size = count * width * width
    if not as_root and not plan.coded and tuning.SORTED_BATCHES.pays_at(count):
        summarise = partial(_of_sorted_batches, plan, label, count)
        return reduce(_merge, summarise_runs(rows, shifted, summarise, plan, summary_size=size))
    stats_of = SufficientStats.as_root if as_root else SufficientStats.by_products

    def of_run(span: slice, run: Rows) -> ByLabel:
        found: ByLabel = {}
        for _, window in run.chunks(window_rows(shifted, count, len(run))):
            parts = window.split(window[label])
            found = _merge(found, {number: stats_of(shifted, part) for number, _, part in parts})
        return found

    return reduce(_merge, map_runs(rows, of_run, width, size))


def _of_sorted_batches(plan: Plan, label: ColumnKey, count: int, run: Iterable[Batch]) -> ByLabel:
    width = len(plan.dense_at)
    products = np.zeros((count, width, width))
    nobs = np.zeros(count, int)
    weight, log_weight = np.zeros((2, count))
    for batch in run:
        labels, weights = batch.rows[label], batch.rows.weights
        order = stable_order(labels)
        edges = labels[order].searchsorted(np.arange(count + 1))
        is_counted = batch.rows.frequencies is not None
        nobs += batch.rows.count_by(labels, count) if is_counted else np.diff(edges)
        if weights is None:
            weight += np.diff(edges)
        else:
            weight += np.bincount(labels, weights, count)
            log_weight += np.bincount(labels, batch.rows.log_weights, count)
            batch.dense *= np.sqrt(weights)
        ordered = batch.dense.take(order, axis=1)
        for total, (start, stop) in zip(products, pairwise(edges.tolist()), strict=True):
            total += ordered[:, start:stop] @ ordered[:, start:stop].T
    if not plan.in_order:
        back = plan.dense_at.argsort()
        products = products[:, back[:, None], back]
    return {
        number: SufficientStats(products[number], False, rows, weight[number], log_weight[number])
        for number, rows in enumerate(nobs.tolist())
        if rows
    }


def _merge(first: ByLabel, second: ByLabel) -> ByLabel:
    merged = dict(first)
    for number, stats in second.items():
        merged[number] = first[number] + stats if number in first else stats
    return merged


def resampled_stats(
    rows: Rows, shifted: ShiftedLayout, counts: Floats, is_well_conditioned: bool
) -> list[SufficientStats] | list[None]:
    """Those of each draw, in which each row is repeated: `counts` has shape (draws, rows).

    Each is None where the draw's own rows must be walked, or where that will be quicker.
    """
    width, plan = shifted.layout.width, dense_plan(shifted.layout)
    if shifted.layout.absorbed or not (
        is_well_conditioned and tuning.SHARED_PRODUCTS.pays_at(width)
    ):
        return [None] * len(counts)
    down, across = np.triu_indices(width)

    def summarise(run: Iterable[Batch]) -> Floats:
        sums = np.zeros((len(counts), len(down)))
        for batch in run:
            pairs = batch.rows.weighted(batch.dense)[down] * batch.dense[across]
            sums += counts[:, batch.span] @ pairs.T
        return sums

    sums = sum(summarise_runs(rows, shifted, summarise, plan, spare=len(down)))
    products = np.empty((len(counts), width, width))
    products[:, plan.dense_at[down], plan.dense_at[across]] = sums
    products[:, plan.dense_at[across], plan.dense_at[down]] = sums
    sizes = counts.sum(axis=1) if rows.frequencies is None else counts @ rows.frequencies
    weights = sizes if rows.weights is None else counts @ rows.weights
    return [
        SufficientStats(matrix, False, int(size), weight, 0.0)
        for matrix, size, weight in zip(products, sizes, weights, strict=True)
    ]
