"""Scores pooled over all the held-out rows, from sums that merge.

A row's *loss* is `w e²`, averaged over the repeats. Errors are over the response's unit, so that
they can be squared twice. Shapes that start with `...` have a leading axis over a stack's groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Floats, Numbers, as_column, inner, positive
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.linalg import ShiftedLayout, Solution, map_runs, row_products, window_rows
from pdreg.model_selection.folds import GROUP, Folds
from pdreg.model_selection.heldout import HeldOut
from pdreg.rows import Rows

SCORE_NAMES = ("r2", "press", "mse", "rmse", "mae", "mse_se", "nobs", "n_unscored", "train_r2")


@dataclass
class Tally:
    """Sums over the rows that every model scored in every repeat."""

    scored: Numbers
    unscored: Numbers
    losses: Floats  # (..., models + 1): each model's, and last the weights
    absolute_errors: Floats  # (..., models): of `w |e|`
    # For standard errors: the products of the rows' losses, (..., models + 1, models + 1);
    # or, if groups are kept whole, each group's losses, (models + 1, groups).
    spread: Floats

    @classmethod
    def of(cls, losses: Floats, absolute_errors: Floats, scored: Numbers) -> "Tally":
        """From the `row_losses` of independent rows."""
        sums = losses.sum(axis=-1)
        return cls(scored, 0 * scored, sums, absolute_errors.sum(axis=-1), row_products(losses))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.scored + other.scored,
            self.unscored + other.unscored,
            self.losses + other.losses,
            self.absolute_errors + other.absolute_errors,
            self.spread + other.spread,
        )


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
        }

    @property
    def _weight(self) -> Floats:
        return positive(self.tally.losses[..., -1:])


def row_losses(errors: Sequence[Floats], weights: Floats | None) -> tuple[Floats, Floats]:
    """Each row's share of `Tally.losses` and of `Tally.absolute_errors`.

    `errors` are each repeat's, of shape (..., models, rows), and are overwritten.
    """
    *groups, models, rows = errors[0].shape
    losses = np.empty((*groups, models + 1, rows))
    absolute_errors = np.abs(errors[0], out=errors[0])
    np.square(absolute_errors, out=losses[..., :-1, :])
    losses[..., -1, :] = len(errors)
    for repeat in errors[1:]:
        losses[..., :-1, :] += np.square(repeat)
        absolute_errors += np.abs(repeat)
    if weights is not None or len(errors) > 1:
        shares = (1.0 if weights is None else weights[..., None, :]) / len(errors)
        losses *= shares
        absolute_errors *= shares
    return losses, absolute_errors


def tally(folds: Folds, held_out: Sequence[HeldOut], columns: ShiftedLayout, unit: float) -> Tally:
    split, groups = folds.splits[0], folds.groups
    labels = 1 if folds.leaves_one_row else split.size  # by which each window is cut up

    def of_window(rows: Rows) -> Tally:
        errors = [repeat.errors(rows) for repeat in held_out]
        for repeat in errors:
            repeat *= 1 / unit
        losses, absolute_errors = row_losses(errors, rows.weights)
        found = Tally.of(losses, absolute_errors, len(rows))
        if np.isnan(found.losses).any():
            is_lost = np.isnan(losses).any(axis=0)
            losses[:, is_lost] = absolute_errors[:, is_lost] = 0.0
            lost = int(np.count_nonzero(is_lost))
            found = Tally.of(losses, absolute_errors, len(rows) - lost)
            never_tested = 0 if split.train is None else np.count_nonzero(rows[split.label] < 0)
            found.unscored = lost - int(never_tested)
        if groups:
            found.spread = np.array([np.bincount(rows[GROUP], row, groups) for row in losses])
        return found

    def of_run(span: slice, run: Rows) -> Tally:
        step = max(window_rows(columns, labels, len(run)), groups)
        tallies = (of_window(window) for _, window in run.chunks(step))
        return sum(tallies, next(tallies)) if len(run) else of_window(run)

    def of_rows(rows: Rows) -> Tally:
        first, *later = map_runs(rows, of_run, columns.width, groups)
        return sum(later, first)

    return folds.source.reduce(of_rows)


def scores(folds: Folds, held_out: Sequence[HeldOut], solution: Solution, found: Tally) -> Scores:
    sums, unit = solution.sums, solution.response_unit
    total = (sums.spread_norm / unit) ** 2
    in_sample = (sums.resid_norm / unit) ** 2
    if found.scored < sums.nobs:
        of_scored = partial(_of_scored_rows, held_out, solution)
        in_sample, spread = folds.source.reduce(of_scored, merge_pairs)
        total = spread.squares[0] if sums.spread_norm else 0.0
    return Scores(found, unit, bool(folds.groups), total, in_sample)


def _of_scored_rows(
    held_out: Sequence[HeldOut], solution: Solution, rows: Rows
) -> tuple[float, Spread]:
    """Their residual squares in the sample, and the spread of their response."""
    is_lost = np.any([np.isnan(repeat.errors(rows)).any(axis=0) for repeat in held_out], axis=0)
    rows, unit = rows.take(~is_lost), solution.response_unit
    squares = rows.weighted(np.square(solution.residuals(rows) / unit))
    return float(squares.sum()), Spread.of(solution.deviations(rows) / unit, rows.weights)
