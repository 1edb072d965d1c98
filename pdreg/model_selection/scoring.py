"""Scores pooled over all the held-out rows, from sums that merge.

A row's *loss* is `w e²`, averaged over the repeats. Errors are over the response's unit, so that
they can be squared twice. Shapes that start with `...` have a leading axis over a stack's groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Numbers, as_column, inner, positive
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.linalg import ShiftedLayout, map_runs, row_products, window_rows
from pdreg.model_selection.folds import GROUP, Folds
from pdreg.model_selection.heldout import HeldOut
from pdreg.model_selection.in_sample import InSample
from pdreg.rows import Rows

SCORE_NAMES = (
    *("r2", "press", "mse", "rmse", "mae", "mse_se", "nobs", "n_unscored", "train_r2"),
    *("n_unseen", "r2_train_mean"),
)


@dataclass
class Tally:
    """Sums over the rows that every model scored, in every repeat that tested them."""

    scored: Numbers
    unscored: Numbers
    unseen: Numbers  # scored or not
    losses: Floats  # (..., models + 1): each model's, and last the weights
    absolute_errors: Floats  # (..., models): of `w |e|`
    baseline: Numbers  # the loss of predicting each fold's training mean
    # For standard errors: the products of the rows' losses, (..., models + 1, models + 1);
    # or, if groups are kept whole, each group's losses, (models + 1, groups).
    spread: Floats

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(getattr(self, name) + getattr(other, name) for name in vars(self)))


class RowLosses(NamedTuple):
    """Each row's share of a `Tally`."""

    losses: Floats  # (..., models + 1, rows)
    absolute_errors: Floats  # (..., models, rows)
    baseline: Floats  # (..., rows)

    @classmethod
    def of(
        cls,
        errors: Sequence[Floats],
        deviations: Sequence[Floats],
        weights: Floats | None,
        times_tested: Numbers,
    ) -> RowLosses:
        """From each repeat's errors and deviations, which are overwritten; 0 where not tested."""
        *groups, models, rows = errors[0].shape
        losses = np.empty((*groups, models + 1, rows))
        absolute_errors = np.abs(errors[0], out=errors[0])
        np.square(absolute_errors, out=losses[..., :-1, :])
        losses[..., -1, :] = times_tested
        baseline = np.square(deviations[0], out=deviations[0])
        for repeat, deviation in zip(errors[1:], deviations[1:], strict=True):
            losses[..., :-1, :] += np.square(repeat)
            absolute_errors += np.abs(repeat)
            baseline += np.square(deviation)
        if weights is not None or len(errors) > 1:
            shares = (np.ones(rows) if weights is None else weights) / len(errors)
            losses *= shares[..., None, :]
            absolute_errors *= shares[..., None, :]
            baseline *= shares
        return cls(losses, absolute_errors, baseline)

    def tally(self, scored: Numbers, frequencies: Floats | None = None) -> Tally:
        """Of independent rows, all of which are scored."""
        losses, absolute_errors, baseline = (values.sum(axis=-1) for values in self)
        none = 0 * scored
        # f copies, each with the loss l / f, have the squares l² / f.
        roots = self.losses if frequencies is None else self.losses / np.sqrt(frequencies)
        return Tally(scored, none, none, losses, absolute_errors, baseline, row_products(roots))


class Scores(NamedTuple):
    """Arrays have shape (..., models)."""

    tally: Tally
    unit: float
    is_grouped: bool
    total: Numbers  # the scored rows' squares about their mean, over the unit's square
    in_sample: Numbers  # the first model's residual squares on those rows, likewise

    @property
    def r2(self) -> Floats:
        return 1 - self.tally.losses[..., :-1] / as_column(positive(self.total))

    @property
    def scaled_mse(self) -> Floats:
        return self.tally.losses[..., :-1] / self._weight

    @property
    def mse(self) -> Floats:
        return self.scaled_mse * self.unit * self.unit

    def standard_errors(self, contrasts: Floats) -> Floats:
        """Of k combinations of the models' mean squared errors: (k, models) gives (..., k).

        A weighted mean is a ratio of sums. Its variance is that of the sum of `loss - mean * w`
        over the independent units, which are rows or groups, over the squared sum of `w`.
        """
        products, units = self.tally.spread, self.tally.scored
        if self.is_grouped:
            units = int(np.count_nonzero(products[-1]))
            products = products @ products.T
        means = (self.scaled_mse @ contrasts.T)[..., None]
        contrasts = np.broadcast_to(contrasts, (*means.shape[:-1], contrasts.shape[-1]))
        deviations = np.concatenate([contrasts, -means], axis=-1)
        squares = np.maximum(inner(deviations @ products, deviations), 0)
        errors: Floats = np.sqrt(squares * as_column(units / positive(units - 1))) / self._weight
        return errors * self.unit * self.unit

    @property
    def best(self) -> int:
        return int(np.argmin(np.nan_to_num(self.scaled_mse, nan=np.inf)))

    @property
    def errors_from_best(self) -> Floats:
        """The standard error of each model's paired difference from the lowest `mse`."""
        each = np.eye(len(self.scaled_mse))
        return self.standard_errors(each - each[self.best])

    def of_first_model(self) -> dict[str, Numbers]:
        first = np.eye(1, self.tally.absolute_errors.shape[-1])
        by_model = {
            "r2": self.r2,
            "press": self.mse * self._weight,
            "mse": self.mse,
            "rmse": np.sqrt(self.scaled_mse) * self.unit,
            "mae": self.tally.absolute_errors / self._weight * self.unit,
            "mse_se": self.standard_errors(first),
        }
        return {
            **{name: values.T[0] for name, values in by_model.items()},
            "nobs": self.tally.scored,
            "n_unscored": self.tally.unscored,
            "train_r2": 1 - self.in_sample / positive(self.total),
            "n_unseen": self.tally.unseen,
            "r2_train_mean": 1 - self.tally.losses.T[0] / positive(self.tally.baseline),
        }

    @property
    def _weight(self) -> Floats:
        return positive(self.tally.losses[..., -1:])


def tally(folds: Folds, held_out: Sequence[HeldOut], columns: ShiftedLayout, unit: float) -> Tally:
    split, groups = folds.splits[0], folds.groups
    labels = 1 if folds.leaves_one_row else split.size  # by which each window is cut up

    def of_window(rows: Rows) -> Tally:
        by_row = _row_losses(held_out, unit, rows)
        tested = rows.nobs if split.tests_every_row else rows.count(by_row.losses[-1] != 0)
        found = by_row.tally(tested, rows.frequencies)
        if np.isnan(found.losses).any():
            is_lost = np.asarray(np.isnan(by_row.losses).any(axis=0))
            for values in by_row:
                values[..., is_lost] = 0.0
            lost = rows.count(is_lost)
            found = by_row.tally(tested - lost, rows.frequencies)
            found.unscored = lost
        is_unseen = reduce(np.logical_or, [repeat.is_unseen(rows) for repeat in held_out])
        found.unseen = rows.count(is_unseen)
        if groups:
            found.spread = np.array(
                [np.bincount(rows[GROUP], row, groups) for row in by_row.losses]
            )
        return found

    def of_run(span: slice, run: Rows) -> Tally:
        step = max(window_rows(columns, labels, len(run)), groups)
        tallies = (of_window(window) for _, window in run.chunks(step))
        return sum(tallies, next(tallies)) if len(run) else of_window(run)

    def of_rows(rows: Rows) -> Tally:
        first, *later = map_runs(rows, of_run, columns.width, groups)
        return sum(later, first)

    return folds.source.reduce(of_rows)


def _row_losses(held_out: Sequence[HeldOut], unit: float, rows: Rows) -> RowLosses:
    errors = [repeat.errors(rows) for repeat in held_out]
    deviations = [repeat.deviations(rows) for repeat in held_out]
    times_tested: Numbers = len(held_out)
    for repeat, error, deviation in zip(held_out, errors, deviations, strict=True):
        error *= 1 / unit
        deviation *= 1 / unit
        if (is_tested := repeat.is_tested(rows)) is not None:
            error[:, ~is_tested] = deviation[~is_tested] = 0.0
            times_tested = times_tested - np.where(is_tested, 0.0, 1.0)
    return RowLosses.of(errors, deviations, rows.weights, times_tested)


def scores(folds: Folds, held_out: Sequence[HeldOut], solution: InSample, found: Tally) -> Scores:
    sums, unit = solution.sums, solution.response_unit
    total = (sums.spread_norm / unit) ** 2
    in_sample = (sums.resid_norm / unit) ** 2
    if found.scored < sums.nobs or not folds.splits[0].tests_every_row:
        of_scored = partial(_of_scored_rows, held_out, solution)
        in_sample, spread = folds.source.reduce(of_scored, merge_pairs)
        total = spread.squares[0] if sums.spread_norm else 0.0
    return Scores(found, unit, bool(folds.groups), total, in_sample)


def _of_scored_rows(
    held_out: Sequence[HeldOut], solution: InSample, rows: Rows
) -> tuple[float, Spread]:
    """Their residual squares in the sample and their response's spread, as often as tested."""
    unit = solution.response_unit
    losses = _row_losses(held_out, unit, rows).losses
    is_scored = (losses[-1] > 0) & ~np.isnan(losses).any(axis=0)
    rows, weights = rows.take(is_scored), losses[-1, is_scored]
    squares = np.square(solution.residuals(rows) / unit) @ weights
    return float(squares), Spread.of(solution.deviations(rows) / unit, weights)
