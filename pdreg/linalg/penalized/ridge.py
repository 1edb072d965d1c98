"""Ridge at every penalty from one eigendecomposition, `G = V diag(d) V'`.

    b = V diag(1 / (d + penalty)) V'c

Shapes: m penalties, p columns, r eigenvalues.
"""

from collections.abc import Iterable

import numpy as np

from pdreg.arrays import Floats
from pdreg.linalg.batches import Batch
from pdreg.linalg.penalized import tolerances
from pdreg.linalg.penalized.standardized import Standardized
from pdreg.linalg.walk import summarise_runs
from pdreg.rows import Rows


def ridge_path(problem: Standardized, penalties: Floats) -> Floats:
    """Shape (m, p)."""
    values, vectors = problem.spectrum
    return (problem.covariances @ vectors) * _shrinkage(values, penalties) @ vectors.T


def ridge_df(problem: Standardized, penalties: Floats) -> Floats:
    """The trace of the hat matrix, less the intercept's 1: `sum(d / (d + penalty))`."""
    values, _ = problem.spectrum
    return _shrinkage(values, penalties) @ values


def _shrinkage(values: Floats, penalties: Floats) -> Floats:
    """`1 / (d + penalty)`, or 0 where that sum is only rounding: shape (m, r)."""
    sums = values + penalties[:, None]
    return np.where(sums > tolerances.NULL_EIGENVALUE * values.max(initial=0.0), 1 / sums, 0.0)


def leave_one_out_sums(problem: Standardized, penalties: Floats, unit: float, rows: Rows) -> Floats:
    """Sums over these fitted rows of `w`, `w l`, `w²`, `w² l` and `w² l²`: shape (5, m).

    `l` is the square of `e / (1 - h)`, over the unit: the error of the fit without the row, with
    the same standardised columns and the same `n * penalty`. With `u = V'z`, the leverage is

        h = w / sum(w) * (1 + sum(u² / (d + penalty)))
    """
    values, vectors = problem.spectrum
    shrinkage = _shrinkage(values, penalties)  # (m, r)
    effects = (problem.covariances @ vectors) * shrinkage  # (m, r)
    mean_only = problem.coefficients(np.zeros((1, problem.size)))
    centred_response = problem.shifted.layout.less_fit(mean_only)
    combinations = np.vstack([problem.combinations(vectors.T), centred_response])
    to_errors = np.column_stack([-effects, np.ones(len(penalties))]) / unit  # (m, r + 1)
    to_leverage = np.column_stack([shrinkage, np.ones(len(penalties))]) / problem.weight

    def summarise(run: Iterable[Batch]) -> Floats:
        sums = np.zeros((5, len(penalties)))
        for batch in run:
            rotated = batch.dot(combinations)  # (r + 1, rows): each row's u, and its response
            losses = to_errors @ rotated
            np.square(rotated, out=rotated)
            rotated[-1] = 1.0
            if (copy_weights := batch.rows.copy_weights) is not None:
                rotated *= copy_weights
            slack = to_leverage @ rotated
            np.subtract(1.0, slack, out=slack)
            if (
                slack[-1].min() < tolerances.LEAST_SLACK
            ):  # it is least at the last, smallest penalty
                slack[slack < tolerances.LEAST_SLACK] = np.nan
            losses /= slack
            sums += _moments(np.square(losses, out=losses), batch.rows)
        return sums

    spare = len(combinations) + 2 * len(penalties)
    total: Floats = np.sum(summarise_runs(rows, problem.shifted, summarise, spare=spare), axis=0)
    return total


def _moments(losses: Floats, rows: Rows) -> Floats:
    """Each copy of a row counts on its own. The losses are overwritten."""
    weights = rows.weighted(np.ones(len(rows)))
    squared_weights = rows.per_copy(weights * weights)
    sums = np.empty((5, len(losses)))
    sums[0], sums[2] = weights.sum(), squared_weights.sum()
    sums[1] = losses @ weights
    sums[3] = sums[1] if rows.weights is None else losses @ squared_weights
    sums[4] = np.square(losses, out=losses) @ squared_weights
    return sums
