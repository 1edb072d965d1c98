"""Leave-one-out in the response column's own units, without refits.

Let `z` be the whitened rows and `r` the leave-one-out errors. Without row i, row j's residual is

    e[j] + z[j]'d[i],    where d[i] = w[i] r[i] z[i].

So row i's smearing needs the sum of `w[j] f(e[j] + z[j]'d[i])` over all other rows, for each of the
scale's summands `f`. Done for every pair, that takes rows² steps. To second order it is

    sum(w f) + d[i]' sum(w f' z) + d[i]' sum(w f'' z z') d[i] / 2

which takes one pass. That is exact for a square root. For `f = exp(c e)` the remainder is at most
the last term times `t exp(t) / 3`, where `t` bounds `|c z[j]'d[i]|`. Only rows for which that is
not negligible are summed pair by pair.
"""

import numpy as np

from pdreg.arrays import Bools, Floats, Ints
from pdreg.formula.response_scale import ResponseScale
from pdreg.linalg import Solution
from pdreg.model_selection import tolerances, tuning
from pdreg.model_selection.heldout import (
    ACTUAL,
    DEVIATION,
    UNSEEN,
    HeldOut,
    error_key,
    from_mean_of_others,
)
from pdreg.rows import ColumnKey, Rows


def with_smeared_errors(
    scale: ResponseScale, solution: Solution, held_out: HeldOut, rows: Rows
) -> Rows:
    """All the fitted rows, with what `Stored` reads. `held_out` is on the model's scale."""
    weights = rows.weighted(np.ones(len(rows)))
    own_weights = rows.per_copy(weights)  # one copy is left out
    (errors,) = held_out.errors(rows)
    resid = solution.residuals(rows)
    whitened = solution.whitening.of_rows(rows)  # (rank, rows)
    # A row that no others can predict is fitted exactly, and moves no other row's residual.
    is_unseen = held_out.is_unseen(rows)
    moves_others = ~(is_unseen | np.isnan(errors))
    displacements = whitened * np.where(moves_others, own_weights * errors, 0.0)

    sums: Floats = np.empty((len(scale.summands(resid[:0])), len(rows)))
    holds = np.zeros(len(rows), bool)
    if tuning.SMEAR_BY_SERIES.pays_at(len(rows)):
        sums, holds = _by_series(scale, resid, weights, own_weights, whitened, displacements)
    pending = np.flatnonzero(~holds)
    at_once = max(tuning.SMEARED_PAIRS // len(rows), 1)
    for start in range(0, len(pending), at_once):
        some = pending[start : start + at_once]
        moved = resid + displacements[:, some].T @ whitened
        sums[:, some] = _by_pairs(scale, moved, weights, own_weights, some)

    total = weights.sum()
    actual = scale.actual(rows)
    deviations = from_mean_of_others(actual - actual @ weights / total, own_weights, total)
    smearing = scale.smearing_from(sums / (total - own_weights), actual - deviations)
    predicted = scale.mean(rows[ColumnKey(scale.key)] - errors, smearing)
    stored = {ACTUAL: actual, error_key(0, 0): actual - predicted, DEVIATION: deviations}
    return rows.adding({**stored, UNSEEN: is_unseen})


def _by_series(
    scale: ResponseScale,
    resid: Floats,
    weights: Floats,
    own_weights: Floats,
    whitened: Floats,
    displacements: Floats,
) -> tuple[Floats, Bools]:
    """The sums, of shape (summands, rows), and the rows for which they hold."""
    values, slopes, curvatures = (scale.summands(resid, order) * weights for order in range(3))
    first_order = slopes @ whitened.T @ displacements
    second_order = np.array(
        [
            np.einsum("ij,ij->j", (whitened * own) @ whitened.T @ displacements, displacements) / 2
            for own in curvatures
        ]
    )
    with_own = values.sum(axis=1, keepdims=True) + first_order + second_order
    own_resid = resid + np.einsum("ij,ij->j", whitened, displacements)
    sums = with_own - own_weights * scale.summands(own_resid)

    longest = np.linalg.norm(whitened, axis=0).max()
    reach = scale.rate * longest * np.linalg.norm(displacements, axis=0)
    remainder = second_order[-1] * reach * np.exp(reach) / 3
    has_cancelled = sums[-1] < with_own[-1] / 2  # the row's own term was most of the sum
    return sums, (remainder <= tolerances.SMEARING_REMAINDER * sums[-1]) & ~has_cancelled


def _by_pairs(
    scale: ResponseScale, moved: Floats, weights: Floats, own_weights: Floats, left_out: Ints
) -> Floats:
    """From the residuals without each of some rows, (some, rows), to sums: (summands, some)."""
    summands, each = scale.summands(moved), np.arange(len(left_out))
    other_copies = 1 - own_weights[left_out] / weights[left_out]
    own = summands[:, each, left_out]
    summands[:, each, left_out] = np.where(other_copies > 0, own * other_copies, 0.0)
    return np.asarray(summands @ weights)
