"""A root of each cluster's cross-products, for designs too wide to give each cluster a matrix.

Beside many dummies a cluster has few rows, or is 0 in most columns. Its root R has only the
columns that it touches, and no more rows than the cluster has. So work on it costs the cube of the
smaller number, and not of the design's width. The columns are those of `by_cluster.py`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg import tuning
from pdreg.linalg.batches import Batch, usual_plan
from pdreg.linalg.by_cluster import Scaling
from pdreg.linalg.triangular import qr_triangle
from pdreg.linalg.walk import summarise_runs
from pdreg.linalg.whitening import Whitening
from pdreg.rows import ColumnKey, Rows, stable_order


class ClusterRoot(NamedTuple):
    """One cluster's, in the design's own columns."""

    at: Ints  # the c columns that it touches
    columns: Floats  # (r, scalings, c)
    resid: Floats  # (r,)

    def merged(self, other: ClusterRoot) -> ClusterRoot:
        """Of the rows of both."""
        at, height = np.union1d(self.at, other.at), len(self.resid)
        columns = np.zeros((height + len(other.resid), self.columns.shape[1], len(at)))
        columns[:height, :, at.searchsorted(self.at)] = self.columns
        columns[height:, :, at.searchsorted(other.at)] = other.columns
        return ClusterRoot(at, columns, np.append(self.resid, other.resid))

    def shortened(self) -> ClusterRoot:
        """Rows are a root as they are. QR makes it no taller than it is wide."""
        height, scalings, width = self.columns.shape
        if height <= scalings * width + 1:
            return self
        root = qr_triangle(np.vstack([self.columns.reshape(height, -1).T, self.resid]).T)
        columns = root[:, :-1].reshape(len(root), scalings, width)
        return ClusterRoot(self.at, columns, root[:, -1])


ClusterRoots = dict[int, ClusterRoot]  # by cluster


def roots_by_cluster(
    whitening: Whitening,
    residuals: Callable[[Rows], Floats],
    scaling: Scaling,
    cluster: ColumnKey,
    rows: Rows,
) -> ClusterRoots:
    rows = rows.take(stable_order(rows[cluster]))
    resid, shifted = residuals(rows), whitening.shifted

    def summarise(run: Iterable[Batch]) -> ClusterRoots:
        roots: ClusterRoots = {}
        for batch in run:
            codes, scales = batch.rows[cluster], scaling.of_rows(batch.rows)
            scales = np.ones((1, len(codes))) if scales is None else scales
            scaled_resid = resid[batch.span] * scales[0]
            edges = np.flatnonzero(np.diff(codes, prepend=-1, append=-1)).tolist()
            for start, stop in pairwise(edges):
                own = slice(start, stop)
                at, values = _touched_columns(batch, own, shifted.layout.response)
                columns = (values * scales[:, None, own]).transpose(2, 0, 1)
                _include(roots, int(codes[start]), ClusterRoot(at, columns, scaled_resid[own]))
        return roots

    return reduce(merged_by_cluster, summarise_runs(rows, shifted, summarise, None, shifted.width))


def merged_by_cluster(first: ClusterRoots, second: ClusterRoots) -> ClusterRoots:
    merged = dict(first)
    for cluster, root in second.items():
        _include(merged, cluster, root)
    return merged


def most_root_numbers(whitening: Whitening, sizes: Ints) -> float:
    """In the roots of clusters with so many rows. A row touches one of each factor's dummies."""
    plan = usual_plan(whitening.shifted, int(sizes.sum()))
    widths = np.minimum(len(plan.dense_at) + len(plan.coded) * sizes, whitening.shifted.width)
    return float(np.minimum(sizes, widths) @ widths.astype(float))


def _include(roots: ClusterRoots, cluster: int, root: ClusterRoot) -> None:
    roots[cluster] = (roots[cluster].merged(root) if cluster in roots else root).shortened()


def _touched_columns(batch: Batch, own: slice, response: int) -> tuple[Ints, Floats]:
    """The design's columns that are not 0 in some of a batch's rows, and their values there."""
    places, parts = [batch.plan.dense_at], [batch.dense[:, own]]
    for block in batch.coded:
        if block.cells.picks is None:
            at, values = block.at, block.cells.coding[:, block.codes[own]]
        else:
            dummies = block.cells.dummy_of_each(block.at)[block.codes[own]]
            at = np.unique(dummies[dummies >= 0])
            values = np.equal.outer(at, dummies).astype(float)
        places.append(at)
        parts.append(values if block.multiplier is None else values * block.multiplier[own])
    at, values = np.concatenate(places), np.concatenate(parts)
    touched = np.flatnonzero((at < response) & values.any(axis=1))
    return at[touched], values[touched]


class RootStack(NamedTuple):
    """The whitened roots of g clusters of like size, padded with zeros to one shape."""

    size: int  # k, the number of whitened coordinates
    clusters: Ints  # (g,)
    at: Ints  # (g, c): the coordinates that each cluster touches; k for padding
    columns: Floats  # (g, r, scalings, c)
    resid: Floats  # (g, r)

    def gathered(self, matrix: Floats) -> Floats:
        """Each cluster's own rows of a matrix: shape (k, m) gives (g, c, m)."""
        own = matrix.take(self.at, axis=0, mode="clip")
        own[self.at == self.size] = 0.0
        return own

    def scattered(self, values: Floats) -> Floats:
        """Among all the coordinates: shape (g, ..., c) gives (g, ..., k)."""
        whole = np.zeros((*values.shape[:-1], self.size + 1))
        whole[np.arange(len(whole))[:, None], ..., self.at] = np.moveaxis(values, -1, 1)
        return whole[..., :-1]


def whitened_stacks(roots: ClusterRoots, whitening: Whitening) -> Iterator[RootStack]:
    """Beside a large factor, a cluster touches its own levels' coordinates, and the border."""
    factor, size = whitening.large_factor, whitening.size
    dense = whitening.whitener if factor is None else factor.whitener.border
    dense_at = np.arange(size - dense.shape[1], size)
    levels, scales = np.full(len(dense), size), np.zeros(len(dense))  # of each column's dummy
    if factor is not None:
        levels[factor.columns], scales[factor.columns] = np.arange(factor.n_levels), factor.scales

    for clusters in _of_like_size(roots, len(dense_at)):
        at, columns, resid = _padded([roots[cluster] for cluster in clusters.tolist()])
        count, height, scalings, width = columns.shape
        whitened = columns.reshape(count, height * scalings, width) @ dense[at]
        whitened = whitened.reshape(count, height, scalings, len(dense_at))
        coordinates = np.broadcast_to(dense_at, (count, len(dense_at)))
        if factor is not None:
            own_levels = np.where(columns.any(axis=(1, 2)), levels[at], size)
            coordinates = np.hstack([own_levels, coordinates])
            whitened = np.concatenate([columns * scales[at][:, None, None], whitened], axis=-1)
        yield RootStack(size, clusters, coordinates, whitened, resid)


def _of_like_size(roots: ClusterRoots, dense: int) -> Iterator[Ints]:
    """Sets of clusters. Whitening gives each root so many more columns."""
    clusters = np.array(sorted(roots))
    shapes = np.array([roots[cluster].columns.shape for cluster in clusters.tolist()])
    heights, widths = shapes[:, 0], shapes[:, 2]
    classes = np.log(heights) // np.log(tuning.STACK_PADDING)
    for own in np.unique(classes):
        is_own = classes == own
        height, width = int(heights[is_own].max()), int(widths[is_own].max())
        numbers = max(height, width) * (width + dense + 1)
        step = max(min(tuning.BATCH_NUMBERS // numbers, tuning.STACKED_ROOT_ROWS // height), 1)
        yield from np.split(clusters[is_own], range(step, np.count_nonzero(is_own), step))


def _padded(roots: list[ClusterRoot]) -> tuple[Ints, Floats, Floats]:
    """Their fields, each with a leading axis over the clusters."""
    height, scalings, width = map(max, zip(*(root.columns.shape for root in roots), strict=True))
    at, resid = np.zeros((len(roots), width), np.intp), np.zeros((len(roots), height))
    columns = np.zeros((len(roots), height, scalings, width))
    for place, root in enumerate(roots):
        at[place, : len(root.at)] = root.at
        columns[place, : len(root.resid), :, : len(root.at)] = root.columns
        resid[place, : len(root.resid)] = root.resid
    return at, columns, resid
