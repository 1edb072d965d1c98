"""Pooled scores of held-out errors, as sums that merge."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdreg.arrays import Array
from pdreg.inference.spread import Spread, merge_pairs
from pdreg.inference.statistics import positive
from pdreg.linalg.blocks import BLOCK_ROWS, NARROW, products
from pdreg.linalg.evaluate import residuals, response_of
from pdreg.linalg.layout import ShiftedLayout
from pdreg.linalg.solve import Solution
from pdreg.linalg.summary import window_rows
from pdreg.linalg.threads import one_thread
from pdreg.model_selection.folds import GROUP, Folds, Split
from pdreg.model_selection.heldout import ClosedForm, HeldOut
from pdreg.rows import Rows


@dataclass
class Tally:
    """Sums over the rows that every model scored in every repeat. Errors are over the unit."""

    scored: Any
    unscored: Any
    losses: Array  # each model's sum of w * e**2, and last the sum of w
    sizes: Array  # each model's sum of w * |e|
    # For standard errors: the products of those summands; or with groups, their sums by group.
    products: Array

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))


class Scores(NamedTuple):
    """Arrays have a row per model. Further axes, if any, run over separate data sets."""

    tally: Tally
    unit: Any
    grouped: bool
    total: Any  # the scored rows' squares about their mean, over the unit's square
    train: Any  # the first model's in-sample squares on those rows, likewise

    @property
    def r2(self) -> Array:
        return np.asarray(1 - self.tally.losses[:-1] / positive(self.total))

    @property
    def scaled_mse(self) -> Array:
        return np.asarray(self.tally.losses[:-1] / positive(self.tally.losses[-1]))

    @property
    def mse(self) -> Array:
        return np.asarray(self.scaled_mse * self.unit * self.unit)

    def standard_errors(self, contrasts: Array) -> Array:
        """Of each row's combination of the models' mean squared errors, from rows or groups."""
        products, units, level = self.tally.products, self.tally.scored, contrasts @ self.scaled_mse
        if self.grouped:
            units, products = int((products[-1] > 0).sum()), products @ products.T
        own = np.einsum("ci,ij...,cj->c...", contrasts, products[:-1, :-1], contrasts)
        squares = own - 2 * level * (contrasts @ products[:-1, -1]) + level**2 * products[-1, -1]
        spread = np.sqrt(np.maximum(squares, 0) * units / positive(units - 1))
        return np.asarray(spread / positive(self.tally.losses[-1]) * self.unit * self.unit)

    def of_first_model(self) -> dict[str, Any]:
        weight = positive(self.tally.losses[-1])
        return {
            "r2": self.r2[0],
            "press": self.mse[0] * weight,
            "mse": self.mse[0],
            "rmse": np.sqrt(self.scaled_mse[0]) * self.unit,
            "mae": self.tally.sizes[0] / weight * self.unit,
            "mse_se": self.standard_errors(np.eye(1, len(self.tally.sizes)))[0],
            "nobs": self.tally.scored,
            "n_unscored": self.tally.unscored,
            "train_r2": 1 - self.train / positive(self.total),
        }


def tally(
    folds: Folds, held_out: Sequence[HeldOut], basis: ShiftedLayout, unit: float, models: int
) -> Tally:
    step = partial(_tally, held_out, folds.splits[0], folds.groups, basis, unit, models)
    return folds.source.reduce(step)


def _tally(
    held_out: Sequence[HeldOut],
    split: Split,
    groups: int,
    basis: ShiftedLayout,
    unit: float,
    models: int,
    rows: Rows,
) -> Tally:
    shape = (models + 1, groups or models + 1)
    total = Tally(0, 0, np.zeros(models + 1), np.zeros(models), np.zeros(shape))
    is_rowwise = isinstance(held_out[0], ClosedForm) and basis.layout.width <= NARROW
    step = 2 * BLOCK_ROWS if is_rowwise else window_rows(basis, split.size, len(rows))
    with one_thread if len(rows) > 2_000 and basis.layout.width <= NARROW else nullcontext():
        for _, part in rows.chunks(step):
            summands, sizes = _summands(held_out, unit, models, part)
            sums, lost = summands.sum(axis=1), 0
            if np.isnan(sums).any():
                missing = np.isnan(summands).any(axis=0)
                summands[:, missing], sizes[:, missing], lost = 0.0, 0.0, int(missing.sum())
                untested = 0 if split.train is None else int((part[split.label] < 0).sum())
                sums, total.unscored = summands.sum(axis=1), total.unscored + lost - untested
            total.scored += len(part) - lost
            total.losses += sums
            total.sizes += sizes.sum(axis=1)
            if groups:
                for by_group, row in zip(total.products, summands, strict=True):
                    np.add.at(by_group, part[GROUP], row)
            else:
                total.products += products(summands)
    return total


def _summands(
    held_out: Sequence[HeldOut], unit: float, models: int, rows: Rows
) -> tuple[Array, Array]:
    """Each row's share of `Tally.losses` and of `Tally.sizes`, averaged over the repeats."""
    summands, sizes = np.empty((models + 1, len(rows))), held_out[0].errors(rows)
    sizes *= 1 / unit
    np.square(np.abs(sizes, out=sizes), out=summands[:-1])
    summands[-1] = len(held_out)
    for repeat in held_out[1:]:
        errors = repeat.errors(rows) / unit
        summands[:-1] += errors * errors
        sizes += np.abs(errors)
    weights = rows.weights
    if weights is not None or len(held_out) > 1:
        shares = (1.0 if weights is None else weights) / len(held_out)
        summands *= shares
        sizes *= shares
    return summands, sizes


def scores(folds: Folds, held_out: Sequence[HeldOut], solution: Solution, found: Tally) -> Scores:
    unit = solution.unit
    total, train = (solution.spread_norm / unit) ** 2, (solution.resid_norm / unit) ** 2
    if found.scored < solution.nobs:
        train, spread = folds.source.reduce(
            partial(_of_scored_rows, held_out, solution), merge_pairs
        )
        total = spread.squares * bool(solution.spread_norm)
    return Scores(found, unit, bool(folds.groups), total, train)


def _of_scored_rows(
    held_out: Sequence[HeldOut], solution: Solution, rows: Rows
) -> tuple[float, Spread]:
    lost = np.any([np.isnan(repeat.errors(rows)).any(axis=0) for repeat in held_out], axis=0)
    rows = rows.take(~lost)
    squares = rows.weighted(np.square(residuals(rows, solution) / solution.unit))
    spread = Spread.of(response_of(rows, solution.basis) / solution.unit, rows.weights)
    return float(squares.sum()), spread
