"""Least squares on a stack, by the steps of a single fit (`problem.py`) and the same verdicts.

1. Cholesky's root of the cross-products serves most groups.
2. Those for which it may have lost digits get a better root from the rows, and are refined.
3. Those that surely have an aliased column start again without it (`stack_aliasing.py`).

Any other group is left to be fitted on its own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pdreg.arrays import Bools, Floats, Ints, as_column, inner, norms
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.by_cholesky import by_cholesky
from pdreg.linalg.cross_products import weighted_products
from pdreg.linalg.decomposition import Decomposition, possible_error
from pdreg.linalg.dense import DenseSolution
from pdreg.linalg.extended import MOST_ROWS, Pair
from pdreg.linalg.layout import Layout
from pdreg.linalg.predictor import LinearPredictor
from pdreg.linalg.problem import Problem
from pdreg.linalg.refine import Care, care_needed, refine
from pdreg.linalg.relations import Relations
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.solution import Solution
from pdreg.linalg.stack import Stack, codes_within_groups, stacked, sums_by_code
from pdreg.linalg.stack_aliasing import first_aliased, without_column
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.triangular import cholesky
from pdreg.linalg.whitening import Whitening
from pdreg.rows import WEIGHT, ColumnKey, Rows

ByPredictor = Callable[[LinearPredictor, Rows], Floats]  # its `predictions` or its `errors`


class Solved(NamedTuple):
    """Some of a stack's groups."""

    at: Ints  # their places in it
    stack: Stack
    solution: Solution
    is_accurate: Bools
    columns: Ints  # of the design that was asked for: those that are not aliased, which it has


class _Summed(NamedTuple):
    """A stack with its cross-products."""

    stack: Stack
    shifted: ShiftedLayout
    stats: SufficientStats

    @classmethod
    def of(cls, stack: Stack, layout: Layout) -> _Summed:
        shifted = _around_first_rows(stack, layout)
        products = weighted_products(stack.rows, shifted, lambda batch: batch.rows.weights)
        nobs = stack.counts.astype(float)
        if stack.rows.frequencies is not None:
            nobs = stack.rows.frequencies.sum(axis=1, where=stack.is_real)
        weight = stack.rows[WEIGHT].sum(axis=1)
        return cls(stack, shifted, SufficientStats(products, False, nobs, weight, stack.log_weight))

    def take(self, at: Ints) -> _Summed:
        stack, stats = self.stack.take(at), self.stats
        nobs, weight = np.take(stats.nobs, at), np.take(stats.weight, at)
        return _Summed(
            stack,
            ShiftedLayout(self.shifted.layout, self.shifted.shifts[at]),
            SufficientStats(stats.matrix[at], False, nobs, weight, stack.log_weight),
        )

    def solution(self, found: Decomposition, precise: Pair | None = None) -> DenseSolution:
        return DenseSolution(self.shifted, self.stats, found, precise, Problem.of)


def solve_stack(stack: Stack, layout: Layout, for_coef: bool = True) -> Iterator[Solved]:
    """Solutions that are accurate in their coefficients; or else of full rank, to predict with.

    A group may be in a later one too, if the first is not accurate for it.
    """
    summed = _Summed.of(stack, layout)
    _, shifted, stats = summed
    found, is_accurate = by_cholesky(stats, shifted)
    if for_coef and np.any(is_accurate):
        is_accurate = is_accurate & (care_needed(stats, shifted, found) == Care.NONE)
    is_accurate = np.asarray(is_accurate)
    if is_accurate.any():
        yield _solved(np.arange(len(is_accurate)), stack, summed.solution(found), is_accurate)

    has_rough_root = np.asarray(found.inflation < tolerances.ROUGH_INFLATION)
    at = np.flatnonzero(has_rough_root & ~is_accurate)
    if len(at) and len(stack.rows) <= MOST_ROWS:
        step = max(tuning.REFINED_STACK_ROWS // len(stack.rows), 1)
        for part in np.split(at, range(step, len(at), step)):
            yield _with_care(summed.take(part), part, for_coef)
    at = np.flatnonzero(~has_rough_root)
    if len(at) and for_coef:
        yield from _without_aliased(summed.take(at), at)


def _without_aliased(summed: _Summed, at: Ints) -> Iterator[Solved]:
    stack, shifted, stats = summed
    aliased = first_aliased(stack.rows, shifted, stats)
    for column in np.unique(aliased[aliased >= 0]).tolist():
        alike = np.flatnonzero(aliased == column)
        kept = np.delete(np.arange(shifted.layout.response), column)
        for solved in solve_stack(stack.take(alike), without_column(shifted.layout, column)):
            yield solved._replace(at=at[alike[solved.at]], columns=kept[solved.columns])


def _with_care(summed: _Summed, at: Ints, for_coef: bool) -> Solved:
    stack, shifted, stats = summed
    found, is_full_rank = _by_second_cholesky(summed)
    precise = None
    if for_coef:
        found, precise = refine(stack.rows, shifted, found, stats)
    solution = summed.solution(found, precise)
    solution.whitening = Whitening(shifted, found.whitener, is_well_conditioned=False)
    return _solved(at, stack, solution, is_full_rank)


def _by_second_cholesky(summed: _Summed) -> tuple[Decomposition, Bools]:
    """A decomposition as good as QR's, and where no column is within its error of the others.

    As in `careful.py`: the rough root R1 makes `X inv(R1)` nearly orthogonal, so that its own root
    R2 is safe, and X has the root `R2 R1`.
    """
    stack, shifted, stats = summed
    rank, everything = shifted.layout.response, np.arange(shifted.width)
    _, rough_inverse = cholesky(stats.matrix)
    nearly_orthogonal = Whitening(shifted, rough_inverse, is_well_conditioned=False)
    products = nearly_orthogonal.cross_products(stack.rows, lambda batch: batch.rows[WEIGHT])
    second_root, second_inverse = cholesky(products.matrix)
    root = second_root @ np.linalg.inv(rough_inverse)  # undoes the inverse as it was rounded
    inverse = rough_inverse @ second_inverse

    resid_norm, lengths = root[:, rank, rank], np.sqrt(stats.squares)
    found = Decomposition(
        held_root=root,
        held_whitener=inverse[..., :rank],
        coef=np.where(everything < rank, -inverse[..., rank] * resid_norm[:, None], 0.0),
        resid_norm=resid_norm,
        lengths=lengths,
        is_kept=everything < rank,
        relations=Relations.of_empty(shifted.width),
        inflation=np.square(lengths * norms(inverse)).max(axis=1),
        is_from_root=True,
    )
    of_largest = replace(stats, nobs=float(np.max(stats.nobs)))
    noise = possible_error(of_largest, shifted, lengths, everything)
    return found, inner(noise + tolerances.UNDERFLOWING_LENGTH, norms(inverse)) < 1


def _solved(at: Ints, stack: Stack, solution: Solution, is_accurate: Bools) -> Solved:
    # Scoring squares the errors twice, without the unit that a single fit divides them by.
    total = np.square(solution.sums.spread_norm)
    is_in_range = (total > tolerances.SMALLEST_SCALE) & (total < tolerances.LARGEST_SCALE)
    return Solved(at, stack, solution, is_accurate & is_in_range, np.arange(solution.rank))


def _around_first_rows(stack: Stack, layout: Layout) -> ShiftedLayout:
    shifts = np.zeros((len(stack.groups), len(layout.blocks)))
    for number, block in enumerate(layout.blocks):
        if layout.anchors.can_shift[number]:
            shifts[:, number] = np.prod([stack.rows[key][:, 0] for key in block.numbers], 0, float)
    return ShiftedLayout(layout, shifts)


def scores_in_stack(solution: Solution, rows: Rows, cluster: ColumnKey) -> tuple[Floats, Floats]:
    """Each group's `sum(w e z) / sigma` by cluster, (groups, rank, any); and how many it has."""
    whitening = solution.whitening
    weighted = rows.weighted(solution.residuals(rows)) / as_column(solution.sums.sigma)
    (scores,) = whitening.map_rows(rows, lambda batch, whitened: whitened)
    scores *= weighted[:, None]
    codes, clusters = codes_within_groups(rows[cluster])
    return sums_by_code(scores, codes), clusters.astype(float)


@dataclass
class GroupPredictors:
    """The predictors of all the groups that were solved in stacks."""

    # A group whose layout is narrower than the widest uses the start of its row.
    shifts: Floats  # (groups, blocks)
    coef: Floats  # (groups, width)
    holds: Bools  # by group. With an aliased column, which rows it can predict is not known here.

    @classmethod
    def empty(cls, layouts: Sequence[Layout], groups: int) -> GroupPredictors:
        blocks = max((len(layout.blocks) for layout in layouts), default=0)
        width = max((layout.width for layout in layouts), default=0)
        return cls(np.zeros((groups, blocks)), np.zeros((groups, width)), np.zeros(groups, bool))

    def store(self, layout: Layout, solved: Solved) -> None:
        """`layout` is the one that the stack was asked to solve."""
        if len(solved.columns) == layout.response:
            groups, predictor = solved.stack.groups, solved.solution.predictor
            self.shifts[groups, : len(layout.blocks)] = predictor.shifted.shifts
            self.coef[groups, : layout.width] = predictor.coef
            self.holds[groups] = solved.is_accurate

    def applied(self, layout: Layout, rows: Rows, groups: Ints, compute: ByPredictor) -> Floats:
        """Each row's prediction or error by its own group: every row is taken as a group of one."""
        shifts, coef = self.shifts[:, : len(layout.blocks)], self.coef[:, : layout.width]
        values = np.empty(len(rows))
        for span, part in rows.chunks(tuning.BATCH_ROWS):
            shifted = ShiftedLayout(layout, shifts.take(groups[span], axis=0))
            predictor = LinearPredictor(shifted, coef.take(groups[span], axis=0), coef[:0])
            singly = stacked(part, {key: part[key][:, None] for key in part.values}, 1)
            values[span] = compute(predictor, singly)[:, 0]
        return values
