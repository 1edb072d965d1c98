"""CR3: the jackknife over clusters (MacKinnon, Nielsen and Webb, 2023).

    meat = (G - 1) / G * sum(d d'),    d = inv(I - H) s

with G - 1 degrees of freedom. `d` is how far the whitened coefficients move when one cluster, of
score `s` and leverage `H`, is left out. So nothing is refitted.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pdreg.arrays import Floats, inner, transposed
from pdreg.covariance.cluster_leverage import AdjustedForLeverage, is_dominant
from pdreg.covariance.matrix import Covariance
from pdreg.linalg import RootStack, Scaling, Solution, most_root_numbers
from pdreg.rows import CLUSTER, Rows, Source


@dataclass(frozen=True)
class Jackknife(AdjustedForLeverage):
    def scaling(self, solution: Solution, source: Source) -> Scaling:
        return Scaling(1, _root_weights)

    def of_products(
        self, solution: Solution, products: Floats, visible: Floats | None
    ) -> Covariance:
        leverages, scores = products[..., :-1], products[..., -1:]
        moves = np.linalg.solve(np.eye(scores.shape[1]) - leverages, scores)[..., 0]
        return self._of_moves(solution, moves, np.trace(leverages, axis1=1, axis2=2), visible)

    def of_roots(
        self,
        solution: Solution,
        stacks: Iterable[RootStack],
        visible: Floats | None,
        within: Floats | None,
    ) -> Covariance:
        """With `H = R'R` and `s = R'e`, the move is `R' inv(I - R R') e`."""
        size = solution.rank if visible is None else visible.shape[1]
        moves, traces = np.empty((self.count, size)), np.empty(self.count)
        for stack in stacks:
            roots = stack.columns[:, :, 0]  # (g, r, c)
            complements = np.eye(roots.shape[1]) - roots @ transposed(roots)
            errors = np.linalg.solve(complements, stack.resid[..., None])
            own = stack.scattered((transposed(errors) @ roots)[:, 0])
            moves[stack.clusters] = own if within is None else own @ within
            traces[stack.clusters] = inner(roots, roots).sum(axis=1)
        return self._of_moves(solution, moves, traces, visible)

    def numbers_for_products(self, solution: Solution, source: Source, size: int) -> float:
        return self.count * float(size) ** 2

    def numbers_for_roots(self, solution: Solution, source: Source, size: int) -> float:
        """The roots and the moves. It needs no matrix of all the coordinates for each cluster."""
        sizes = source.reduce(lambda rows: np.bincount(rows[CLUSTER], minlength=self.count))
        numbers = max(most_root_numbers(solution.whitening, sizes), self.count * size)
        return min(numbers, self.numbers_for_products(solution, source, size))

    def _of_moves(
        self, solution: Solution, moves: Floats, leverage_traces: Floats, visible: Floats | None
    ) -> Covariance:
        scores = moves * np.sqrt((self.count - 1) / self.count)
        return self._of_scores(solution, scores, is_dominant(leverage_traces), visible)


def _root_weights(rows: Rows) -> Floats | None:
    return None if rows.weights is None else np.sqrt(rows.weights)[None]
