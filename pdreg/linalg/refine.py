"""Iterative refinement: go back to the rows, and correct the coefficients for what they show.

    b <- b + H H' X'W (y - X b)

At the exact solution `X'W r` is 0, so the steps end there if that is computed well enough. One step
in float64 *polishes*; steps in extended precision *refine*.
"""

from dataclasses import replace
from enum import IntEnum
from functools import partial, reduce

import numpy as np

from pdreg.arrays import (
    EPS,
    Bools,
    Flags,
    Floats,
    Ints,
    Numbers,
    as_column,
    inner,
    norm,
    power_of_two_near,
    transposed,
)
from pdreg.linalg import tolerances, tuning
from pdreg.linalg.batches import Batch, dense_plan
from pdreg.linalg.bordered_rows import lengths_of
from pdreg.linalg.decomposition import Decomposition
from pdreg.linalg.extended import NUMBERS_PER_ROW, Pair, precise_gradient
from pdreg.linalg.layout import Plan
from pdreg.linalg.shifts import ShiftedLayout
from pdreg.linalg.sufficient import SufficientStats
from pdreg.linalg.walk import map_batches
from pdreg.rows import Rows, Source


class Care(IntEnum):
    NONE = 0
    POLISH = 1
    REFINE = 2


def care_needed(
    stats: SufficientStats, shifted: ShiftedLayout, found: Decomposition
) -> Care | Ints:
    """What the coefficients need to be as accurate as promised; for a stack, each group's."""
    harmless = tuning.DIGITS_OF_THE_ERROR.choose(
        stats.nobs, tolerances.HARMLESS_INFLATION_ON_MANY_ROWS, tolerances.HARMLESS_INFLATION
    )
    is_suspect = found.inflation > harmless
    if not np.count_nonzero(is_suspect):
        return Care.NONE
    is_accurate, would_be_accurate = _accuracy_before_and_after_polish(stats, found)
    is_zero_response = found.lengths[..., shifted.layout.response] == 0
    beyond_polish = Care.REFINE
    if shifted.layout.absorbed:  # its columns are rounded, so more precision would gain nothing
        beyond_polish = Care.POLISH
    care = np.where(would_be_accurate, Care.POLISH, beyond_polish)
    return np.where(~np.asarray(is_suspect) | is_accurate | is_zero_response, Care.NONE, care)


def _accuracy_before_and_after_polish(
    stats: SufficientStats, found: Decomposition
) -> tuple[Flags, Flags]:
    """Errors are estimated in units of EPS times each coefficient's standard error at sigma 1.

    Two things are rounded: the terms of `X b`, and the residual `r`, whose rounding reaches the
    coefficients multiplied by the condition number.

        from cross-products    condition |terms| + condition |r|
        from a root            |terms| + condition |r| / sqrt(n)
        after polishing        (|terms| + condition |r|) / sqrt(n), as its roundings average out
    """
    from_terms = norm(found.lengths * found.coef)
    from_resid = found.condition * found.resid_norm
    root_nobs = np.sqrt(stats.nobs)
    error_now: Numbers
    if found.is_from_root:
        error_now = from_terms + from_resid / root_nobs
    else:
        error_now = found.condition * from_terms + from_resid
    error_polished = (from_terms + from_resid) / root_nobs

    # The smallest coefficient, in those units, sets the error that is allowed.
    share = tuning.DIGITS_OF_THE_ERROR.choose(stats.nobs, tolerances.NEGLIGIBLE_SHARE_OF_ERROR, 0.0)
    negligible = share * found.resid_norm / root_nobs
    sizes = np.maximum(np.abs(found.coef) / lengths_of(found.held_whitener), as_column(negligible))
    smallest = sizes.min(axis=-1, initial=np.inf, where=found.is_kept)
    allowed = tolerances.COEFFICIENT_ERROR * smallest / EPS

    # Polishing leaves the residual sum of squares as it was.
    is_rss_accurate = EPS * from_terms < tolerances.RSS_ERROR * found.resid_norm
    is_polish_enough: Flags = (error_polished < allowed) & is_rss_accurate
    if found.is_from_root and not tuning.PROMISED_DIGITS.pays_at(float(stats.nobs)):
        is_polish_enough = np.False_  # on few rows, go on to the last digit
    return is_polish_enough & (error_now < allowed), is_polish_enough


def polish(source: Source, shifted: ShiftedLayout, start: Decomposition) -> Decomposition:
    unit = power_of_two_near(float(start.resid_norm))
    combination = shifted.layout.less_fit(start.coef) / unit
    gradient = source.reduce(partial(_gradient, shifted, combination))
    return replace(
        start, coef=start.coef + start.held_whitener @ (gradient @ start.held_whitener) * unit
    )


def _gradient(shifted: ShiftedLayout, combination: Floats, rows: Rows) -> Floats:
    def of_batch(batch: Batch) -> Floats:
        return batch.sums(batch.rows.weighted(batch.dot(combination))[None]).ravel()

    return sum(map_batches(rows, shifted, of_batch), np.zeros(len(combination)))


def refinement_plan(shifted: ShiftedLayout) -> Plan:
    if shifted.shifts.ndim > 1:  # a stack has no coded blocks
        return dense_plan(shifted.layout)
    return shifted.layout.plan(tuning.CODED_IN_REFINEMENT.least, factors_only=True)


def refine(
    source: Source | Rows, shifted: ShiftedLayout, start: Decomposition, stats: SufficientStats
) -> tuple[Decomposition, Pair]:
    """The exact solution, rounded; and its real coefficients to 106 bits, -1 at the response.

    Subtracting a shift rounds, so the residuals are taken from the real columns. A stack gives
    its rows, and steps on until all its groups are done.
    """
    response, shifts = shifted.layout.response, _PreciseShifts(shifted)
    unit = np.ldexp(1.0, np.frexp(start.lengths[..., response])[1])  # keeps squares in range
    unit_errors = start.unit_errors(shifted)
    amplification = start.condition if start.is_from_root else start.condition**2
    contraction = tolerances.SOLVE_ROUNDINGS * EPS * amplification
    contraction = np.minimum(contraction, tolerances.SLOWEST_CONTRACTION)
    target = tuning.PROMISED_DIGITS.choose(
        stats.nobs, tolerances.REFINED_ERROR, tolerances.LAST_DIGIT
    )

    plan = _without_aliased(refinement_plan(shifted), start.is_kept, response)
    zeros = np.zeros_like(start.coef)
    coef = Pair(-shifted.layout.less_fit(start.coef), zeros)
    precise = shifts.real_coef(coef)
    whitener = start.held_whitener
    for _ in range(tolerances.REFINEMENT_STEPS):
        sums = partial(_precise_sums, shifted, plan, precise, unit)
        gradient, squares = (
            sums(source) if isinstance(source, Rows) else source.reduce(sums, _merge)
        )
        step = shifts.shifted_gradient(gradient)[..., None, :] @ whitener
        changes = (whitener @ transposed(step))[..., 0] * as_column(unit)
        coef = coef.plus(Pair(changes, zeros))
        precise = shifts.real_coef(coef)

        gain = inner(step, step)[..., 0]  # by which the step has lowered the squares
        left = contraction * np.sqrt(gain)
        errors = as_column(left * unit) * unit_errors
        is_accurate = (errors <= as_column(target) * np.abs(precise.high)).all(axis=-1)
        is_coef_done = is_accurate | (left < tolerances.EXHAUSTED_STEP)
        is_small_step = gain <= tolerances.LAST_STEP_SHARE * squares
        is_rss_done = is_small_step | (squares < tolerances.EXHAUSTED_SQUARES)
        if np.all(is_coef_done & is_rss_done):
            break
    coef.high[..., response] = 0.0
    length = unit * np.sqrt(np.maximum(squares - gain, 0.0))
    resid_norm = length if length.ndim else float(length)
    return replace(start, coef=coef.high, resid_norm=resid_norm), precise


def _without_aliased(plan: Plan, is_kept: Bools, response: int) -> Plan:
    """Less the dense blocks that are wholly aliased, as nearly all are on wide data."""
    if is_kept[:response].all():
        return plan
    needed = {*np.flatnonzero(is_kept).tolist(), response}
    dense, dense_at = [], list[int]()
    for number, block, _ in plan.dense:
        if not needed.isdisjoint(at := block.at.tolist()):
            dense.append((number, block, len(dense_at)))
            dense_at += at
    return Plan(dense, plan.coded, np.array(dense_at), in_order=False)


class _PreciseShifts:
    """Between the shifted and the real columns, to 106 bits."""

    def __init__(self, shifted: ShiftedLayout) -> None:
        anchors = shifted.layout.anchors
        rows, self._columns = anchors.amounts.nonzero()
        self._anchors = anchors.at[rows]
        amounts = anchors.amounts[rows, self._columns]
        self._offsets = amounts * shifted.column_shifts[..., self._columns]  # (..., links)

    def real_coef(self, coef: Pair) -> Pair:
        return coef.plus_at(self._anchors, coef.entries(self._columns).times(-self._offsets))

    def shifted_gradient(self, real: Pair) -> Floats:
        return real.plus_at(self._columns, real.entries(self._anchors).times(-self._offsets)).high


def _precise_sums(
    shifted: ShiftedLayout, plan: Plan, coef: Pair, unit: Numbers, rows: Rows
) -> tuple[Pair, Numbers]:
    """`X'Wr / unit` for the real columns, of shape (..., width), and `r'Wr / unit**2`."""
    of_batch = partial(precise_gradient, coef=coef, unit=unit)
    parts = map_batches(rows, shifted.without_shifts(), of_batch, plan, NUMBERS_PER_ROW)
    zeros = np.zeros_like(coef.high)
    return reduce(_merge, parts) if parts else (Pair(zeros, zeros), 0.0)


def _merge(first: tuple[Pair, Numbers], second: tuple[Pair, Numbers]) -> tuple[Pair, Numbers]:
    return first[0].plus(second[0]), first[1] + second[1]
