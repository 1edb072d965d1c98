"""Each cluster's sum of `x * w * residual`, the summary behind clustered errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pdreg.arrays import Array
from pdreg.linalg.blocks import CodedPiece, usual_plan, walk
from pdreg.linalg.evaluate import block_residuals
from pdreg.linalg.solve import Solution
from pdreg.rows import CLUSTER, Rows


@dataclass
class ClusterScores:
    dense: Array  # a row per dense column (per root coordinate, if not is_well_conditioned), a column per cluster
    sparse: Any  # a row per cluster, a column per layout column; None if no piece is coded

    def __add__(self, other: "ClusterScores") -> "ClusterScores":
        both = [scores.sparse for scores in (self, other) if scores.sparse is not None]
        return ClusterScores(self.dense + other.dense, sum(both[1:], both[0]) if both else None)

    def products(self, solution: Solution, root: Array) -> Array:
        """The sum over clusters of each score times itself, in the root's coordinates."""
        own = self.dense @ self.dense.T
        if not solution.is_well_conditioned:
            return np.asarray(own)
        dense_root = root[usual_plan(solution.basis.layout, solution.nobs).dense_at]
        total = dense_root.T @ own @ dense_root
        if self.sparse is not None:
            mixed = dense_root.T @ (self.dense @ self.sparse @ root)
            total += mixed + mixed.T + root.T @ ((self.sparse.T @ self.sparse) @ root)
        return np.asarray(total)


def cluster_scores(
    solution: Solution, root: Array, scale: float, clusters: int, rows: Rows
) -> ClusterScores:
    """The scores over `scale`. Ill-conditioned columns are whitened before they are summed."""
    plan, is_well_conditioned = (
        usual_plan(solution.basis.layout, solution.nobs),
        solution.is_well_conditioned,
    )
    dense = np.zeros((len(plan.dense_at) if is_well_conditioned else root.shape[1], clusters))
    entries: list[list[tuple[CodedPiece, Array, Array]]] = [[] for _ in plan.coded]
    for block in walk(
        rows, solution.basis, plan, spare=0 if is_well_conditioned else root.shape[1]
    ):
        resid = block.rows.weighted(block_residuals(block, solution) / scale)
        codes = block.rows[CLUSTER]
        columns = block.dense if is_well_conditioned else block.dot(root.T)
        columns *= resid
        for total, column in zip(dense, columns, strict=True):
            np.add.at(total, codes, column)
        for found, part in zip(entries, block.coded, strict=True):
            found.append((part, part.times(resid), codes))
    width = solution.basis.layout.width
    tables = [_table(found, clusters, width) for found in entries if found and is_well_conditioned]
    return ClusterScores(dense, sum(tables[1:], tables[0]) if tables else None)


def _table(found: list[tuple[CodedPiece, Array, Array]], clusters: int, width: int) -> Any:
    from scipy import sparse

    parts, values, codes = zip(*found, strict=True)
    cells, at = parts[0].cells, parts[0].at
    where = (np.concatenate(codes), np.concatenate([part.codes for part in parts]))
    by_cell = sparse.csr_array((np.concatenate(values), where), shape=(clusters, cells.count))
    if cells.picks is None:
        columns, marked = np.nonzero(cells.coding)
        coding = (cells.coding[columns, marked], (marked, at[columns]))
    else:
        coding = (np.ones(len(at)), (cells.picks, at))
    return by_cell @ sparse.csr_array(coding, shape=(cells.count, width))
