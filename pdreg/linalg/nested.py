"""Models of which each contains the one before, all from one triangular root.

With the columns in their order of entry and `[X y] = Q R`, the fit on the first `k` has

    b = inv(R)[:k, :k] R[:k, y]

As `inv(R)` is triangular, that is a running sum along its rows.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pdreg.arrays import Floats, Ints, inner, norms
from pdreg.linalg import tolerances
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.problem import Problem
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import cholesky, qr_triangle, upper_inverse


def nested_predictor(problem: Problem, models: Sequence[Ints]) -> LinearPredictor | None:
    """`Problem.full_rank_predictor`; None also unless they are nested and one root is accurate."""
    sets = [set[int](), *(set(columns.tolist()) for columns in models)]
    if not sets[-1] or not all(smaller <= larger for smaller, larger in pairwise(sets)):
        return None
    largest = problem.full_rank_predictor(models[-1:])
    if largest is None:
        return None
    order = [column for smaller, larger in pairwise(sets) for column in sorted(larger - smaller)]
    amounts = _amounts(problem.stats.take(np.array([*order, largest.layout.response])))
    if amounts is None:
        return None
    by_size = np.pad(amounts.cumsum(axis=1), ((0, 0), (1, 0)))  # (columns, sizes from 0)
    coef = np.zeros((len(models), largest.layout.width))
    coef[:, order] = by_size[:, [len(columns) for columns in models]].T
    return largest._replace(coef=coef)


def _amounts(stats: SufficientStats) -> Floats | None:
    """What the entry of each column adds to each coefficient: shape (coefficients, columns)."""
    count = stats.matrix.shape[1] - 1
    if stats.is_root:
        lengths, limit = norms(stats.matrix[:, :count].T), tolerances.ROUGH_INFLATION
        root = qr_triangle(stats.matrix.copy())
        inverse = upper_inverse(root[:count, :count])
    else:
        lengths, limit = np.sqrt(stats.squares), tolerances.SAFE_INFLATION
        root, inverse = cholesky(stats.matrix)
    scaled = inverse * lengths[:, None]
    if not inner(scaled, scaled).max() <= limit:
        return None
    return inverse[:count, :count] * root[:count, count]
