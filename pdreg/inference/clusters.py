"""The directions that clustered errors can see: those that no one cluster decides alone."""

import math
from functools import partial

import numpy as np

from pdreg.arrays import Array
from pdreg.linalg.blocks import Block
from pdreg.linalg.decompose import norms
from pdreg.linalg.evaluate import whitened_products
from pdreg.linalg.layout import Cells, cell_codes
from pdreg.linalg.solve import Solution
from pdreg.model import Model
from pdreg.rows import CLUSTER, Rows

_MANY_LEVELS = 50


def beyond_cluster_effects(model: Model) -> Array | None:
    """The directions orthogonal to a large factor whose levels each lie in one cluster.

    `across_clusters` would find the same, at a cost that grows with the cube of the levels.
    """
    solution, layout = model.solution, model.solution.basis.layout
    piece = max((p for p in layout.blocks if p.is_counts), key=lambda p: len(p.at), default=None)
    if (
        piece is None
        or piece.cells is None
        or len(piece.at) < max(_MANY_LEVELS, piece.cells.count - 1)
    ):
        return None
    ranges = partial(_cluster_ranges, piece.cells)
    lowest, highest = model.source.reduce(ranges, lambda a, b: np.maximum(a, b))
    if (
        (-lowest < highest).any()
        or not layout.spans_constant
        or layout.constant.sum() not in (1, len(piece.at))
    ):
        return None
    others = solution.parts.kept & (layout.constant == 0)
    others[piece.at] = False
    vectors = solution.parts.root[others]
    return np.asarray(np.linalg.qr((vectors / norms(vectors)[:, None]).T)[0])


def _cluster_ranges(cells: Cells, rows: Rows) -> Array:
    """For each cell, minus its lowest cluster, and its highest."""
    ranges = np.full((2, cells.count), -(2**62))
    codes = cell_codes(rows, cells.keys, cells.sizes)
    np.maximum.at(ranges[0], codes, -rows[CLUSTER])
    np.maximum.at(ranges[1], codes, rows[CLUSTER])
    return ranges


def across_clusters(model: Model, root: Array) -> Array | None:
    """What is orthogonal to the directions whose fitted values lie within single clusters.

    Scaling each cluster by a number of its own keeps exactly those in the design's span.
    """
    solution, rng = model.solution, np.random.default_rng(0)
    escaped = np.zeros((root.shape[1],) * 2)
    for _ in range(1 + min(math.ceil(solution.rank / (solution.nobs - solution.rank)), 50)):
        once, twice = model.source.reduce(
            partial(_scaled_products, solution, root, rng.random(model.clusters))
        )
        escaped += twice - once @ once
    sizes, directions = np.linalg.eigh(escaped)
    leaving = sizes > solution.leverage_slack / 10
    return None if leaving.all() else directions[:, leaving]


def _scaled_products(solution: Solution, root: Array, scales: Array, rows: Rows) -> Array:
    def weigh(power: int, block: Block) -> Array:
        return block.rows.weighted(scales[block.rows[CLUSTER]] ** power)

    return np.array(
        [whitened_products(solution, root, partial(weigh, power), rows) for power in (1, 2)]
    )
