"""Leave-one-out for the rows that no others can predict, under `unseen="mean"`, without refits.

Such a row has leverage 1, so it is fitted exactly and moves no other row's fit. Without it, the
coefficients are `b - t v` for any `t`, where `v = inv(X'WX) x` is the row's own direction. A refit
leaves out the last column that `v` involves, say `j`, and so has `t = b_j / v_j`. It predicts

    m'b - m'v b_j / v_j

where `m` is the row `x`, averaged over the other rows' levels of any factor in which it is alone.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from pdreg.arrays import Bools, Floats, norms
from pdreg.deletion import rows_at
from pdreg.inference.prediction import with_unseen_level
from pdreg.linalg import AbsorbedSolution, columns_of_new_references
from pdreg.model import Model
from pdreg.model_selection import tolerances
from pdreg.rows import POSITION, ColumnKey, Rows

# Averaging over k factors takes 2**k terms. Beyond this many, a refit is quicker.
_MOST_FACTORS = 4


def essential_errors(model: Model, positions: list[int], rows: Rows) -> dict[int, float]:
    """The held-out error of each of these rows that needs no refit, by its position."""
    rows = rows_at(positions, rows)
    counts = model.design.level_counts
    is_alone = np.array([counts[key][rows[key]] == 1 for key in counts], bool)
    is_alone = is_alone.reshape(len(counts), len(rows))
    if isinstance(model.solution, AbsorbedSolution):
        return _of_singletons(model.solution, rows.take(~np.asarray(is_alone.any(axis=0))))
    patterns, pattern_of_row = np.unique(is_alone.T, axis=0, return_inverse=True)
    found: dict[int, float] = {}
    for number, _, alike in rows.split(pattern_of_row.ravel()):
        factors = [key for key, alone in zip(counts, patterns[number], strict=True) if alone]
        if len(factors) <= _MOST_FACTORS:
            errors, holds = _errors(model, factors, alike.compact())
            found |= zip(alike[POSITION][holds].tolist(), errors[holds].tolist(), strict=True)
    return found


def _of_singletons(solution: AbsorbedSolution, rows: Rows) -> dict[int, float]:
    """Without its row, a level's effect `a` gives way to the mean of the other rows' effects.

    So the error is `(a - mean) n / (n - 1)`, summed over the factors in which the row is alone.
    """
    nobs = float(solution.sums.nobs)
    errors = np.zeros(len(rows))
    is_alone, moves_a_reference = np.zeros((2, len(solution.factors), len(rows)), bool)
    for place, effects in enumerate(solution.predictor.fixed_effects()):
        codes, counts = rows[solution.factors[place].key], solution.level_counts[place]
        is_alone[place] = counts[codes] == 1
        errors += np.where(is_alone[place], effects[codes] - effects @ counts / nobs, 0.0)
        moves_a_reference[place] = is_alone[place] & solution.is_reference[place][codes]
        if place and len(solution.factors) == 2:  # a component of one row takes its reference along
            moves_a_reference[place] &= (codes == 0) | ~is_alone[0]
    holds = np.asarray(is_alone.any(axis=0))
    # Among unconnected levels, the mean of the effects depends on which of them are references.
    if solution.predictor.level_relation is not None:
        holds &= ~moves_a_reference.any(axis=0) & (len(solution.factors) == 2)
    errors *= nobs / (nobs - 1)
    return dict(zip(rows[POSITION][holds].tolist(), errors[holds].tolist(), strict=True))


def _errors(model: Model, factors: Sequence[ColumnKey], rows: Rows) -> tuple[Floats, Bools]:
    """For rows that are each alone in their levels of just these factors."""
    solution, counts = model.solution, model.design.level_counts
    averaging = solution.predictor.averaging_unseen(with_unseen_level(counts))
    whitening = solution.whitening.for_rows_of(averaging)

    # The mean over the other n - 1 rows is (n * the mean over all - this row) / (n - 1).
    nobs = float(solution.sums.nobs)
    errors, whitened = np.zeros(len(rows)), np.zeros((solution.rank, len(rows)))
    is_estimable = np.ones(len(rows), bool)
    for size in range(len(factors) + 1):
        weight = nobs**size * (-1) ** (len(factors) - size) / (nobs - 1) ** len(factors)
        for averaged in combinations(factors, size):
            unseen = {key: np.full(len(rows), len(counts[key])) for key in averaged}
            term = replace(rows, values={**rows.values, **unseen})
            errors += weight * averaging.ignoring_relations().errors(term)
            whitened += weight * whitening.of_rows(term)
            is_estimable &= averaging.is_estimable(term)

    own = solution.whitening.of_rows(rows)
    drift = np.einsum("ij,ij->j", whitened, own)  # m'v
    has_drift = np.abs(drift) > solution.precision * norms(whitened.T) * norms(own.T)
    directions = solution.whiten() @ own  # v: (columns, rows)
    sizes = np.abs(directions) * solution.column_sizes[:, None]
    is_involved = sizes > tolerances.INVOLVED * solution.precision * sizes.max(axis=0)
    last = len(sizes) - 1 - is_involved[::-1].argmax(axis=0)
    steps = solution.coef[last] / directions[last, np.arange(len(rows))]
    errors += np.where(has_drift, drift * steps, 0.0)

    # Where the choice of column matters, the refit must have the same columns to choose from.
    holds = is_estimable & ~has_drift
    for place in np.flatnonzero(~holds).tolist():
        holds[place] = not factors or _keeps_coding(model, factors, rows, place)
    return errors, holds


def _keeps_coding(model: Model, factors: Sequence[ColumnKey], rows: Rows, place: int) -> bool:
    counts = dict(model.design.level_counts)
    for key in factors:
        counts[key] = np.where(np.arange(len(counts[key])) == rows[key][place], 0, counts[key])
    is_gone = columns_of_new_references(model.solution.layout, counts)
    return is_gone is not None and not is_gone.any()
