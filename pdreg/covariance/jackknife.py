"""CR3: the jackknife over clusters (MacKinnon, Nielsen and Webb, 2023).

    meat = (G - 1) / G * sum(d d'),    d = inv(I - H) s

with G - 1 degrees of freedom. `d` is how far the whitened coefficients move when one cluster, of
score `s` and leverage `H`, is left out. So nothing is refitted.
"""

from dataclasses import dataclass

import numpy as np

from pdreg.arrays import Floats
from pdreg.covariance.cluster_leverage import (
    AdjustedForLeverage,
    cluster_products,
    is_dominant,
    meat_of,
)
from pdreg.covariance.matrix import Covariance
from pdreg.covariance.visible import visibility
from pdreg.linalg import Solution
from pdreg.rows import Rows, Source


@dataclass(frozen=True)
class Jackknife(AdjustedForLeverage):
    def adjusted(self, solution: Solution, source: Source) -> Covariance:
        visible, _, (way,) = visibility(solution, source, [self.clustering])
        whitening = solution.whitening.along(visible)
        size = whitening.size
        leverages = cluster_products(solution, source, whitening, self.clustering, _columns, size)

        scores = way.scores(visible).T[..., None]  # (clusters, k, 1)
        moves = np.linalg.solve(np.eye(size) - leverages, scores)[..., 0]
        moves *= np.sqrt((self.count - 1) / self.count)
        meat, large = meat_of(moves, is_dominant(leverages))
        return self._of_meat(solution, meat, visible, large)


def _columns(rows: Rows, whitened: Floats, resid: Floats) -> Floats:
    return rows.root_weighted(whitened)
