"""A proof that some rows have a leverage of exactly 1, which a rounded leverage cannot give.

A row has it if some combination `v` of the columns is 0 in every row but that one. Then `v` is a
multiple of `inv(X'WX) x`. Among dummies its amounts are nearly always whole multiples of the
smallest. So they can be rounded, and one pass shows whether `X v` is exactly as it should be.
"""

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.batches import Batch
from pdreg.linalg.levels import held_out_rows
from pdreg.linalg.solution import Solution
from pdreg.linalg.walk import map_batches
from pdreg.rows import Rows


def are_isolated(solution: Solution, rows: Rows, suspects: Rows) -> bool:
    """Whether it can be shown for each of the suspects, which are among the fitted rows."""
    layout, real = solution.layout, solution.predictor.shifted.without_shifts()
    if layout.absorbed or not tuning.ISOLATION.pays_at(len(suspects) / layout.width):
        return False
    amounts = _whole_amounts(solution, suspects)
    terms = held_out_rows(real, suspects, {}) * amounts
    if not (
        np.abs(terms.sum(axis=1)) > tolerances.SUSPECT_MEMBER * np.abs(terms).sum(axis=1)
    ).all():
        return False

    def count_nonzero(batch: Batch) -> Ints:
        return np.asarray(np.count_nonzero(batch.dot(amounts), axis=1))

    return bool(np.all(sum(map_batches(rows, real, count_nonzero, spare=len(amounts))) == 1))


def _whole_amounts(solution: Solution, suspects: Rows) -> Floats:
    """A guess at each one's `v`: shape (suspects, width)."""
    shifted = solution.predictor.shifted
    whitened = solution.whitening.of_written_rows(held_out_rows(shifted, suspects, {}))
    directions = solution.coef_of(whitened)
    sizes = np.abs(directions)
    is_member = sizes > tolerances.SUSPECT_MEMBER * sizes.max(axis=1, keepdims=True)
    smallest = sizes.min(axis=1, keepdims=True, where=is_member, initial=np.inf)
    amounts = np.zeros((len(suspects), shifted.width))
    amounts[:, : solution.layout.response] = np.round(directions / smallest)
    return amounts
