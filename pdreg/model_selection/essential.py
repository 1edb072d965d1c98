"""Leave-one-out for the rows that no others can predict, under `unseen="mean"`, without refits.

Such a row has leverage 1, so it is fitted exactly and moves no other row's fit. Without it, the
coefficients are `b - t v` for any `t`, where `v = inv(X'WX) x` is the row's own direction. A refit
leaves out the last column that `v` involves, say `j`, and so has `t = b_j / v_j`. It predicts

    m'b - m'v b_j / v_j

where `m` is the row `x`, averaged over the other rows' levels of any factor in which it is alone.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, norms
from pdreg.deletion import rows_at
from pdreg.inference.prediction import with_unseen_level
from pdreg.linalg import AbsorbedSolution, Solution, columns_of_new_references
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
    has_few = is_alone.sum(axis=0) <= _MOST_FACTORS
    rows = rows.take(has_few).compact()
    if not len(rows):
        return {}
    errors, holds = _errors(model, rows, is_alone[:, has_few])
    return dict(zip(rows[POSITION][holds].tolist(), errors[holds].tolist(), strict=True))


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


def _errors(model: Model, rows: Rows, is_alone: Bools) -> tuple[Floats, Bools]:
    """`is_alone`, of shape (factors, rows), marks the levels that have no other row."""
    solution = model.solution
    errors, whitened, is_estimable = _of_averaged_rows(model, rows, is_alone)
    own = solution.whitening.of_rows(rows)
    drift = np.einsum("ij,ij->j", whitened, own)  # m'v
    has_drift = np.abs(drift) > solution.precision * norms(whitened.T) * norms(own.T)
    if has_drift.any():
        errors[has_drift] += drift[has_drift] * _steps(solution, own[:, has_drift])

    # Where the choice of column matters, the refit must have the same columns to choose from.
    holds = (is_estimable & ~has_drift) | ~is_alone.any(axis=0)
    keys = list(model.design.level_counts)
    for place in np.flatnonzero(~holds).tolist():
        holds[place] = _keeps_coding(model, list(compress(keys, is_alone[:, place])), rows, place)
    return errors, holds & ~np.isnan(errors)


def _of_averaged_rows(model: Model, rows: Rows, is_alone: Bools) -> tuple[Floats, Floats, Bools]:
    """Each row's `y - m'b`, its whitened `m` as a column, and whether that is estimable.

    The mean over the other n - 1 rows is `(n * the mean over all - this row) / (n - 1)`. So `m` is
    a sum of terms, one for each subset of the row's factors to average over all the rows.
    """
    solution, counts = model.solution, model.design.level_counts
    nobs = float(solution.sums.nobs)
    owners, weights = np.arange(len(rows)), np.ones(len(rows))  # of each term
    is_averaged = np.zeros(is_alone.shape, bool)  # (factors, terms)
    for factor in np.flatnonzero(is_alone.any(axis=1)):
        split = np.flatnonzero(is_alone[factor, owners])
        added = is_averaged[:, split]
        added[factor] = True
        owners, is_averaged = np.append(owners, owners[split]), np.hstack([is_averaged, added])
        weights = np.append(weights, weights[split] * nobs / (nobs - 1))
        weights[split] /= 1 - nobs

    terms = rows.take(owners).compact()
    levels = {
        key: np.where(averaged, np.intp(len(counts[key])), terms[key].astype(np.intp))
        for key, averaged in zip(counts, is_averaged, strict=True)
        if averaged.any()
    }
    terms = replace(terms, values={**terms.values, **levels})
    averaging = solution.predictor.averaging_unseen(
        with_unseen_level({key: counts[key] for key in levels})
    )
    errors = np.bincount(owners, weights * averaging.ignoring_relations().errors(terms))
    whitened = np.zeros((len(rows), solution.rank))
    of_terms = solution.whitening.for_rows_of(averaging).of_rows(terms) * weights
    np.add.at(whitened, owners, of_terms.T)
    is_estimable = np.ones(len(rows), bool)
    is_estimable[owners[~averaging.is_estimable(terms)]] = False
    return errors.astype(float), whitened.T, is_estimable


def _steps(solution: Solution, whitened: Floats) -> Floats:
    """Each row's `b_j / v_j`, from its whitened column; NaN where only a refit can tell `j`."""
    vectors = solution.whiten()
    directions = vectors @ whitened  # v: (columns, rows)
    share = tolerances.INVOLVED * solution.precision

    def last_of(is_involved: Bools) -> Ints:
        lasts: Ints = len(is_involved) - 1 - is_involved[::-1].argmax(axis=0)
        return lasts

    last = last_of(np.abs(directions) > share * np.outer(norms(vectors), norms(whitened.T)))
    steps = solution.coef[last] / directions[last, np.arange(len(last))]
    # A nearly aliased column may have a large part in v, and yet no more than its rounding.
    sizes = np.abs(directions) * solution.column_sizes[:, None]
    is_certain = last_of(sizes > share * sizes.max(axis=0)) <= last
    return np.where(is_certain, steps, np.nan)


def _keeps_coding(model: Model, factors: Sequence[ColumnKey], rows: Rows, place: int) -> bool:
    counts = dict(model.design.level_counts)
    for key in factors:
        counts[key] = np.where(np.arange(len(counts[key])) == rows[key][place], 0, counts[key])
    is_gone = columns_of_new_references(model.solution.layout, counts)
    return is_gone is not None and not is_gone.any()
