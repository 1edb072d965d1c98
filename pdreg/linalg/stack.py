"""Many small problems at once: groups of like size, padded to one length and stacked.

A stack is `Rows` whose values have shape (groups, rows), with weight 0 on the padding. It goes
through the same functions as a single fit, and the same tests of accuracy. A group that fails them
needs more than cross-products, and is left to be fitted on its own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pdreg.arrays import Array, Bools, Floats, Ints
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.by_cholesky import by_cholesky
from pdreg.linalg.cross_products import weighted_products
from pdreg.linalg.dense import DenseSolution
from pdreg.linalg.layout import Layout
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.problem import Problem
from pdreg.linalg.refine import Care, care_needed
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import Solution
from pdreg.linalg.sufficient import SufficientStats
from pdreg.rows import WEIGHT, ColumnKey, Rows, stable_order
from pdreg.threads import on_threads, with_one_blas_thread


class _StackedRows(Rows):
    """Its length is that of the last axis."""

    def __len__(self) -> int:
        return self.size


def _stacked(like: Rows, values: dict[ColumnKey, Array], length: int) -> Rows:
    return _StackedRows(like.table, length, slice(None), values, {})


class Stack(NamedTuple):
    groups: Ints
    counts: Ints  # of each group's rows
    places: Ints  # (groups, rows): where each row is among those that were stacked
    is_real: Bools  # (groups, rows): not padding
    rows: Rows
    log_weight: Floats  # the sum of each group's logarithms of weights

    def without(self, is_left_out: Bools) -> "Stack":
        """With some rows as padding too. Its solution is for predicting, and has no likelihood."""
        is_real = self.is_real & ~is_left_out
        values = {**self.rows.values, WEIGHT: np.where(is_real, self.rows[WEIGHT], 0.0)}
        return self._replace(
            counts=is_real.sum(axis=1),
            is_real=is_real,
            rows=_stacked(self.rows, values, len(self.rows)),
            log_weight=self.log_weight * np.nan,
        )


def for_each_stack(
    rows: Rows, labels: Ints, is_wanted: Bools, work: Callable[[Stack], None]
) -> None:
    """Stack the groups that are wanted, which must have rows. Stacks may be worked on at once."""
    if not is_wanted.any():
        return
    counts = np.bincount(labels, minlength=len(is_wanted))
    starts = counts.cumsum() - counts
    longest = int(counts[is_wanted].max())

    # Once the rows are sorted, a group is a window of them, and what follows it is its padding.
    order = stable_order(labels)
    places = sliding_window_view(np.append(order, np.zeros(longest, np.intp)), longest)

    def stack_of(groups: Ints, windows: dict[ColumnKey, Array]) -> Stack:
        length = int(counts[groups[-1]])
        is_real = np.arange(length) < counts[groups, None]
        values = {key: window[starts[groups], :length] for key, window in windows.items()}
        log_weight = np.zeros(len(groups))
        if WEIGHT in values:
            log_weight = _stacked(rows, values, length).log_weights.sum(axis=1, where=is_real)
            values[WEIGHT] *= is_real
        else:
            values[WEIGHT] = is_real.astype(float)
        own_places = places[starts[groups], :length]
        stacked = _stacked(rows, values, length)
        return Stack(groups, counts[groups], own_places, is_real, stacked, log_weight)

    def work_on_all(threads: int) -> None:
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        sorts = [partial(_sorted_windows, rows[key], ranks, longest) for key in rows.values]
        windows = dict(zip(rows.values, on_threads(sorts, threads), strict=True))

        def work_on(groups: Ints) -> None:
            work(stack_of(groups, windows))

        on_threads([partial(work_on, groups) for groups in _alike(counts, is_wanted)], threads)

    if tuning.THREADS.pays_at(len(rows) * len(rows.values)):
        with_one_blas_thread(work_on_all)
    else:
        work_on_all(1)


def _alike(counts: Ints, is_wanted: Bools) -> Iterator[Ints]:
    """The groups of each stack, by rising size."""
    by_size = np.flatnonzero(is_wanted)[counts[is_wanted].argsort(kind="stable")]
    sizes = counts[by_size]
    first = 0
    while first < len(by_size):
        alike = np.searchsorted(sizes, (sizes[first] + 3) * tuning.STACK_PADDING, "right")
        last = min(int(alike), first + max(tuning.STACK_ROWS // int(sizes[first]), 1))
        yield by_size[first:last]
        first = last


def _sorted_windows(values: Array, ranks: Ints, length: int) -> Array:
    """Every window of a length in the sorted values. Scattering them reads memory in order."""
    ordered = np.empty(len(values) + length, values.dtype)
    ordered[ranks] = values
    ordered[len(values) :] = values[0]
    return sliding_window_view(ordered, length)


def solve_stack(stack: Stack, layout: Layout, for_coef: bool = True) -> tuple[Solution, Bools]:
    """Every group's solution, and where it is accurate: in its coefficients, or its predictions."""
    shifted = _around_first_rows(stack, layout)
    products = weighted_products(stack.rows, shifted, lambda batch: batch.rows.weights)
    nobs = stack.counts.astype(float)
    if stack.rows.frequencies is not None:
        nobs = stack.rows.frequencies.sum(axis=1, where=stack.is_real)
    weight = stack.rows[WEIGHT].sum(axis=1)
    stats = SufficientStats(products, False, nobs, weight, stack.log_weight)
    found, is_accurate = by_cholesky(stats, shifted)
    solution = DenseSolution(shifted, stats, found, None, Problem.of)
    spread = np.asarray(solution.sums.spread_norm)
    # Scoring squares the errors twice, without the unit that a single fit divides them by.
    is_in_range = (spread**2 > tolerances.SMALLEST_SCALE) & (spread**2 < tolerances.LARGEST_SCALE)
    if for_coef:
        is_accurate = is_accurate & (care_needed(stats, shifted, found) == Care.NONE)
    return solution, is_in_range & is_accurate


def _around_first_rows(stack: Stack, layout: Layout) -> ShiftedLayout:
    shifts = np.zeros((len(stack.groups), len(layout.blocks)))
    for number, block in enumerate(layout.blocks):
        if layout.anchors.can_shift[number]:
            shifts[:, number] = np.prod([stack.rows[key][:, 0] for key in block.numbers], 0, float)
    return ShiftedLayout(layout, shifts)


@dataclass
class GroupPredictors:
    """The predictors of all the groups that were solved in stacks."""

    layout: Layout
    shifts: Floats  # (groups, blocks)
    coef: Floats  # (groups, width)

    @classmethod
    def empty(cls, layout: Layout, groups: int) -> "GroupPredictors":
        return cls(layout, np.zeros((groups, len(layout.blocks))), np.zeros((groups, layout.width)))

    def store(self, stack: Stack, solution: Solution) -> None:
        self.shifts[stack.groups] = solution.predictor.shifted.shifts
        self.coef[stack.groups] = solution.predictor.coef

    def predictions(self, rows: Rows, groups: Ints) -> Floats:
        """Each row's prediction by its own group: every row is taken as a group of one."""
        predicted = np.empty(len(rows))
        for span, part in rows.chunks(tuning.BATCH_ROWS):
            shifted = ShiftedLayout(self.layout, self.shifts[groups[span]])
            predictor = LinearPredictor(shifted, self.coef[groups[span]], self.coef[:0])
            singly = _stacked(part, {key: part[key][:, None] for key in part.values}, 1)
            predicted[span] = predictor.predictions(singly)[:, 0]
        return predicted
