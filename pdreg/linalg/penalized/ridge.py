"""Ridge at every penalty from one eigendecomposition, `G = V diag(d) V'`.

    b = V diag(1 / (d + penalty)) V'c

Beside a factor of many levels, `spectrum.py` needs only a part of it.

Shapes: m penalties, p columns, r eigenvalues.
"""

from collections.abc import Iterable

import numpy as np

from pdreg.arrays import Floats, Ints
from pdreg.linalg.batches import Batch
from pdreg.linalg.penalized import tolerances
from pdreg.linalg.penalized.standardized import Standardized
from pdreg.linalg.walk import summarise_runs
from pdreg.rows import Rows


def ridge_path(problem: Standardized, penalties: Floats) -> Floats:
    """Shape (m, p)."""
    values, vectors, _ = problem.spectrum
    return np.asarray(_rotated_covariances(problem) * _shrinkage(values, penalties) @ vectors.T)


def ridge_df(problem: Standardized, penalties: Floats) -> Floats:
    """The trace of the hat matrix, less the intercept's 1: `sum(d / (d + penalty))`."""
    values, _, rest = problem.spectrum
    df = _shrinkage(values, penalties) @ values
    return np.asarray(df if rest is None else df + rest.df(penalties))


def _shrinkage(values: Floats, penalties: Floats) -> Floats:
    """`1 / (d + penalty)`, or 0 where that sum is only rounding: shape (m, r)."""
    sums = values + penalties[:, None]
    return np.where(sums > tolerances.NULL_EIGENVALUE * values.max(initial=0.0), 1 / sums, 0.0)


def _rotated_covariances(problem: Standardized) -> Floats:
    """`V'c`, without the rounding along dependent columns that a small penalty would magnify."""
    values, vectors, _ = problem.spectrum
    rotated = problem.covariances @ vectors
    is_rounding = np.abs(rotated) < tolerances.OPTIMALITY * problem.response_scale
    return np.asarray(np.where(is_rounding & (values == 0), 0.0, rotated))


def leave_one_out_sums(problem: Standardized, penalties: Floats, unit: float, rows: Rows) -> Floats:
    """Sums over these fitted rows of `w`, `w l`, `w²`, `w² l` and `w² l²`: shape (5, m).

    `l` is the square of `e / (1 - h)`, over the unit: the error of the fit without the row, with
    the same standardised columns and the same `n * penalty`. With `u = V'z`, the leverage is

        h = w / sum(w) * (1 + sum(u² / (d + penalty)))

    Both `e` and the *slack* `1 - h` are taken as those of least squares, plus what the penalty
    adds. Where least squares passes through a row, the first are 0, and no digits cancel.
    """
    values, vectors, rest = problem.spectrum
    shrinkage, inverse = _shrinkage(values, penalties), _shrinkage(values, np.zeros(1))[0]
    lost = np.where(inverse, penalties[:, None] * inverse, -1.0) * shrinkage  # inverse - shrinkage
    along, ones = _rotated_covariances(problem) / unit, np.ones(len(penalties))
    to_errors, to_slack = np.column_stack([lost * along, ones]), np.column_stack([lost, ones])
    combinations = problem.combinations(np.column_stack([vectors, vectors @ (along * inverse)]).T)
    mean_only = problem.coefficients(np.zeros((1, problem.size)))[0]
    combinations[-1] = problem.shifted.layout.less_fit(mean_only) / unit - combinations[-1]
    of_rest = None if rest is None else _by_dummy(problem, rest.levels, rest.leverages(penalties))

    def summarise(run: Iterable[Batch]) -> Floats:
        sums = np.zeros((5, len(penalties)))
        for batch in run:
            copy_weights = batch.rows.copy_weights
            shares = (1.0 if copy_weights is None else copy_weights) / problem.weight
            rotated = batch.dot(combinations)  # (r + 1, rows): each row's u, and its first e
            squares = np.square(rotated)
            squares[-1] = 1 / shares - 1 - inverse @ squares[:-1]  # its first slack, over its share
            if of_rest is not None:
                squares[-1] -= batch.dot(of_rest[0])
            is_exact = np.abs(squares[-1]) * shares + np.abs(rotated[-1]) < tolerances.EXACT_ROW
            rotated[-1, is_exact] = squares[-1, is_exact] = 0.0

            squares *= shares
            losses, slack = to_errors @ rotated, to_slack @ squares
            if of_rest is not None:
                slack += batch.dot(of_rest[1:]) * shares
            if slack[-1].min() < tolerances.LEAST_SLACK:  # it is least at the smallest penalty
                slack[slack < tolerances.LEAST_SLACK] = np.nan
            losses /= slack
            sums += _moments(np.square(losses, out=losses), batch.rows)
        return sums

    spare = 2 * len(combinations) + 2 * len(penalties)
    total: Floats = np.sum(summarise_runs(rows, problem.shifted, summarise, spare=spare), axis=0)
    return total


def _by_dummy(problem: Standardized, levels: Ints, amounts: Floats) -> Floats:
    """The combinations that give each row its level's amount, over that dummy's variance."""
    combinations = np.zeros((len(amounts), problem.shifted.width))
    combinations[:, problem.used[levels]] = amounts / np.square(problem.scales[levels])
    return combinations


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
