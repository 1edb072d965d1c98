"""Leave-one-out for the rows that no others can predict, under `unseen="mean"`, without refits.

Such a row has leverage 1, so it is fitted exactly and moves no other row's fit. Without it, the
coefficients are `b - t v` for any `t`, where `v = inv(X'WX) x` is the row's own direction. A refit
leaves out the last column that `v` involves, say `j`, and so has `t = b_j / v_j`. It predicts

    m'b - m'v b_j / v_j

where `m` is the row `x`, averaged over the other rows' levels of any factor in which it is alone.
"""

from collections.abc import Iterable

import numpy as np

from pdreg.arrays import Bools, Floats, inner, last_marked, norms
from pdreg.deletion import rows_at
from pdreg.linalg import AbsorbedSolution, Solution, held_out_rows, recoding_levels
from pdreg.model import Model
from pdreg.model_selection import tolerances, tuning
from pdreg.rows import POSITION, ColumnKey, Rows


def essential_errors(model: Model, positions: list[int], rows: Rows) -> dict[int, float]:
    """The held-out error of each of these rows that needs no refit, by its position."""
    rows = rows_at(positions, rows)
    counts = model.design.level_counts
    solution = model.solution
    if isinstance(solution, AbsorbedSolution):
        return _of_singletons(solution, rows.take(~is_alone_in(model, counts, rows)))
    if not len(rows):
        return {}
    found: dict[int, float] = {}
    unit_errors = solution.unit_errors()
    at_once = max(tuning.WRITTEN_NUMBERS // solution.layout.width, tuning.FEWEST_WRITTEN_ROWS)
    for _, some in rows.chunks(at_once):
        found |= _errors(model, some, unit_errors)
    return found


def is_alone_in(model: Model, factors: Iterable[ColumnKey], rows: Rows) -> Bools:
    """Whether each row is the only one at its level of some of these factors."""
    is_alone = np.zeros(len(rows), bool)
    for key in factors:
        is_alone |= model.design.level_counts[key][rows[key]] == 1
    return is_alone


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


def _errors(model: Model, rows: Rows, unit_errors: Floats) -> dict[int, float]:
    solution, counts = model.solution, model.design.level_counts
    shifted, whitening = solution.predictor.shifted, solution.whitening
    averaged = held_out_rows(shifted, rows, counts)  # m
    errors = averaged @ solution.layout.less_fit(solution.predictor.coef)
    whitened = whitening.of_written_rows(averaged)
    own = whitening.of_written_rows(held_out_rows(shifted, rows, {}))
    drift = inner(whitened, own)  # m'v
    has_drift = np.abs(drift) > solution.precision * norms(whitened) * norms(own)
    if has_drift.any():
        errors[has_drift] += drift[has_drift] * _steps(solution, own[has_drift], unit_errors)

    # Where the choice of column matters, the refit must have the same columns to choose from.
    holds = _keeps_coding(model, rows)
    is_in_doubt = ~holds & ~has_drift
    holds[is_in_doubt] = solution.is_estimable(averaged[is_in_doubt])
    holds &= ~np.isnan(errors)
    return dict(zip(rows[POSITION][holds].tolist(), errors[holds].tolist(), strict=True))


def _steps(solution: Solution, whitened: Floats, unit_errors: Floats) -> Floats:
    """Each row's `b_j / v_j`, from its whitened form; NaN where only a refit can tell `j`."""
    directions = solution.coef_of(whitened)  # v: (rows, columns)
    amounts, share = np.abs(directions), tolerances.INVOLVED * solution.precision
    last = last_marked(amounts > np.outer(share * norms(whitened), unit_errors))
    steps = solution.coef[last] / directions[np.arange(len(last)), last]
    # A nearly aliased column may have a large part in v, and yet no more than its rounding.
    sizes = amounts * solution.column_sizes
    is_certain = last_marked(sizes > share * sizes.max(axis=1, keepdims=True)) <= last
    return np.where(is_certain, steps, np.nan)


def _keeps_coding(model: Model, rows: Rows) -> Bools:
    """Whether the fit without each row has the same columns, but for those that it empties."""
    keeps = np.ones(len(rows), bool)
    for key, counts in model.design.level_counts.items():
        keeps &= ~((counts == 1) & recoding_levels(model.solution.layout, key, len(counts)))[
            rows[key]
        ]
    return keeps
